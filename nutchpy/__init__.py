"""A fast, polite batch web crawler that keeps everything in Parquet."""

from typing import TYPE_CHECKING

from nutchpy.errors import NutchpyError, UsageError
from nutchpy.version import VERSION as __version__

if TYPE_CHECKING:
    from nutchpy.api.crawl import Crawl

__all__ = ["Crawl", "NutchpyError", "UsageError", "__version__"]


def __getattr__(name: str) -> object:
    if name != "Crawl":
        raise AttributeError(f"module 'nutchpy' has no attribute {name!r}")
    from nutchpy.api.crawl import Crawl  # on first use, so that `--help` need not load Arrow

    return Crawl

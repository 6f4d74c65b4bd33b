"""A fast, polite batch web crawler that keeps everything in Parquet."""

import logging
from importlib import import_module
from typing import TYPE_CHECKING

from nutchpy.errors import NutchpyError, UsageError
from nutchpy.version import VERSION as __version__

if TYPE_CHECKING:
    from nutchpy import reports
    from nutchpy.crawl import Crawl
    from nutchpy.stream import Stream

__all__ = ["Crawl", "NutchpyError", "Stream", "UsageError", "__version__", "reports"]

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> object:
    """The rest is imported on first use, so that `--help` need not load Arrow."""
    if name in ("Crawl", "Stream"):
        return getattr(import_module(f"nutchpy.{name.lower()}"), name)
    if name in ("document", "plugins", "progress", "reports"):
        return import_module(f"nutchpy.{name}")
    raise AttributeError(f"module 'nutchpy' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

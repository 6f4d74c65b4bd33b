"""A task on its way to another machine, with what it needs there besides the crawl's files."""

import os
import pickle
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import msgspec

from nutchpy.config.settings import Settings
from nutchpy.errors import NutchpyError
from nutchpy.processes import TaskLink
from nutchpy.storage.store import open_store


class UnfitWorkerError(NutchpyError):
    """A worker cannot take part in this crawl."""


@dataclass(frozen=True, slots=True)
class Parcel:
    root: str
    probe: str  # a file that the driver has just written to the crawl
    settings: Settings
    environment: dict[str, str] = field(repr=False)
    task: bytes = b""  # still pickled, so that only the process that runs it loads its code

    def __call__(self, link: TaskLink) -> Any:
        os.environ.update(self.environment)
        _check_fitness(self.root, self.probe, self.settings.fetch.ca_file)
        return pickle.loads(self.task)(link) if self.task else None


def secrets_of(settings: Settings) -> dict[str, str]:
    """The variables that the settings name. A worker's login to S3 is its own."""
    names = re.findall(r"\$\{(\w+)\}", msgspec.json.encode(settings).decode())
    return {name: os.environ[name] for name in names if name in os.environ}


@lru_cache(maxsize=16)
def _check_fitness(root: str, probe: str, ca_file: str | None) -> None:
    try:
        open_store(root).read(probe)
    except (NutchpyError, OSError) as error:
        cause = "" if isinstance(error, FileNotFoundError) else f" ({str(error).rstrip('.')})"
        raise UnfitWorkerError(
            f"cannot see the crawl in {root}{cause}. Keep it on S3 or on a shared file system, "
            "under the same name and with a login on every worker."
        ) from None
    if ca_file and not os.path.exists(ca_file):
        raise UnfitWorkerError(f"has no {ca_file} (fetch.ca_file). Put a copy there.")

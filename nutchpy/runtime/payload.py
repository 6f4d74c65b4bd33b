"""A task on its way to another machine, with what it needs there besides the crawl's files."""

import hashlib
import os
import pickle
import re
import sys
import tempfile
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec

from nutchpy import plugins
from nutchpy.config.settings import MB, Settings
from nutchpy.errors import NutchpyError
from nutchpy.runtime.processes import TaskLink
from nutchpy.storage import open_store


class UnfitWorkerError(NutchpyError):
    """A worker cannot take part in this crawl."""


@dataclass(frozen=True, slots=True)
class Payload:
    root: str
    probe: str  # a file that the driver has just written to the crawl
    settings: Settings
    environment: dict[str, str] = field(repr=False)
    installed: dict[str, dict[str, str]]  # the driver's plug-ins
    sources: dict[str, bytes]  # of those, by path
    task: bytes = b""  # still pickled, so that only the process that runs it loads its code

    def __call__(self, link: TaskLink) -> Any:
        os.environ.update(self.environment)
        _check_fitness(self.root, self.probe, self.settings.fetch.ca_file)
        self._unpack_plugins()
        return pickle.loads(self.task)(link)

    @property
    def code_key(self) -> str:
        """A process can serve only payloads that bring the same code."""
        return hashlib.sha256(msgspec.msgpack.encode((self.installed, self.sources))).hexdigest()

    def _unpack_plugins(self) -> None:
        plugins.installed().update(self.installed)
        if self.sources:
            _unpack(tuple(self.sources.items()))
        try:
            plugins.check_plugins(self.settings)
        except NutchpyError as error:
            raise UnfitWorkerError(f"lacks something: {error}") from None


def pack(root: str, probe: str, settings: Settings) -> Payload:
    """A payload with the plug-ins and the variables that the settings name. A worker's S3 login is
    its own.
    """
    names = re.findall(r"\$\{(\w+)\}", msgspec.json.encode(settings).decode())
    secrets = {name: os.environ[name] for name in names if name in os.environ}
    installed = plugins.installed()
    places = [plugins.spelled_out(*plugin) for plugin in plugins.named_in(settings)]
    places += [*installed["parsers"].values(), *installed["destinations"].values()]
    packages = {re.split("[.:]", place)[0] for place in places} - {"nutchpy"}
    sources = {
        name: code for package in sorted(packages) for name, code in _sources(package).items()
    }
    return Payload(root, probe, settings, secrets, installed, sources)


@cache
def _unpack(sources: tuple[tuple[str, bytes], ...]) -> tempfile.TemporaryDirectory[str]:
    """Put plug-ins' files on the import path, once for the life of this process."""
    folder = tempfile.TemporaryDirectory(prefix="nutchpy-plugins-")
    for name, source in sources:
        (path := Path(folder.name, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(source)
    sys.path.insert(0, folder.name)
    return folder


def _sources(package: str) -> dict[str, bytes]:
    """A package's files by path. A large or compiled one is not sent: every worker must have it
    installed.
    """
    if not (spec := find_spec(package)) or not spec.origin:
        return {}
    top = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
    files = [top] if top.is_file() else [path for path in top.rglob("*") if path.is_file()]
    files = [path for path in files if path.suffix != ".pyc"]
    is_compiled = any(path.suffix in (".so", ".pyd") for path in files)
    if is_compiled or sum(path.stat().st_size for path in files) > MB:
        return {}
    return {path.relative_to(top.parent).as_posix(): path.read_bytes() for path in sorted(files)}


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

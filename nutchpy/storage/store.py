"""The one seam between nutchpy and a crawl's files. Paths are relative to the crawl."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Protocol

import pyarrow as pa

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


ROUNDS_LOCK = "rounds"  # held by a repeating crawl while it waits
WRITER_LOCK = "writer"


def unique_name() -> str:
    """A new file name. No name is used for two contents, which keeps outside readers safe."""
    return secrets.token_hex(8)


class Appender(Protocol):
    """The growing end of a journal."""

    def write(self, data: bytes, /) -> object: ...

    def flush(self) -> None:
        """Save what was written: on a disk at once, and on S3 with the next upload."""

    def close(self) -> None:
        """Return once the store has all of it."""


@dataclass(frozen=True, slots=True)
class Store(ABC):
    """A place that holds a crawl: a folder, or a prefix on S3."""

    root: str
    # A lock that expires can be lost while its holder still runs, so tasks need leases too.
    locks_expire: ClassVar[bool] = False
    poll_seconds: ClassVar[float] = 0  # how long to wait between two listings of a folder

    @property
    @abstractmethod
    def local(self) -> Store:
        """A folder on this machine: for spills, downloads under way and the embedded index."""

    @abstractmethod
    def location(self, path: str = "") -> str:
        """The full path or address of a file, as users and other tools know it."""

    @abstractmethod
    def sql_location(self, path: str) -> str:
        """The name under which DuckDB reads a file."""

    def attach(self, connection: DuckDBPyConnection) -> None:  # noqa: B027
        """Let DuckDB read its `sql_location`s."""

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """What a folder holds, sorted. A missing folder holds nothing."""

    @abstractmethod
    def exists(self, path: str) -> bool: ...

    @abstractmethod
    def size(self, path: str) -> int: ...

    @abstractmethod
    def read(self, path: str) -> bytes: ...

    @abstractmethod
    def open(self, path: str) -> pa.NativeFile:
        """Open a file for reading. It must be one that never changes."""

    @abstractmethod
    def create(self, path: str) -> AbstractContextManager[pa.NativeFile]:
        """Write a file that appears whole and durable after a clean exit, or not at all."""

    def write(self, path: str, data: bytes) -> None:
        with self.create(path) as file:
            file.write(data)

    @abstractmethod
    def write_if_absent(self, path: str, data: bytes) -> bool:
        """Create a file unless its name is taken. This is the atomic step behind every commit."""

    def touch(self, path: str) -> None:
        self.write(path, b"")

    def blank(self, path: str) -> None:
        """Free a file's space but keep its name taken."""
        self.write(path, b"")

    @abstractmethod
    def remove(self, path: str) -> None:
        """Remove a file, or a folder with all in it. It need not exist."""

    @abstractmethod
    def append(self, path: str, upload_every: float = 0) -> Appender:
        """Start a journal. Where files cannot grow, its parts go up `upload_every` seconds."""

    @abstractmethod
    def show(self, view: str, folder: str, names: Sequence[str]) -> None:
        """Make the folder `view` hold exactly these files of `folder`, if this store has views."""

    def shows(self, view: str, names: Sequence[str]) -> bool:
        """Whether `show` would have nothing to do."""
        return True

    def drop_copied_view(self, view: str) -> None:  # noqa: B027
        """Remove a view that came with a copy of the crawl, if `show` cannot keep it current."""

    @property
    def settings_folder(self) -> str:
        """Where the relative paths in the crawl's settings file start from."""
        return self.root

    @abstractmethod
    def lock(self, name: str, place: str, lease_seconds: float) -> AbstractContextManager[bool]:
        """Hold an exclusive lock, or raise `CrawlBusyError` about `place`.

        It gives True if the last holder's lease ran out, so that the holder may still be alive.
        """

    @abstractmethod
    def is_locked(self, name: str) -> bool: ...

    def require_lock(self) -> None:  # noqa: B027
        """Raise if this process had a lock on the crawl, and has lost it."""

    @abstractmethod
    def pin(self, name: str) -> AbstractContextManager[None]:
        """Be listed by `pins` until the block ends or the process dies."""

    @abstractmethod
    def pins(self) -> list[str]: ...

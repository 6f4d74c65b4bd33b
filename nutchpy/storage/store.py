"""The one seam between nutchpy and a crawl's files. Paths are relative to the crawl."""

import os
import secrets
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa

from nutchpy.errors import UsageError, require_extra

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from nutchpy.storage.local import LocalStore


def unique_name() -> str:
    """No name is ever used for two contents, which is what keeps outside readers safe."""
    return secrets.token_hex(8)


def open_store(directory: str) -> "Store":
    if directory.lower().startswith("s3://"):
        require_extra("s3", "boto3", "--dir s3://")
        from nutchpy.storage.s3 import S3Store

        return S3Store.at(directory)
    if "://" in directory:
        raise UsageError(f"--dir {directory}: give a folder's path, or s3://bucket/prefix.")
    from nutchpy.storage.local import LocalStore

    return LocalStore(os.path.abspath(os.path.expanduser(directory)))


@dataclass(frozen=True, slots=True)
class Store(ABC):
    root: str

    @property
    @abstractmethod
    def local(self) -> "LocalStore":
        """For what only this machine needs: spills, downloads under way, the embedded index."""

    @property
    def is_remote(self) -> bool:
        return self.local is not self

    @abstractmethod
    def location(self, path: str = "") -> str: ...

    @abstractmethod
    def sql_location(self, path: str) -> str: ...

    def attach(self, connection: "DuckDBPyConnection") -> None:  # noqa: B027
        """Let DuckDB read its `sql_location`s."""

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """Sorted. A missing folder has none."""

    @abstractmethod
    def exists(self, path: str) -> bool: ...

    @abstractmethod
    def size(self, path: str) -> int: ...

    @abstractmethod
    def read(self, path: str) -> bytes: ...

    @abstractmethod
    def open(self, path: str) -> pa.NativeFile:
        """A file that never changes."""

    @abstractmethod
    def create(self, path: str) -> AbstractContextManager[pa.NativeFile]:
        """A file that appears whole and durable after a clean exit, or not at all."""

    def write(self, path: str, data: bytes) -> None:
        with self.create(path) as file:
            file.write(data)

    @abstractmethod
    def write_if_absent(self, path: str, data: bytes) -> bool:
        """The atomic step behind every commit."""

    def touch(self, path: str) -> None:
        self.write(path, b"")

    def blank(self, path: str) -> None:
        """Free a file's space but keep its name taken."""
        self.write(path, b"")

    @abstractmethod
    def remove(self, path: str) -> None:
        """A file, or a folder with all in it. It need not exist."""

    def require_lock(self) -> None:  # noqa: B027
        """Raise if this process had a lock on the crawl, and has lost it."""

"""A crawl in a folder, on this machine or on a shared file system."""

import glob
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

import pyarrow as pa

from nutchpy.storage.store import Store, unique_name


@dataclass(frozen=True, slots=True)
class LocalStore(Store):
    @property
    def local(self) -> "LocalStore":
        return self

    def location(self, path: str = "") -> str:
        return os.path.normpath(os.path.join(self.root, path))

    def sql_location(self, path: str) -> str:
        """As DuckDB wants it, which reads every path as a pattern."""
        return glob.escape(self.location(path))

    def names(self, folder: str) -> list[str]:
        try:
            return sorted(os.listdir(self.location(folder)))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def exists(self, path: str) -> bool:
        return os.path.exists(self.location(path))

    def size(self, path: str) -> int:
        return os.path.getsize(self.location(path))

    def read(self, path: str) -> bytes:
        with open(self.location(path), "rb") as file:
            return file.read()

    def open(self, path: str) -> pa.NativeFile:
        return pa.OSFile(self.location(path))

    @contextmanager
    def create(self, path: str) -> Iterator[pa.NativeFile]:
        with self._staged(path) as (file, staged):
            yield file
            _sync_and_close(file)
            os.replace(staged, self.location(path))

    def write_if_absent(self, path: str, data: bytes) -> bool:
        with self._staged(path) as (file, staged):
            file.write(data)
            _sync_and_close(file)
            try:
                os.link(staged, self.location(path))
            except OSError:  # taken, or a file system with no hard links, where the lock suffices
                if self.exists(path):
                    return False
                os.replace(staged, self.location(path))
        return True

    def touch(self, path: str) -> None:
        self.append(path).close()

    def append(self, path: str) -> IO[bytes]:
        os.makedirs(os.path.dirname(self.location(path)), exist_ok=True)
        return open(self.location(path), "ab")

    def blank(self, path: str) -> None:
        os.truncate(self.location(path), 0)

    def remove(self, path: str) -> None:
        location = self.location(path)
        with suppress(FileNotFoundError):
            if os.path.isdir(location):
                shutil.rmtree(location)
            else:
                os.remove(location)

    def show(self, view: str, folder: str, names: Sequence[str]) -> None:
        """Make `view` hold exactly these files of `folder`, never a mix of two versions."""
        staged, retired = f"{view}.new", f"{view}.old"
        self.remove(staged)
        if self.names(view) != sorted(names):
            os.makedirs(self.location(staged))
            for name in names:
                source, link = self.location(f"{folder}/{name}"), self.location(f"{staged}/{name}")
                try:
                    os.link(source, link)
                except FileNotFoundError:  # damage is reported by whatever needs the file
                    continue
                except OSError:
                    shutil.copyfile(source, link)
            self.remove(retired)
            with suppress(FileNotFoundError):
                os.rename(self.location(view), self.location(retired))
            os.rename(self.location(staged), self.location(view))
        self.remove(retired)

    @contextmanager
    def _staged(self, path: str) -> Iterator[tuple[pa.NativeFile, str]]:
        folder = os.path.dirname(self.location(path))
        os.makedirs(folder, exist_ok=True)
        staged = os.path.join(folder, f".{unique_name()}.tmp")
        try:
            with pa.OSFile(staged, "wb") as file:
                yield file, staged
            _sync_folder(folder)
        finally:
            with suppress(FileNotFoundError):
                os.remove(staged)


def _sync_and_close(file: pa.NativeFile) -> None:
    os.fsync(file.fileno())
    file.close()


def _sync_folder(folder: str) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

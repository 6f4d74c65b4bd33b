"""A crawl in a folder, on this machine or on a shared file system."""

import glob
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import IO

import pyarrow as pa
from filelock import FileLock, Timeout

from nutchpy.errors import CrawlBusyError
from nutchpy.storage.store import Store, unique_name

_LOCKS = "crawldb/locks"


@dataclass(frozen=True, slots=True)
class LocalStore(Store):
    @property
    def local(self) -> LocalStore:
        return self

    def location(self, path: str = "") -> str:
        return os.path.normpath(os.path.join(self.root, path))

    def sql_location(self, path: str) -> str:
        """DuckDB reads every path as a pattern, so special characters are escaped."""
        return glob.escape(self.location(path))

    def names(self, folder: str) -> list[str]:
        try:
            return sorted(os.listdir(self.location(folder)))
        except FileNotFoundError, NotADirectoryError:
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

    def append(self, path: str, upload_every: float = 0) -> IO[bytes]:
        os.makedirs(os.path.dirname(self.location(path)), exist_ok=True)
        return open(self.location(path), "ab")

    def blank(self, path: str) -> None:
        # Truncating would also empty the file in a backup that was made with hard links.
        self.touch(staged := f"{path}.tmp")
        os.replace(self.location(staged), self.location(path))

    def remove(self, path: str) -> None:
        location = self.location(path)
        with suppress(FileNotFoundError):
            if os.path.isdir(location):
                shutil.rmtree(location)
            else:
                os.remove(location)

    def show(self, view: str, folder: str, names: Sequence[str]) -> None:
        """The view is made of hard links, and is swapped whole so that it never mixes versions."""
        staged, retired = f"{view}.new", f"{view}.old"
        self.remove(staged)
        if not self.shows(view, names):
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

    def shows(self, view: str, names: Sequence[str]) -> bool:
        return self.names(view) == sorted(names)

    @contextmanager
    def lock(self, name: str, place: str, lease_seconds: float) -> Iterator[bool]:
        try:  # a reader may hold it for a moment, to repair the views
            held = self._file_lock(name).acquire(timeout=0.2)
        except Timeout:
            raise CrawlBusyError.at(place) from None
        with held:
            yield False

    def is_locked(self, name: str) -> bool:
        try:
            with self._file_lock(name).acquire(blocking=False):
                return False
        except Timeout:
            return True
        except OSError:  # read-only media
            return False

    @contextmanager
    def pin(self, name: str) -> Iterator[None]:
        with ExitStack() as stack:
            with suppress(OSError):  # a crawl on read-only media can be read all the same
                stack.callback(self._remove_pin, name)
                stack.enter_context(self._file_lock(name))
            yield

    def pins(self) -> list[str]:
        return [name for name in self.names(_LOCKS) if name[0].isdigit() and self._is_pinned(name)]

    def _is_pinned(self, name: str) -> bool:
        try:
            with self._file_lock(name).acquire(blocking=False):
                self._remove_pin(name)  # its reader was killed
        except Timeout, PermissionError:
            return True
        return False

    def _remove_pin(self, name: str) -> None:
        with suppress(OSError):
            self.remove(f"{_LOCKS}/{name}")

    def _file_lock(self, name: str) -> FileLock:
        return FileLock(self.location(f"{_LOCKS}/{name}"), thread_local=False)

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

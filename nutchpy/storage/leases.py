"""Locks and pins on S3, where nothing dies with its holder, and so everything expires.

A lease is a run of numbered objects. Its holder keeps writing the next one, if that is absent, and
so does whoever has watched the last one stand for its whole term. No two clocks are compared.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

import msgspec

from nutchpy.errors import CrawlBusyError, NutchpyError, StorageError
from nutchpy.storage.store import unique_name

_LEASES = "crawldb/leases"
_PINS = "crawldb/pins"
_PIN_SECONDS = 600


class Objects(Protocol):
    """What leases need of a store."""

    @property
    def root(self) -> str: ...
    def names(self, folder: str) -> list[str]: ...
    def ages(self, folder: str) -> dict[str, float]: ...
    def read(self, path: str) -> bytes: ...
    def touch(self, path: str) -> None: ...
    def write_if_absent(self, path: str, data: bytes) -> bool: ...
    def remove_file(self, path: str) -> None: ...


class _Term(msgspec.Struct):
    holder: str
    seconds: float  # 0 once it is given up


class ExpiringLock:
    def __init__(self, store: Objects, name: str, seconds: float) -> None:
        self._store, self._folder = store, f"{_LEASES}/{name}"
        self._term = _Term(unique_name(), seconds)
        self._number, self._valid_until, self._is_lost = 0, 0.0, False
        self._renewing = threading.Lock()

    def acquire(self) -> bool:
        """Returns whether it had expired, so that its last holder may still be about."""
        seen, since, holder = None, 0.0, None
        while True:
            self._number, term = self.latest()
            if self._number != seen:
                if term.seconds and holder:
                    raise CrawlBusyError
                seen, since, holder = self._number, time.monotonic(), term.holder
            if time.monotonic() - since >= term.seconds:
                break
            time.sleep(0.25)
        if not self.renew():
            raise CrawlBusyError
        if self._store.write_if_absent(self._path(self._number), b"{}"):
            raise StorageError(
                f"the server of {self._store.root} ignores If-None-Match, so it cannot keep a "
                "crawl safe. Use one with conditional writes."
            )
        return bool(term.seconds)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep renewing an acquired lock, and give it up at the end."""
        try:
            with _repeating(self.renew, self._term.seconds / 4):
                yield
        finally:
            with suppress(NutchpyError):
                self.renew(gives_up=True)

    def is_held_by_anyone(self) -> bool:
        _, term = self.latest()
        return min(self._store.ages(self._folder).values(), default=math.inf) < term.seconds

    def renew(self, *, gives_up: bool = False) -> bool:
        with self._renewing:
            if self._is_lost:
                return False
            began, self._number = time.monotonic(), self._number + 1
            term = _Term(self._term.holder, 0) if gives_up else self._term
            self._is_lost = True  # unless all of this succeeds
            if self._store.write_if_absent(self._path(self._number), msgspec.json.encode(term)):
                *older, newest = self._store.names(self._folder)
                self._is_lost = gives_up or int(newest) != self._number  # its number was swept
                self._valid_until = 0 if self._is_lost else began + term.seconds * 2 / 3
                for name in older:
                    self._store.remove_file(f"{self._folder}/{name}")
            return not self._is_lost

    def require(self) -> None:
        if time.monotonic() >= self._valid_until and not self.renew():
            raise CrawlBusyError(
                f"this command lost its hold on {self._store.root}, and another may have taken "
                "over. Nothing is lost: run it again."
            )

    def latest(self) -> tuple[int, _Term]:
        while names := self._store.names(self._folder):
            with suppress(FileNotFoundError):
                data = self._store.read(f"{self._folder}/{names[-1]}")
                with suppress(msgspec.DecodeError):
                    return int(names[-1]), msgspec.json.decode(data, type=_Term)
                return int(names[-1]), _Term("", 0)
        return 0, _Term("", 0)

    def _path(self, number: int) -> str:
        return f"{self._folder}/{number:012d}"


@contextmanager
def pinned(store: Objects, name: str) -> Iterator[None]:
    path = f"{_PINS}/{name}"
    with suppress(StorageError):  # a login that may only read
        store.touch(path)
    try:
        with _repeating(lambda: store.touch(path), _PIN_SECONDS / 10):
            yield
    finally:
        with suppress(StorageError):
            store.remove_file(path)


def live_pins(store: Objects) -> list[str]:
    ages = store.ages(_PINS)
    for name in (name for name, age in ages.items() if age > _PIN_SECONDS):
        store.remove_file(f"{_PINS}/{name}")
    return [name for name, age in ages.items() if age <= _PIN_SECONDS]


@contextmanager
def _repeating(action: Callable[[], object], seconds: float) -> Iterator[None]:
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            with suppress(NutchpyError):
                action()

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()

"""Which task may ask a host, when workers are on other machines and cannot be seen to die.

An assignment is one division of the hosts among tasks. Each task claims its part once, so a task
that Dask runs again does nothing. A task sends requests only while its lease is valid, which it
renews by seeing that the assignment is still open. Before the hosts are divided anew, the
assignment is closed, and every claim is given back or waited out.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from nutchpy.errors import NutchpyError
from nutchpy.storage.store import Store, unique_name

_ASSIGNMENTS = "hostdb/shifts"


class LeaseLostError(Exception):
    """Another task may own these hosts by now, so nothing more may be requested or saved."""


class Lease:
    """A task's right to its hosts. On one machine, where tasks die with their driver, it lasts."""

    def __init__(self) -> None:
        self.is_recalled = False  # it should save and stop
        self.valid_until = float("inf")

    def require(self) -> None:
        if time.monotonic() >= self.valid_until:
            raise LeaseLostError


@dataclass(frozen=True, slots=True)
class Assignment:
    store: Store
    name: str
    lease_seconds: float

    @staticmethod
    def open(store: Store, lease_seconds: float) -> Assignment:
        assignment = Assignment(store, unique_name(), lease_seconds)
        store.touch(assignment._path("open"))
        store.require_lock()  # afterwards, so that a later driver is sure to find this assignment
        return assignment

    def recall(self) -> None:
        self.store.remove(self._path("open"))

    @contextmanager
    def holding(self, part: int) -> Iterator[Lease]:
        claim = f"{self.lease_seconds} {unique_name()}".encode()
        if not self.store.write_if_absent(self._path(f"{part}.claim"), claim):
            raise LeaseLostError
        lease, ended = Lease(), threading.Event()
        lease.valid_until = 0

        def keep() -> None:
            while not (lease.is_recalled or ended.wait(min(self.lease_seconds / 6, 2))):
                self._renew(lease)

        try:
            self._renew(lease)
            threading.Thread(target=keep, daemon=True).start()
            yield lease
        finally:
            ended.set()
            self.store.touch(self._path(f"{part}.done"))

    def _renew(self, lease: Lease) -> None:
        began = time.monotonic()
        try:
            self.store.read(self._path("open"))
            lease.valid_until = began + self.lease_seconds * 2 / 3
        except OSError, NutchpyError:
            lease.is_recalled = True

    def _path(self, ending: str) -> str:
        return f"{_ASSIGNMENTS}/{self.name}.{ending}"


def close_assignments(store: Store) -> bool:
    """Wait until no task of any assignment can send a request. Returns whether one was open."""
    if not (names := store.names(_ASSIGNMENTS)):
        return False
    for name in names:
        if name.endswith(".open"):
            store.remove(f"{_ASSIGNMENTS}/{name}")
    closed_at = time.monotonic()
    while True:
        names = store.names(_ASSIGNMENTS)
        held = [
            name for name in names if name.endswith(".claim") and f"{name[:-5]}done" not in names
        ]
        if not held or time.monotonic() - closed_at > _lease_of(store, held[0]):
            break
        time.sleep(0.2)
    for name in names:
        with suppress(OSError):
            store.remove(f"{_ASSIGNMENTS}/{name}")
    return True


def _lease_of(store: Store, claim: str) -> float:
    return float(store.read(f"{_ASSIGNMENTS}/{claim}").split()[0])

"""Who may ask a host, when workers are on other machines and cannot be seen to die.

A shift is one division of the hosts among tasks. Each task claims its part once, so one that Dask
runs again does nothing. It sends requests only while it has lately seen the shift open. Before the
hosts are divided anew, the shift is closed, and every claim is given back or waited out.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from nutchpy.errors import NutchpyError
from nutchpy.storage.store import Store, unique_name

_SHIFTS = "hostdb/shifts"


class HoldLostError(Exception):
    """Another task may own these hosts by now, so nothing more may be requested or saved."""


class Hold:
    """A task's right to its hosts. On one machine, where tasks die with their driver, it lasts."""

    def __init__(self) -> None:
        self.is_recalled = False  # it should save and stop
        self.valid_until = float("inf")

    def require(self) -> None:
        if time.monotonic() >= self.valid_until:
            raise HoldLostError


@dataclass(frozen=True, slots=True)
class Shift:
    store: Store
    name: str
    lease: float

    @staticmethod
    def open(store: Store, lease: float) -> "Shift":
        shift = Shift(store, unique_name(), lease)
        store.touch(shift._path("open"))
        store.require_lock()  # afterwards, so that a later driver is sure to find this shift
        return shift

    def recall(self) -> None:
        self.store.remove(self._path("open"))

    @contextmanager
    def holding(self, part: int) -> Iterator[Hold]:
        claim = f"{self.lease} {unique_name()}".encode()
        if not self.store.write_if_absent(self._path(f"{part}.claim"), claim):
            raise HoldLostError
        hold, ended = Hold(), threading.Event()
        hold.valid_until = 0

        def keep() -> None:
            while not (hold.is_recalled or ended.wait(min(self.lease / 6, 2))):
                self._renew(hold)

        try:
            self._renew(hold)
            threading.Thread(target=keep, daemon=True).start()
            yield hold
        finally:
            ended.set()
            self.store.touch(self._path(f"{part}.done"))

    def _renew(self, hold: Hold) -> None:
        began = time.monotonic()
        try:
            self.store.read(self._path("open"))
            hold.valid_until = began + self.lease * 2 / 3
        except (OSError, NutchpyError):
            hold.is_recalled = True

    def _path(self, ending: str) -> str:
        return f"{_SHIFTS}/{self.name}.{ending}"


def close_shifts(store: Store) -> bool:
    """Returns once no task of any shift can send a request, with whether there was a shift."""
    if not (names := store.names(_SHIFTS)):
        return False
    for name in names:
        if name.endswith(".open"):
            store.remove(f"{_SHIFTS}/{name}")
    closed_at = time.monotonic()
    while True:
        names = store.names(_SHIFTS)
        held = [
            name for name in names if name.endswith(".claim") and f"{name[:-5]}done" not in names
        ]
        if not held or time.monotonic() - closed_at > _lease_of(store, held[0]):
            break
        time.sleep(0.2)
    for name in names:
        with suppress(OSError):
            store.remove(f"{_SHIFTS}/{name}")
    return True


def _lease_of(store: Store, claim: str) -> float:
    return float(store.read(f"{_SHIFTS}/{claim}").split()[0])

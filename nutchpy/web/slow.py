"""Answers that take long to work out, kept until the crawl changes."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

_LONGEST_WAIT = 0.7
_REST = 25  # times as long as the work took, so that watching takes 4% of a core


class NotReadyError(Exception):
    """The first answer is still being worked out."""


class Slow[T]:
    """Works in the background, once for each `key`, and meanwhile gives the last answer."""

    def __init__(self, work: Callable[[], T], key: Callable[[], object]) -> None:
        self._work, self._key = work, key
        self._starting = threading.Lock()
        self._latest: Future[T] | None = None
        self._latest_key: object = None
        self._answer: list[T] = []
        self._rests_until = 0.0

    def get(self, *, may_rest: bool = False) -> tuple[T, bool]:
        """The answer, and whether it is up to date."""
        key = self._key()
        with self._starting:
            is_resting = may_rest and time.monotonic() < self._rests_until
            if not self._latest or (
                self._latest.done() and self._latest_key != key and not is_resting
            ):
                self._latest, self._latest_key = Future(), key
                threading.Thread(target=self._run, args=[self._latest], daemon=True).start()
            latest, is_current = self._latest, self._latest_key == key
        if wait([latest], _LONGEST_WAIT).done:
            return latest.result(), is_current
        if not self._answer:
            raise NotReadyError
        return self._answer[0], False

    def _run(self, future: Future[T]) -> None:
        began = time.monotonic()
        try:
            self._answer = [self._work()]
            self._rests_until = time.monotonic() + _REST * (time.monotonic() - began)
            future.set_result(self._answer[0])
        except Exception as error:
            future.set_exception(error)

"""When a host may be asked. Every request passes `Host.enter` and `Host.leave`."""

import asyncio
import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from nutchpy.clock import DAY, micros
from nutchpy.config.settings import FetchSettings
from nutchpy.fetching.robots import Robots

MAX_PAUSE = 7 * DAY  # for an absurd Retry-After or Crawl-delay
_FIRST_POSTPONEMENT = 300.0
# Different URLs that must fail in a row before a host is left for later.
_FAILURES_IF_NEVER_WELL = 10
_FAILURES_IF_ONCE_WELL = 50
_TIMEOUTS = 3


class DeferredError(Exception):
    """A URL cannot be requested in this fetch, through no fault of its own."""

    def __init__(self, reason: str, retry_at: float | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.retry_at = retry_at


@dataclass(slots=True)
class RobotsCopy:
    fetched_at: float
    http_status: int
    body: bytes
    parsed: Robots | None = None


class Host:
    """One row of the HostDB, alive. `www.` and the bare name share it."""

    def __init__(
        self, row: dict[str, Any], settings: FetchSettings, limits: tuple[asyncio.Semaphore, ...]
    ) -> None:
        self.site: str = row["host"]
        self.scope: str | None = row.get("scope")
        self.crawl_delay: float = row.get("crawl_delay") or 0
        self.next_request = _seconds(row.get("next_request"))
        self.robots = {
            copy["origin"]: RobotsCopy(
                _seconds(copy["fetched_at"]), copy["http_status"], copy["body"]
            )
            for copy in row.get("robots") or []
        }
        self.robots_failures: dict[str, tuple[str, float | None]] = {}
        self.robots_locks: dict[str, asyncio.Lock] = {}
        self.closed_because: str | None = None
        self.has_been_well = False
        self.is_released = False
        self._revision: int = row.get("revision") or 0
        self._requests: int = row.get("requests") or 0
        self._failures: int = row.get("failures") or 0
        self._postponed_until = _seconds(row.get("postponed_until"))
        self._postponed_reason: str | None = row.get("postponed_reason")
        self._postponements: int = row.get("postponements") or 0
        self._settings = settings
        self._limits = limits
        self._turnstile = asyncio.Lock()
        self._request_ended = asyncio.Event()
        self._in_flight = 0
        self._last_end = 0.0
        self._waiting_for = self._postponed_reason or "crawl_delay"
        self._failing: set[str] = set()
        self._stalling: set[str] = set()

    @property
    def delay(self) -> float:
        return max(self._settings.delay, self.crawl_delay)

    async def enter(self) -> None:
        """Wait for this host's turn and a free connection, or raise `DeferredError`."""
        async with self._turnstile:
            while True:
                self._close_if_wait_is_long()
                if self.closed_because:
                    raise DeferredError(self.closed_because)
                if self._in_flight >= (1 if self.crawl_delay else self._settings.per_host):
                    self._request_ended.clear()
                    await self._request_ended.wait()
                elif (wait := self.next_request - time.time()) > 0:
                    await asyncio.sleep(wait + 0.001)
                else:
                    for limit in self._limits:
                        await limit.acquire()
                    if self.next_request <= time.time():  # no pause began during the wait
                        break
                    self._release_limits()
            self._in_flight += 1
            self._requests += 1
            self.next_request = time.time() + self.delay

    def leave(self) -> None:
        """The delay runs from the end of a reply, so a server never sees a shorter one."""
        self._in_flight -= 1
        self._last_end = time.time()
        self.next_request = max(self.next_request, self._last_end + self.delay)
        self._release_limits()
        self._request_ended.set()

    def pause(self, seconds: float, reason: str) -> None:
        until = time.time() + min(seconds, MAX_PAUSE)
        if until > self.next_request:
            self.next_request, self._waiting_for = until, reason
        self._close_if_wait_is_long()

    def set_crawl_delay(self, seconds: float) -> None:
        self.crawl_delay = min(seconds, MAX_PAUSE)
        if self._last_end + self.crawl_delay > self.next_request:
            self.next_request, self._waiting_for = self._last_end + self.crawl_delay, "crawl_delay"

    def note_success(self) -> None:
        self.has_been_well = True
        self._postponements = 0
        if not self.closed_because:
            self._postponed_until = 0
        self._failing.clear()
        self._stalling.clear()

    def note_failure(self, url: str, reason: str, *, is_retry: bool) -> None:
        self._failures += 1
        if is_retry:  # the retries of a sound host's broken pages all come together, at the end
            return
        self._failing.add(url)
        if reason == "timeout":
            self._stalling.add(url)
        enough = _FAILURES_IF_ONCE_WELL if self.has_been_well else _FAILURES_IF_NEVER_WELL
        is_down = len(self._failing) >= enough or len(self._stalling) >= _TIMEOUTS
        if is_down and not self.closed_because:
            self.postpone(reason)

    def backoff_end(self) -> float:
        """Five minutes at first, then twice as long each time, up to a day."""
        return time.time() + min(_FIRST_POSTPONEMENT * 2.0 ** min(self._postponements, 9), DAY)

    def postpone(self, reason: str) -> None:
        self._close(reason, max(self.backoff_end(), self.next_request))
        self._postponements += 1

    def next_row(self) -> tuple[object, ...]:
        """Its next revision, in the order of the HostDB's columns."""
        self._close_if_wait_is_long()
        self._revision += 1
        is_postponed = self._postponed_until > time.time()
        return (
            self.site,
            self.scope,
            self._revision,
            self._requests,
            self._failures,
            self.crawl_delay or None,
            micros(self.next_request) + 1,
            micros(self._postponed_until) if is_postponed else None,
            self._postponed_reason if is_postponed else None,
            self._postponements,
            [
                (origin, micros(copy.fetched_at), copy.http_status, copy.body)
                for origin, copy in self.robots.items()
            ],
        )

    def _close_if_wait_is_long(self) -> None:
        patience = max(self._settings.max_wait, self._settings.delay)
        if self.next_request - time.time() > patience and not self.closed_because:
            self._close(self._waiting_for, self.next_request)

    def _close(self, reason: str, until: float) -> None:
        self.closed_because = self._postponed_reason = reason
        self._postponed_until = until

    def _release_limits(self) -> None:
        for limit in self._limits:
            limit.release()


def _seconds(moment: datetime | None) -> float:
    return moment.timestamp() if moment else 0.0

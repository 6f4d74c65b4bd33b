"""Politeness: every request waits here for its host's turn, and for the host's robots.txt."""

import asyncio
import logging
import sys
import time
import zlib
from datetime import datetime
from typing import Any

from nutchpy import schemas
from nutchpy.clock import DAY, latest_plausible, micros
from nutchpy.config.settings import FetchSettings
from nutchpy.db.hostdb import HOST_JOURNALS, MAX_PAUSE, read_hosts, sites_in_scope
from nutchpy.fetching.answers import PROXY_FAILURES, Verdict, judge, retry_after
from nutchpy.fetching.assignments import Lease
from nutchpy.fetching.client import Client, Message, Reply
from nutchpy.fetching.cookies import CookieJars
from nutchpy.fetching.names import Resolver
from nutchpy.fetching.robots import MAX_ROBOTS_BYTES, Robots, is_web_page, parse_robots
from nutchpy.fetching.task import FetchTask
from nutchpy.fetching.transport import Transport
from nutchpy.reasons import TLS_FAILURES, Reason
from nutchpy.schemas import Row
from nutchpy.storage.journal import Journal
from nutchpy.urls.hosts import domain_of, host_of, origin_of, site_of
from nutchpy.urls.normalize import RejectedUrlError, request_form
from nutchpy.urls.origins import origins_ignoring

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


class RobotsCopy:
    """Its body is kept compressed, since a task may hold half a megabyte for each of many hosts."""

    def __init__(self, fetched_at: float, http_status: int, body: bytes) -> None:
        self.fetched_at, self.http_status, self.size = fetched_at, http_status, len(body)
        self.parsed: Robots | None = None
        self.was_kept = False  # it stands in for a newer answer that was a web page
        self._packed = zlib.compress(body, 1) if self.size > _LARGE_ROBOTS else body

    @property
    def body(self) -> bytes:
        return zlib.decompress(self._packed) if self.size > _LARGE_ROBOTS else self._packed


class Host:
    """One row of the HostDB, alive. `www.` and the bare name share it."""

    def __init__(
        self, row: dict[str, Any], settings: FetchSettings, limits: tuple[asyncio.Semaphore, ...]
    ) -> None:
        if _seconds(row.get("updated_at")) > latest_plausible():  # its clock ran ahead
            row = row | {"next_request": None, "postponed_until": None}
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
        self.rendering: dict[str, int] = dict(row.get("rendering") or ())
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
        self._waiting_for = self._postponed_reason or Reason.CRAWL_DELAY
        self._failing: set[str] = set()
        self._stalling: set[str] = set()

    @property
    def delay(self) -> float:
        return max(self._settings.delay, self.crawl_delay)

    @property
    def is_stalling(self) -> bool:
        return bool(self._stalling)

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
        self._in_flight -= 1
        self.keep_delay()
        self._release_limits()
        self._request_ended.set()

    def keep_delay(self) -> None:
        """The delay runs from the end of a reply, so a server never sees a shorter one."""
        self._last_end = time.time()
        self.next_request = max(self.next_request, self._last_end + self.delay)

    def pause(self, seconds: float, reason: str) -> None:
        until = time.time() + min(seconds, MAX_PAUSE)
        if until > self.next_request:
            self.next_request, self._waiting_for = until, reason
        self._close_if_wait_is_long()

    def set_crawl_delay(self, seconds: float) -> None:
        self.crawl_delay = min(seconds, MAX_PAUSE)
        if self._last_end + self.crawl_delay > self.next_request:
            self.next_request, self._waiting_for = (
                self._last_end + self.crawl_delay,
                Reason.CRAWL_DELAY,
            )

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
        if reason == Reason.TIMEOUT:
            self._stalling.add(url)
        enough = _FAILURES_IF_ONCE_WELL if self.has_been_well else _FAILURES_IF_NEVER_WELL
        is_down = len(self._failing) >= enough or len(self._stalling) >= _TIMEOUTS
        if is_down and not self.closed_because:
            self.postpone(reason)

    def backoff_end(self) -> float:
        """Five minutes at first, then twice as long each time, up to a day."""
        return time.time() + min(_FIRST_POSTPONEMENT * 2.0 ** min(self._postponements, 9), DAY)

    def postpone(self, reason: str) -> None:
        """A dead port says nothing of the others, so only its own URLs wait."""
        if reason in (Reason.REFUSED, *TLS_FAILURES) and not self._failing:
            self.closed_because = reason
        else:
            self._close(reason, max(self.backoff_end(), self.next_request))
        self._postponements += 1

    def next_row(self) -> Row:
        """The next revision of its row in the HostDB."""
        self._close_if_wait_is_long()
        self._revision += 1
        is_postponed = self._postponed_until > time.time()
        return {
            "host": self.site,
            "scope": self.scope,
            "revision": self._revision,
            "requests": self._requests,
            "failures": self._failures,
            "crawl_delay": self.crawl_delay or None,
            "next_request": micros(self.next_request) + 1,
            "postponed_until": micros(self._postponed_until) if is_postponed else None,
            "postponed_reason": self._postponed_reason if is_postponed else None,
            "postponements": self._postponements,
            "robots": [
                {
                    "origin": origin,
                    "fetched_at": micros(copy.fetched_at),
                    "http_status": copy.http_status,
                    "body": copy.body,
                }
                for origin, copy in self.robots.items()
            ],
            "updated_at": micros(time.time()),
            "rendering": list(self.rendering.items()) or None,
        }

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


log = logging.getLogger(__name__)

MAX_REDIRECTS = 5
_ROBOTS_LIFETIME = DAY
_ROBOTS_KEPT = 30 * DAY  # the last real copy serves this long while a site answers with a page
_REFUSALS = (401, 403, 407)
_LARGE_ROBOTS = 32_768
_SPARE_FILES = 96
_MAX_LOOKUPS = 2000


def retry_delay(attempt: int) -> float:
    return min(2.0**attempt, 60)


class HostScheduler:
    """Sends one task's requests, each in its host's turn. Create it inside the event loop.

    A task owns whole registered domains, so no other task asks the same hosts.
    """

    def __init__(self, task: FetchTask, lease: Lease) -> None:
        settings, hostdb = task.settings, task.hostdb
        self.cookies = CookieJars(task.cookies)
        self.requests = self.answers = 0
        self._settings = settings
        self._lease = lease
        self._own_origins = origins_ignoring(settings, "robots")
        self._command_began = task.command_began
        self._hostdb = hostdb
        # If the last fetch was killed, any host may have just been asked.
        self._quiet_since = time.time() if task.was_cut_short else 0
        self._rows: dict[str, dict[str, Any]] = {}
        self._hosts: dict[str, Host] = {}
        self._domains: dict[str, asyncio.Semaphore] = {}
        self._owned: set[str] = set()
        self._unsaved: list[Row] = []
        self._journal = Journal(hostdb.store, HOST_JOURNALS, schemas.HOSTDB)
        in_flight, kept, lookups = _connection_limits(settings.fetch.connections)
        self._connections = asyncio.Semaphore(in_flight)
        in_scope = sites_in_scope(hostdb)
        if task.auxiliary and task.auxiliary.typed_site:
            in_scope = in_scope | {task.auxiliary.typed_site: "seed"}

        def may_be_private(host: str) -> bool:
            return settings.fetch.allow_private or in_scope.get(site_of(host)) == "seed"

        self._resolver = Resolver(may_be_private, lookups)
        transport = Transport(settings.fetch, self._resolver, hostdb.store, kept)
        self.client = Client(settings, transport, self.cookies)

    def adopt(self, sites: list[str]) -> None:
        """Take charge of these hosts' domains, and read their rows in one pass."""
        self._owned.update(domain_of(site) for site in sites)
        self._rows.update({site: {"host": site} for site in sites})
        self._rows.update({row["host"]: row for row in read_hosts(self._hostdb, sites)})

    def host(self, name: str) -> Host:
        site = site_of(name)
        if site not in self._hosts:
            row = self._rows.pop(site, None) or next(read_hosts(self._hostdb, [site]), None)
            fetch = self._settings.fetch
            domain = self._domains.setdefault(domain_of(name), asyncio.Semaphore(fetch.per_domain))
            host = Host(row or {"host": site}, fetch, (domain, self._connections))
            host.next_request = max(host.next_request, self._quiet_since + host.delay)
            self._hosts[site] = host
        return self._hosts[site]

    async def request(
        self,
        url: str,
        host: Host,
        limit: int,
        headers: dict[str, str] | None = None,
        form: bytes | None = None,
    ) -> Reply:
        """Ask for a URL in its host's turn, or post a form to it."""
        if not (
            host.has_been_well or host.closed_because or self.client.route(origin_of(url)).proxy
        ):
            await self._resolver.look_up(host_of(url))  # a slow one must not take up a connection
        await host.enter()
        try:
            reply = await self._send(
                url, limit, Message("POST" if form else "GET", headers, form or b"")
            )
        finally:
            host.leave()
        if reply.ask_again and not form:
            return await self.request(url, host, limit, headers)
        return reply

    async def request_part(self, url: str, limit: int, message: Message) -> Reply:
        """Ask for a script or the like. It belongs to its page's turn, so it does not wait."""
        host = self.host(host_of(url))
        if host.closed_because or host.next_request > time.time() + host.delay:
            raise DeferredError(host.closed_because or Reason.RATE_LIMITED)
        reply = await self._send(url, limit, message)
        host.keep_delay()
        if reply.ask_again and message.method != "POST":
            return await self.request_part(url, limit, message)
        self.obey_pause(host, reply, judge(reply, url), retry_delay(1))
        return reply

    async def is_forbidden(self, *urls: str) -> bool:
        """Whether robots.txt forbids any of these spellings of one URL."""
        if self._own_origins and origin_of(urls[0]) in self._own_origins:
            return False
        robots = await self.robots(urls[0], self.host(host_of(urls[0])))
        if is_forbidden := any(robots.forbidding_line(url.partition("#")[0]) for url in set(urls)):
            log.debug("robots.txt forbids %s", urls[0])
        return is_forbidden

    async def _send(self, url: str, limit: int, message: Message) -> Reply:
        self._lease.require()
        reply = await self.client.send(url, limit, message)
        self._lease.require()  # a process that was frozen must not blame the host for it
        if reply.ask_again:
            return reply
        log.debug("%s %s: %s", message.method, url, reply.failure or reply.status)
        if reply.failure != Reason.PRIVATE_ADDRESS:
            self.requests += 1
        if reply.status is not None and reply.failure not in PROXY_FAILURES:
            self.answers += 1
        return reply

    def obey_pause(self, host: Host, reply: Reply, verdict: Verdict, default: float) -> None:
        if verdict.pauses_host:
            asked = retry_after(reply)
            host.pause(default if asked is None else asked, verdict.reason or "")
            self.remember(host, at_once=True)

    async def robots(self, url: str, host: Host) -> Robots:
        """The rules for a URL's origin, or `DeferredError` while they cannot be had."""
        origin = origin_of(url)
        if not self._is_fresh(host.robots.get(origin)):
            async with host.robots_locks.setdefault(origin, asyncio.Lock()):
                if origin in host.robots_failures:
                    raise DeferredError(*host.robots_failures[origin])
                if not self._is_fresh(host.robots.get(origin)):
                    await self._refresh_robots(origin, host)
        return self._parsed(host.robots[origin])

    def release(self, domain: str, sites: list[str]) -> None:
        """A domain's lists are done. Only its delays stay, should a robots.txt move there."""
        self._domains.pop(domain, None)
        for site in sites:
            if host := self._hosts.get(site):
                _postpone_if_robots_unavailable(host)
                self.remember(host)
                host.robots, host.is_released = {}, True

    def remember(self, host: Host, *, at_once: bool = False) -> None:
        # Hosts of other tasks' domains are only ever asked for a robots.txt that moved there.
        if domain_of(host.site) in self._owned and not host.is_released:
            self._unsaved.append(host.next_row())
        if at_once or sum(copy.size for copy in host.robots.values()) > _LARGE_ROBOTS:
            self.save()

    def save(self) -> None:
        if self._unsaved:
            self._journal.append(self._unsaved)
            self._unsaved = []

    async def close(self) -> None:
        try:
            self._lease.require()
            for host in self._hosts.values():
                self.remember(host)
            self.save()
            self._journal.close()
        finally:
            self._resolver.close()
            await self.client.close()

    def _is_fresh(self, copy: RobotsCopy | None) -> bool:
        """A refusal lasts for one command only: the next may have a login, or another proxy."""
        if copy is None or (
            copy.http_status in _REFUSALS and copy.fetched_at < self._command_began
        ):
            return False
        return (
            copy.was_kept or time.time() - _ROBOTS_LIFETIME < copy.fetched_at < latest_plausible()
        )

    def _parsed(self, copy: RobotsCopy) -> Robots:
        if copy.parsed is None:
            copy.parsed = parse_robots(copy.body, self._settings.agent.name)
        return copy.parsed

    async def _refresh_robots(self, origin: str, host: Host) -> None:
        try:
            host.robots[origin] = await self._download_robots(origin, host)
        except DeferredError as error:
            host.robots_failures[origin] = (error.reason, error.retry_at)
            raise
        oldest = time.time() - _ROBOTS_KEPT
        host.robots = {
            known: copy for known, copy in host.robots.items() if copy.fetched_at > oldest
        }
        fresh = filter(self._is_fresh, host.robots.values())
        host.set_crawl_delay(max(self._parsed(copy).crawl_delay for copy in fresh))
        self.remember(host, at_once=bool(host.crawl_delay))

    async def _download_robots(self, origin: str, owner: Host) -> RobotsCopy:
        url, attempt, hops = f"{origin}/robots.txt", 1, 0
        while True:
            host = self.host(host_of(url))
            reply = await self.request(url, host, MAX_ROBOTS_BYTES)
            verdict = judge(reply, url)
            status = reply.status or 0
            if reply.failure or status == 429 or status >= 500:
                self.obey_pause(host, reply, verdict, retry_delay(attempt))
                is_hopeless = not verdict.worth_retrying or reply.failure == Reason.TIMEOUT
                if is_hopeless or attempt >= self._settings.fetch.attempts or host.closed_because:
                    retry_at = owner.backoff_end() if verdict.blames_host or hops else None
                    raise DeferredError(reply.failure or Reason.ROBOTS_UNAVAILABLE, retry_at)
                if not verdict.pauses_host:
                    await asyncio.sleep(retry_delay(attempt))
                attempt += 1
            elif status >= 300 and hops < MAX_REDIRECTS and (moved := _location(verdict, url)):
                url, hops = moved, hops + 1
            else:  # half of a cut line could allow too much
                body = reply.body.rpartition(b"\n")[0] if reply.truncated else reply.body
                is_page = verdict.reason == Reason.CHALLENGE or (status < 400 and is_web_page(body))
                last = owner.robots.get(origin)
                if is_page and last and last.size and time.time() - last.fetched_at < _ROBOTS_KEPT:
                    last.was_kept = True
                    return last
                return RobotsCopy(time.time(), status, b"" if is_page or status >= 300 else body)


def _postpone_if_robots_unavailable(host: Host) -> None:
    """One dead port or scheme defers only its own URLs, or it would starve the rest."""
    blamed = [reason for reason, retry_at in host.robots_failures.values() if retry_at]
    has_working_origin = any(
        origin not in host.robots_failures and time.time() - copy.fetched_at < _ROBOTS_LIFETIME
        for origin, copy in host.robots.items()
    )
    if blamed and not (has_working_origin or host.closed_because):
        host.postpone(blamed[0])


def _location(verdict: Verdict, url: str) -> str | None:
    try:
        return request_form(verdict.location, url) if verdict.location else None
    except RejectedUrlError:
        return None


def _connection_limits(wanted: int) -> tuple[int, int, int]:
    """Connections in use, those and idle ones, and look-ups, within the limit on open files."""
    if sys.platform == "win32":  # where one loop can watch 512 sockets
        return min(wanted, 400), min(wanted, 400), _MAX_LOOKUPS
    import resource

    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    room = max(soft - _SPARE_FILES, 8) if soft > 0 else sys.maxsize
    lookups = min(room // 8, _MAX_LOOKUPS)
    # A connection may try an IPv4 and an IPv6 address at once.
    in_flight = min(wanted, room * 2 // 5)
    return in_flight, min(room - lookups - in_flight, 3 * wanted), lookups

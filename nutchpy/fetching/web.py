"""The only way out: requests that obey robots.txt and each host's delay."""

import asyncio
import sys
import time
from typing import Any

from nutchpy import schemas
from nutchpy.clock import DAY
from nutchpy.fetching.answers import PROXY_FAILURES, Verdict, judge, retry_after
from nutchpy.fetching.client import Client, Reply
from nutchpy.fetching.cookies import CookieJars
from nutchpy.fetching.politeness import DeferredError, Host, RobotsCopy
from nutchpy.fetching.robots import MAX_ROBOTS_BYTES, Robots, parse_robots
from nutchpy.fetching.shifts import Hold
from nutchpy.fetching.task import FetchTask
from nutchpy.storage.hostdb import HOST_JOURNALS, read_hosts, sites_in_scope
from nutchpy.storage.journal import Journal
from nutchpy.storage.versions import SCRATCH
from nutchpy.urls.hosts import domain_of, host_of, origin_of, site_of
from nutchpy.urls.normalize import RejectedUrlError, request_form

MAX_REDIRECTS = 5
_ROBOTS_LIFETIME = DAY
_REFUSALS = (401, 403, 407)
_SPARE_FILES = 96


def retry_delay(attempt: int) -> float:
    return min(2.0**attempt, 60)


class PoliteWeb:
    """For one task, which owns whole registered domains. Create it inside the event loop."""

    def __init__(self, task: FetchTask, hold: Hold) -> None:
        settings, hostdb = task.settings, task.hostdb
        self.cookies = CookieJars(task.cookies)
        self.requests = self.answers = 0
        self._settings = settings
        self._hold = hold
        self._command_began = task.command_began
        self._hostdb = hostdb
        # If the last fetch was killed, any host may have just been asked.
        self._quiet_since = time.time() if task.was_cut_short else 0
        self._rows: dict[str, dict[str, Any]] = {}
        self._hosts: dict[str, Host] = {}
        self._domains: dict[str, asyncio.Semaphore] = {}
        self._owned: set[str] = set()
        self._unsaved: list[tuple[object, ...]] = []
        self._journal = Journal(hostdb.store, HOST_JOURNALS)
        in_flight, idle = _connection_limits(settings.fetch.connections)
        self._connections = asyncio.Semaphore(in_flight)
        in_scope = sites_in_scope(hostdb)
        if task.errand and task.errand.typed_site:
            in_scope = in_scope | {task.errand.typed_site: "seed"}

        def may_be_private(host: str) -> bool:
            return settings.fetch.allow_private or in_scope.get(site_of(host)) == "seed"

        self.client = Client(settings, hostdb.store, SCRATCH, may_be_private, idle, self.cookies)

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
        self, url: str, host: Host, limit: int, headers: dict[str, str] | None = None
    ) -> Reply:
        await host.enter()
        try:
            self._hold.require()
            reply = await self.client.get(url, limit, headers)
            self._hold.require()  # a process that was frozen must not blame the host for it
        finally:
            host.leave()
        if reply.was_stale:
            return await self.request(url, host, limit, headers)
        self.requests += reply.failure != "private_address"
        self.answers += reply.status is not None and reply.failure not in PROXY_FAILURES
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
        if at_once:
            self.save()

    def save(self) -> None:
        if self._unsaved:
            self._journal.append(schemas.to_table(self._unsaved, schemas.HOSTDB))
            self._unsaved = []

    async def close(self) -> None:
        try:
            self._hold.require()
            for host in self._hosts.values():
                self.remember(host)
            self.save()
            self._journal.close()
            self._journal.wait()
        finally:
            await self.client.close()

    def _is_fresh(self, copy: RobotsCopy | None) -> bool:
        """A refusal lasts for one command only: the next may have a login, or another proxy."""
        if copy is None or (
            copy.http_status in _REFUSALS and copy.fetched_at < self._command_began
        ):
            return False
        return time.time() - copy.fetched_at < _ROBOTS_LIFETIME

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
        host.robots = {known: copy for known, copy in host.robots.items() if self._is_fresh(copy)}
        host.set_crawl_delay(max(self._parsed(copy).crawl_delay for copy in host.robots.values()))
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
                is_hopeless = not verdict.worth_retrying or reply.failure == "timeout"
                if is_hopeless or attempt >= self._settings.fetch.attempts or host.closed_because:
                    retry_at = owner.backoff_end() if verdict.blames_host or hops else None
                    raise DeferredError(reply.failure or "robots_unavailable", retry_at)
                if not verdict.pauses_host:
                    await asyncio.sleep(retry_delay(attempt))
                attempt += 1
            elif status >= 300 and hops < MAX_REDIRECTS and (moved := _location(verdict, url)):
                url, hops = moved, hops + 1
            else:  # half of a cut line could allow too much
                body = reply.body.rpartition(b"\n")[0] if reply.truncated else reply.body
                return RobotsCopy(time.time(), status, body)


def _postpone_if_robots_unavailable(host: Host) -> None:
    """One dead port or scheme defers only its own URLs, or it would starve the rest."""
    blamed = [reason for reason, retry_at in host.robots_failures.values() if retry_at]
    has_working_origin = any(origin not in host.robots_failures for origin in host.robots)
    if blamed and not (has_working_origin or host.closed_because):
        host.postpone(blamed[0])


def _location(verdict: Verdict, url: str) -> str | None:
    try:
        return request_form(verdict.location, url) if verdict.location else None
    except RejectedUrlError:
        return None


def _connection_limits(wanted: int) -> tuple[int, int]:
    """Connections in use and idle ones, within the process's limit on open files."""
    if sys.platform == "win32":
        return wanted, wanted
    import resource

    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    room = max(soft - _SPARE_FILES, 8) if soft > 0 else 4 * wanted
    # A socket closes a moment after its request ends, when the next one may have opened.
    in_flight = min(wanted, room * 2 // 5)
    return in_flight, min(room - 2 * in_flight, 2 * wanted)

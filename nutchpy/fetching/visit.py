"""Taking one listed URL through scope, robots.txt, retries and redirects."""

import time
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from nutchpy.clock import micros
from nutchpy.db.hostdb import load_scope
from nutchpy.fetching.answers import Verdict, judge
from nutchpy.fetching.client import Reply
from nutchpy.fetching.fetchlist import Entry, FetchList
from nutchpy.fetching.login import Login
from nutchpy.fetching.scheduler import (
    MAX_REDIRECTS,
    DeferredError,
    Host,
    HostScheduler,
    retry_delay,
)
from nutchpy.fetching.task import FetchTask, Session
from nutchpy.reasons import Reason, Status
from nutchpy.schemas import Row
from nutchpy.urls.hosts import domain_of, host_of, origin_of
from nutchpy.urls.normalize import Normalizer, RejectedUrlError, request_form, route_of
from nutchpy.urls.origins import sites_by_origin

if TYPE_CHECKING:
    from nutchpy.fetching.rendering.renderer import Renderer


@dataclass(slots=True)
class Visit:
    """A listed URL and how far its redirects have been followed."""

    entry: Entry
    url: str  # normalised: where the result is stored
    host: str
    request_url: str  # as the last Location gave it
    attempts: int = 0
    hops: int = 0
    has_come_back: bool = False
    last_failure: tuple[Verdict, int | None] | None = None
    results: dict[str, Row] = field(default_factory=dict)

    @classmethod
    def of(cls, entry: Entry) -> Visit:
        return cls(entry, entry.url, entry.host, entry.url)

    def record(self, status: Status, reason: str | None, **columns: Any) -> None:
        self.results[self.url] = {
            "url": self.url,
            "host": self.host,
            "status": status,
            "reason": reason,
            "score": self.entry.score,
            "depth": self.entry.depth,
            "listed": self.url == self.entry.url,
            "fetched_at": micros(time.time()),
            "attempts": self.attempts,
            "truncated": False,
            "size": 0,
        } | columns


class Visitor:
    def __init__(self, task: FetchTask, scheduler: HostScheduler, urls: FetchList) -> None:
        self._settings = settings = task.settings
        self._auxiliary = task.auxiliary
        self._scheduler = scheduler
        self._scope = load_scope(task.hostdb, settings)
        if task.auxiliary and task.auxiliary.typed_site:
            self._scope.add(task.auxiliary.typed_site)
        self._urls = urls
        self._logins = {
            origin: Login(origin, site.login, scheduler, task.sessions.get(origin))
            for origin, site in sites_by_origin(settings)
            if site.login
        }
        self._renderer: Renderer | None = None
        if settings.render.is_on:
            from nutchpy.fetching.rendering import renderer

            self._renderer = renderer.Renderer(task, scheduler)
        self._normalize = Normalizer(settings)

    async def advance(self, visit: Visit) -> float | None:
        """Go as far as possible. Returns the seconds until a retry, or None when it is done."""
        if not (visit.attempts or visit.hops) and (reason := self._exclusion(visit.entry)):
            visit.record(Status.EXCLUDED, reason)
            return None
        try:
            while True:
                host = self._scheduler.host(visit.host)
                if self._auxiliary and self._auxiliary.only_robots:
                    await self._scheduler.robots(visit.url, host)
                    visit.record(Status.FETCHED, None, body=host.robots[origin_of(visit.url)].body)
                    return None
                if await self._scheduler.is_forbidden(visit.url, visit.request_url):
                    visit.record(Status.ROBOTS_DENIED, Reason.ROBOTS)
                    return None
                reply, verdict = await self._request(visit, host)
                if verdict.worth_retrying and visit.attempts < self._settings.fetch.attempts:
                    visit.last_failure = (verdict, reply.status)
                    return 0 if verdict.pauses_host else retry_delay(visit.attempts)
                if verdict.location is None:
                    _record_answer(visit, reply, verdict, self._served_from(visit))
                    if (
                        verdict.status == Status.DEFERRED
                    ):  # the proxy will not do better for the rest
                        host.closed_because = verdict.reason
                    return None
                if not self._follow(visit, reply, verdict):
                    return None
        except DeferredError as error:
            _record_deferral(visit, error)
            return None

    def sessions(self) -> tuple[tuple[str, Session], ...]:
        return tuple(
            (origin, login.session) for origin, login in self._logins.items() if login.session
        )

    async def close(self) -> None:
        if self._renderer:
            await self._renderer.close()

    def _exclusion(self, entry: Entry) -> str | None:
        """The settings may have changed since the URL was queued."""
        if self._auxiliary:
            return None
        if entry.depth == 0:
            return self._scope.reject_seed(entry.url)
        return self._scope.reject(entry.url, entry.host)

    async def _request(self, visit: Visit, host: Host) -> tuple[Reply, Verdict]:
        url, limit, renderer = visit.request_url, self._settings.fetch.max_bytes, self._renderer
        is_unsure = visit.hops or (renderer and renderer.may_render(url, host))
        validators = None if is_unsure else _validators(visit.entry)
        if login := self._logins and self._logins.get(origin_of(url)):
            reply = await login.request(url, limit, validators)
        else:
            reply = await self._scheduler.request(url, host, limit, validators)
        visit.attempts += 1
        verdict = judge(reply, url, was_conditional=bool(validators))
        if renderer and verdict.status == Status.FETCHED:
            reply = await renderer.shown(url, host, reply)
            verdict = judge(reply, url)
        is_last = visit.attempts >= self._settings.fetch.attempts
        self._scheduler.obey_pause(
            host, reply, verdict, retry_delay(1 if is_last else visit.attempts)
        )
        if verdict.blames_host:
            is_retry = visit.attempts > 1 or visit.entry.url in self._urls.begun
            host.note_failure(visit.url, verdict.reason or "", is_retry=is_retry)
        elif not reply.failure:
            host.note_success()
        return reply, verdict

    def _follow(self, visit: Visit, reply: Reply, verdict: Verdict) -> bool:
        """Record a redirect, and move the visit to its target if that is for this fetch."""
        try:
            location = request_form(verdict.location or "", visit.request_url)
            location += route_of(verdict.location or "") or route_of(visit.request_url)
            target = self._normalize(location)
        except RejectedUrlError:
            visit.record(Status.FAILED, Reason.BAD_REDIRECT, http_status=reply.status)
            return False
        comes_back = target == visit.url or target in visit.results
        if comes_back and (visit.has_come_back or visit.hops >= MAX_REDIRECTS):
            visit.url, visit.host = visit.entry.url, visit.entry.host
            visit.record(Status.FAILED, Reason.REDIRECT_LOOP, http_status=reply.status)
            return False
        host = host_of(target)
        is_near = domain_of(host) == domain_of(visit.host)
        rejection = None if comes_back else self._rejection(target, host, is_near, visit.entry)
        visit.record(
            verdict.status,
            rejection or verdict.reason,
            http_status=reply.status,
            redirect_to=target,
            redirect_host=None if rejection else host,
        )
        may_go_on = is_near and not rejection and visit.hops < MAX_REDIRECTS
        if not (comes_back or (may_go_on and self._urls.claim(target))):
            return False
        visit.has_come_back |= comes_back
        visit.url, visit.host = target, host
        # A rewrite may have led to another origin, whose robots.txt is the one that is checked.
        visit.request_url = location if location.split("/")[:3] == target.split("/")[:3] else target
        visit.hops, visit.attempts, visit.last_failure = visit.hops + 1, 0, None
        return True

    def _served_from(self, visit: Visit) -> str | None:
        address = self._normalize.tidy(visit.request_url) if visit.hops else visit.url
        return None if address == visit.url else address

    def _rejection(self, target: str, host: str, is_near: bool, entry: Entry) -> str | None:
        reject = partial(self._scope.reject, target, host, is_seeds_target=entry.depth == 0)
        rejection = reject()
        if rejection == Reason.OUT_OF_SCOPE and is_near and entry.depth == 0:
            joined = self._scheduler.host(host)
            joined.scope = "redirect"
            self._scheduler.remember(joined, at_once=True)
            self._scope.add(host)
            return reject()
        return rejection


def _validators(entry: Entry) -> dict[str, str] | None:
    if not (entry.etag or entry.last_modified):
        return None
    headers = {"If-None-Match": entry.etag, "If-Modified-Since": entry.last_modified}
    return {name: value for name, value in headers.items() if value}


def _validator(reply: Reply, name: str) -> str | None:
    """A value that is safe to send back. A cut body has none, so that it is fetched anew."""
    value = reply.header(name)
    is_safe = 0 < len(value) < 512 and value.isascii() and value.isprintable()
    return value if is_safe and not reply.truncated else None


def _record_answer(visit: Visit, reply: Reply, verdict: Verdict, served_from: str | None) -> None:
    if verdict.status != Status.FETCHED:
        visit.record(verdict.status, verdict.reason, http_status=reply.status)
        return
    visit.record(
        Status.FETCHED,
        Reason.TRUNCATED if reply.truncated else None,
        http_status=reply.status,
        truncated=reply.truncated,
        size=len(reply.body),
        etag=_validator(reply, "etag"),
        last_modified=_validator(reply, "last-modified"),
        content_type=reply.header("content-type"),
        headers=list(reply.headers.items()),
        body=reply.packed or reply.body,
        codings=reply.headers["content-encoding"] if reply.packed else None,
        decoded=reply.body,
        served_from=served_from,
    )


def _record_deferral(visit: Visit, error: DeferredError) -> None:
    if visit.last_failure and not visit.last_failure[0].pauses_host:
        # It had its turn; left due, it would head the list again when the host comes back.
        verdict, http_status = visit.last_failure
        visit.record(verdict.status, verdict.reason, http_status=http_status)
    elif error.reason == Reason.PRIVATE_ADDRESS and not error.retry_at:
        visit.record(Status.FAILED, error.reason)
    else:
        retry_at = micros(error.retry_at) if error.retry_at else None
        http_status = visit.last_failure[1] if visit.last_failure else None
        visit.record(Status.DEFERRED, error.reason, retry_at=retry_at, http_status=http_status)

"""Answers a page's requests through the crawl's own client, under the crawl's own rules."""

import asyncio
from collections import defaultdict
from functools import lru_cache

from playwright.async_api import Page, Request, Route

from nutchpy.config.settings import MB, Settings
from nutchpy.fetching.answers import judge
from nutchpy.fetching.client import Message, Reply
from nutchpy.fetching.scheduler import MAX_REDIRECTS, DeferredError, HostScheduler
from nutchpy.urls.hosts import domain_of, host_of, origin_of
from nutchpy.urls.normalize import RejectedUrlError, request_form
from nutchpy.urls.scope import Unsafe

_SHARED_KINDS = ("script", "stylesheet")
_KINDS = (*_SHARED_KINDS, "xhr", "fetch")
_METHODS = ("GET", "HEAD", "POST")  # many sites read their content with POST
_MOST_REQUESTS, _MOST_BYTES, _AT_ONCE = 200, 64 * MB, 4  # for one page
_SHARED_BYTES = 48 * MB
_OWN_HEADERS = (
    "user-agent",
    "accept-encoding",
    "accept-language",
    "cookie",
    "host",
    "sec-",
    "content-length",
    "connection",
    "upgrade",
)
# These describe the body as it was sent, or would keep the page from being read.
_DROPPED_HEADERS = (
    "content-encoding",
    "content-length",
    "transfer-encoding",
    "content-disposition",
    "link",
)


@lru_cache(maxsize=1)
def _shared_files(command_began: float) -> dict[tuple[str, str, bool], Reply]:
    """Scripts and styles by URL and by who asked, kept from cycle to cycle."""
    return {}


class Resources:
    """What all the pages of one task load."""

    def __init__(self, settings: Settings, scheduler: HostScheduler, command_began: float) -> None:
        self._limit = settings.fetch.max_bytes
        self._unsafe = Unsafe(settings)
        self._scheduler = scheduler
        self._files = _shared_files(command_began)
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def load(self, request: Request, page: str) -> Reply | None:
        """None if it may not be asked for."""
        if request.resource_type not in _SHARED_KINDS:
            return await self._follow(request, page)
        key = (request.url, request.headers.get("origin", ""), _is_own(request.url, page))
        async with self._locks[request.url]:
            reply = self._files.pop(key, None) or await self._follow(request, page)
            if reply and not judge(reply, request.url).worth_retrying:
                self._files[key] = reply
                while sum(len(file.body) for file in self._files.values()) > _SHARED_BYTES:
                    del self._files[next(iter(self._files))]
        self._locks.pop(request.url, None)
        return reply

    async def _follow(self, request: Request, page: str) -> Reply | None:
        """The browser would take a redirect past its routes, so each hop is checked here."""
        headers = {
            name: value
            for name, value in request.headers.items()
            if not name.startswith(_OWN_HEADERS) and value.isascii()
        }
        method, content = request.method, request.post_data_buffer or b""
        try:
            url = request_form(request.url)
            for _ in range(MAX_REDIRECTS):
                if self._unsafe.reject(url) or await self._scheduler.is_forbidden(url):
                    return None
                # A page of another site must not act, or read, in the user's name.
                message = Message(method, headers, content, is_anonymous=not _is_own(url, page))
                reply = await self._scheduler.request_part(url, self._limit, message)
                if not (300 <= (reply.status or 0) < 400 and (moved := judge(reply, url).location)):
                    reply.packed = None
                    return reply if _may_read(request, page, url, reply) else None
                url = request_form(moved, url)
                headers.pop("authorization", None)
                if reply.status not in (307, 308):
                    method, content = "GET", b""
        except RejectedUrlError:
            pass
        except DeferredError as error:
            return Reply(failure=error.reason)
        return None


class PageLoad:
    """The requests of one page. `failure` says why a part of its own site could not be had."""

    def __init__(self, url: str, page: Reply, resources: Resources) -> None:
        self.url = url
        self.requests = 0
        self.moved_to: str | None = None
        self.failure: Reply | None = None
        self._page: Reply | None = page
        self._resources = resources
        self._bytes = 0
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._loading: set[asyncio.Task[Reply | None]] = set()
        self._error: BaseException | None = None

    @property
    def in_flight(self) -> int:
        return len(self._loading)

    async def answer(self, route: Route, tab: Page) -> None:
        request = route.request
        if request.is_navigation_request() and request.frame == tab.main_frame:
            page, self._page = self._page, None
            if page is None:  # a script goes elsewhere, and 204 leaves the page as it is
                self.moved_to = request.url
            await _fulfil(route, page or Reply(204))
            return
        if request.resource_type in _KINDS and request.method in _METHODS:
            self.requests += self.requests <= _MOST_REQUESTS
            if self.requests <= _MOST_REQUESTS:
                self._loading.add(loading := asyncio.create_task(self._load(request)))
                try:
                    await asyncio.wait([loading])
                    if not loading.cancelled():
                        self._error = self._error or loading.exception()
                        if not self._error and (reply := loading.result()):
                            await _fulfil(route, reply)
                            return
                finally:
                    self._loading.discard(loading)
        await route.abort()

    async def end(self) -> None:
        """Give up what is still loading, and raise what went wrong on this machine."""
        for loading in self._loading:
            loading.cancel()
        if self._error:
            raise self._error

    async def _load(self, request: Request) -> Reply | None:
        async with self._turns:
            reply = (
                await self._resources.load(request, self.url) if self._bytes < _MOST_BYTES else None
            )
        if reply is None:
            return None
        self._bytes += len(reply.body)
        is_needed = _is_own(request.url, self.url) and request.resource_type != "stylesheet"
        if is_needed and judge(reply, request.url).worth_retrying:
            self.failure = reply
        return None if reply.failure or reply.truncated else reply


def _is_own(url: str, page: str) -> bool:
    return domain_of(host_of(url)) == domain_of(host_of(page))


def _may_read(request: Request, page: str, answering: str, reply: Reply) -> bool:
    """The browser checks who may read data, but does not know that a redirect led elsewhere."""
    is_moved = origin_of(answering) not in (origin_of(request_form(request.url)), origin_of(page))
    if not is_moved or reply.failure or request.resource_type in _SHARED_KINDS:
        return True
    return reply.header("access-control-allow-origin") in ("*", origin_of(page))


async def _fulfil(route: Route, reply: Reply) -> None:
    headers = {
        name: value.replace("\n", ", ")
        for name, value in reply.headers.items()
        if name not in _DROPPED_HEADERS and value.isascii()
    }
    # Playwright would allow any origin to read an answer that does not say who may.
    headers.setdefault("access-control-allow-origin", "nobody")
    await route.fulfill(status=reply.status, headers=headers, body=reply.body)

"""Decides which pages need the browser, and gives their replies as it shows them."""

import asyncio
import logging
import re
from collections import defaultdict
from dataclasses import replace

from playwright.async_api import Error

from nutchpy.fetching.client import Reply
from nutchpy.fetching.rendering.browser import Chromium
from nutchpy.fetching.rendering.resources import PageLoad, Resources
from nutchpy.fetching.scheduler import Host, HostScheduler
from nutchpy.fetching.task import FetchTask
from nutchpy.media import HTML_TYPES, media_type
from nutchpy.parsing.shells import RENDERED, adds_content, has_scripts, is_shell, is_thin
from nutchpy.reasons import Reason
from nutchpy.urls.normalize import route_of

log = logging.getLogger(__name__)

_NEEDED = -1  # in place of the count of a shape's samples that the browser added nothing to
_SAMPLES = 2
_MOST_SHAPES = 50  # for a host


class Renderer:
    def __init__(self, task: FetchTask, scheduler: HostScheduler) -> None:
        self._settings = task.settings.render
        self._limit = task.settings.fetch.max_bytes
        self._patterns = [re.compile(pattern) for pattern in self._settings.patterns]
        self._sampling: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._chromium = Chromium(task.settings)
        self._resources = Resources(task.settings, scheduler, task.command_began)

    def may_render(self, url: str, host: Host) -> bool:
        """Whether a URL's stored page may say less than the browser would, whatever a 304 says."""
        is_plain = self._settings.mode == "off" or host.rendering.get(_shape(url, host), -1) >= 0
        return self._is_ordered(url) or not is_plain

    async def shown(self, url: str, host: Host, reply: Reply) -> Reply:
        """A page as the browser shows it if that is needed, and else as it is."""
        if media_type(reply.header("content-type"), reply.body, url) not in HTML_TYPES:
            return reply
        if self._is_ordered(url):
            return await self._render(url, reply)
        if self._settings.mode == "off":
            return reply
        shape = _shape(url, host)
        host.rendering.setdefault(shape, 0)
        if not has_scripts(reply.body):
            return reply
        if is_shell(reply.body):
            return await self._render(url, reply)
        if _wants_sample(host, shape, reply.body):
            async with self._sampling[host.site]:  # the others wait for what it shows
                if _wants_sample(host, shape, reply.body):
                    return await self._sample(url, host, shape, reply)
        return await self._render(url, reply) if host.rendering[shape] == _NEEDED else reply

    async def _sample(self, url: str, host: Host, shape: str, reply: Reply) -> Reply:
        shown = await self._render(url, reply)
        if not shown.failure and shown.status == 200 and adds_content(reply.body, shown.body):
            host.rendering[shape] = _NEEDED
            return shown
        host.rendering[shape] += 1
        return reply

    async def close(self) -> None:
        await self._chromium.close()

    def _is_ordered(self, url: str) -> bool:
        if self._settings.mode == "always" or route_of(url):
            return True
        return any(pattern.search(url) for pattern in self._patterns)

    async def _render(self, url: str, reply: Reply) -> Reply:
        """A page may be taken down with another that swells, so it gets a second try."""
        for _ in range(2):
            load = PageLoad(url, reply, self._resources)
            try:
                async with self._chromium.tab() as tab, asyncio.timeout(self._settings.timeout):
                    body = await tab.show(load)
            except TimeoutError:
                return Reply(reply.status, failure=Reason.RENDER_TIMEOUT)
            except Error as error:
                log.debug("Rendering %s: %s", url, error.message)
                continue
            return self._as_reply(load, reply, body)
        return Reply(reply.status, failure=Reason.RENDER_FAILED)

    def _as_reply(self, load: PageLoad, plain: Reply, body: bytes) -> Reply:
        if load.moved_to and load.moved_to != load.url.partition("#")[0]:
            return Reply(302, {"location": load.moved_to})
        if load.failure:  # what is shown now must not replace what was shown last time
            return Reply(plain.status, failure=Reason.RENDER_INCOMPLETE)
        outdated = ("etag", "last-modified", "content-encoding", "content-length")
        headers = {name: value for name, value in plain.headers.items() if name not in outdated}
        return replace(
            plain,
            headers=headers | {"content-type": "text/html; charset=utf-8", RENDERED: "1"},
            body=body[: self._limit],
            truncated=plain.truncated or len(body) >= self._limit,
            packed=None,
        )


def _wants_sample(host: Host, shape: str, body: bytes) -> bool:
    """A page with much to say is seldom incomplete, so one of those is enough for a host."""
    is_open = 0 <= host.rendering[shape] < _SAMPLES
    return is_open and (not any(host.rendering.values()) or is_thin(body))


def _shape(url: str, host: Host) -> str:
    """The first folder of a path, which is where one application ends and another begins."""
    folder, slash, _ = url.partition("?")[0].split("/", 3)[3].partition("/")
    shape = re.sub(r"\d+", "0", folder[:100]) if slash else ""
    return shape if shape in host.rendering or len(host.rendering) < _MOST_SHAPES else ""

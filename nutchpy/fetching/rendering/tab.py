"""Shows one page at a time, until it has settled."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from playwright.async_api import Browser, Error, Page, Route

from nutchpy.config.settings import Settings
from nutchpy.fetching.rendering.resources import PageLoad
from nutchpy.parsing.shells import is_shell

_SCRIPT = Path(__file__).with_name("page.js")
_LOOK_EVERY = 500  # ms
# A ticker or an open request may never rest, and a page may never get any content.
_RESTLESS_SECONDS, _EMPTY_SECONDS = 5, 3
_CLOSING_SECONDS = 5


class Tab:
    def __init__(self, page: Page, settings: Settings) -> None:
        self.pages = 0
        self._page = page
        self._settings = settings
        self._load: PageLoad | None = None

    @classmethod
    async def open(cls, browser: Browser, settings: Settings) -> Self:
        context = await browser.new_context(service_workers="block", accept_downloads=False)
        context.set_default_timeout(0)
        await context.add_init_script(path=_SCRIPT)
        tab = cls(await context.new_page(), settings)
        await context.route("**/*", tab._route)
        context.on("page", lambda popup: popup.close())
        return tab

    async def show(self, load: PageLoad) -> bytes:
        """The page's HTML once it has settled. The caller bounds how long that may take."""
        self.pages += 1
        if self._page.url.partition("#")[0] == load.url.partition("#")[0]:
            await self._page.goto("about:blank")  # or only the route would change
        self._load = load
        try:
            await self._page.goto(load.url, wait_until="commit")
            return await self._settled(load)
        finally:
            self._load = None
            await load.end()

    async def close(self) -> None:
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(_CLOSING_SECONDS):
                await self._page.context.close()

    async def _settled(self, load: PageLoad) -> bytes:
        options = {
            "selector": self._settings.render.wait_for,
            "patience": _LOOK_EVERY,
            "limit": self._settings.fetch.max_bytes,
        }
        began = last_loaded = time.monotonic()
        while True:
            requests = load.requests
            is_still, is_shown, text = await self._page.evaluate(
                "options => nutchpySettle(options)", options
            )
            html, now = str(text).encode(), time.monotonic()
            if load.moved_to:
                return html
            if load.in_flight or load.requests > requests:
                is_still, last_loaded = False, now
            if is_shell(html):
                is_done = is_still and now > last_loaded + _EMPTY_SECONDS
            else:
                # A slow answer may hold the content, so only a page that waits for none is left.
                is_late = now > began + _RESTLESS_SECONDS and not load.in_flight
                is_done = is_still or is_late or now > began + 0.75 * self._settings.render.timeout
            if is_done and is_shown:
                return html

    async def _route(self, route: Route) -> None:
        with suppress(Error):  # the tab has closed
            await (self._load.answer(route, self._page) if self._load else route.abort())

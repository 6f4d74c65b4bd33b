"""One task's Chromium: cut off from the network, and kept within its share of memory."""

import asyncio
import logging
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import psutil
from playwright.async_api import Browser, Error, Playwright, async_playwright

from nutchpy.config.settings import MB, Settings
from nutchpy.errors import SettingsError
from nutchpy.fetching.rendering.tab import Tab
from nutchpy.storage.store import unique_name

log = logging.getLogger(__name__)

_LIGHTER = "chromium-headless-shell"
_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
# The first are those that Playwright turns off, whose list this one replaces. The rest draw a
# toolbar that nobody sees, or make a new frame for each page.
_UNWANTED_FEATURES = """
    AvoidUnnecessaryBeforeUnloadCheckSync DestroyProfileOnBrowserClose HttpsUpgrades
    HttpsFirstBalancedModeAutoEnable LensOverlay MediaRouter PaintHolding OptimizationHints
    AvoidCorsURLLoaderRestartOnRedirect NetworkTimeServiceQuerying AimEnabled PreconnectToSearch
    Translate InitialWebUI WebUIReloadButton WebUIOmniboxPopup WebUIOmniboxAimPopup
    WebUIOmniboxFullPopup PreloadTopChromeWebUI RenderDocument SpareRendererForSitePerProcess
""".split()
_FLAGS = [
    # No name or address resolves, so only what a route answers can load.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-gpu",
    "--blink-settings=imagesEnabled=false",
    "--disable-remote-fonts",
    f"--disable-features={','.join(_UNWANTED_FEATURES)}",
]
_WORKER_SHARE, _TAB_SHARE = 250 * MB, 150 * MB
_MOST_TABS = 4
_PAGES_A_TAB = 100  # Playwright keeps every request of a tab until that closes
_WATCH_EVERY = 0.25


def launch_options(settings: Settings, *, has_window: bool = False) -> list[dict[str, Any]]:
    """The ways to start a browser, the best first. Root, and some containers, allow no sandbox."""
    names = _NAMES if has_window else (_LIGHTER, *_NAMES)
    path = settings.render.browser or next(filter(None, map(shutil.which, names)), None)
    places = [{"executable_path": path}] if path else [{"channel": "chrome"}, {}]
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    sandboxes = [False] if is_root else [True, False]
    return [place | {"chromium_sandbox": sandbox} for place in places for sandbox in sandboxes]


def no_browser(error: Exception) -> SettingsError:
    return SettingsError(
        f"no browser could be started ({str(error).splitlines()[0]}). Install Chromium or Chrome, "
        "or run `playwright install chromium`, or name one in render.browser."
    )


class Chromium:
    """It starts when the first tab is wanted, and again if it has died."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._memory = max(
            settings.run.memory_bytes // settings.run.worker_count - _WORKER_SHARE, 3 * _TAB_SHARE
        )
        self._room = asyncio.Semaphore(min(self._memory // _TAB_SHARE, _MOST_TABS))
        self._starting = asyncio.Lock()
        self._mark = f"--nutchpy={unique_name()}"  # tells it from other browsers of this process
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._idle: list[Tab] = []

    @asynccontextmanager
    async def tab(self) -> AsyncIterator[Tab]:
        """A tab whose page failed is never used again."""
        async with self._room:
            browser = await self._running()
            tab = self._idle.pop() if self._idle else await Tab.open(browser, self._settings)
            try:
                yield tab
            except Exception:
                await tab.close()
                raise
            if tab.pages < _PAGES_A_TAB:
                self._idle.append(tab)
            else:
                await tab.close()

    async def close(self) -> None:
        if self._watcher:
            self._watcher.cancel()
        if self._playwright:
            with suppress(Exception):  # Ctrl-C reaches its driver too
                await self._playwright.stop()

    async def _running(self) -> Browser:
        async with self._starting:
            if not (self._browser and self._browser.is_connected()):
                self._idle.clear()
                self._playwright = self._playwright or await async_playwright().start()
                self._browser = await self._launch(self._playwright)
                self._watcher = self._watcher or asyncio.create_task(self._watch_memory())
            return self._browser

    async def _launch(self, playwright: Playwright) -> Browser:
        for options in launch_options(self._settings):
            try:
                browser = await playwright.chromium.launch(args=[*_FLAGS, self._mark], **options)
            except Error as error:
                failure = error
                continue
            if not options["chromium_sandbox"]:
                log.info("The browser runs without its sandbox, which this system does not allow")
            return browser
        raise no_browser(failure)

    async def _watch_memory(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_EVERY)
            with suppress(psutil.Error):  # one of them has just ended
                await asyncio.to_thread(self._end_largest_page_if_swollen)

    def _end_largest_page_if_swollen(self) -> None:
        processes = psutil.Process().children(recursive=True)
        main = next((item for item in processes if self._mark in item.cmdline()), None)
        sizes = {
            item: _own_memory(item) for item in (main.children(recursive=True) if main else [])
        }
        pages = [item for item in sizes if "--type=renderer" in " ".join(item.cmdline())]
        if pages and sum(sizes.values()) > self._memory:
            max(pages, key=sizes.__getitem__).kill()


def _own_memory(process: psutil.Process) -> int:
    memory = process.memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))

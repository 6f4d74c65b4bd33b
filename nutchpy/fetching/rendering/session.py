"""Lets a person sign in in a browser's window, and keeps the cookies."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from playwright.sync_api import Browser, Cookie, Error, Playwright, sync_playwright

from nutchpy.config.settings import Settings
from nutchpy.errors import NutchpyError, UsageError
from nutchpy.fetching.rendering.browser import launch_options, no_browser
from nutchpy.urls.hosts import domain_of, host_of

_LOOK_EVERY = 200  # ms


def save_session(settings: Settings, url: str, path: Path) -> int:
    """Returns how many cookies were saved. Those of the sign-on service itself are not."""
    domain = domain_of(host_of(url))
    with sync_playwright() as playwright:
        cookies = _cookies_at_closing(_open_window(playwright, settings), url)
    own = [cookie for cookie in cookies if domain_of(cookie["domain"].lstrip(".")) == domain]
    if not own:
        raise NutchpyError(f"{domain} set no cookie. Sign in before you close the window.")
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        file.writelines(["# Netscape HTTP Cookie File\n", *map(_line, own)])
    os.replace(file.name, path)  # which only its owner can read
    return len(own)


def _open_window(playwright: Playwright, settings: Settings) -> Browser:
    for options in launch_options(settings, has_window=True):
        try:
            return playwright.chromium.launch(headless=False, **options)
        except Error as error:
            failure = error
    if "XServer" in failure.message or "Missing X server" in failure.message:
        raise UsageError(
            "login needs a screen. Run it on your own machine, and copy its file here."
        )
    raise no_browser(failure)


def _cookies_at_closing(browser: Browser, url: str) -> list[Cookie]:
    context = browser.new_context(no_viewport=True)
    cookies: list[Cookie] = []
    with suppress(Error):  # the window shows why a page cannot be had
        context.new_page().goto(url, wait_until="commit")
    while browser.is_connected():
        with suppress(Error):  # a window has just closed
            is_open, cookies = bool(context.pages), context.cookies()
            if not is_open:
                break
            context.pages[0].wait_for_timeout(_LOOK_EVERY)
    return cookies


def _line(cookie: Cookie) -> str:
    fields = (
        cookie["domain"],
        str(cookie["domain"].startswith(".")).upper(),
        cookie["path"],
        str(cookie["secure"]).upper(),
        str(max(int(cookie["expires"]), 0)),
        cookie["name"],
        cookie["value"],
    )
    return "\t".join(fields) + "\n"

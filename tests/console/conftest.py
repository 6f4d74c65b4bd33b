"""The web console, served by the real command and opened in real Chromium."""

import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import COMMAND, need

expect.set_options(timeout=60_000)


@pytest.fixture
def serve(tmp_path):
    started = []

    def start(*options, **environment):
        command = [*COMMAND, "serve", "--port=0", "-Dfetch.delay=0", "-Dfetch.attempts=1", *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(
            subprocess.Popen(command, cwd=tmp_path, env=os.environ | environment, **pipes)
        )
        return started[-1].stdout.readline().strip()

    yield start
    for server in started:
        server.terminate()
        assert "Traceback" not in server.communicate(timeout=20)[1]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    need(path, "apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def open_tab(browser):
    """A tab on which no script may fail, and which may ask nothing of another machine."""
    troubles = []
    with ExitStack() as stack:

        def open_it(address, **options):
            tab = stack.enter_context(browser.new_context(**options)).new_page()
            tab.on("pageerror", troubles.append)
            tab.on("dialog", troubles.append)
            tab.on("request", lambda sent: "://127." in sent.url[:12] or troubles.append(sent))
            tab.goto(address)
            return tab

        yield open_it
    assert troubles == []


@pytest.fixture
def page(serve, open_tab):
    return open_tab(serve())

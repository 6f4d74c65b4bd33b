"""The web console in real Chromium, and the API beneath it."""

import math
import os
import shutil
import subprocess
from collections import Counter

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from nutchpy.web.server import token_for
from tests.site import html, reply
from tests.support import COMMAND, need, wait_until

MARKUP = "<img src=x onerror=alert(1)><b>Oak</b>"
expect.set_options(timeout=30_000)


@pytest.fixture
def serve(tmp_path):
    started = []

    def start(**environment):
        command = [*COMMAND, "serve", "--port", "0", "-Dfetch.delay=0.1", "-Dfetch.attempts=1"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(
            subprocess.Popen(command, cwd=tmp_path, env=os.environ | environment, **pipes)
        )
        return started[-1].stdout.readline().strip()

    yield start
    for server in started:
        server.terminate()
        assert "Traceback" not in server.communicate(timeout=10)[1]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    need(path, "apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser, serve):
    """The console, on which no script may fail and nothing may come from elsewhere."""
    address, troubles = serve(), []
    with browser.new_context() as context:
        tab = context.new_page()
        tab.on("pageerror", troubles.append)
        tab.on("dialog", troubles.append)
        tab.on(
            "request", lambda request: request.url.startswith(address) or troubles.append(request)
        )
        tab.goto(address)
        yield tab
    assert troubles == []


def serve_wood(site, pages):
    title = MARKUP.replace("<", "&lt;")
    site.serve(
        "/",
        html("/oak", "/missing", "/map.zip", "http://far.test/", *(f"/{n}" for n in range(pages))),
    )
    site.serve("/oak", html("/", title=title, text=f"acorns {title}"))
    site.serve("/map.zip", reply(b"PK\0", Content_Type="application/zip"))
    for number in range(pages):
        site.serve(f"/{number}", html(title=f"Tree {number}", text="leaves"))


def test_start_stop_resume_and_clear(page, site):
    serve_wood(site, 40)
    site.allowance = 10
    expect(page.get_by_role("status")).to_contain_text("No crawl here yet")
    page.get_by_label("Start URL").fill("/etc/passwd")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("cannot use that address")
    page.get_by_label("File types").fill("zip")
    page.get_by_label("Start URL").fill(site.url)
    page.keyboard.press("Enter")
    expect(page.locator("#visited li").nth(3)).to_be_visible()
    expect(page.locator("#frontier li").first).to_be_visible()

    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("status")).to_contain_text("Stopped")
    assert 3 < len(site.log) <= 11
    site.allowance = math.inf
    page.get_by_role("button", name="Start").click()

    expect(page.get_by_role("status")).to_have_text("Idle")
    assert len(counts := Counter(site.pages_requested)) == 44 and counts.total() <= 45
    expect(page.locator("#failures")).to_contain_text("404 not_found")
    expect(page.locator("#files")).to_contain_text("map.zip")
    expect(page.locator("#statuses")).to_have_text("fetched43gone1")
    page.get_by_role("button", name="Clear").click()
    expect(page.locator(".urls li")).to_have_count(0)
    assert httpx.get(f"{page.url}api/search?q=leaves").json()["total"] == 40


def test_it_follows_a_crawl_from_a_shell(page, site, cli):
    serve_wood(site, 40)
    site.allowance = 20
    running = cli.start("crawl", site.url, "-Dfetch.delay=0.1")
    expect(page.get_by_role("status")).to_contain_text("from another program")
    expect(page.locator("#visited li").nth(5)).to_be_visible()
    expect(page.get_by_role("button", name="Start")).to_be_disabled()
    assert httpx.post(f"{page.url}api/crawl", json={}).status_code == 409
    running.kill()
    running.communicate()


def test_search_explore_hosts_and_audit(page, site, crawl):
    serve_wood(site, 12)
    crawl.crawl(site.url, index=True)
    page.set_viewport_size({"width": 360, "height": 700})

    def check_view():
        assert page.locator("main img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.get_by_role("link", name="Search").click()
    page.get_by_label("Query").fill("leaves")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".hit")).to_have_count(2)
    page.get_by_label("Query").fill("acorns")
    page.keyboard.press("Enter")
    expect(page.locator(".hit h2")).to_have_text([MARKUP])
    expect(page.locator("mark")).to_have_text("acorns")
    check_view()
    page.locator(".hit").get_by_role("link", name="Explore").click()
    expect(page.locator(".verdict")).to_contain_text(f"Title{MARKUP}")
    expect(page.locator(".text")).to_contain_text(f"acorns {MARKUP}")
    check_view()
    page.get_by_role("link", name="Hosts").click()
    expect(page.locator(".graph text")).to_have_text([site.host, "far.test"])
    check_view()
    page.get_by_role("link", name="Audit").click()
    expect(page.locator("details").first).to_contain_text("/missing")
    check_view()


def test_the_api_gives_what_the_commands_give(serve, site, crawl, cli):
    serve_wood(site, 2)
    api = httpx.Client(base_url=serve())
    assert api.get("api/stats").json()["urls"] == 0
    assert "nutchpy index" in api.get("api/search?q=oak").json()["detail"]
    crawl.crawl(site.url, index=True)

    for path, command in {
        "stats": ["readdb"],
        "search?q=oak": ["search", "oak"],
        f"why?url={site.url}/oak": ["why", f"{site.url}/oak"],
        "audit": ["audit"],
    }.items():
        wait_until(lambda path=path: api.get(f"api/{path}").headers.get("X-Up-To-Date") != "false")
        wait_until(lambda path=path: api.get(f"api/{path}").status_code == 200)
        assert api.get(f"api/{path}").json() == cli.json(*command)
    assert {"/api/stats", "/api/search"} < set(api.get("openapi.json").json()["paths"])
    api.close()


def test_other_pages_cannot_drive_it(serve, site):
    address = serve()
    for headers in (
        {"Host": "evil.test"},
        {"Origin": "http://evil.test"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert httpx.get(f"{address}api/stats", headers=headers).status_code == 403
        assert (
            httpx.post(f"{address}api/crawl", json={"url": site.url}, headers=headers).status_code
            == 403
        )
    assert not httpx.get(f"{address}api/crawl").json()["running"]


def test_a_token_guards_everything(serve):
    assert token_for("0.0.0.0", None) and not token_for("::1", None)
    address = serve(NUTCHPY_TOKEN="open-sesame")
    for path in ("", "api/stats", "openapi.json", "?token=wrong"):
        assert httpx.get(address + path).status_code == 401
    assert httpx.get(
        f"{address}api/stats", headers={"Authorization": "Bearer open-sesame"}
    ).is_success
    with httpx.Client(base_url=address, follow_redirects=True) as visitor:
        assert visitor.get("?token=open-sesame").url == address
        assert visitor.get("api/stats").is_success


def test_a_request_that_is_no_text_is_refused(serve):
    body, headers = rb'{"url": "http://a.test/\ud800"}', {"Content-Type": "application/json"}
    assert httpx.post(f"{serve()}api/crawl", content=body, headers=headers).status_code == 422

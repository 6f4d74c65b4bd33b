"""Starting, stopping and mending crawls from the console."""

import io
import math
import ssl
import zipfile
from collections import Counter

import httpx
import pytest
import trustme
from playwright.sync_api import expect

from benchmarks.nginx import free_port
from tests import test_holds
from tests.console.steps import (
    crawl_to,
    explain,
    go,
    is_plain,
    panel,
    press,
    serve_tree,
    serve_wood,
    start,
)
from tests.site import html, redirect, reply
from tests.support import pages, wait_until


def stop_after(page, site):
    wait_until(lambda: len(site.log) > site.allowance)
    press(page, "Stop")
    expect(page.get_by_role("status")).to_contain_text("Stopped")
    assert 3 < len(site.log) <= site.allowance + 1
    site.allowance = math.inf


def test_start_stop_resume_and_clear(page, site):
    serve_wood(site, 40)
    site.allowance = 10
    expect(page.get_by_role("status")).to_contain_text("No crawl here yet")
    start(page, "/etc/passwd")
    expect(page.get_by_role("alert")).to_contain_text("cannot use that address")
    start(page, site.url, File_types="zip")
    expect(page.locator("#visited li").nth(3)).to_be_visible()
    expect(page.locator("#frontier li").first).to_be_visible()
    stop_after(page, site)

    crawl_to("Finished", page, site.url)

    assert len(counts := Counter(site.pages_requested)) == 44 and counts.total() <= 45
    expect(page.locator("#failures")).to_contain_text("no such page")
    expect(page.locator("#files")).to_contain_text("map.zip")
    expect(page.locator("#statuses")).to_have_text("fetched43gone1")
    press(page, "Clear")
    expect(page.locator("#visited li")).to_have_count(0)
    assert httpx.get(f"{page.url}api/search?q=leaves").json()["total"] == 40


@pytest.mark.parametrize(("limit", "expected"), [("", 63), (60, 60)])
def test_a_new_tab_resumes_what_was_asked(page, open_tab, site, limit, expected):
    serve_tree(site)
    site.allowance = 20
    start(page, site.url, Depth=6, Page_limit=limit)
    other = open_tab(page.url)
    expect(other.get_by_role("status")).to_have_text("Running")
    stop_after(other, site)
    expect(page.get_by_role("status")).to_contain_text("Stopped")

    other.reload()
    expect(other.get_by_label("Depth")).to_have_value("6")
    expect(other.get_by_label("Page limit")).to_have_value(str(limit))
    expect(other.get_by_label("Start URL", exact=True)).to_have_value(f"{site.url}/")
    press(other, "Start")

    for tab in (page, other):
        expect(tab.get_by_role("status")).to_have_text("Finished")
        expect(tab.locator("#totals")).to_contain_text(f"Pages{expected}")
    assert len(set(site.pages_requested)) == expected


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_second_site_is_crawled_alone_unless_asked(page, sites, is_stopped):
    first, second = sites(), sites()
    for site in (first, second):
        serve_tree(site)
    if is_stopped:
        first.allowance = 5
        start(page, first.url, Page_limit=9)
        stop_after(page, first)
    else:
        crawl_to("Finished", page, first.url)
    requests = len(first.log)

    crawl_to("Finished", page, second.url, Depth=9, Page_limit=20)

    assert (len(first.log), len(second.pages_requested)) == (requests, 20)
    page.locator("#sites").get_by_role("link", name=second.host).click()
    expect(page.locator("#totals")).to_have_text("Known URLs41Pages20Due21Sites1")
    expect(page.locator("#visited h2")).to_have_text("Visited 20")
    expect(page.locator("#frontier li")).to_have_count(21)
    page.get_by_label("Also go on with the other sites").check()
    crawl_to("Finished", page, second.url, Depth=1, Page_limit="")
    assert len(first.log) > requests


def test_another_port_is_another_site_and_a_shell_can_add_one(page, sites, cli):
    first, second, third = sites(), sites("127.0.0.1"), sites()
    for site in (first, second, third):
        serve_tree(site)
    crawl_to("Finished", page, first.url)
    second.allowance = 5
    start(page, second.url, Depth=6)
    stop_after(page, second)
    assert len(first.pages_requested) == 7

    cli("crawl", third.url, "--depth=2", "-Dfetch.delay=0")

    assert "/" in third.requested


def test_a_seed_that_redirects_out_of_scope_names_its_target(page, sites):
    site, target = sites(), sites()
    site.serve("/", redirect(target.url, 301))
    crawl_to("Finished, but a start URL gave no page", page, site.url)
    expect(page.locator("#seeds")).to_contain_text(f"as the start URL: {target.url}/")


def test_every_collected_file_can_be_had(page, site, sites, crawl):
    (earlier := sites()).serve("/", html())
    crawl.crawl(earlier.url, collect="pdf, zip, svg")
    bodies = {f"/{n}.zip": b"PK\0%d" % n for n in range(63)} | {
        "/plan.pdf": b"%PDF-1.4",
        "/evil.svg": b"<svg xmlns='http://www.w3.org/2000/svg' onload='alert(1)'/>",
    }
    kinds = {"zip": "application/zip", "pdf": "application/pdf", "svg": "image/svg+xml"}
    site.serve("/", html(*bodies))
    for path, body in bodies.items():
        site.serve(path, reply(body, Content_Type=kinds[path[-3:]]))
    crawl_to("Finished", page, site.url)

    crawl_to("Finished", page, site.url, File_types="pdf, zip, svg")

    files = page.locator("#files")
    expect(files.locator("h2")).to_have_text("Files 50 of 65")
    press(files, "Next")
    expect(files.locator("li")).to_have_count(15)
    link = files.locator("li", has_text="evil.svg").get_by_role("link", name="Download")
    with page.expect_download() as one:
        link.click()
    assert one.value.path().read_bytes() == bodies["/evil.svg"]
    headers = httpx.get(page.url + link.get_attribute("href")).headers
    assert headers["content-disposition"].startswith("attachment")
    assert headers["content-type"] == "application/octet-stream"
    with page.expect_download() as every:
        files.get_by_role("link", name="Download all").click()
    archive = zipfile.ZipFile(io.BytesIO(every.value.path().read_bytes()))
    assert sorted(map(archive.read, archive.namelist())) == sorted(bodies.values())
    assert httpx.get(f"{page.url}api/file", params={"url": f"{site.url}/"}).status_code == 404
    expect(explain(page, f"{site.url}/1.zip").get_by_role("link", name="Download")).to_be_visible()


def test_a_dead_port_and_then_the_right_one(page, site):
    serve_wood(site, 3)
    crawl_to("Failed", page, f"http://{site.host}:{free_port()}/")
    expect(page.locator("#seeds")).to_contain_text("refuses connections")
    assert is_plain(page)

    crawl_to("Finished, but a start URL gave no page", page, site.url)

    expect(page.locator("#totals")).to_contain_text("Pages5")
    press(page.locator("#seeds"), "Remove")
    expect(page.get_by_role("status")).to_have_text("Finished")


@pytest.mark.parametrize(
    ("path", "answer", "words"),
    [
        ("/robots.txt", "User-agent: *\nDisallow: /", "robots.txt forbids it. Only the site"),
        ("/", reply(status=404), "no such page. Correct the start URL"),
    ],
    ids=["robots", "404"],
)
def test_a_seed_that_gives_no_page_says_why_and_can_be_retried(page, site, path, answer, words):
    site.serve(path, answer)
    crawl_to("Finished, but a start URL gave no page", page, site.url)
    expect(page.locator("#seeds")).to_contain_text(words)
    assert is_plain(page)

    site.answers.clear()
    site.serve("/", html())
    press(page.locator("#seeds"), "Retry")

    expect(page.get_by_role("status")).to_have_text("Finished")
    expect(page.locator("#totals")).to_contain_text("Pages1")


def test_the_state_follows_what_a_shell_does(page, site, cli):
    serve_wood(site, 40)
    status = page.get_by_role("status")
    crawl_to("Failed", page, f"http://127.0.0.7:{free_port()}/")
    cli("forget", ".")
    site.allowance = 20
    running = cli.start("crawl", site.url, "-Dfetch.delay=0")
    expect(status).to_contain_text("from another program")
    expect(page.locator("#visited li").nth(5)).to_be_visible()
    expect(page.get_by_role("button", name="Start")).to_be_disabled()
    assert httpx.post(f"{page.url}api/crawl", json={}).status_code == 409
    running.kill()
    running.communicate()
    expect(status).to_contain_text("Stopped")

    site.allowance = math.inf
    cli("crawl")

    expect(status).to_have_text("Finished")
    expect(page.locator("#totals")).to_have_text("Known URLs43Pages42Due0Sites1")
    expect(page.locator("#statuses")).to_have_text("fetched42gone1")
    expect(page.locator("#visited h2")).to_have_text("Visited 43")
    running = cli.start("crawl", "--every=1h", "-Dfetch.delay=0")
    expect(status).to_contain_text("Waiting for the next round")
    running.kill()
    running.communicate()
    expect(status).to_have_text("Finished")


@pytest.mark.parametrize("way", ["click", "Enter"])
def test_starting_twice_is_one_start(page, site, crawl, way):
    serve_wood(site, 3)
    site.allowance = 1
    page.get_by_label("Start URL", exact=True).fill(site.url)
    if way == "click":
        page.get_by_role("button", name="Start").dblclick()
    else:
        page.keyboard.press("Enter")
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_have_text("Running")
        page.keyboard.press("Enter")
    wait_until(lambda: len(site.log) > 1)
    site.allowance = math.inf

    expect(page.get_by_role("status")).to_have_text("Finished")
    expect(page.get_by_role("alert")).to_be_hidden()
    assert [(run.command, run.exit_status) for run in crawl.status().runs] == [("crawl", 0)]


def test_a_hold_is_accepted_and_the_runs_are_charted(page, site, crawl):
    test_holds.serve_well(site)
    crawl.crawl(site.url)
    test_holds.serve_everywhere(site, reply(status=404))
    crawl.retry(".")
    crawl.crawl()
    expect(page.get_by_role("status")).to_have_text("Finished, but pages are held")
    expect(page.locator("#held")).to_contain_text("9 pages held")

    press(page.locator("#held"), "Accept")

    expect(page.locator("#totals")).to_contain_text("Pages0")
    expect(page.locator("#held")).to_be_hidden()
    go(page, "Runs")
    bars = page.locator("#runs-result rect title")
    expect(bars).to_contain_text(["9 new", "9 held", "9 gone"])
    expect(panel(page, "All runs")).to_contain_text("needs attention")


def test_the_switch_for_rendering(page, site, crawl):
    site.serve("/", "<title>App</title><div id=app></div><script>app.append('Built.')</script>")
    crawl_to("Finished, but a start URL gave no page", page, site.url)
    expect(page.locator("#seeds")).to_contain_text("with Render switched on")

    page.get_by_label("Render").check()
    crawl_to("Finished", page, site.url)

    assert pages(crawl, site)["/"]["text"] == "Built."


def test_an_https_site(serve, open_tab, sites, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.9").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    serve_wood(site := sites("127.0.0.9", context), 3)
    page = open_tab(serve())
    crawl_to("Failed", page, site.url)
    expect(page.locator("#seeds")).to_contain_text("private authority")

    page = open_tab(serve("-Dfetch.ca_file=ca.pem"))
    crawl_to("Finished", page, site.url)

    expect(page.locator("#totals")).to_contain_text("Pages5")


def test_a_crawl_on_s3(bucket, serve, open_tab, site):
    serve_wood(site, 3)
    page = open_tab(serve(f"--dir={bucket}"))

    crawl_to("Finished", page, site.url, File_types="zip")

    expect(page.locator("#totals")).to_contain_text("Pages5")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download", exact=True).click()
    assert download.value.path().read_bytes() == b"PK\0"
    go(page, "Search")
    page.get_by_label("Query").fill("acorn")
    page.keyboard.press("Enter")
    page.locator(".hit").get_by_role("link", name="Explore").click()
    expect(page.locator(".markdown-form")).to_contain_text("**acorns**")
    go(page, "Audit")
    expect(panel(page, "Broken links")).to_contain_text("/missing")

"""Search, Explore, Hosts and Audit."""

import pytest
from playwright.sync_api import expect

from tests.console.steps import MARKUP, explain, go, is_plain, panel, press, serve_wood
from tests.site import html, redirect, reply
from tests.test_audit import serve_calendar, serve_faults, serve_healthy, serve_shop


def search(page, query):
    go(page, "Search")
    page.get_by_label("Query").fill(query)
    page.keyboard.press("Enter")


def test_search_and_a_pages_text(page, site, crawl):
    serve_wood(site, 12)
    site.serve(
        "/0",
        html(title="APT دليل الحزم", text="apt أداة لإدارة الحزم", head="<meta charset=utf-8>"),
    )
    crawl.crawl(site.url)
    search(page, "acrons")
    press(page, "Build the index")

    expect(page.locator(".hit h2")).to_have_text([MARKUP])
    expect(page.locator("mark")).to_have_text("acorns")
    expect(page.get_by_role("link", name="acorns", exact=True)).to_be_visible()
    page.locator(".hit").get_by_role("link", name="Explore").click()
    expect(page.locator(".verdict")).to_contain_text(f"Title{MARKUP}")
    expect(page.locator(".text-form")).to_contain_text(f"acorns {MARKUP}")
    expect(page.locator(".markdown-form")).to_contain_text("**acorns**")
    assert page.locator("main img").count() == 0
    search(page, "الحزم")
    expect(page.locator(".hit p").last).to_have_css("direction", "rtl")


def test_the_place_and_the_query_are_kept(page, site, crawl):
    serve_wood(site, 25)
    crawl.crawl(site.url, index=True)
    page.set_viewport_size({"width": 900, "height": 400})
    address = page.url
    search(page, "leaves")
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".pages")).to_contain_text("Page 2 of 3")
    hit = page.locator(".hit").last

    for link in (hit.get_by_role("link").first, hit.get_by_role("link", name="Explore")):
        link.scroll_into_view_if_needed()
        page.evaluate("new Promise(requestAnimationFrame)")
        link.click()
        expect(page.locator(".pages")).to_be_hidden()
        page.go_back()
        expect(hit).to_be_in_viewport()
    go(page, "Audit")
    go(page, "Search")
    expect(page.get_by_label("Query")).to_have_value("leaves")
    expect(page.locator(".pages")).to_contain_text("Page 2 of 3")

    for number, shown in {"0": 1, "x": 1, "2.5": 2, "99999999": 3}.items():
        page.goto(f"{address}#search?q=leaves&page={number}")
        expect(page.locator(".pages")).to_contain_text(f"Page {shown} of 3")
    page.goto(f"{address}#search?q={'x' * 10_001}")
    expect(page.get_by_role("alert")).to_have_text(
        "the query cannot be used. Check it, and try again."
    )


def test_long_lists_are_counted_paged_and_filtered(page, site, crawl):
    site.serve("/", html(*(f"/{n}" for n in range(207))))
    site.serve("/hub", html())
    for n in range(207):
        links = (
            f"<a href=/hub>Hub</a> <a href=/hub>Again</a> <a href=http://host{n % 59}.test/>Far</a>"
        )
        site.serve(f"/{n}", html(title=f"Leaf {n}", text=links))
    crawl.crawl(site.url)
    expect(page.locator("#visited h2")).to_have_text("Visited 50 of 209")

    explain(page, f"{site.url}/hub")
    links = panel(page, "Links to it")
    expect(links.locator("h2")).to_have_text("Links to it 50 of 207")
    for first in (51, 101, 151, 201):
        press(links, "Next")
        expect(links.locator("h2")).to_contain_text(f"{first} to ")
    expect(links.locator("li")).to_have_count(7)
    links.get_by_role("searchbox").fill("/20")
    expect(links.locator("h2")).to_have_text("Links to it 8")
    assert crawl.why(f"{site.url}/hub").inlink_count == 207

    go(page, "Hosts")
    expect(page.locator("#hosts-result h2")).to_have_text("Links between hosts 20 of 60")
    expect(page.locator(".graph path")).to_have_count(19)
    page.locator("#hosts-result").get_by_role("searchbox").fill("host58")
    page.get_by_role("link", name="host58.test").click()
    expect(page.locator(".graph li")).to_have_text(
        ["host58.testgets 3, gives 0", f"{site.host}gets 0, gives 3"]
    )


def test_why_gives_the_next_step(page, site, crawl):
    site.serve("/", html("/private", "/missing", "/hidden", "/moved", "/articles"))
    site.serve("/robots.txt", "User-agent: *\nDisallow: /private")
    site.serve("/hidden", html(head="<meta name=robots content=noindex>"))
    site.serve("/moved", redirect("/articles", 301))
    site.serve("/articles", html(title="Articles"))
    crawl.crawl(site.url)

    for path, words in {
        "/private": "Only the site can allow it",
        "/private/unseen": "Only the site can allow it",
        "/hidden": "Only the site can change that",
        "/missing": "mend any links to it",
    }.items():
        verdict = explain(page, site.url + path)
        expect(verdict).to_contain_text(words)
        expect(verdict).not_to_contain_text("Fetch it")
        assert is_plain(page)
    for path in ("/moved", "/Articels"):
        explain(page, site.url + path).get_by_role("link", name=f"{site.url}/articles").click()
        expect(verdict).to_contain_text("not in the search index")
    press(verdict, "Update the index")
    expect(verdict.locator("h2")).to_have_text("Fetched and exported.")

    for path, button in {"/missing": "Retry", "/unlinked": "Fetch it now"}.items():
        site.serve(path, html(title=path))
        press(explain(page, site.url + path), button)
        expect(verdict.locator("h2")).to_have_text("Fetched and exported.")


def test_the_audit_calls_a_trap_by_what_it_yielded(page, sites, crawl):
    shop, calendar = sites(), sites()
    serve_shop(shop)
    serve_calendar(calendar)
    crawl.crawl(shop.url, depth=1)
    go(page, "Audit")
    expect(page.locator("#coverage")).to_contain_text("not fetched yet (25)")
    expect(page.locator("#audit-result .card")).to_have_count(0)

    crawl.crawl(calendar.url)
    page.reload()

    expect(panel(page, "Parameters that lead to nothing new").locator("tbody tr")).to_contain_text(
        ["month"]
    )


def test_the_audit_accuses_no_healthy_page(page, site, crawl):
    serve_healthy(site)
    crawl.crawl(site.url)
    go(page, "Audit")
    expect(page.locator("#coverage")).to_contain_text("behind a login")
    expect(page.locator("#audit-result .card")).to_have_count(0)


def test_the_audit_names_each_fault_once_with_all_its_pages(page, site, crawl):
    serve_faults(site)
    crawl.crawl(site.url, depth=3)
    go(page, "Audit")

    expect(page.locator("#audit-result h2")).to_have_text(
        ["Broken links 1", "Redirect chains 1", "Redirect loops 1"]
    )
    broken = panel(page, "Broken links")
    broken.get_by_text("All 25").click()
    expect(broken.locator("details a:visible")).to_have_count(25)
    expect(panel(page, "Redirect chains").locator("[data-label='linked from'] a")).to_have_count(2)
    expect(page.locator("#coverage")).to_contain_text("not fetched yet (4); images")


@pytest.mark.parametrize(("width", "text_size"), [(360, "100%"), (640, "200%"), (1280, "100%")])
def test_every_view_fits(page, site, crawl, width, text_size):
    folder = "/a-very-long-folder-name-that-all-share" * 2
    serve_faults(site)
    site.serve(
        "/more", html(*(f"{folder}/{n}" for n in range(3)), "http://" + "long" * 15 + ".test/")
    )
    site.serve("/gone", reply(status=404))
    crawl.crawl([site.url, f"{site.url}/more", f"{site.url}/gone"], depth=3, index=True)
    page.set_viewport_size({"width": width, "height": 700})
    page.evaluate(f"document.documentElement.style.fontSize = '{text_size}'")
    runs_off = """() => [...document.querySelectorAll('header *, main :not(svg *, input)')]
        .filter((node) => node.getBoundingClientRect().right > innerWidth + 1
            || node.clientWidth && node.scrollWidth > node.clientWidth + 1)
        .map((node) => node.outerHTML.slice(0, 80))"""

    for view, sign in {
        "crawl": "#sites td",
        "search?q=leaf": ".hit",
        f"explore?url={site.url}{folder}/1": ".verdict",
        "hosts": ".graph",
        "audit": "#audit-result td",
        "runs": "#runs-result td",
    }.items():
        page.evaluate("(view) => location.hash = view", view)
        expect(page.locator(sign).first).to_be_visible()
        assert page.evaluate(runs_off) == [], view
        assert page.evaluate("document.documentElement.scrollWidth") <= width

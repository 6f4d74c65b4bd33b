"""The audit accuses only what is at fault, and says what it did not look at."""

import calendar
import tomllib

import pytest

from tests.site import html, redirect, reply
from tests.support import pages


def serve_shop(site):
    site.serve("/", html(*(f"/product?id={n}" for n in range(25)), title="Shop"))
    for n in range(25):
        site.serve(f"/product?id={n}", html(title=f"Chair {chr(97 + n)}", text=chr(97 + n) * 9))


def serve_calendar(site, address="/events?month={}", events=()):
    site.serve("/", html(address.format(1), title="Club"))
    for month in range(1, 40):
        grid = calendar.HTMLCalendar().formatmonth(2026 + month // 12, month % 12 + 1)
        event = "The spring fair is held on the green." if month in events else ""
        onward = f'<a href="{address.format(month + 1)}">Next</a>'
        site.serve(address.format(month), f"<title>Events {month}</title>{grid}{event}{onward}")


def serve_healthy(site):
    links = ("/index.html", "/peugeot", "/account", "/members", "/en", "/de", "/mirror")
    site.serve("/", html(*links, title="Cars", text="Visitor 1"))
    site.serve("/index.html", html(*links, title="Cars", text="Visitor 2"))
    site.serve("/peugeot", html(title="Peugeot 404", text="<h1>Peugeot 404</h1>A car."))
    site.serve("/mirror", html(title="Mirror", head="<link rel=canonical href=http://far.test/>"))
    site.serve("/account", reply(html(title="Sign in"), 401))
    site.serve("/members", reply(html(title="Members"), 403))
    for language, text in {"en": "Get in touch.", "de": "Schreiben Sie uns."}.items():
        site.serve(f"/{language}", f"<html lang={language}><title>Team</title>{text}")


def serve_faults(site):
    leaves = [f"/leaf-{chr(97 + n)}" for n in range(25)]
    site.serve("/", html(*leaves, "/first", "/round", title="Home", text="<img src=/logo.png>"))
    for path in leaves:
        site.serve(path, html("/dead", title=path, text="A leaf."))
    site.serve(leaves[0], html("/to-dead", "/second", title="Other links"))
    for path, target in {
        "/to-dead": "/dead",
        "/first": "/second",
        "/second": "/third",
        "/third": "/last",
        "/round": "/about",
        "/about": "/round",
    }.items():
        site.serve(path, redirect(target, 301))
    site.serve(leaves[1], html("/dead", "/deep", title="Way down"))
    site.serve("/deep", html(*(f"/deeper-{name}" for name in "abcd"), title="Deep"))
    site.serve("/last", html(title="Last"))


def faults(crawl):
    return {name: item.rows for name, item in crawl.audit().findings.items() if item.count}


@pytest.mark.parametrize("limits", [{"depth": 1}, {"max_pages": 6}, {}])
def test_a_shop_is_no_trap(site, crawl, limits):
    serve_shop(site)
    crawl.crawl(site.url, **limits)
    assert faults(crawl) == {}


@pytest.mark.parametrize(
    ("address", "name"),
    [("/events?month={}&show.as=grid", "queue_parameters"), ("/events/2026/{}/", "queue_paths")],
)
def test_a_calendar_is_found_and_its_setting_removes_only_it(
    site, crawl, open_crawl, address, name
):
    serve_calendar(site, address)
    crawl.crawl(site.url)

    ((found, (row,)),) = faults(crawl).items()

    assert (found, row["tried"], row["waiting"]) == (name, 4, 1)
    open_crawl(**tomllib.loads(row["setting"])).refilter()
    assert list(pages(crawl, site)) == ["/"] and crawl.stats().urls == 1


def test_no_setting_is_given_that_would_lose_a_page(site, crawl):
    serve_calendar(site, events=[1])
    crawl.crawl(site.url, depth=7)
    assert [row["setting"] for row in faults(crawl)["queue_parameters"]] == [None]


def test_no_setting_is_given_for_what_real_pages_link_to(site, crawl):
    serve_shop(site)
    for n in range(25):
        site.serve(f"/product?id={n}", html(head="<meta name=robots content=noindex>"))
    crawl.crawl(site.url)
    assert [row["setting"] for row in faults(crawl)["queue_parameters"]] == [None]


def test_no_healthy_page_is_accused(site, crawl):
    serve_healthy(site)
    crawl.crawl(site.url)
    assert (faults(crawl), crawl.audit().unchecked) == ({}, {"refused": 2})


def test_each_fault_is_named_once_with_all_its_pages(site, crawl, cli):
    serve_faults(site)
    crawl.crawl(site.url, depth=3)

    found, report = faults(crawl), crawl.audit()

    assert list(found) == ["broken_links", "redirect_chains", "redirect_loops"]
    (dead,), (chain,), (loop,) = found.values()
    assert (dead["url"], dead["redirected_from"]) == (f"{site.url}/dead", [f"{site.url}/to-dead"])
    assert dead["pages"] == len(dead["linked_from"]) == 25
    assert (chain["hops"], chain["linked_from"]) == (3, [f"{site.url}/", f"{site.url}/leaf-a"])
    assert loop["linked_from"] == [f"{site.url}/"]
    assert (report.checked, report.unchecked) == (report.urls - 4, {"unfetched": 4, "embedded": 1})
    printed = cli("audit")
    assert "and 15 more" in printed.stdout and "not fetched yet (4)" in printed.stderr

"""Traps, shapes that give nothing, copies, sections, and seeds that are lists of links."""

import calendar
import gzip
from urllib.parse import parse_qs, urlsplit

import pytest

import nutchpy.cycle
from nutchpy import UsageError
from nutchpy.config.settings import Settings
from nutchpy.urls.scope import Scope
from tests.site import html, redirect, reply
from tests.support import column, cycle, outcome, pages

NOINDEX = '<meta name="robots" content="noindex">'
SHA = "0123456789" * 4


def serve_by(site, page_for):
    """`page_for` gets a path and its query as a dict, and gives HTML or None."""

    def answer(handler):
        parts = urlsplit(handler.path)
        query = {name: values[0] for name, values in parse_qs(parts.query).items()}
        page = None if parts.path == "/robots.txt" else page_for(parts.path, query)
        (reply(page) if page else reply(status=404))(handler)

    site.fallback = answer


@pytest.mark.parametrize(
    ("target", "rule"),
    [
        ("/w/index.php?title=Oak&action=edit&redlink=1", "mediawiki-action"),
        ("/wiki/Oak?oldid=7", "mediawiki-action"),
        ("/wiki/Special:WhatLinksHere/Oak", "mediawiki-special"),
        ("/doku.php?id=oak&do=edit", "dokuwiki-action"),
        ("/oak/?replytocom=5", "wordpress-reply"),
        ("/posting.php?mode=quote&p=3", "forum-action"),
        ("/shop/?add-to-cart=9", "shop-action"),
        (f"/a/b/blob/{SHA}/x.py", "forge-history"),
        ("/files/?C=N;O=D", "listing-sort"),
        ("/shoes?page=2&orderby=price-desc", "sorting"),
        (f"/viewtopic.php?t=1&sid={SHA[:32]}", "session-id"),
        ("/accounts/login/?next=/a", "login-return"),
        ("/a?x=1&y=2&x=1&x=1", "repeated-parameter"),
        ("/wiki/Special:AllPages", None),
        ("/index.php?title=Oak", None),
        ("/about.php?action=history", None),
        ("/algorithms?sort=quick", None),
        ("/birds?order=passeriformes", None),
        ("/news?sid=1234", None),
        ("/search?tag=a&tag=b&tag=c", None),
        ("/things?do=edit", None),
        ("/posts/12/react-hooks", None),
        ("/cart/add-ons", None),
        ("/az/?c=M", None),
        ("/index.php?a=history", None),
        (f"/story?sid={SHA[:32]}", None),
    ],
)
def test_known_traps_and_their_innocent_neighbours(target, rule):
    assert Scope(Settings()).traps.deciding_rule(f"https://site.test{target}") == rule


def test_a_view_leads_to_its_plain_page_and_rules_can_be_switched_off(site, open_crawl):
    site.serve("/", html("/shoes?cat=2&sort=price", "/?print=1", "/cart/add?id=1"))

    report = (crawl := open_crawl("a")).crawl(site.url)

    assert site.pages_requested == ["/", "/shoes?cat=2"] and report.parse.dropped["trap"] == 3
    assert "The rule is sorting" in crawl.why(f"{site.url}/shoes?cat=2&sort=price").verdict
    open_crawl("b", scope__allow_traps=["shop-action"]).crawl(site.url)
    assert "/cart/add?id=1" in site.requested
    with pytest.raises(UsageError, match="shop-action"):
        open_crawl(scope__allow_traps=["shop"])


def shop(path, query):
    if path == "/":
        return html("/list?page=0")
    if path == "/list":
        first = 25 * int(query["page"])
        links = [
            f"/{kind}?id={n}" for n in range(first, first + 25) for kind in ("product", "tell")
        ]
        more = [f"/list?page={int(query['page']) + 1}"] * (first < 475)
        return html(*links, *more, head=NOINDEX)
    if path == "/product":
        return html(f"/?ref={query['id']}", title=f"Product {query['id']}", text="It is good.")
    return html(title="Tell a friend", text=f"Tell about {query['id']}", head=NOINDEX)


def test_a_shop_gives_every_product_and_few_of_its_forms(site, crawl):
    serve_by(site, shop)

    report = crawl.crawl(site.url, depth=40)

    asked = [path.partition("?")[0] for path in site.pages_requested]
    assert (asked.count("/product"), asked.count("/list")) == (500, 20)
    assert 8 < asked.count("/tell") < 40 and asked.count("/") < 40
    assert len(pages(crawl)) == 501 and report.due == 0
    waiting = next(url for url, reason in column(crawl, "reason").items() if reason == "low_yield")
    assert "nothing new" in crawl.why(waiting).verdict
    crawl.crawl(waiting)
    assert column(crawl, "status")[waiting] != "unfetched"


def test_a_sample_comes_first_and_costs_no_depth(site, open_crawl):
    def page_for(path, query):
        if path == "/":
            return html(*(f"/{kind}?id={n}" for n in range(100) for kind in ("item", "form")))
        if path == "/item":
            return html(f"/deep/{query['id']}", text=f"Item {query['id']}")
        return html(text="A form", head=NOINDEX)

    serve_by(site, page_for)

    report = (crawl := open_crawl("a")).crawl(site.url, depth=2)

    asked = [path[:5] for path in site.pages_requested]
    assert (report.cycles, asked.count("/item"), asked.count("/form")) == (2, 100, 13)
    assert "/deep" not in asked
    stopped = open_crawl("b", run__workers=1)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        real = nutchpy.cycle.updatedb

        def updatedb(writer, segment):
            if writer.state.sampled_at:
                raise KeyboardInterrupt
            return real(writer, segment)

        patch.setattr(nutchpy.cycle, "updatedb", updatedb)
        stopped.crawl(site.url, depth=2)
    stopped.crawl(depth=2)
    assert outcome(stopped) == outcome(crawl)
    everything = open_crawl("a", scope__low_yield=False).crawl(depth=1)
    assert everything.fetch.tried == 87 + 100


def test_a_calendar_ends_some_months_after_its_last_event(site, crawl):
    def month(path, query):
        year, number = map(int, query.get("month", "2026-1").split("-"))
        event = f"The fair of {year} no. {number}" if year == 2026 and number % 5 == 1 else ""
        after = f"{year + number // 12}-{number % 12 + 1}"
        grid = calendar.HTMLCalendar().formatmonth(year, number)
        return (
            f'<title>Events {year}-{number}</title>{grid}{event}<a href="?month={after}">Next</a>'
        )

    serve_by(site, month)

    report = crawl.crawl(site.url, depth=60)

    assert "/?month=2026-11" in site.requested and report.cycles < 25


@pytest.mark.parametrize("title", ["Page not found | Trees", "Ei löydy"])
def test_a_page_that_answers_everywhere(site, crawl, title):
    site.serve("/", html("/oak", "/peugeot", *(f"/old{name}/" for name in "abcdef")))
    site.serve("/oak", html(title="404 Not Found", text="What this status means. " * 40))
    site.serve("/peugeot", html(title="Peugeot 404", text="A car."))
    site.fallback = reply(html("help/", "more/", title=title, text="Sorry."))

    crawl.crawl(site.url, depth=12)

    others = set(pages(crawl, site)) - {"/", "/oak", "/peugeot"}
    assert len(pages(crawl)) == 3 + len(others)
    if "found" in title:
        assert not others and len(site.pages_requested) == 9
        assert column(crawl, "reason", site)["/olda/"] == "soft_404"
    else:
        assert len(others) == 1 and len(site.pages_requested) < 30


def test_copies_on_a_host_are_exported_once(sites, open_crawl):
    site, mirror = sites(), sites()
    page = html(title="Oak", text="An oak lives long.")
    site.serve("/", html("/d", "/d/", "/d/index.html", "/d?ref=1", "/elm"))
    for path in ("/d", "/d/", "/d/index.html"):
        site.serve(path, page)
    site.serve("/d?ref=1", f"{page}<script>track(1)</script>")
    site.serve("/elm", page.replace("Oak", "Elm"))
    mirror.serve("/", page)
    crawl, keeping = open_crawl("a"), open_crawl("b", scope__keep_copies=True)

    crawl.crawl([site.url, mirror.url]), keeping.crawl(site.url)

    assert set(pages(crawl, site)) == {"/", "/d", "/elm", f"{mirror.url}/"}
    assert len(pages(keeping)) == 6
    assert crawl.dedup().marked == 1
    cycle(crawl, add_days=31)
    assert len(pages(crawl)) == 3


@pytest.fixture
def manual(site):
    links = ["/", "/docs/v1/a", "/docs/v2/a", "/docs/v2/out", "/docs/v20/a"]
    serve_by(site, lambda path, query: html(*links, text=f"On {path[::-1]}"))
    site.serve("/docs/v2/out", redirect("/blog"))
    site.serve("/latest", redirect("/docs/v2/"))
    return site


@pytest.mark.parametrize("seed", ["/docs/v2/", "/docs/v2", "/docs/v2/index.html", "/latest"])
def test_a_crawl_keeps_to_its_seeds_folder(manual, open_crawl, seed):
    crawl = open_crawl(scope__mode="path")
    crawl.crawl(manual.url + seed)
    assert set(pages(crawl, manual)) == {seed.replace("/latest", "/docs/v2/"), "/docs/v2/a"}
    assert crawl.why(f"{manual.url}/docs/v1/a").reason == "outside_path"


def test_leaving_a_section_is_mentioned_and_can_be_stopped(manual, open_crawl):
    report = open_crawl().crawl(f"{manual.url}/docs/v2/", depth=2)
    assert any("scope.mode=path" in note for note in report.notes)
    manual.log.clear()
    cycle(open_crawl(scope__mode="path"), add_days=31)
    assert manual.pages_requested == ["/docs/v2/", "/docs/v2/a", "/docs/v2/out"]


def test_a_list_of_only_accepting_rules_means_only_these(manual, open_crawl):
    open_crawl(scope__rules=["+/docs/v2/"]).crawl(manual.url)
    assert manual.pages_requested == ["/", "/docs/v2/a", "/docs/v2/out"]


def test_directives_are_ignored_on_one_origin_only(sites, open_crawl):
    own, other = sites("127.0.0.1"), sites("127.0.0.1")
    for site in (own, other):
        site.serve("/robots.txt", "User-agent: *\nDisallow: /closed")
        site.serve("/", html("/closed", "/hidden") + '<a rel="nofollow" href="/shy">x</a>')
        site.serve("/hidden", reply(html("/behind"), X_Robots_Tag="none"))
        serve_by(site, lambda path, query, port=site.port: html(text=f"{port} {path[::-1]}"))
    entry = {"origin": own.url, "ignore": ["noindex", "nofollow", "robots"]}
    crawl = open_crawl(access__sites=[entry], scope__keep_copies=True)

    crawl.crawl([own.url, other.url])

    assert set(pages(crawl, own)) == {"/", "/closed", "/hidden", "/shy", "/behind", f"{other.url}/"}
    assert other.pages_requested == ["/", "/hidden"]


URLSET = "<urlset><url><loc>{0}/oak</loc></url></urlset>"
LISTS = {
    "/sitemap.xml": (URLSET, "application/xml"),
    "/sitemap.xml.gz": (URLSET, "application/x-gzip"),
    "/map": ("\ufeff\n\n<?xml version='1.0'?>" + URLSET, "text/html"),
    "/index.xml": (
        "<sitemapindex><sitemap><loc>/sitemap.xml.gz</loc></sitemap></sitemapindex>",
        "",
    ),
    "/feed/": ("<rss><channel><item><link>{0}/oak</link></item></channel></rss>", "text/xml"),
    "/atom": ('<feed><entry><link href="/oak"/></entry></feed>', "application/atom+xml"),
    "/llms.txt": ("# Trees\n\n- [Oak](/oak): a tree", "text/plain"),
    "/urls.txt": ("{0}/oak\n", "text/plain"),
}


@pytest.mark.parametrize("seed", LISTS)
def test_any_list_of_pages_works_as_a_seed(site, crawl, seed):
    site.serve("/oak", html(text="An oak."))
    for path, (text, kind) in LISTS.items():
        body = text.format(site.url).encode()
        body = gzip.compress(body) + b"<!-- cached -->" if path.endswith(".gz") else body
        site.serve(path, reply(body, Content_Type=kind))

    report = crawl.crawl(site.url + seed)

    assert set(pages(crawl, site)) == {"/oak"} | ({seed} if seed.endswith(".txt") else set())
    assert not report.parse.failed


def test_a_sitemap_on_another_host_is_read_for_this_sites_urls(sites, open_crawl):
    site, store = sites(), sites()
    site.serve("/robots.txt", f"Sitemap: {store.url}/map.xml")
    entries = "".join(f"<url><loc>{each.url}/oak</loc></url>" for each in (site, store))
    store.serve("/map.xml", f"<urlset>{entries}</urlset>")

    open_crawl("guarded").crawl(site.url, sitemaps=True)
    assert store.log == []
    open_crawl("open", fetch__allow_private=True).crawl(site.url, sitemaps=True)

    assert "/oak" in site.requested and store.pages_requested == ["/map.xml"]


def test_pages_that_look_like_something_else(site, crawl):
    named = ["/wiki/Node.js", "/tags/vue.js", "/wiki/File:Oak.jpg"]
    shown = '<embed src="/a.pdf#page=2"><object data="/b" type="application/pdf"></object>'
    site.serve("/", html(*named, "/go", "/js/app.js", "/wiki/images/a.jpg") + shown)
    site.serve("/go", "<script>location.href = '/main';</script>")
    serve_by(site, lambda path, query: html(text=path[::-1]))

    crawl.crawl(site.url)

    assert set(pages(crawl, site)) == {"/", *named, "/a.pdf", "/b", "/main"}


def test_links_that_lead_to_another_host_and_ids_that_look_like_dates(sites, crawl):
    site, other = sites(), sites()
    numbers = range(20100, 20140)
    site.serve("/", html(*(f"/{kind}?id={n}" for n in numbers for kind in ("go", "item"))))
    for number in numbers:
        site.serve(f"/go?id={number}", redirect(f"{other.url}/{number}"))
        site.serve(f"/item?id={number}", html(title=f"Item {number}", text="In stock."))
        other.serve(f"/{number}", html(text=f"Story {number}"))

    assert crawl.crawl([site.url, other.url]).exported == 81

import gzip
import json
import random

import pytest

from nutchpy import NutchpyError
from nutchpy.parsing.sitemap import BadSitemapError, Sitemap
from tests.site import html, redirect, reply
from tests.support import column, conformance, cycle, pages, rows

NAMESPACE = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'


def urlset(*entries, root="urlset", tag="url"):
    items = [f"<loc>{entry}</loc>" if "<" not in entry else entry for entry in entries]
    body = "".join(f"<{tag}>{item}</{tag}>" for item in items)
    return f'<?xml version="1.0" encoding="UTF-8"?><{root} {NAMESPACE}>{body}</{root}>'


def index(*urls):
    return urlset(*urls, root="sitemapindex", tag="sitemap")


def references(body):
    return [entry.reference for entry in Sitemap(body).entries()]


def test_conformance():
    for name, expected in json.loads(conformance("sitemaps/expected.json").read_text()).items():
        sitemap = Sitemap(conformance(f"sitemaps/{name}").read_bytes())
        found = [entry.reference for entry in sitemap.entries()]
        assert (name, sitemap.kind, len(found)) == (name, expected["kind"], expected["count"])
        assert all(url.startswith("http") and url == url.strip() for url in found)


def test_every_kind_is_found_through_robots_and_an_index(sites, open_crawl):
    site, other = sites(), sites()
    u = site.url
    site.serve(
        "/robots.txt", f"User-agent: *\nDisallow: /no\nSitemap: {u}/index.xml\nSitemap: /no.xml"
    )
    children = [
        "/once.xml.gz",
        "/twice.xml.gz",
        "/sitemap.php",
        "/list.txt",
        "/rss",
        "/old",
        "/lost",
    ]
    site.serve("/index.xml", index(*(u + path for path in children), f"{u}/index.xml", other.url))
    packed = gzip.compress(urlset(f"{u}/1", f"{other.url}/x", f"{u}/skip").encode())
    site.serve("/once.xml.gz", reply(packed, Content_Encoding="x-gzip"))
    twice = gzip.compress(gzip.compress(urlset(f"{u}/2").encode()))
    site.serve("/twice.xml.gz", reply(twice, Content_Encoding="gzip"))
    site.serve(
        "/sitemap.php", "\n" + urlset(f"<loc>{u}/3?a=1&b=2&amp;c</loc><priority>0.9</priority>")
    )
    site.serve("/list.txt", reply(f"{u}/4\r\n\r\n{u}/1\r\n".encode("utf-16")))
    site.serve(
        "/rss", f"<rss><channel><link>{u}/</link><item><link>/5</link></item></channel></rss>"
    )
    site.serve("/old", redirect("/atom"))
    site.serve("/atom", f'<feed><entry><link href="{u}/6"/></entry></feed>')
    crawl = open_crawl(fetch__delay=0.05, scope__rules=["-skip", "-xml"])
    crawl.inject(f"{u}/\tteam=news")

    report = crawl.sitemap()

    assert sorted(rows(crawl, site)) == ["/", "/1", "/2", "/3?a=1&b=2&c", "/4", "/5", "/6"]
    assert (report.sitemaps, report.urls, report.added) == (7, 6, 6)
    assert report.failed == {"robots": 1, "not_found": 1, "out_of_scope": 1}
    assert report.dropped == {"out_of_scope": 1, "rule": 1}
    third = rows(crawl, site)["/3?a=1&b=2&c"]
    assert (third["score"], third["depth"], third["metadata"]) == (0.9, 1, {"team": "news"})
    assert third["sitemap"] == f"{u}/sitemap.php"
    assert len(site.requested) == len(set(site.requested)) and site.shortest_gap() >= 0.05
    assert other.requested == [] and len(crawl.segments()) == 0


def test_a_stopped_sitemap_crawl_goes_on(site, cli):
    site.fallback = reply(html())
    site.serve("/robots.txt", reply(status=404))
    site.serve("/sitemap.xml", urlset(*(f"{site.url}/{n}" for n in range(6))))

    cli("crawl", site.url, "--sitemaps", "--max-pages", 3, "-Dfetch.delay=0")
    cli("crawl", "-Dfetch.delay=0")

    assert site.pages_requested == ["/", *(f"/{n}" for n in range(6)), "/sitemap.xml"]
    assert len(cli.lines("export")) == 7


def test_a_newer_lastmod_makes_a_page_due_once(site, crawl):
    def listing(**dates):
        return urlset(*(f"<loc>/{k}</loc><lastmod>{v}</lastmod>" for k, v in dates.items()))

    site.fallback = reply(html())
    later = listing(a="2020-01-01", b="2020-06-01T10:00+02:00", c="2999", d="2019-01", e="soon")
    site.serve("/map", listing(a="2020-01-01", b="2020-01-01", c="", d="", e=""), later)
    crawl.sitemap(f"{site.url}/map")
    cycle(crawl)
    assert all(request.headers["If-Modified-Since"] is None for request in site.log)
    site.log.clear()

    assert crawl.sitemap(f"{site.url}/map").made_due == 2
    cycle(crawl)

    assert site.pages_requested == ["/b", "/c", "/map"]
    assert crawl.sitemap(f"{site.url}/map").made_due == 0
    assert crawl.generate().segment is None and len(pages(crawl)) == 5


def test_entities_bombs_and_other_things_that_are_no_sitemaps(site, crawl, tmp_path):
    (tmp_path / "secret").write_text("leaked")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    outside = f'<!ENTITY x SYSTEM "file://{tmp_path}/secret">'
    doctype = f'<!DOCTYPE urlset [<!ENTITY e0 "ha">{laughs}{outside}]>'
    served = {
        "/entities": doctype
        + "<urlset><url><loc>/a&e12;</loc></url><url><loc>/b&x;</loc></url></urlset>",
        "/bomb": reply(gzip.compress(b"<urlset>" + b" " * 200_000_000, 1)),
        "/cut": urlset("/c", "/d")[:-20],
        "/page": html("/e"),
        "/empty": "",
    }
    for path, answer in served.items():
        site.serve(path, answer)
    for level in range(9):
        site.serve(f"/deep{level}", index(f"/deep{level + 1}"))

    report = crawl.sitemap([site.url + path for path in (*served, "/deep0")])

    assert sorted(column(crawl, "status", site)) == ["/a&e12;", "/b&x;", "/c"]
    assert report.failed == {"not_a_sitemap": 2, "too_large": 1, "damaged": 1, "too_deep": 1}
    assert f"Cannot use {site.url}/page: not_a_sitemap." in report.notes


def test_no_answer_at_all_is_a_failure(site, crawl):
    site.close()
    with pytest.raises(NutchpyError, match="refused"):
        crawl.sitemap(site.url)


def test_entries_survive_any_block_boundary():
    urls = [f"https://example.com/{n}?a=&b" for n in range(9000)]
    forms = ("<loc><![CDATA[{}]]></loc><x><![CDATA[<a>&]]></x>", "<loc>{}</loc>")
    assert (
        references(urlset(*(forms[n % 2].format(url) for n, url in enumerate(urls))).encode())
        == urls
    )
    assert references("\n".join(urls).encode()) == urls


def test_fuzzed_sitemaps_fail_only_with_a_reason():
    generator = random.Random(4)
    dated = "<loc>/é</loc><lastmod>0001-01-01T00:00+09:00</lastmod><priority>nan</priority>"
    published = "<pubDate>Sun, 06 Sep 2009 16:20:00 +0000</pubDate>"
    feed = f"<rss><channel><item><link>/a</link>{published}</item>"
    samples = [urlset(dated, "/b").encode(), feed.encode(), feed.encode("utf-16"), b"http://a.b/\n"]
    samples += [gzip.compress(sample) for sample in samples]
    outcomes = set()
    for _ in range(4000):
        body = bytearray(generator.choice(samples))
        for _ in range(generator.randrange(4)):
            start = generator.randrange(len(body) + 1)
            body[start : start + generator.randrange(4)] = generator.choices(b'<>&/\0\xff9:"!', k=2)
        try:
            assert all(references(bytes(body)))
            outcomes.add("read")
        except BadSitemapError as error:
            outcomes.add(str(error))
    assert outcomes == {"read", "damaged", "not_a_sitemap"}


@pytest.mark.parametrize("given", ["/news.xml", "/"])
def test_what_was_named_is_read_again_until_it_is_forgotten(site, crawl, given):
    versions = [urlset(f"{site.url}/{number}") for number in range(3)]
    site.serve("/sitemap.xml" if given == "/" else given, *versions)
    crawl.sitemap(site.url + given)

    assert crawl.crawl(sitemaps=True).sitemap.added == 1

    assert crawl.forget(f"{given}$").removed == {"sitemap": 1}
    assert crawl.sitemap().requests == 0

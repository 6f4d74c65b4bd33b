import pytest

from tests.site import html, redirect, reply
from tests.support import column, links, rows


@pytest.mark.parametrize(
    ("mode", "hosts"),
    [
        ("host", {"a.test", "www.a.test"}),
        ("domain", {"a.test", "www.a.test", "blog.a.test"}),
        ("web", {"a.test", "www.a.test", "blog.a.test", "b.test"}),
    ],
)
def test_modes(site, names, open_crawl, mode, hosts):
    names["a.test"] = site.host
    site.serve("/", html("http://www.a.test/", "http://blog.a.test/", "http://b.test/"))
    crawl = open_crawl(scope__mode=mode)
    crawl.crawl(f"http://a.test:{site.port}/", depth=1)
    assert set(column(crawl, "host").values()) == hosts
    assert crawl.link_stats().links == 3


def test_the_first_matching_rule_decides_and_every_drop_is_counted(site, open_crawl):
    targets = [
        "/x/keep",
        "/x/drop",
        "/plain",
        "/a.JPG",
        "mailto:a@b.test",
        "http://[broken",
        "#top",
    ]
    extras = '<img src="/i"><script src="/s"></script><a href="/n" rel="ugc NOFOLLOW">n</a>'
    site.serve("/", html(*targets, "/plain", "/" + "a" * 9000) + extras)
    crawl = open_crawl(scope__rules=["+keep", "-/x/"])

    report = crawl.crawl(site.url)

    assert site.pages_requested == ["/", "/plain", "/x/keep"]
    once = "rule media scheme invalid_url self_link repeated_link url_too_long nofollow".split()
    assert report.parse.dropped == dict.fromkeys(once, 1) | {"embedded": 2}
    kept = {"/x/keep", "/x/drop", "/plain", "/a.JPG", "/i", "/s", "/n"}
    assert links(crawl, site) == {("/", target) for target in kept}


def test_max_hops(site, open_crawl):
    for number in range(5):
        site.serve(f"/{number}", html(f"/{number + 1}"))
    report = open_crawl(scope__max_hops=1).crawl(f"{site.url}/0")
    assert (site.pages_requested, report.updatedb.dropped) == (["/0", "/1"], {"max_hops": 1})


def test_a_new_rule_applies_to_queued_urls_until_it_is_lifted(site, open_crawl):
    site.serve("/", html("/a"))
    open_crawl().crawl(site.url, depth=1)

    strict = open_crawl(scope__rules=["-/a$"])
    assert strict.crawl().cycles == 1
    assert (site.pages_requested, rows(strict, site)["/a"]["reason"]) == (["/"], "rule")
    open_crawl().crawl()
    assert site.pages_requested == ["/", "/a"]


@pytest.mark.parametrize("href", ["www.other.test/p/", "./"])
def test_growing_paths_end(site, crawl, href):
    site.fallback = reply(html(href))
    assert crawl.crawl(site.url, depth=50).cycles <= 4


def test_private_addresses_that_were_not_seeded_are_never_dialled(sites, names, open_crawl):
    site, inner, seeded = sites(), sites(), sites()
    names["inner.test"] = inner.host
    disguised = [f"http://{host}:{inner.port}/" for host in ("inner.test", "[::ffff:127.0.0.2]")]
    site.serve("/", html(f"{inner.url}/", *disguised, "/out"))
    site.serve("/out", redirect(f"http://2130706434:{inner.port}/moved"))
    seeded.serve("/robots.txt", redirect(f"{inner.url}/robots.txt"))
    crawl = open_crawl(scope__mode="web")

    crawl.crawl([site.url, seeded.url])

    assert inner.requested == []
    assert list(column(crawl, "reason").values()).count("private_address") == 5
    open_crawl("allowed", scope__mode="web", fetch__allow_private=True).crawl(site.url, depth=2)
    assert "/" in inner.requested

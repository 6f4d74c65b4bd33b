"""forget, retry and updatedb --refilter."""

import pytest

from tests.site import html, reply
from tests.support import column, links, outcome, pages, rows, wait_until


def indexed(crawl, site):
    crawl.index()
    return sorted(
        hit.url.removeprefix(site.url) for hit in crawl.search(f"site:{site.host}", limit=99).hits
    )


def test_forget(site, crawl, cli):
    site.serve("/", html("/old/a", "/old/b", "/copy"))
    site.serve("/old/a", html("/"))
    site.serve("/copy", html(head="<link rel=canonical href=/old/a>"))
    crawl.crawl(site.url)
    assert indexed(crawl, site) == ["/", "/old/a"]
    before = outcome(crawl)

    trial = cli.json("forget", "/old/", "--dry-run")
    assert (trial["removed"], trial["unexported"]) == ({"fetched": 1, "gone": 1}, 1)
    assert outcome(crawl) == before
    assert cli.json("forget", "/old/")["urls"] == 2

    assert sorted(rows(crawl, site)) == indexed(crawl, site) == ["/", "/copy"]
    assert {source for source, _ in links(crawl, site)} == {"/"}
    assert "Forgotten" in crawl.why(f"{site.url}/old/a").verdict
    crawl.parse(force=True)
    crawl.updatedb()
    crawl.invertlinks()
    assert column(crawl, "status", site)["/old/a"] == "unfetched"  # linked to again, and no more
    assert {source for source, _ in links(crawl, site)} == {"/"}
    crawl.crawl()
    assert indexed(crawl, site) == ["/", "/old/a"]


def test_forget_reaches_into_an_interrupted_cycle(site, crawl, cli):
    site.fallback = reply(html())
    site.serve("/", html(*(f"/trap/{n}" for n in range(200)), "/good"))
    running = cli.start("crawl", site.url, "-Dfetch.delay=0.05")
    wait_until(lambda: len(site.log) > 10)
    running.kill()
    running.communicate()

    assert crawl.forget("/trap/").urls == 200
    site.log.clear()
    crawl.crawl()

    assert (sorted(rows(crawl, site)), set(site.pages_requested) - {"/good"}) == (
        ["/", "/good"],
        set(),
    )


@pytest.mark.parametrize("pattern", ["(", "*.pdf", " "])
def test_a_bad_pattern_changes_nothing(site, crawl, cli, pattern):
    crawl.inject(site.url)
    cli("forget", pattern, status=2)
    assert len(rows(crawl)) == 1


def test_retry(site, sites, crawl, cli):
    down, busy = sites(), sites()
    site.serve("/", html("/error", "/gone", "/private"))
    site.serve("/robots.txt", "User-agent: *\nDisallow: /private", "")
    site.serve("/error", reply(status=500), html())
    site.serve("/private", html())
    down.serve("/robots.txt", reply(status=500), "")
    down.serve("/", html())
    busy.serve("/", reply(status=429, Retry_After=3600), html())
    crawl.crawl([site.url, down.url, busy.url])
    assert cli.json("retry", "--dry-run")["urls"] == 3
    assert crawl.crawl().fetch.requests == 0

    crawl.retry()
    assert crawl.crawl().fetch.statuses == {"fetched": 2}
    assert busy.pages_requested == ["/"]
    assert crawl.retry("private|gone", status="robots_denied").urls == 1
    crawl.crawl()
    assert sorted(pages(crawl, site))[:3] == ["/", "/error", "/private"]


def test_refilter(site, open_crawl, cli, tmp_path):
    site.fallback = reply(html("/", text="stored"))
    site.serve("/", html("/a?sid=1", "/a?sid=2", "/b?sid=1", "/b", "/ads/1", "/file.zip"))
    site.serve("/file.zip", reply(b"PK\0", Content_Type="application/zip"))
    crawl = open_crawl(scope__keep_copies=True)
    crawl.crawl(site.url, collect="zip")
    assert len(indexed(crawl, site)) == 6
    (tmp_path / "nutchpy.toml").write_text(
        "scope = {rules = ['-/ads/'], keep_copies = true}\nurls.drop_params = ['sid']"
    )
    before, requests = outcome(crawl), len(site.log)
    assert cli.json("updatedb", "--refilter", "--dry-run")["urls"] == 4
    assert outcome(crawl) == before

    report = cli.json("updatedb", "--refilter")

    assert (report["removed"], report["merged"]) == ({"rule": 1}, 3)
    assert sorted(rows(crawl, site)) == ["/", "/a", "/b", "/file.zip"]
    assert indexed(crawl, site) == ["/", "/a", "/b"]
    assert (pages(crawl, site)["/a"]["depth"], len(site.log)) == (1, requests)
    assert {source for source, _ in links(crawl, site)} == {"/", "/a", "/b"}
    assert (open_crawl().refilter().urls, crawl.verify().damaged, crawl.stats().due) == (0, [], 0)


def test_a_forgotten_page_that_comes_back_hidden_is_deleted(site, crawl):
    site.serve("/", html(), html(head="<meta name=robots content=noindex>"))
    crawl.crawl(site.url, index=True)
    crawl.forget("^")
    crawl.crawl(site.url)
    assert indexed(crawl, site) == []


def test_undoing_a_rewrite_keeps_the_page(site, open_crawl):
    site.serve("/a", html())
    open_crawl().crawl(f"{site.url}/a", index=True)
    for old, new in (("/a", "/b"), ("/b", "/a")):
        crawl = open_crawl(urls__rewrites=[[f"{old}$", new]])
        crawl.refilter()
        assert indexed(crawl, site) == [new]

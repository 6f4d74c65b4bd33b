import pytest

from tests.site import html, redirect, reply
from tests.support import column, links, pages, rows


def test_a_chain_is_followed_at_once_and_passes_on_score_and_depth(site, crawl):
    site.serve("/old", redirect("/older", 301))
    site.serve("/older", redirect("/new/dir/", 307))
    site.serve("/new/dir/", html("p"))

    crawl.crawl(f"{site.url}/old", depth=1)

    found = rows(crawl, site)
    assert {path: (r["status"], r["depth"], r["score"]) for path, r in found.items()} == {
        "/old": ("redir_perm", 0, 1),
        "/older": ("redir_temp", 0, 1),
        "/new/dir/": ("fetched", 0, 1),
        "/new/dir/p": ("unfetched", 1, 1),
    }
    assert found["/old"]["redirect_to"] == f"{site.url}/older"
    assert links(crawl, site) == {("/new/dir/", "/new/dir/p")}


def test_a_target_is_stored_once_a_segment(site, crawl):
    for path, target in {"/1": "/shared", "/2": "/shared", "/3": "/listed"}.items():
        site.serve(path, redirect(target))
    site.serve("/shared", html("/next"))
    site.serve("/listed", html())
    crawl.crawl([f"{site.url}/{path}" for path in ("1", "2", "3", "listed")], depth=1)
    assert site.pages_requested == ["/1", "/2", "/3", "/listed", "/shared"]
    assert column(crawl, "score", site)["/next"] == 2


def test_the_sixth_hop_waits_for_the_next_cycle(site, crawl):
    for hop in range(7):
        site.serve(f"/{hop}", redirect(f"/{hop + 1}"))
    site.serve("/7", html())
    crawl.crawl(f"{site.url}/0", depth=1)
    assert site.pages_requested == [f"/{hop}" for hop in range(6)]
    crawl.crawl(depth=1)
    assert list(pages(crawl, site)) == ["/7"]


def test_a_cookie_bounce_comes_back_to_its_start(site, crawl, tmp_path):
    def needs_cookie(handler):
        (reply(html()) if handler.headers["Cookie"] == "k=hunter2" else redirect("/set"))(handler)

    site.serve("/a", needs_cookie)
    site.serve("/set", redirect("/a", Set_Cookie="k=hunter2; Path=/"))
    crawl.crawl(f"{site.url}/a")
    assert site.requested[1:] == ["/a", "/set", "/a"]
    assert list(pages(crawl, site)) == ["/a"]


def test_a_session_id_is_requested_as_given_and_stored_without(site, crawl):
    site.serve("/a", redirect("/a;jsessionid=1?PHPSESSID=2"))
    site.serve("/a;jsessionid=1?PHPSESSID=2", html())
    crawl.crawl(f"{site.url}/a")
    assert column(crawl, "status", site) == {"/a": "fetched"}


@pytest.mark.parametrize(
    ("location", "reason"),
    [
        ("/a", "redirect_loop"),
        ("/b", "redirect_loop"),
        (None, "bad_redirect"),
        ("http://[broken", "bad_redirect"),
        ("file:///etc/passwd", "bad_redirect"),
    ],
)
def test_redirects_that_lead_nowhere_are_recorded(site, crawl, location, reason):
    site.serve("/a", redirect(location))
    site.serve("/b", redirect("/a"))
    crawl.crawl(f"{site.url}/a")
    row = rows(crawl, site)["/a"]
    assert (row["status"], row["reason"]) == ("failed", reason)
    assert len(site.log) <= 5


@pytest.mark.parametrize(("sent", "path"), [("/café".encode(), "/caf%C3%A9"), (b"/\xe9", "/%E9")])
def test_a_non_ascii_location(site, crawl, sent, path):
    site.serve("/", redirect(sent.decode("latin-1")))
    site.serve(path, html())
    crawl.crawl(site.url)
    assert list(pages(crawl, site)) == [path]


def test_targets_go_through_scope_and_robots(sites, crawl):
    site, other = sites(), sites()
    site.serve("/robots.txt", "User-agent: *\nDisallow: /private")
    site.serve("/in", redirect("/private"))
    site.serve("/out", redirect(f"{other.url}/x?a=1&b=2"))

    report = crawl.crawl([f"{site.url}/in", f"{site.url}/out"])

    assert (site.pages_requested, other.requested) == (["/in", "/out"], [])
    reasons = {"/in": None, "/out": "out_of_scope", "/private": "robots"}
    assert column(crawl, "reason", site) == reasons
    assert f"nutchpy inject '{other.url}/x?a=1&b=2'" in report.fetch.notes[0]


def test_another_domain_waits_for_the_next_cycle(sites, open_crawl):
    site, other = sites(), sites()
    site.serve("/", redirect(other.url))
    crawl = open_crawl(scope__mode="web", fetch__allow_private=True)
    crawl.crawl(site.url, depth=1)
    assert (other.requested, rows(crawl, other)["/"]["depth"]) == ([], 0)


def test_a_seeds_redirect_brings_a_host_of_its_domain_into_scope(sites, names, open_crawl):
    site, docs = sites(), sites()
    names.update({"a.test": site.host, "docs.a.test": docs.host})
    site.serve("/", redirect(f"http://docs.a.test:{docs.port}/"))
    docs.serve("/", html("/more", f"http://shop.a.test:{docs.port}/"))
    report = open_crawl(fetch__allow_private=True).crawl(f"http://a.test:{site.port}/")
    assert (docs.pages_requested, report.parse.dropped) == (["/", "/more"], {"out_of_scope": 1})


@pytest.mark.parametrize(
    ("head", "exported"),
    [
        ('<meta http-equiv="Refresh" content="0; URL=\'/new\'">', ["/new"]),
        ('<base href="/"><meta http-equiv=refresh content="3;new">', ["/new"]),
        ('<meta http-equiv="refresh" content="600; url=/new">', ["/a/", "/new"]),
        ('<noscript><meta http-equiv="refresh" content="0; url=/new"></noscript>', ["/a/", "/new"]),
        ('<meta http-equiv="refresh" content="5">', ["/a/"]),
        ('<!-- <meta http-equiv="refresh" content="0; url=/new"> -->', ["/a/"]),
    ],
)
def test_meta_refresh(site, crawl, head, exported):
    site.serve("/a/", html(head=head))
    site.serve("/new", html())
    crawl.crawl(f"{site.url}/a/")
    assert sorted(pages(crawl, site)) == exported


@pytest.mark.parametrize("start", ["/old", "/docs", "refilter"])
def test_links_start_from_the_address_that_answered(site, open_crawl, start):
    for path in ("/old", "/docs"):
        site.serve(path, redirect("/docs/;jsessionid=secret"))
    for path in ("/docs/", "/docs/;jsessionid=secret"):
        site.serve(path, html("p"))
    crawl = open_crawl(urls__rewrites=[["(?<=[a-z])/$", ""]])

    if start == "refilter":
        open_crawl().crawl(f"{site.url}/docs/")
        crawl.refilter()
    else:
        crawl.crawl(site.url + start)

    assert links(crawl, site) == {("/docs", "/docs/p")}
    stored = crawl.readseg(part="content", url=f"{site.url}/docs")
    assert stored["served_from"].to_pylist() == [f"{site.url}/docs/"]

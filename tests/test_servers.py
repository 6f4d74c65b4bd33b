"""Indexing to real OpenSearch, MongoDB and Solr servers."""

import shutil
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

import pytest

from nutchpy.errors import UsageError
from tests import servers
from tests.site import html, reply
from tests.support import cycle, pages, run_recipe, wait_until

PRICE = [{"fields": {"price": ".price"}}]


@pytest.fixture(scope="module")
def daemons():
    with ExitStack() as stack:
        yield cache(lambda kind: stack.enter_context(closing(getattr(servers, kind)())))


@pytest.fixture(params=["OpenSearch", "MongoDb", "Solr"])
def server(request, daemons):
    return daemons(request.param).start()


def texts(server, name, site):
    found = server.documents(name)
    assert len(found) == len({page["url"] for page in found})
    return {page["url"].removeprefix(site.url): page.get("text", "") for page in found}


def exported_texts(crawl, site):
    return {path: page["text"] for path, page in pages(crawl, site).items()}


def test_add_change_delete(server, site, crawl, cli):
    long_path = "/" + "x" * 3000
    site.serve("/", html("/a", "/b", "/down", long_path, "/huge"))
    site.serve("/a", html(text="one"), html(text="two"))
    site.serve("/b", html(), reply(status=410))
    site.serve("/down", html(), reply(status=500))
    site.serve(long_path, html(), reply(status=404))
    site.serve("/huge", html(text="größer " * 3_000_000))
    crawl.crawl(site.url)
    to = server.address("changes")

    first = cli.json("index", "--to", to)
    assert (first["indexed"], first["cut"]) == (6, 1)
    assert texts(server, "changes", site).keys() == pages(crawl, site).keys()
    (page,) = [page for page in server.documents("changes") if page["url"].endswith("/a")]
    assert (page["text"], page["anchors"], page["host"]) == ("one", ["to /a"], site.host)
    assert crawl.index(to=to).indexed == 0

    cycle(crawl, add_days=31)
    second = crawl.index(to=to)
    assert (second.indexed, second.deleted) == (1, 2)
    found = texts(server, "changes", site)
    assert (sorted(found), found["/a"]) == (["/", "/a", "/down", "/huge"], "two")

    server.drop("changes")
    assert crawl.index(to=to).indexed == 4


def test_dates_and_markdown_reach_a_server(server, site, open_crawl):
    dated = '<meta property="article:published_time" content="2024-03-01">'
    site.serve("/", html(text="An <b>oak</b>", head=dated))
    to = server.address("markdown")
    open_crawl().crawl(site.url, to=to)
    assert "markdown" not in server.documents("markdown")[0]

    assert open_crawl(index__markdown=True).index(to=to).indexed == 1

    (page,) = server.documents("markdown")
    assert (page["markdown"], str(page["published"])[:10]) == ("An **oak**", "2024-03-01")


def test_full_removes_strays_but_spares_other_sites(server, site, crawl):
    site.serve("/", html())
    crawl.crawl(site.url, to=server.address("full"))
    server.put("full", {"url": f"{site.url}/stray", "host": site.host, "text": ""})
    server.put("full", {"url": "http://other.test/", "host": "other.test", "text": ""})

    report = crawl.index(to=server.address("full"), full=True)

    assert (report.indexed, report.deleted) == (1, 1)
    assert sorted(texts(server, "full", site)) == ["/", "http://other.test/"]


@pytest.mark.parametrize("since", ["change", "forget", "new_host"])
def test_a_restored_crawl_is_noticed(server, site, sites, open_crawl, tmp_path, since):
    site.serve("/", html("/a"))
    site.serve("/a", html(text="one"), html(text="two"))
    crawl, to = open_crawl("crawl"), server.address(since)
    crawl.crawl(site.url, to=to)
    server.put(since, {"url": f"{site.url}/theirs", "host": site.host, "text": ""})
    shutil.copytree(tmp_path / "crawl", tmp_path / "backup")
    if since == "change":
        cycle(crawl, add_days=31)
    elif since == "forget":
        crawl.forget("/a$")
    else:
        (other := sites()).serve("/", html())
        crawl.crawl(other.url)
    assert crawl.index(to=to).notes == []

    shutil.rmtree(tmp_path / "crawl")
    restored = open_crawl((tmp_path / "backup").rename(tmp_path / "crawl"))

    assert "was not as this crawl left it" in restored.index(to=to).notes[0]
    assert texts(server, since, site) == {"/": "to /a", "/a": "one", "/theirs": ""}
    assert restored.index(to=to).indexed == 0


def test_a_refused_page_stays_owed(server, site, open_crawl):
    site.serve("/", html("/bad", text="<b class=price>12</b>"))
    site.serve("/bad", html(text="<b class=price>ask us</b>"))
    crawl = open_crawl(extract__rules=PRICE)
    crawl.crawl(site.url)
    server.demand_numeric_prices("owed")
    server.put("owed", {"url": "kept", "text": ""})
    to = server.address("owed")

    for indexed in (1, 0):
        report = crawl.index(to=to)
        assert (report.indexed, sum(report.refused.values())) == (indexed, 1)
        assert f"{site.url}/bad was refused" in report.notes[0]
        assert "refused 1 documents" in report.attention[0]

    server.drop("owed")
    server.put("owed", {"url": "kept", "text": ""})
    assert crawl.index(to=to).indexed == 2
    assert sorted(texts(server, "owed", site)) == ["/", "/bad", "kept"]
    assert crawl.index(to=to).indexed == 0


@pytest.mark.parametrize("victim", ["nutchpy", "server"])
def test_a_kill_in_mid_run_loses_and_doubles_nothing(server, site, open_crawl, cli, victim):
    crawl = open_crawl(scope__keep_copies=True)
    site.fallback = reply(html(text="word " * 4000))
    crawl.crawl(f"{site.url}/{{1..1500}}", expand=True, depth=1)
    to = server.address(victim)
    running = cli.start("index", "--to", to, "-Dindex.batch_bytes=64KB", "-Dindex.max_wait=1")
    wait_until(lambda: server.count(victim) >= 100)

    (running if victim == "nutchpy" else server).kill()
    _, errors = running.communicate(timeout=60)

    if victim == "server":
        assert (running.returncode, "Check that it is up" in errors) == (3, True), errors
        server.start()
        counts = [0]

        def has_recovered():
            """Solr answers while it still replays its log, which looks like lost documents."""
            counts.append(server.count(victim))
            return counts[-1] == counts[-2] >= 100

        wait_until(has_recovered, 120, pause=3)
    assert 0 < crawl.index(to=to).indexed <= 1410
    assert texts(server, victim, site) == exported_texts(crawl, site)


@pytest.mark.parametrize("server", ["OpenSearch", "Solr"], indirect=True)
def test_full_spares_hosts_with_the_same_words(server, site, crawl, names):
    names["shop.test"] = site.host
    site.serve("/", html())
    server.tokenise_hosts("words")
    crawl.crawl(seed := f"http://shop.test:{site.port}/", to=server.address("words"))
    others = [f"http://{host}/" for host in ("blog.shop.test", "my-shop.test", "shop.test.example")]
    for url in [*others, "http://shop.test/stray"]:
        server.put("words", {"url": url, "host": url.split("/")[2], "text": ""})

    assert crawl.index(to=server.address("words"), full=True).deleted == 1

    assert sorted(page["url"] for page in server.documents("words")) == sorted([seed, *others])


def test_a_second_copy_of_a_crawl_is_refused(server, site, open_crawl, tmp_path):
    site.serve("/", html("/a"))
    crawl, to = open_crawl("crawl"), server.address("copies")
    crawl.crawl(site.url, to=to)
    copy = open_crawl(shutil.copytree(tmp_path / "crawl", tmp_path / "copy", symlinks=True))
    copy.forget("/$")

    with pytest.raises(UsageError, match=r"destination of its own.*--full"):
        copy.index(to=to)

    assert list(texts(server, "copies", site)) == ["/"]
    assert copy.index(to=to, full=True).deleted == 1


@pytest.mark.parametrize("server", ["MongoDb"], indirect=True)
def test_a_server_restored_after_an_interrupted_run(server, site, open_crawl, cli):
    crawl = open_crawl(scope__keep_copies=True)
    site.fallback = reply(html(text="old " * 4000))
    to = server.address("restored")
    crawl.crawl(f"{site.url}/{{1..600}}", expand=True, depth=1, to=to)
    yesterday = server.documents("restored")
    site.fallback = reply(html(text="old " * 4000 + "new"))
    cycle(crawl, add_days=31)
    running = cli.start("index", "--to", to, "-Dindex.batch_bytes=64KB")
    wait_until(lambda: len(list(Path(crawl.directory).glob("crawldb/destinations/*/sent/*"))) > 3)
    running.kill()
    running.communicate()
    server.drop("restored")
    with server.client() as client:
        client.test.restored.insert_many(yesterday)

    crawl.index(to=to)

    assert texts(server, "restored", site) == exported_texts(crawl, site)


@pytest.mark.parametrize("server", ["Solr"], indirect=True)
def test_solr_finds_pages_in_either_schema(server, site, open_crawl):
    site.serve("/", html(text="Many <b>walruses</b>"))
    crawl = open_crawl(extract__rules=[{"fields": {"selling_point": "b"}}])
    crawl.crawl(site.url, to=server.address("default"))
    server.shape_like_nutch("nutch")

    crawl.index(to=server.address("nutch"))

    (page,) = server.ask("default/select", q="walruses").json()["response"]["docs"]
    assert page["field_selling_point"] == ["walruses"]
    (page,) = server.ask("nutch/select", q="walruses", df="text").json()["response"]["docs"]
    assert page["content"] == "Many walruses"


@pytest.mark.parametrize("server", ["Solr"], indirect=True)
def test_the_recipe_for_solr(server, site, tmp_path):
    site.serve("/", html(title="An oak"))
    core = server.address("recipe").removeprefix("solr+")
    assert "An oak" in run_recipe("Feeding Solr", tmp_path, SITE=site.url, SOLR_CORE=core).stdout


def test_odd_names_and_languages_are_taken(server, site, crawl):
    site.serve("/", '<html lang="vi"><p>Cây sồi')
    site.serve("/a", html())
    to = server.address("odd")
    if isinstance(server, servers.MongoDb):
        with server.client() as client:
            client.test.odd.create_index([("text", "text")])
    (seeds := Path(crawl.directory, "seeds.txt")).write_text(
        f"{site.url}/\tteam=a\tteam.name=b\n{site.url}/a\tteam.name=c"
    )

    report = crawl.crawl(seeds, to=to).index

    assert (report.indexed, report.refused) == (2, {})

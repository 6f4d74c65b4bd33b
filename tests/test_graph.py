"""Link rank, edge lists, and anchors, on a LinkDB of many files."""

import csv
import random
from collections import Counter

import networkx
import pytest

from nutchpy.db.crawldb.status import CRAWLDB
from nutchpy.db.linkdb import LINKDB
from tests.site import html, reply
from tests.support import column, cycle, pages, table


@pytest.fixture
def small_files():
    before = [(kind, kind.file_rows) for kind in (CRAWLDB, LINKDB)]
    for kind, _ in before:
        object.__setattr__(kind, "file_rows", 7)
    yield
    for kind, rows in before:
        object.__setattr__(kind, "file_rows", rows)


def serve_random_web(hosts, seed):
    """Returns its graph, and the anchor texts for each URL."""
    generator = random.Random(seed)
    urls = [f"{site.url}/{number}" for site in hosts for number in range(30)]
    graph, anchors = networkx.DiGraph(), {url: Counter() for url in urls}
    for url in urls:
        targets = generator.choices(
            [*urls, urls[0], urls[0], "http://far.test/"], k=generator.randrange(9)
        )
        links = {
            (to, generator.choice("abc"))
            for to in [*targets, *[urls[1]] * 2 * bool(targets)]
            if to != url
        }
        graph.add_edges_from((url, to) for to, _ in links)
        for to, text in links:
            anchors.get(to, Counter())[text] += 1
        markup = "".join(f"<a href={to}>{text}</a>" for to, text in links)
        site = next(site for site in hosts if url.startswith(site.url))
        extras = f"<img src=/i.png><a rel=nofollow href={urls[2]}>ad</a>"
        site.serve(url.removeprefix(site.url), f"<title>{url}</title>{markup}{extras}")
    return graph, anchors


def test_ranks_edges_and_anchors(sites, crawl, cli, tmp_path, small_files):
    hosts = [sites(), sites()]
    for seed in (1, 2):
        graph, anchors = serve_random_web(hosts, seed)
        crawl.inject(list(anchors))
        cycle(crawl, add_days=31)

        report = crawl.linkrank()

        expected = networkx.pagerank(graph, tol=1e-13, max_iter=1000)
        assert (report.pages, report.links) == (len(graph), graph.number_of_edges())
        assert column(crawl, "link_rank") == pytest.approx(
            {url: expected.get(url) for url in anchors}, abs=1e-9
        )
        assert {url: page["anchors"] for url, page in pages(crawl).items()} == {
            url: sorted(texts, key=lambda text: (-texts[text], text))
            for url, texts in anchors.items()
        }

    cli("readlinkdb", "--graph", "page", "-o", "pages.edges")
    dumped = networkx.read_edgelist(tmp_path / "pages.edges", create_using=networkx.MultiDiGraph)
    assert sorted(dumped.edges()) == sorted(graph.edges())
    cli("readlinkdb", "--graph", "host", "-o", "hosts.csv")
    between = Counter(
        tuple(url.split("/")[2].split(":")[0] for url in edge) for edge in graph.edges
    )
    with (tmp_path / "hosts.csv").open() as file:
        weights = {
            (row["source"], row["target"]): int(row["weight"]) for row in csv.DictReader(file)
        }
    assert weights == {pair: count for pair, count in between.items() if pair[0] != pair[1]}


def test_rank_steers_generate_and_search(site, open_crawl):
    crawl = open_crawl(scope__keep_copies=True)
    site.fallback = reply(html("/popular"))
    site.serve("/lonely", html(text="walnut"))
    site.serve("/popular", html(text="walnut"))
    crawl.crawl([f"{site.url}/{{1..9}}", f"{site.url}/lonely"], expand=True, index=True)
    crawl.linkrank()

    assert crawl.index().indexed == 10
    assert [hit.url for hit in crawl.search("walnut").hits] == [
        f"{site.url}/popular",
        f"{site.url}/lonely",
    ]
    crawl.linkrank()
    assert crawl.index().indexed == 0


def test_the_best_ranked_url_is_generated_first(site, crawl):
    site.serve("/", html("/a", "/b", "/c"))
    site.serve("/hub", html("/b", *(f"http://far.test/{n}" for n in range(3))))
    site.serve("/other", html("/d", *(f"http://far.test/{n}" for n in range(9))))
    crawl.crawl([f"{site.url}{path}" for path in ("/", "/hub", "/other")], depth=1)
    scores = column(crawl, "score", site)
    assert scores["/b"] > scores["/d"] > scores["/a"]

    crawl.linkrank()
    name = crawl.generate(top_n=3).segment[-14:]

    listed = table(crawl.directory, f"segments/{name}/crawl_generate")
    assert {row["url"].removeprefix(site.url) for row in listed} == {"/a", "/b", "/c"}


def test_no_links_is_no_error(site, crawl):
    crawl.inject(site.url)
    assert (crawl.linkrank().pages, crawl.graph("host").read_all().num_rows) == (0, 0)

"""How statuses, scores, links and exports change as a site does."""

import random
from datetime import timedelta

import pytest

from nutchpy.db.catalog import TABLES
from tests.site import html, redirect, reply
from tests.support import column, cycle, links, outcome, pages, rows, table


def canonical(target):
    return html(head=f'<link rel="canonical" href="{target}">')


def test_scores_are_shared_out_once(site, crawl):
    site.serve("/", html("/a", "/b"))
    site.serve("/a", html("/", "/c"))
    site.serve("/b", html("/c"))
    site.serve("/c", html())
    crawl.crawl(site.url)
    scores = {"/": 1.25, "/a": 0.5, "/b": 0.5, "/c": 0.75}
    assert column(crawl, "score", site) == scores

    cycle(crawl, add_days=31)
    assert column(crawl, "score", site) == scores
    site.serve("/b", html("/c", "/new"))
    cycle(crawl, add_days=31)
    assert column(crawl, "score", site) == scores | {"/new": 0.25}


@pytest.mark.parametrize(("order", "first"), [("score", "/deep"), ("breadth", "/poor")])
def test_order(site, open_crawl, tmp_path, order, first):
    site.serve("/rich", html("/deep"))
    (tmp_path / "seeds").write_text(f"{site.url}/rich\tnutch.score=9\n{site.url}/poor")
    open_crawl(generate__order=order).crawl(tmp_path / "seeds", depth=2, top_n=1)
    assert site.requested[1:] == ["/rich", first]


@pytest.fixture
def tiny_files():
    """Databases of many files, from few rows."""
    sizes = [(kind, kind.file_rows) for kind in TABLES]
    for kind, _ in sizes:
        object.__setattr__(kind, "file_rows", 7)
    yield
    for kind, size in sizes:
        object.__setattr__(kind, "file_rows", size)


def test_generate_takes_the_best_within_both_limits(crawl, tmp_path, tiny_files):
    generator = random.Random(1)
    scores = {
        f"http://{generator.choice(['', 'www.'])}h{int(generator.expovariate(0.3))}.test/{n}": n
        for n in generator.sample(range(10_000), 400)
    }
    (tmp_path / "seeds").write_text("".join(f"{u}\tnutch.score={s}\n" for u, s in scores.items()))
    crawl.inject(tmp_path / "seeds")

    for _ in range(3):  # what waits in one segment is not handed out again
        expected, hosts = set(), []
        for url in sorted(scores, key=scores.get, reverse=True):
            host = url.split("/")[2].removeprefix("www.")
            if len(expected) < 12 and hosts.count(host) < 2:
                expected.add(url)
                hosts.append(host)
        segment = crawl.generate(top_n=12, max_per_host=2).segment
        assert set(crawl.readseg(segment, "crawl_generate")["url"].to_pylist()) == expected
        scores = {url: score for url, score in scores.items() if url not in expected}
    names = crawl.segments()["segment"].to_pylist()
    assert len(set(names)) == 3


def test_a_small_segment_rewrites_only_the_files_it_touches(site, crawl, tmp_path, tiny_files):
    site.serve("/", html("/a"))
    (tmp_path / "seeds").write_text(
        "".join(f"http://z.test/{n}\tnutch.score=0\n" for n in range(70))
    )
    crawl.inject([site.url, tmp_path / "seeds"])
    before = set((tmp_path / "crawldb/current").iterdir())
    cycle(crawl, top_n=1)
    assert len(before) > 10
    assert len(before - set((tmp_path / "crawldb/current").iterdir())) == 1


def test_only_a_visible_change_counts(site, crawl):
    site.serve("/", *(html(text=text) for text in ("Same<!--1-->", "Same<!--2-->", "Other")))
    crawl.inject(site.url)
    history = []
    for _ in range(3):
        cycle(crawl, add_days=31)
        history.append(rows(crawl, site)["/"])
    first, same, changed = history
    assert [row["status"] for row in history] == ["fetched", "notmodified", "fetched"]
    assert first["changed_version"] == same["changed_version"] < changed["changed_version"]
    assert pages(crawl, site)["/"]["text"] == "Other"


def test_failures_keep_a_page_until_they_span_thirty_days(site, crawl, days_pass):
    site.serve("/", html("mailto:x", "/a.png"), reply(status=500))
    crawl.crawl(site.url)
    for days, wait in ((31, 1), (1.1, 2), (2.1, 4)):
        days_pass(days)
        crawl.crawl()
        row = rows(crawl, site)["/"]
        assert (row["status"], row["next_fetch"] - row["fetched_at"]) == ("failed", timedelta(wait))
        assert (list(pages(crawl, site)), links(crawl, site)) == (["/"], {("/", "/a.png")})
    days_pass(28)
    crawl.crawl()
    assert (column(crawl, "status", site), pages(crawl), links(crawl, site)) == (
        {"/": "gone"},
        {},
        set(),
    )


def test_a_copy_is_left_out_only_while_its_target_lives(site, crawl):
    site.serve("/copy", canonical("/main"))
    site.serve("/main", html(), reply(status=410))
    crawl.crawl(f"{site.url}/copy", depth=1)
    assert list(pages(crawl, site)) == ["/copy"]
    crawl.crawl(depth=1)
    assert list(pages(crawl, site)) == ["/main"]
    hidden = rows(crawl, site)["/copy"]["changed_version"]
    cycle(crawl, add_days=31)
    assert list(pages(crawl, site)) == ["/copy"]
    assert rows(crawl, site)["/copy"]["changed_version"] > hidden


def test_canonicals_in_chains_rings_and_headers(site, crawl):
    for path, target in {"/1": "/2", "/2": "/3", "/3": "/1", "/x": "/y", "/z": "/z"}.items():
        site.serve(path, canonical(target))
    site.serve("/y", reply(html(), Link='</s.css>; rel=preload, </z>; rel="canonical"'))
    crawl.crawl([f"{site.url}/2", f"{site.url}/x"])
    assert sorted(pages(crawl, site)) == ["/1", "/z"]


def test_parsing_again_brings_new_settings_to_bear(site, open_crawl):
    site.serve("/", html("/a"))
    open_crawl(scope__rules=["-/a$"]).crawl(site.url)
    crawl = open_crawl()

    crawl.parse(force=True)
    crawl.updatedb()

    assert column(crawl, "status", site) == {"/": "fetched", "/a": "unfetched"}
    assert len(table(crawl.directory, "segments/*/parse_data")) == 1


def test_the_newest_fetch_wins_in_any_order(site, open_crawl):
    """Redirects fetch one page in three segments, which then arrive in every order."""
    results = []
    for number, order in enumerate([(0, 1, 2), (2, 1, 0), (1, 2, 0), (2, 0, 1)]):
        site.serve(
            "/page", html("/1.png", text="old"), html("/2.png", text="new"), reply(status=500)
        )
        site.fallback = redirect("/page")
        site.serve("/robots.txt", "")
        crawl = open_crawl(str(number))
        crawl.inject([f"{site.url}/{name}" for name in "abc"])
        segments = [crawl.generate(top_n=1).segment for _ in range(3)]
        crawl.fetch(), crawl.parse()
        for index in order:
            crawl.updatedb(segments[index])
            crawl.invertlinks(segments[index])
        results.append(outcome(crawl))
    assert all(result == results[0] for result in results)
    assert pages(crawl, site)["/page"]["text"].startswith("new")
    assert (rows(crawl, site)["/page"]["status"], links(crawl, site)) == (
        "failed",
        {("/page", "/2.png")},
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_changing_site_against_a_model(site, crawl, tiny_files, days_pass, seed):
    generator = random.Random(seed)
    paths = [f"/{number}" for number in range(20)]
    crawl.inject([site.url + path for path in paths])
    live = {}
    for _ in range(5):
        before, versions = dict(live), column(crawl, "changed_version", site)
        for path in paths:
            kind = generator.choice(["page", "page", "same", "noindex", "gone", "moved", "error"])
            if kind in ("page", "noindex"):
                live[path] = (frozenset(generator.sample(paths, 3)) - {path}, kind == "noindex")
            elif kind != "error" and not (kind == "same" and path in live):
                live.pop(path, None)
            if kind == "error" or path not in live:
                answers = {"error": reply(status=400), "moved": redirect("/0.png")}
                site.serve(path, answers.get(kind, reply(status=404)))
            else:
                head = "<meta name=robots content=noindex>" * live[path][1]
                site.serve(path, html(*sorted(live[path][0]), head=head))
        days_pass(31)
        cycle(crawl)
        crawl.accept(site.host)  # so many pages go at once that they may be held

        def exported(state, path):
            return state[path] if path in state and not state[path][1] else None

        assert set(pages(crawl, site)) == {path for path in paths if exported(live, path)}
        assert links(crawl, site) == {(path, to) for path in live for to in live[path][0]}
        after = column(crawl, "changed_version", site)
        assert [path for path in paths if after[path] != versions[path]] == [
            path for path in paths if exported(live, path) != exported(before, path)
        ]

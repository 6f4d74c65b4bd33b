import random

from tests.site import html, reply
from tests.support import column, cycle, pages, rows

STORY = html(text="One story")


def test_copies_are_marked_and_the_survivor_recorded(site, cli, crawl):
    site.serve("/", html("/story", "/story?v=1", "/mirror/story", "/x", "/y", "/app1", "/app2"))
    for path in ("/story", "/story?v=1", "/mirror/story"):
        site.serve(path, STORY)
    site.serve("/x", "<img src=x.png>"), site.serve("/y", "<img src=y.png>")
    site.serve("/app1", "<div id=app></div>"), site.serve("/app2", "<div id=app></div>")

    summary = cli.json("crawl", site.url, "--dedup", "-Dfetch.delay=0")

    assert summary["dedup"]["duplicates"] == 2
    copies = {path: row for path, row in rows(crawl, site).items() if row["status"] == "duplicate"}
    assert sorted(copies) == ["/mirror/story", "/story?v=1"]
    assert {row["duplicate_of"] for row in copies.values()} == {f"{site.url}/story"}
    assert cli.json("export", "-o", "pages.jsonl")["left_out"] == {"duplicate": 2}
    assert cli.json("dedup")["marked"] == 0


def test_a_copy_comes_back_when_the_survivor_goes_or_changes(site, crawl):
    site.serve("/a", STORY, STORY, reply(status=500), reply(status=404))
    site.serve("/bb", *[STORY] * 4, html(text="Another story"))
    site.serve("/ccc", reply(STORY, ETag='"1"'), reply(status=304))
    crawl.crawl([site.url + path for path in site.answers], dedup=True)
    exported = []
    for _ in range(4):
        cycle(crawl, add_days=31)
        exported.append(sorted(pages(crawl, site)))
        if len(exported) == 1:
            assert list(column(crawl, "status").values()) == [
                "notmodified",
                "duplicate",
                "duplicate",
            ]

    assert exported == [["/a"], ["/a"], ["/bb"], ["/bb", "/ccc"]]
    assert column(crawl, "status", site) == {"/a": "gone", "/bb": "fetched", "/ccc": "fetched"}


def test_every_live_body_is_exported_whatever_happens(site, crawl):
    generator = random.Random(3)
    paths = [f"/{number}" for number in range(14)]
    crawl.inject([site.url + path for path in paths])
    for _ in range(8):
        texts = {path: generator.choice(["A", "B", "C", "noindex", None]) for path in paths}
        for path, text in texts.items():
            hidden = {"X_Robots_Tag": "noindex"} if text == "noindex" else {}
            body = html(text="A" if hidden else text)
            site.serve(path, reply(body, status=200 if text else 404, **hidden))
        before = rows(crawl, site), pages(crawl, site)
        cycle(crawl, add_days=31)
        crawl.accept(site.host)
        live = set(texts.values()) - {None, "noindex"}
        assert {page["text"] for page in pages(crawl).values()} == live
        assert len(pages(crawl)) == len(live)
        crawl.dedup()
        after = rows(crawl, site), pages(crawl, site)
        assert sorted(page["text"] for page in after[1].values()) == sorted(live)
        for path in paths:
            forms = [found.get(path, {}).get("text") for _, found in (before, after)]
            if forms[0] != forms[1]:
                assert after[0][path]["changed_version"] > (before[0][path]["changed_version"] or 0)

"""The document stream, the embedded index and search."""

import random
import shutil
import unicodedata

import pytest

from nutchpy import UsageError
from tests.site import html, redirect, reply
from tests.support import cycle, wait_until


def found(crawl, site, query, **options):
    return [hit.url.removeprefix(site.url) for hit in crawl.search(query, **options).hits]


def page(title, text, language="en"):
    return f"<html lang={language}><meta charset=utf-8><title>{title}</title><p>{text}"


def test_the_stream_gives_changes_and_deletions_only(site, crawl, days_pass):
    endings = {
        "/gone": reply(status=404),
        "/moved": redirect("/", 301),
        "/hidden": html(head="<meta name=robots content=noindex>"),
        "/copy": html(text="/same"),
        "/forbidden": html(),
        "/down": reply(status=500),
        "/edited": html(text="edited"),
        "/same": html(text="/same"),
    }
    site.serve("/", html(*endings))
    site.serve("/robots.txt", "", "User-agent: *\nDisallow: /forbidden")
    for path, ending in endings.items():
        site.serve(path, html(text=path), ending)
    crawl.crawl(site.url, index=True)
    first = crawl.documents().read_all().to_pylist()
    assert (len(first), any(row["deleted"] for row in first)) == (9, False)

    days_pass(31)
    report = crawl.crawl(dedup=True, index=True)

    later = crawl.documents(since=max(row["version"] for row in first)).read_all().to_pylist()
    deleted = {row["url"].removeprefix(site.url) for row in later if row["deleted"]}
    assert deleted - {"/copy", "/same"} == {"/gone", "/moved", "/hidden", "/forbidden"}
    assert [row["text"] for row in later if row["url"].endswith("/edited")] == ["edited"]
    assert (report.index.deleted, len(deleted)) == (5, 5)
    assert report.index.indexed == len(later) - 5 <= 2
    live = {"/", *endings} - deleted
    assert set(found(crawl, site, f"site:{site.host}")) == live


def test_a_new_anchor_text_reaches_the_index(site, crawl):
    site.serve("/", html("/a", "/b"))
    site.serve("/a", html(), "<a href=/b>zebra crossing</a> <a href=/ rel=nofollow>spam</a>")
    site.serve("/b", html())
    crawl.crawl(site.url, index=True)

    cycle(crawl, add_days=31)

    assert crawl.index().indexed == 2
    assert sorted(found(crawl, site, "zebra")) == ["/a", "/b"]
    assert found(crawl, site, "spam") == ["/a"]


@pytest.fixture
def library(site, crawl):
    shelves = {
        "/title": page("Oak trees", "They live long in İstanbul."),
        "/text": page("Forests", "Birch, beech and some oak; trees of all kinds. Try ls -l."),
        "/docs/vi": page("Quản trị", unicodedata.normalize("NFD", "Cài đặt hệ điều hành"), "vi"),
        "/docs/zh": page("手册", "如何使用APT安装软件包和数据库。", "zh-CN"),
        "/docs/ja": page("案内", "東京都でパッケージをインストールする", "ja"),
        "/markup": page("&lt;b&gt;Bold\x1b[31m", "An escape \x1b[2J and a &lt;script&gt; tag."),
    }
    for path, body in shelves.items():
        site.serve(path, body)
    crawl.crawl([site.url + path for path in shelves], index=True)
    return crawl


def test_queries(site, library):
    expected = {
        "oak trees": ["/title", "/text"],
        "istanbul": ["/title"],
        "OAK birch": ["/text", "/title"],
        '"birch beech"': ["/text"],
        "“beech birch”": [],
        '"birch beech': ["/text"],
        "hệ điều hành": ["/docs/vi"],
        "cai dat he dieu hanh": ["/docs/vi"],
        unicodedata.normalize("NFD", "quản trị"): ["/docs/vi"],
        "软件包": ["/docs/zh"],
        "库": ["/docs/zh"],
        "apt 数据库": ["/docs/zh"],
        "软包": [],
        "怎么安装软件包": ["/docs/zh"],
        "東京": ["/docs/ja"],
        "ﾊﾟｯｹｰｼﾞ": ["/docs/ja"],
        "lang:zh": ["/docs/zh"],
        "LANG:zh_cn": ["/docs/zh"],
        "oak lang:vi": [],
        f"site:{site.url}/docs/v": ["/docs/vi"],
        f"birch site:{site.host}": ["/text"],
        "birch site:other.test": [],
        "": [],
    }
    assert {query: found(library, site, query) for query in expected} == expected


def test_snippets_paging_and_the_command(site, library, cli):
    for query, marked in {"birch": ["Birch"], "dieu": ["điều"], "软件包": ["软件包"]}.items():
        (hit,) = library.search(query).hits
        assert [hit.snippet[start:end] for start, end in hit.highlights] == marked
    assert hit.title == "手册"
    assert [found(library, site, "oak", limit=1, page=n) for n in (1, 2, 3)] == [
        ["/title"],
        ["/text"],
        [],
    ]

    answer = cli.json("search", "oak", "--limit", 1)
    assert (answer["total"], len(answer["hits"])) == (2, 1)
    assert {"url", "title", "snippet", "score"} <= set(answer["hits"][0])
    assert "*ls* -*l*" in cli("search", "ls", "-l").stdout
    shown = cli("search", "escape").stdout
    assert "<b>Bold" in shown and "\x1b" not in shown


def test_nothing_typed_is_an_error(library):
    generator = random.Random(5)
    pieces = [
        *'"\\()[]{}:*?~^+-!/ \0\udc80',
        "AND",
        "site:",
        "lang:",
        "after:",
        "-oak",
        "__",
        "الـ",
        "ـ",
        "l'",
        "the",
        "ﬁ½",
        "oak",
        "软件",
        "://",
        "é" * 900,
    ]
    for _ in range(1500):
        query = "".join(generator.choices(pieces, k=generator.randint(1, 8)))
        assert library.search(query).total <= 6


def test_operators_of_other_engines_get_a_note(library):
    queries = ["oak AND trees", "NOT oak", "ls -la", "oak and trees", "ls -l"]
    assert [bool(library.search(query).notes) for query in queries] == [True] * 3 + [False] * 2


def test_segments_rebuilding_and_damage(site, crawl, cli, tmp_path):
    site.serve("/", html("/a"))
    site.serve("/a", html())
    crawl.crawl(site.url)
    with pytest.raises(UsageError, match="nutchpy index"):
        crawl.search("page")
    assert crawl.index(crawl.segments()["segment"][1].as_py()).indexed == 1
    assert found(crawl, site, "page") == ["/a"]
    assert [crawl.index().indexed, crawl.index().indexed, crawl.index(full=True).indexed] == [
        1,
        0,
        2,
    ]

    shutil.rmtree(tmp_path / "index")
    assert crawl.index().indexed == 2
    for path in (tmp_path / "index").glob("*.term"):
        path.write_bytes(b"rubbish")
    assert "--full" in cli("search", "page", status=3).stderr
    assert "--full" in cli("index", status=3).stderr
    cli("index", "--full")
    assert crawl.search("page").total == 2


def test_a_folder_of_the_users_is_never_emptied(site, crawl, tmp_path):
    crawl.inject(site.url)
    (tmp_path / "index").mkdir()
    (tmp_path / "index/notes.txt").write_text("mine")
    with pytest.raises(UsageError, match="not nutchpy's"):
        crawl.index(full=True)
    assert (tmp_path / "index/notes.txt").read_text() == "mine"


def test_a_killed_index_run_doubles_nothing(site, open_crawl, cli, tmp_path):
    crawl = open_crawl(scope__keep_copies=True)
    site.fallback = reply(html(text=" ".join(map(str, range(5000)))))
    crawl.crawl(f"{site.url}/{{1..600}}", expand=True, depth=1)
    running = cli.start("index")
    wait_until(lambda: any((tmp_path / "index").glob("*.store")))
    running.kill()
    running.communicate()

    crawl.index()

    assert crawl.search("4999").total == 600


def test_an_update_that_is_killed_while_it_commits_resumes(site, open_crawl, cli, tmp_path):
    crawl = open_crawl(scope__keep_copies=True)
    site.fallback = reply(html(text="old " * 2000))
    crawl.crawl(f"{site.url}/{{1..300}}", expand=True, depth=1, index=True)
    before = shutil.copytree(tmp_path / "index", tmp_path / "index-before")
    ledger = shutil.copytree(tmp_path / "crawldb/destinations", tmp_path / "ledger-before")
    crawl.forget("/1$")
    crawl.index()
    assert list((tmp_path / "index").glob("*.del"))
    # All that the kill would have left: the new files, but not the record that names them.
    for path in before.iterdir():
        if path.name != ".managed.json":
            shutil.copy(path, tmp_path / "index")
    shutil.copytree(ledger, tmp_path / "crawldb/destinations", dirs_exist_ok=True)

    assert cli.json("index")["deleted"] == 1
    assert crawl.search("old").total == 299


def test_advice_on_a_damaged_index_names_its_destination(site, crawl, cli, tmp_path):
    site.serve("/", html())
    crawl.crawl(site.url, index=True)
    (tmp_path / "index/meta.json").write_text("{")
    assert "nutchpy index --to embedded --full" in cli("search", "page", status=3).stderr

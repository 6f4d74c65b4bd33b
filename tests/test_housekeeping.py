"""mergesegs, prune, verify and readhostdb."""

import shutil
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from nutchpy import Crawl, UsageError
from tests.site import html, reply
from tests.support import cycle, links, outcome, pages, rows
from tests.test_durability import DYING_COMMAND, check_no_leftovers


@pytest.fixture
def aged(site, crawl):
    """Three rounds, after which /kept still lies in an early segment."""
    site.serve("/", html("/kept", "/news", "/other", "/removed", "/down"))
    site.serve("/kept", reply(html("/", text="Kept"), ETag='"1"'), reply(status=304))
    site.serve("/news", *(html("/", text=f"Day {n}") for n in range(3)))
    site.serve("/other", html())
    site.serve("/removed", html("/kept"), html("/kept"), reply(status=404))
    site.serve("/down", html(text="Was up"), html(text="Still up"), reply(status=500))
    crawl.crawl(site.url)
    cycle(crawl, add_days=31), cycle(crawl, add_days=62)
    return crawl


@pytest.mark.parametrize("command", ["mergesegs", "prune"])
def test_reclaiming_keeps_what_pages_need(aged, site, cli, tmp_path, command):
    before, stored = outcome(aged), len(aged.readseg(part="content"))
    reader = aged.pages()

    report = cli.json(command)

    assert outcome(aged) == before and len(reader.read_all()) == 5
    # The sixth is /removed, which is kept aside until it has been looked at again.
    assert report["bytes_freed"] > 0 and len(aged.readseg(part="content")) == 6 < stored
    assert len(aged.segments()) == {"mergesegs": 2, "prune": 3}[command]
    assert cli.json("readseg", "--url", f"{site.url}/kept")["text"].startswith("Kept")
    aged.parse(force=True), aged.updatedb(), aged.invertlinks()
    assert outcome(aged) == before
    check_no_leftovers(tmp_path)
    assert cli.json("prune")["bytes_freed"] == 0 and cli.json("verify")["damaged"] == []


def test_what_prune_leaves_alone(aged, cli):
    unfinished = aged.generate(add_days=99).segment

    assert cli.json("prune", "--older-than", "1h")["kept"] == {
        "too_recent": 4,
        "waits_for_fetch": 1,
    }
    assert len(cli.json("prune", "--dry-run")["removed"]) == 1
    assert len(aged.segments()) == 5
    with pytest.raises(UsageError, match="nutchpy fetch"):
        aged.mergesegs(unfinished)


def test_an_old_segment_cannot_bring_back_links_after_a_prune(site, crawl):
    site.serve("/a", html("/x"), reply(status=404))
    site.serve("/b", reply(html(), ETag='"1"'), reply(status=304))
    site.serve("/c", reply(html(), ETag='"1"'), reply(status=304))
    crawl.crawl([site.url + path for path in site.answers], depth=1)
    cycle(crawl, add_days=31)
    assert len(crawl.prune().removed) == 1

    crawl.parse(force=True), crawl.updatedb(), crawl.invertlinks()

    assert links(crawl, site) == set()


def test_a_killed_merge_loses_nothing(aged, tmp_path_factory, tmp_path):
    before = outcome(aged)
    for count in range(1, 200, 7):
        folder = shutil.copytree(tmp_path, tmp_path_factory.mktemp("copy") / "crawl")
        command = [sys.executable, "-c", DYING_COMMAND, str(count), "mergesegs"]
        if subprocess.run(command, cwd=folder, capture_output=True).returncode == 0:
            break
        assert len(pages(Crawl(folder))) == 5
        Crawl(folder).mergesegs()
        assert outcome(Crawl(folder)) == before
        check_no_leftovers(folder)
    assert count > 20


def flip(path):
    data = bytearray(path.read_bytes())
    chunk = pq.read_metadata(path).row_group(0).column(0)
    data[
        (chunk.dictionary_page_offset or chunk.data_page_offset) + chunk.total_compressed_size - 2
    ] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("segments/*/content/*", flip),
        ("segments/*/parse_text/*", lambda path: path.write_bytes(path.read_bytes()[:100])),
        ("segments/*/crawl_fetch/*", lambda path: path.unlink()),
        ("segments/*/.manifests/*", lambda path: shutil.rmtree(path.parents[1])),
        ("crawldb/data/*", lambda path: path.write_bytes(b"")),
        ("linkdb/data/*", flip),
        ("hostdb/data/*", lambda path: path.unlink()),
    ],
)
def test_verify_names_the_damage_and_repair_mends_it(site, crawl, cli, tmp_path, pattern, damage):
    site.serve("/", html("/a", "/b"))
    site.serve("/a", reply(html("/b", text="A"), ETag='"1"'))
    site.serve("/b", html(text="B"))
    crawl.crawl(site.url)
    texts, linked = {path: page["text"] for path, page in pages(crawl).items()}, links(crawl, site)
    damage(victim := max(tmp_path.glob(pattern)))

    result = cli("verify", status=3)

    assert str(victim) in result.stderr and "verify --repair" in result.stderr
    assert cli.json("verify", "--repair")["repaired"] == 1
    assert crawl.verify().damaged == []
    crawl.crawl()
    assert {path: page["text"] for path, page in pages(crawl).items()} == texts
    assert links(crawl, site) == linked and len(rows(crawl)) == 3
    assert not any(request.headers["If-None-Match"] for request in site.log)
    assert crawl.host_stats().in_scope == 1


def test_readhostdb(site, crawl, cli):
    site.serve("/robots.txt", "User-agent: *\nCrawl-delay: 0.01")
    site.serve("/", html("/gone", "/broken"))
    site.serve("/broken", reply(status=500))
    crawl.crawl(site.url)

    host = cli.json("readhostdb", "--host", "127.0.0.1")

    assert (host["requests"], host["failures"], host["crawl_delay"]) == (4, 1, 0.01)
    assert (host["urls"], host["fetched"], host["gone"], host["failed"]) == (3, 1, 1, 1)
    assert cli.json("readhostdb")["hosts"] == len(cli.lines("readhostdb", "--dump")) == 1
    cli("readhostdb", "--host", "example.org", status=2)


@pytest.mark.parametrize("tidy", ["prune", "mergesegs"])
def test_changes_since_a_removed_segment(site, crawl, tidy):
    site.serve("/", html("/a"))
    site.serve("/a", html(text="one"), html(text="two"))
    crawl.crawl(site.url)
    since = crawl.segments()["segment"][-1].as_py()
    cycle(crawl, add_days=31)

    getattr(crawl, tidy)()

    assert since not in crawl.segments()["segment"].to_pylist()
    found = crawl.changes(since).read_all().select(["change", "url"]).to_pylist()
    assert found == [{"change": "changed", "url": f"{site.url}/a"}]


def test_an_empty_list_of_segments_merges_none(aged):
    before = aged.segments()
    assert (aged.mergesegs([]).merged, aged.segments()) == ([], before)

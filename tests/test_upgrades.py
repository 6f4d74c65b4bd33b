"""A crawl that an earlier release stored opens whole, and goes on."""

import hashlib
import shutil
import tarfile
import time
from pathlib import Path

import pyarrow as pa
import pytest

from nutchpy import Crawl, NutchpyError, schemas
from nutchpy.db.catalog import TABLES
from nutchpy.storage import versions
from tests.stored import EXPORTED, LATE, ORIGIN, serve_trees
from tests.support import pages, rows, wait_until

ARCHIVE = Path(__file__).parent / "stored/format-1.tar.gz"


@pytest.fixture
def stored(tmp_path, days_pass):
    """The crawl, with the clock set to a minute after it was stored."""
    with tarfile.open(ARCHIVE) as archive:
        days_pass((max(member.mtime for member in archive) + 60 - time.time()) / 86_400)
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "crawl"


def paths(crawl):
    return sorted(url.removeprefix(ORIGIN) for url in pages(crawl))


def contents(folder):
    return {
        path: hashlib.md5(path.read_bytes()).digest()
        for path in folder.rglob("*")
        if path.is_file() and "locks" not in str(path) and "pins" not in str(path)
    }


def check_that_it_goes_on(crawl, site):
    before, version = pages(crawl), crawl.version

    report = crawl.crawl(index=True)

    assert len([path for path in site.requested if "/leaf/" in path]) == 3
    assert paths(crawl) == sorted(EXPORTED + LATE)
    assert (report.index.deleted, report.attention) == (0, [])
    sent = crawl.documents(version).read_all()["url"].to_pylist()
    assert sorted(sent) == [ORIGIN + path for path in LATE]
    assert {url: page["text"] for url, page in before.items()}.items() <= {
        url: page["text"] for url, page in pages(crawl).items()
    }.items()
    assert (crawl.verify().format, crawl.verify().notes) == (2, [])
    assert [hit.url for hit in crawl.search('"leaf of the rowan"').hits] == [f"{ORIGIN}/leaf/4"]
    return report


def test_reading_needs_no_write(stored):
    before, crawl = contents(stored), Crawl(stored)

    assert paths(crawl) == sorted(EXPORTED)
    assert crawl.stats().statuses["unfetched"] == len(LATE)
    assert crawl.readdb().schema == schemas.CRAWLDB
    assert crawl.readhostdb()["host"].to_pylist() == ["trees.test"]
    assert crawl.search("birch").hits[0].url == f"{ORIGIN}/birch"
    assert crawl.why(f"{ORIGIN}/copy").left_out == "canonical"
    assert crawl.sql("SELECT count(text) FROM pages").read_all()[0][0].as_py() == len(EXPORTED)
    assert set(crawl.changes("2020-01-01").read_all()["change"].to_pylist()) == {"new"}
    assert crawl.audit().findings["broken_links"].count == 1
    assert len(crawl.focus_report()) == 2
    report = crawl.verify()
    assert (report.format, report.damaged, "no damage" in report.notes[0]) == (1, [], True)
    assert contents(stored) == before


def test_it_goes_on_and_no_page_shows_as_changed(stored, site, days_pass):
    crawl = Crawl(stored, serve_trees(site))
    assert check_that_it_goes_on(crawl, site).index.indexed == len(EXPORTED + LATE)

    days_pass(31)
    assert crawl.crawl().fetch.fetched > len(EXPORTED + LATE)
    assert crawl.changes().read_all().to_pylist() == []


def test_its_index_answers_until_the_next_run_rebuilds_it(stored):
    crawl = Crawl(stored)
    before = crawl.search("where are the birches")
    assert before.hits[0].url == f"{ORIGIN}/birch" and before.hits[0].highlights
    assert crawl.search("bicrh C++").did_you_mean == "birch C++"
    assert "nutchpy index" in crawl.search("birch after:2020").notes[0]

    assert crawl.index().indexed == len(EXPORTED)

    assert crawl.search("where are the birches").total == before.total
    assert (crawl.search("birch after:2020").notes, crawl.index().indexed) == ([], 0)


def test_repair_keeps_the_unfetched_urls(stored):
    crawl = Crawl(stored)
    before = crawl.readdb()
    assert crawl.verify(repair=True).repaired == 0
    assert (crawl.readdb(), crawl.verify().format) == (before, 2)


def test_damage_is_still_told_from_age(stored):
    crawl = Crawl(stored)
    (file,) = crawl.path("linkdb")
    links = crawl.readlinkdb()
    Path(file).write_bytes(b"damaged")
    assert crawl.verify().damaged == [file]
    assert crawl.verify(repair=True).repaired == 1
    assert crawl.readlinkdb() == links


@pytest.mark.parametrize("files_written", range(3))
def test_a_stopped_upgrade_leaves_the_old_crawl(stored, site, monkeypatch, files_written):
    crawl, write, left = Crawl(stored, serve_trees(site)), versions.write_table_file, []

    def write_and_stop(*arguments):
        left.append(write(*arguments))
        if len(left) > files_written:
            raise KeyboardInterrupt
        return left[-1]

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(versions, "write_table_file", write_and_stop)
        crawl.retry()
    assert (crawl.verify().format, crawl.verify().damaged) == (1, [])
    check_that_it_goes_on(crawl, site)


def test_a_killed_upgrade(stored, site, cli):
    files = len(list((stored / "crawldb/data").iterdir()))
    running = cli.start("retry", "--dir", stored)
    wait_until(lambda: len(list((stored / "crawldb/data").iterdir())) > files, pause=0.0002)
    running.kill()
    running.communicate()
    check_that_it_goes_on(Crawl(stored, serve_trees(site)), site)


def test_on_s3(stored, site, s3, bucket):
    client, prefix = s3.client(), bucket.removeprefix("s3://crawls/")
    for view in stored.glob("**/current"):
        view.unlink() if view.is_symlink() else shutil.rmtree(view)
    for path in contents(stored):
        client.upload_file(str(path), "crawls", f"{prefix}/{path.relative_to(stored)}")
    crawl = Crawl(bucket, serve_trees(site))
    assert (paths(crawl), crawl.verify().format) == (sorted(EXPORTED), 1)
    check_that_it_goes_on(crawl, site)


def test_a_later_releases_column_is_never_dropped(site, crawl):
    site.serve("/", "<p>A page")
    kind, schema = TABLES[0], TABLES[0].schema
    crawl.crawl(site.url)
    try:
        object.__setattr__(kind, "schema", schema.append(pa.field("later", pa.string())))
        crawl.retry()
    finally:
        object.__setattr__(kind, "schema", schema)
    assert rows(crawl, site)["/"]["later"] is None
    assert list(pages(crawl, site)) == ["/"]
    with pytest.raises(NutchpyError, match="Upgrade nutchpy"):
        crawl.retry()

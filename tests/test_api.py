"""The Python API's own manners: arguments, streams and logging."""

import inspect
import json
import logging
import subprocess
import sys

import duckdb
import pytest

from nutchpy import Crawl, UsageError
from tests.site import html, reply


@pytest.fixture
def crawled(site, crawl):
    site.serve("/", html("/a", title="Home"))
    site.serve("/a", html(title="A"))
    crawl.crawl(site.url)
    return crawl


def test_every_member_is_documented():
    members = [member for name, member in vars(Crawl).items() if not name.startswith("_")]
    assert [member for member in members if not inspect.getdoc(member)] == []


def test_reports_need_no_import_of_their_own():
    subprocess.run([sys.executable, "-c", "import nutchpy; nutchpy.reports.Hit"], check=True)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("scan", {"table": "linkdb", "status": "gone"}, "linkdb has no status"),
        ("scan", {"table": "pages"}, "one of crawldb, linkdb"),
        ("readdb", {"status": "dead"}, "`status='dead'` is wrong"),
        ("crawl", {"depth": "3"}, "`depth='3'` is wrong. It takes int"),
        ("crawl", {"max_pages": 0}, "`max_pages=` must be at least 1"),
        ("export", {"output": "x", "format": "xml"}, "one of jsonl"),
        ("pages", {"columns": ["body"]}, "takes some of: url"),
        ("inject", {"seeds": [3]}, "expected text or paths"),
        ("graph", {"level": "domain"}, "one of page, host"),
    ],
)
def test_bad_arguments_are_explained_in_pythons_words(crawled, method, arguments, message):
    with pytest.raises(UsageError, match=message) as raised:
        getattr(crawled, method)(**arguments)
    assert " --" not in str(raised.value)


def test_a_stream_is_read_once_in_any_way(crawled):
    stream = crawled.pages(columns=["title", "depth"])
    assert "to_pandas" in repr(stream)
    assert stream.read_all().to_pydict() == {"title": ["Home", "A"], "depth": [0, 1]}
    with pytest.raises(UsageError, match="read already"):
        stream.read_all()
    stream = crawled.pages()
    assert duckdb.sql("SELECT count(*) FROM stream").fetchall() == [(2,)]
    assert crawled.pages(["title"]).to_pandas()["title"].tolist() == ["Home", "A"]


def test_workers_log_to_the_callers_handlers(sites, open_crawl, caplog):
    hosts = [sites(), sites()]
    for site in hosts:
        site.fallback = reply(html())
    with caplog.at_level(logging.DEBUG, "nutchpy"):
        seeds = [f"{site.url}/{{1..300}}" for site in hosts]
        open_crawl(run__workers=2).crawl(seeds, expand=True, depth=1)
    requests = [record for record in caplog.records if record.getMessage().startswith("GET ")]
    assert (len(requests), len({record.process for record in requests})) == (602, 2)
    stages = {record.name for record in caplog.records if record.levelno == logging.INFO}
    assert len({name for name in stages if name.startswith("nutchpy.stages.")}) == 6


def test_commands_log_as_asked_and_show_no_secret(site, cli, tmp_path):
    site.serve("/", reply(html(), Set_Cookie="session=hunter2"))
    settings = f'[[access.sites]]\norigin = "{site.url}"\nbearer = "hunter2"'
    (tmp_path / "nutchpy.toml").write_text(settings)
    again = ["freegen", site.url, "--quiet", "-Dfetch.delay=0"]
    assert cli(*again).stderr == ""
    stages = cli(*again, "-v").stderr
    assert "INFO nutchpy.stages.fetch" in stages and "GET" not in stages
    lines = cli(*again, "-vv", "--log-format", "json").stderr
    assert f"GET {site.url}/: 200" in [json.loads(line)["message"] for line in lines.splitlines()]
    assert "hunter2" not in lines

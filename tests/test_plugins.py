"""Plug-ins, and the examples."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from nutchpy import UsageError
from nutchpy.errors import NutchpyError
from tests.site import html, reply
from tests.support import column, pages
from tests.test_cluster import Cluster
from tests.test_nights import Index

EXAMPLES = Path(__file__).parents[1] / "examples"
FEED = {"title": "News", "items": [{"url": "/story", "title": "A story"}]}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment in which the example is installed."""
    target = tmp_path_factory.mktemp("site-packages")
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--target",
        target,
        EXAMPLES / "plugin",
    ]
    subprocess.run(install, check=True, capture_output=True)
    return {"PYTHONPATH": str(target)}


@pytest.mark.parametrize("on_cluster", [False, True])
def test_the_example_plugin(site, cli, crawl, installed, tmp_path, on_cluster):
    site.fallback = reply(html())
    long = "<a href=/long>a headline of five words</a>"
    site.serve("/", html("/docs/index.html", "/?a=1&b=2", "/feed", text=long))
    site.serve("/feed", reply(json.dumps(FEED), Content_Type="application/feed+json"))
    manual = (EXAMPLES.parent / "docs/plugins.md").read_text()
    (tmp_path / "nutchpy.toml").write_text(manual.split("```toml\n")[1].split("```")[0])
    arguments = ["crawl", site.url, "-Dfetch.delay=0", "--to", f"sqlite://{tmp_path}/pages.db"]

    with ExitStack() as stack:
        if on_cluster:  # whose worker does not have it
            cluster = Cluster(stack)
            cluster.add_worker()
            arguments.append(cluster.option)
        report = cli.json(*arguments, env=installed)

    assert report["parse"]["dropped"] == {"long_query": 1}
    with closing(sqlite3.connect(tmp_path / "pages.db")) as database:
        titles = dict(database.execute("SELECT replace(url, ?, ''), title FROM pages", [site.url]))
    assert (sorted(titles), titles["/feed"]) == (
        ["/", "/docs/", "/feed", "/long", "/story"],
        "News",
    )
    scores = column(crawl, "score", site)
    assert scores["/long"] == 2 * scores["/feed"] == 0.5


class Clumsy:
    """Every kind at once, and each fails on /bad."""

    def __init__(self, *_):
        pass

    def reject(self, url):
        return 1 / 0 if url.endswith("/bad") else None

    def normalize(self, url):
        return None if url.endswith("/bad") else url

    def parse(self, page):
        from nutchpy.parsing.html import HtmlParser, Settings

        document = HtmlParser(Settings()).parse(page)
        document.title = 7 if page.url.endswith("/bad") else document.title
        return document

    def weigh(self, document, links):
        return [float("nan") if document.base_url.endswith("/bad") else 1] * len(links)

    def prepare(self):
        return False

    def add(self, documents):
        return {page["url"]: 1 / 0 for page in documents if page["url"].endswith("/bad")}

    def count(self, *_):
        return 0

    delete = delete_older = count

    def commit(self):
        pass

    close = commit


CLUMSY = f"{__name__}:Clumsy"


@pytest.mark.parametrize(
    "setting",
    [
        {"plugins__url_filters": [CLUMSY]},
        {"plugins__url_normalizers": [CLUMSY]},
        {"plugins__parsers": {"text/html": CLUMSY}},
        {"plugins__scoring": CLUMSY},
    ],
)
def test_a_plugin_that_fails_costs_one_page(site, open_crawl, setting):
    site.fallback = reply(html("/bad", "/good"))
    crawl = open_crawl(scope__keep_copies=True, **setting)

    report = crawl.crawl(site.url).parse

    assert sorted(pages(crawl, site)) == ["/", "/good"]
    assert "plugin_error" in report.failed | report.dropped
    assert f"Clumsy failed on {site.url}/bad" in report.notes[0]
    assert crawl.why(f"{site.url}/bad").reason == "plugin_error"


def test_a_destination_that_fails_costs_one_page(site, open_crawl):
    site.fallback = reply(html("/bad", "/good"))
    report = (
        open_crawl(scope__keep_copies=True, plugins__destinations={"mine": CLUMSY})
        .crawl(site.url, to="mine://")
        .index
    )
    assert (report.indexed, report.refused) == (2, {"plugin_error": 1})


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("absent", "choose: media"),
        ("absent:Filter", "PYTHONPATH"),
        ("builtins:str", "method reject"),
    ],
)
def test_a_wrong_name_is_explained(open_crawl, name, advice):
    with pytest.raises(UsageError, match=advice):
        open_crawl(plugins__url_filters=[name])


def test_the_loop_and_the_api_example(site, crawl, tmp_path):
    site.serve("/", html("/a", "/missing"))
    site.serve("/a", html(text="walnut"))
    (tmp_path / "nutchpy.toml").write_text("fetch.delay = 0")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "text": True}

    subprocess.check_output([EXAMPLES / "loop.sh", site.url, "5"], **options)
    script = [sys.executable, EXAMPLES / "crawl_and_search.py", site.url, "walnut"]
    lines = subprocess.check_output(script, **options).replace(site.url, "").splitlines()

    assert sorted(pages(crawl, site)) == ["/", "/a"]
    assert lines[:2] == ["2 pages fetched", "/ links to /missing, which is gone"]
    assert lines[2].endswith("  /a")


def test_a_destination_that_lacks_a_method_is_named(site, open_crawl):
    crawl = open_crawl(plugins__destinations={"mine": "collections:Counter"})
    with pytest.raises(UsageError, match="needs these methods too: prepare, add"):
        crawl.crawl(site.url, to="mine://")


@pytest.mark.parametrize("error", [BrokenPipeError, ConnectionRefusedError])
def test_a_destinations_own_failure_names_it(site, open_crawl, monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(Index, "documents", {})
    monkeypatch.setattr(Index, "add", fail)
    site.serve("/", html())
    crawl = open_crawl(plugins__destinations={"mine": "tests.test_nights:Index"})
    with pytest.raises(NutchpyError, match=f"cannot index to mine://host/pages.*{error.__name__}"):
        crawl.crawl(site.url, to="mine://host/pages")

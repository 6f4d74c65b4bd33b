"""What an operator relies on: schedules, the record of runs, advice, and going on."""

import re
import shlex
import subprocess
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families
from warcio import ArchiveIterator

from benchmarks.nginx import free_port
from nutchpy import NutchpyError
from tests.site import html, redirect, reply
from tests.support import COMMAND, cycle, need, pages, wait_until
from tests.test_protocols import Elasticsearch


def test_a_loop_that_takes_hours_gets_every_page_each_night(site, open_crawl, days_pass):
    site.fallback = reply(html())
    crawl = open_crawl(schedule__interval="1d")
    crawl.inject([f"{site.url}/{number}" for number in range(4)])
    for _ in range(4):
        cycle(crawl, top_n=1)
        days_pass(1 / 24)
    idle = crawl.generate()
    assert idle.segment is None and "falls due at" in idle.notes[-1]

    days_pass(20 / 24 - 0.001)

    assert crawl.generate().urls == 4


def test_runs_are_recorded(site, crawl, cli, days_pass):
    site.serve("/", html("/a", "/b", "/c", *(f"/{number}" for number in range(5))))
    site.serve("/a", html(text="one"), html(text="two"))
    site.serve("/b", html(text="b"), reply(status=404))
    site.serve("/c", html(text="c"), reply(status=500))
    site.fallback = reply(html())
    crawl.crawl(site.url)
    days_pass(31)
    cycle(crawl), crawl.prune()
    for _ in range(25):
        crawl.generate()

    found = cli.json("sql", "FROM runs WHERE command IN ('crawl', 'updatedb') ORDER BY began")[
        "rows"
    ]

    assert [(run["exit_status"], run["new"], run["changed"]) for run in found] == [
        (0, 9, 0),
        (0, 0, 1),
    ]
    assert {(row["outcome"], row["reason"]) for row in found[1]["hosts"]} == {
        ("changed", None),
        ("gone", "not_found"),
        ("failed", "server_error"),
    }
    report = crawl.status(limit=100)
    assert (len(report.runs), report.runs[0].exit_status, report.exported) == (32, 1, 8)
    assert "generate" in cli("status").stdout
    families = text_string_to_metric_families(cli("status", "--format", "prometheus").stdout)
    assert {family.name: family.samples[0].value for family in families}["nutchpy_urls"] == 9


def stop_midway(site, cli, *arguments):
    site.allowance = 5
    running = cli.start("crawl", site.url, "--dir", "my crawl", "-Dfetch.delay=0", *arguments)
    wait_until(lambda: len(site.log) > 5)
    time.sleep(0.5)
    running.kill(), running.communicate()
    site.allowance = 1000


@pytest.fixture
def chain(site):
    for number in range(30):
        site.serve(f"/{number or ''}", html(f"/{number + 1}", f"/no/{number}"))
    return site


def test_a_killed_crawl_goes_on_as_it_was_asked(chain, cli, open_crawl):
    stop_midway(chain, cli, "--depth=20", "--max-pages=9", "-Dscope.rules=-/no/")
    (killed,) = open_crawl("my crawl").status().runs
    assert killed.exit_status is None
    assert "`nutchpy crawl --dir 'my crawl'`" in cli("status", "--dir", "my crawl").stdout

    cli("crawl", "--dir", "my crawl")

    assert len(pages(open_crawl("my crawl"))) == 9 and "/no/1" not in chain.requested


def test_a_secret_setting_is_asked_for_and_not_stored(chain, cli, tmp_path):
    login = f"-Daccess.sites=[{{origin='{chain.url}', bearer='hush'}}]"
    stop_midway(chain, cli, login)
    assert "access.sites" in cli("crawl", "--dir", "my crawl", status=2).stderr
    assert not any(b"hush" in path.read_bytes() for path in tmp_path.rglob("*.json"))
    assert "hush" not in cli("crawl", "--dir", "my crawl", login).stderr


def test_the_summary_is_short_and_its_advice_runs(chain, cli):
    options = ["--dir", "my crawl", "-Dfetch.delay=0", "-Dscope.rules=-/no/"]
    first = cli("crawl", chain.url, "--depth=2", *options)
    assert len(first.stdout.splitlines()) < 7 and re.match(r"Pages to export +2\n", first.stdout)

    for advice in re.findall(r"`nutchpy ([^`]*)`", first.stdout + first.stderr):
        cli(*shlex.split(advice))

    assert chain.pages_requested == ["/", *(f"/{number}" for number in range(1, 7))]
    assert "updatedb" in cli("crawl", "-v", *options).stdout


def test_a_dead_port_and_a_dead_seed_can_be_corrected_at_once(site, crawl):
    site.serve("/", reply(status=404), html())
    with pytest.raises(NutchpyError, match="refuses"):
        crawl.crawl(f"http://{site.host}:{free_port()}/")

    assert crawl.crawl(site.url).left_out["not_found"] == 1
    assert crawl.crawl(site.url).exported == 1


def test_an_index_server_that_is_loading_or_away(site, sites, open_crawl, monkeypatch):
    site.serve("/", html())
    elastic = Elasticsearch(server := sites())
    server.serve("/pages/_count", reply(status=503), reply(status=500), elastic.handle)
    monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{free_port()}")
    monkeypatch.setenv("NO_PROXY", f"{site.host},{server.host}")
    to = elastic.address.replace("://", "://:a-key@")

    report = open_crawl().crawl(site.url, to=to, every=1, until=8)

    assert report.rounds > 1 and len(elastic.documents) == 1
    assert {request.headers["Authorization"] for request in server.log} == {"ApiKey a-key"}


def test_a_warc_has_the_redirects(site, crawl, tmp_path):
    site.serve("/", redirect("/new", 301)), site.serve("/new", html())
    crawl.crawl(site.url)
    crawl.export(tmp_path / "a.warc", format="warc")
    with open(tmp_path / "a.warc", "rb") as file:
        heads = [record.http_headers for record in ArchiveIterator(file) if record.http_headers]
    assert [(head.get_statuscode(), head["location"]) for head in heads] == [
        ("200", None),
        ("301", f"{site.url}/new"),
    ]


def test_a_system_with_no_time_zones(cli):
    for command in (["demo"], ["export"], ["status"], ["export", "--format", "csv"]):
        assert cli(*command, "--dir", "demo", env={"PYTHONTZPATH": ""}).stdout


def test_search_on_a_read_only_mount(site, crawl, tmp_path):
    site.serve("/", html(text="walrus"))
    crawl.crawl(site.url, index=True)
    need(subprocess.run(["unshare", "-rm", "true"]).returncode == 0, "allow user namespaces")
    script = 'mount --bind -o ro "$0" "$0" && "$@" search walrus --dir "$0"'

    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, tmp_path, *COMMAND], capture_output=True, text=True
    )

    assert site.url in done.stdout, done.stderr


def test_nutchs_index_writer_is_carried(cli, tmp_path, open_crawl):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/nutch-site.xml").write_text("<configuration/>")
    (tmp_path / "conf/index-writers.xml").write_text("""
        <writers xmlns="http://lucene.apache.org/nutch">
          <writer class="org.apache.nutch.indexwriter.csv.CSVIndexWriter"/>
          <writer class="org.apache.nutch.indexwriter.solr.SolrIndexWriter"><parameters>
            <param name="url" value="http://solr.test:8983/solr/nutch"/></parameters></writer>
        </writers>""")
    cli("import-nutch", "conf")
    assert open_crawl().settings.index.to == "solr+http://solr.test:8983/solr/nutch"

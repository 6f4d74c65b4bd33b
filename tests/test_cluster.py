"""The same crawl on a real Dask cluster and a real S3 server, whatever goes wrong."""

import math
import shutil
import signal
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

import nutchpy
from benchmarks.daemons import Scheduler, Worker
from nutchpy import Crawl
from nutchpy.db.crawldb.status import CRAWLDB
from tests.site import html, redirect, reply
from tests.support import HISTORY, wait_until
from tests.test_focus import CARS, TREES, page
from tests.test_protocols import Elasticsearch

DELAY = 0.05
OPTIONS = [f"-Dfetch.delay={DELAY}", "-Drun.lease=3"]


class Cluster:
    def __init__(self, stack):
        self._stack = stack
        self.scheduler = stack.enter_context(closing(Scheduler())).start()
        self.option = f"-Drun.scheduler={self.scheduler.address}"

    def add_worker(self, **environment):
        return self._stack.enter_context(closing(Worker(self.scheduler, **environment))).start()


@pytest.fixture
def cluster(bucket):
    with ExitStack() as stack:
        yield Cluster(stack)


class Web:
    def __init__(self, hosts, pages):
        self.hosts, self.seeds = hosts, [site.url for site in hosts]
        for site, other in zip(hosts, hosts[1:] + hosts[:1], strict=True):
            site.serve("/", html(*(f"/{n}" for n in range(pages)), "/moved", "/gone"))
            site.serve("/moved", redirect("/target"))
            site.serve("/target", html(text="the same on every host"))
            for number in range(pages):
                site.serve(f"/{number}", html(f"{other.url}/{number}", text=f"page {number}"))

    @property
    def requests(self):
        return sum(len(site.log) for site in self.hosts)

    def allow(self, requests):
        for site in self.hosts:
            site.allowance = requests

    def expect(self, folder):
        """The outcome of an undisturbed local crawl. The logs start afresh."""
        crawl = Crawl(folder, {"fetch.delay": 0})
        crawl.crawl(self.seeds, dedup=True)
        for site in self.hosts:
            site.log.clear()
        return outcome(crawl)

    def check_politeness(self, repeats):
        for site in self.hosts:
            assert site.shortest_gap() >= DELAY
            assert sum(count - 1 for count in Counter(site.pages_requested).values()) <= repeats


def outcome(crawl):
    tables = crawl.readdb(), crawl.readlinkdb(), crawl.pages().read_all().sort_by("url")
    return [
        rows.select([n for n in rows.schema.names if n not in HISTORY]).to_pylist()
        for rows in tables
    ]


def test_every_command_works_on_s3(site, bucket, cli, s3, tmp_path):
    web = Web([site], pages=5)
    expected = web.expect(tmp_path / "local")
    place = ["--dir", bucket, *OPTIONS]
    crawl = Crawl(bucket, {"fetch.delay": DELAY})

    cli("inject", *web.seeds, *place)
    while segment := crawl.generate().segment:
        assert segment.startswith(f"{bucket}/segments/")
        for stage in (crawl.fetch, crawl.parse, crawl.updatedb, crawl.invertlinks):
            stage(segment)
    crawl.dedup()
    crawl.mergesegs()

    assert outcome(crawl) == expected
    assert (crawl.verify().damaged, crawl.check(site.url).title, crawl.sitemap().requests) == (
        [],
        "Page",
        1,
    )
    assert crawl.linkrank().pages and len(crawl.changes("1h").read_all()) == 7
    assert "on this machine" in cli("index", *place).stderr
    assert cli.json("search", "same", *place)["total"] == 1
    listed = s3.client().list_objects_v2(Bucket="crawls", Prefix=f"{bucket[12:]}/crawldb/data/")
    stored = [f"s3://crawls/{item['Key']}" for item in listed["Contents"]]
    assert cli("path", "crawldb", *place).stdout.splitlines() == stored


def test_edits_and_questions_on_s3_are_those_of_a_folder(site, bucket, tmp_path):
    Web([site], pages=5)
    results = []
    for place in (tmp_path / "local", bucket):
        crawl = Crawl(place, {"fetch.delay": 0})
        crawl.crawl(site.url)
        narrowed = Crawl(place, {"scope.rules": ["-/4$"]})
        edits = crawl.forget("/3$"), crawl.retry("/2$"), narrowed.refilter()
        crawl.crawl(depth=1, prune=True)
        statuses = crawl.sql("SELECT url, status FROM crawldb ORDER BY url").read_all().to_pylist()
        why = crawl.why(f"{site.url}/target")
        results.append((edits, statuses, crawl.audit(), why.chain, outcome(crawl)))

    assert results[1] == results[0]
    assert {"url": f"{site.url}/2", "status": "notmodified"} in statuses and len(statuses) == 7


def test_a_focused_crawl_on_s3_and_dask_is_the_local_one(site, cluster, bucket, tmp_path):
    site.serve("/", page(CARS, 0, "/oak", "/car"))
    site.serve("/oak", page(TREES, 1, ("/beech", "beech bark")))
    site.serve("/beech", page(TREES, 2))
    site.serve("/car", page(CARS, 3))
    cluster.add_worker()
    focused = {"fetch.delay": 0, "focus.enabled": True}
    crawls = [
        Crawl(tmp_path / "local", focused),
        Crawl(bucket, focused | {"run.scheduler": cluster.scheduler.address}),
    ]

    for crawl in crawls:
        crawl.focus_train(keywords=TREES)
        crawl.crawl(site.url)

    assert outcome(crawls[1]) == outcome(crawls[0])
    assert [row["url"] for row in outcome(crawls[1])[2]] == [f"{site.url}/beech", f"{site.url}/oak"]


def test_the_embedded_index_follows_a_restored_or_replaced_crawl_on_s3(site, bucket, s3):
    site.serve("/", html("/a", text="oak"))
    site.serve("/a", html(text="oak"))
    crawl, client = Crawl(bucket, {"fetch.delay": 0}), s3.client()

    def replace_objects(objects):
        """Returns those that were there."""
        listed = client.list_objects_v2(Bucket="crawls", Prefix=f"{bucket[12:]}/")["Contents"]
        places = [{"Bucket": "crawls", "Key": item["Key"]} for item in listed]
        before = [place | {"Body": client.get_object(**place)["Body"].read()} for place in places]
        for place in places:
            client.delete_object(**place)
        for item in before if objects is None else objects:
            client.put_object(**item)
        return before

    crawl.crawl(site.url, index=True)
    backup = replace_objects(None)
    crawl.forget("/a$"), crawl.index()
    replace_objects(backup)
    crawl = Crawl(bucket, {"fetch.delay": 0})
    crawl.crawl(), crawl.crawl(index=True)
    assert crawl.search("oak").total == 2

    replace_objects([])
    Crawl(bucket).inject("http://other.test/")
    with pytest.raises(nutchpy.UsageError, match="earlier crawl"):
        Crawl(bucket).search("oak")


def test_s3_slips_are_explained(bucket, cli):
    assert "bucket" in cli("readdb", "--dir", "s3://absent/x", status=2).stderr
    assert "no crawl" in cli("readdb", "--dir", bucket, status=2).stderr
    wrong = cli(
        "readdb", "--dir", bucket, env={"AWS_SECRET_ACCESS_KEY": "hunter2"}, status=3
    ).stderr
    assert "AWS_SECRET_ACCESS_KEY" in wrong and "hunter2" not in wrong


def test_of_two_writers_on_s3_one_wins(site, bucket, cli, tmp_path):
    web = Web([site], pages=100)
    expected = web.expect(tmp_path / "local")
    arguments = ["crawl", *web.seeds, "--dedup", "--dir", bucket, *OPTIONS, "-Drun.lease=6"]
    web.allow(5)
    frozen = cli.start(*arguments)
    wait_until(lambda: web.requests > 5)
    assert "another nutchpy command" in cli(*arguments, status=3).stderr

    frozen.send_signal(signal.SIGSTOP)
    web.allow(math.inf)
    successor = cli.start(*arguments)
    seen = web.requests
    wait_until(lambda: web.requests > seen + 5, 90)
    frozen.send_signal(signal.SIGCONT)

    assert "lost its hold" in frozen.communicate()[1]
    assert (successor.communicate()[1], successor.returncode) == ("", 0)
    assert outcome(Crawl(bucket)) == expected
    web.check_politeness(repeats=2 / DELAY + 5)


@pytest.mark.parametrize(
    ("place", "faults"),
    [
        ("shared", ["kill_worker", "freeze_worker", "kill_driver"]),
        ("s3", ["kill_worker", "kill_driver", "kill_scheduler"]),
        ("s3", ["freeze_worker", "freeze_storage", "interrupt"]),
    ],
)
def test_faults_change_nothing(sites, cluster, bucket, s3, cli, tmp_path, place, faults):
    web = Web([sites() for _ in range(4)], pages=200)
    expected = web.expect(tmp_path / "local")
    folder = bucket if place == "s3" else str(tmp_path / "shared")
    workers = [cluster.add_worker(), cluster.add_worker()]
    arguments = ["crawl", *web.seeds, "--dedup", "--dir", folder, cluster.option, *OPTIONS]
    driver = cli.start(*arguments)

    for number, fault in enumerate(faults, start=1):
        web.allow(60 * number)
        goal = web.requests + 150
        wait_until(lambda goal=goal: web.requests >= goal or driver.poll() is not None, 90)  # noqa: B023
        assert driver.poll() is None, driver.communicate()[1]
        if fault == "kill_worker":
            workers.pop().kill()
            workers.append(cluster.add_worker())
        elif fault.startswith("freeze"):
            victim = s3 if fault == "freeze_storage" else workers[0]
            victim.signal(signal.SIGSTOP)
            if victim is not s3:  # as when Dask gives up on a worker that is still alive
                forget_worker(cluster, victim)
                workers.append(cluster.add_worker())
            time.sleep(5)
            victim.signal(signal.SIGCONT)
        else:
            if fault == "kill_scheduler":
                cluster.scheduler.kill()
            else:
                driver.send_signal(signal.SIGKILL if fault == "kill_driver" else signal.SIGINT)
            errors = driver.communicate(timeout=60)[1]
            status = {"kill_scheduler": 3, "kill_driver": -9, "interrupt": 130}[fault]
            assert (driver.returncode, "Traceback" in errors) == (status, False), errors
            if fault == "kill_scheduler":
                cluster.scheduler.start()
                workers = [cluster.add_worker(), cluster.add_worker()]
            driver = cli.start(*arguments)

    web.allow(math.inf)
    errors = driver.communicate(timeout=120)[1]
    assert driver.returncode == 0, errors
    assert outcome(Crawl(folder)) == expected
    web.check_politeness(repeats=3 * ((2 if place == "s3" else 0.2) / DELAY + 3))


def forget_worker(cluster, worker):
    from distributed import Client

    with Client(cluster.scheduler.address) as client:
        address = f"tcp://127.0.0.1:{worker.port}"
        client.sync(client.scheduler.unregister, address=address, stimulus_id="test", close=False)


def test_a_copied_crawl_goes_on_as_workers_join(
    sites, cluster, bucket, s3, cli, tmp_path, monkeypatch
):
    web = Web([sites() for _ in range(4)], pages=150)
    expected = web.expect(tmp_path / "local")
    web.allow(30)
    local = cli.start("crawl", *web.seeds, "--dedup", "--dir", "begun", *OPTIONS)
    wait_until(lambda: web.requests > 60)
    local.kill()
    local.communicate()
    client = s3.client()
    for path in (path for path in (tmp_path / "begun").rglob("*") if path.is_file()):
        key = f"{bucket[12:]}/{path.relative_to(tmp_path / 'begun')}"
        client.put_object(Bucket="crawls", Key=key, Body=path.read_bytes())
    cluster.add_worker()
    web.allow(50)

    driver = cli.start(
        "crawl", "--dedup", "--dir", bucket, cluster.option, "-Dfetch.connections=1", *OPTIONS
    )
    seen = web.requests
    wait_until(lambda: web.requests > seen + 10 or driver.poll() is not None, 90)
    late = cluster.add_worker()
    web.allow(math.inf)

    assert (driver.communicate(timeout=120)[1], driver.returncode) == ("", 0)
    assert outcome(Crawl(bucket)) == expected
    assert any("fetch_task" in key for key in tasks_run_by(cluster, late))
    web.check_politeness(repeats=10)


def tasks_run_by(cluster, worker):
    from distributed import Client

    with Client(cluster.scheduler.address) as client:
        logs = client.run(lambda dask_worker: [str(entry[0]) for entry in dask_worker.state.log])
    return set(logs[f"tcp://127.0.0.1:{worker.port}"])


def test_large_tables_are_shared_out(site, sites, cluster, tmp_path, monkeypatch):
    workers = [cluster.add_worker(), cluster.add_worker()]
    site.fallback = reply(html("/found", text="secret page"))
    seeds = tmp_path / "seeds.txt"
    lines = (f"{site.url}/{n}\tnutch.score={n % 1000}\n" for n in range(2 * CRAWLDB.file_rows + 9))
    seeds.write_text("".join(lines))
    monkeypatch.setenv("TOKEN", "only-the-driver-knows")
    settings = {"fetch.delay": 0, "access.sites": [{"origin": site.url, "bearer": "${TOKEN}"}]}
    settings["scope.keep_copies"] = True
    crawls = [
        Crawl(tmp_path / "local", settings),
        Crawl(tmp_path / "shared", settings | {"run.scheduler": cluster.scheduler.address}),
    ]

    reports = [
        crawl.crawl(seeds, depth=2, top_n=20, to=Elasticsearch(sites()).address) for crawl in crawls
    ]

    assert outcome(crawls[1]) == outcome(crawls[0])
    assert reports[1].index.indexed == reports[0].index.indexed == 40
    assert {request.headers["Authorization"] for request in site.log} == {
        "Bearer only-the-driver-knows"
    }
    for worker in workers:
        assert any("merge_stored" in key for key in tasks_run_by(cluster, worker))


def test_unfit_workers_are_named(site, cluster, bucket, cli, tmp_path):
    other = shutil.copytree(Path(nutchpy.__file__).parent, tmp_path / "other/nutchpy")
    (other / "version.py").write_text('VERSION = "0.0.1"')
    unfit = {
        "has nutchpy 0.0.1": {"PYTHONPATH": str(other.parent)},
        "cannot see the crawl": {"AWS_SECRET_ACCESS_KEY": "wrong"},
    }
    for complaint, environment in unfit.items():
        worker = cluster.add_worker(**environment)
        errors = cli("crawl", site.url, "--dir", bucket, cluster.option, status=3).stderr
        assert f"{worker.port} {complaint}" in errors
        worker.kill()
    assert not site.log

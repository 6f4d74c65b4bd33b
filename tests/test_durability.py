"""Kills, signals and full disks, each followed by the same command again."""

import gzip
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter

import psutil
import pytest

from nutchpy import Crawl, NutchpyError
from nutchpy.storage.sql import Sql
from tests.site import html, redirect, reply
from tests.support import Cli, cycle, need, outcome, table, wait_until

SETTINGS = "[fetch]\ndelay = 0\nattempts = 1\n[run]\nworkers = 2\n"
STAGES = ["inject", *["generate", "fetch", "parse", "updatedb"] * 2, "invertlinks"]

# Dies at its Nth change to the directory, the instant before making it.
DYING_COMMAND = """
import os, signal, sys
left = int(sys.argv.pop(1))
def count(event, arguments):
    global left
    if event in ("os.rename", "os.link", "os.remove", "os.rmdir", "os.truncate"):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
from nutchpy.cli.main import main
main()
"""


def build_web(sites, folder, hosts, size, words=0):
    generator = random.Random(5)
    servers = [sites() for _ in range(hosts)]
    for site in servers:
        site.serve("/", html(*(f"/{number}" for number in range(size))))
        site.serve("/moved", html("/1"))
        for number in range(size - 1):
            targets = [
                f"{generator.choice(servers).url}/{generator.randrange(2 * size)}" for _ in "ab"
            ]
            text = " ".join(generator.randbytes(4).hex() for _ in range(words))
            site.serve(
                f"/{number}", html(*targets, text=text) if number % 9 else redirect("/moved")
            )
    (folder / "seeds.txt").write_text("\n".join(site.url for site in servers))
    return servers


def new_crawl(folder):
    folder.mkdir(exist_ok=True)
    (folder / "nutchpy.toml").write_text(SETTINGS)
    return Cli(folder)


def arguments(stage, tmp_path):
    seeds = [tmp_path / "seeds.txt"]
    return [stage, *{"inject": seeds, "crawl": [*seeds, "--depth", 2]}.get(stage, [])]


def kill_and_expect_no_orphans(process):
    try:
        workers = psutil.Process(process.pid).children(recursive=True)
    except psutil.NoSuchProcess:
        workers = []
    process.kill()
    process.wait()

    def is_gone(worker):
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(is_gone, workers)), seconds=5)
    return len(workers)


def seconds_until_exit(process):
    """Counted in ticks of this process, which a loaded machine delays as it does the other."""
    ticks = 0
    while process.poll() is None and ticks < 1000:
        time.sleep(0.01)
        ticks += 1
    return ticks / 100


def check_no_leftovers(folder):
    crawl = Crawl(folder)
    assert len(table(folder, "segments/*/content")) == len(crawl.readseg(part="content"))
    assert len(table(folder, "segments/*/parse_text")) == len(crawl.readseg(part="content"))
    assert len(list(folder.glob("segments/*"))) == len(crawl.segments())
    assert [*folder.rglob("*.tmp"), *folder.glob("segments/*/.work")] == []
    for name in ("crawldb", "linkdb", "hostdb"):
        assert sorted(os.listdir(folder / name / "data")) == sorted(
            os.listdir(folder / name / "current")
        )


def test_kills_at_random_moments_in_every_stage(sites, tmp_path):
    build_web(sites, tmp_path, hosts=4, size=300, words=1000)
    calm, shaken = new_crawl(tmp_path / "calm"), new_crawl(tmp_path / "shaken")
    generator = random.Random(11)
    workers_seen = 0
    for stage in STAGES:
        began = time.monotonic()
        calm(*arguments(stage, tmp_path), "-Drun.workers=1")
        seconds = time.monotonic() - began
        for _ in range(3):
            process = shaken.start(*arguments(stage, tmp_path))
            time.sleep(seconds * generator.uniform(0.4, 0.95))
            workers_seen += kill_and_expect_no_orphans(process)
        shaken(*arguments(stage, tmp_path))

    assert workers_seen
    assert outcome(Crawl(shaken.folder)) == outcome(Crawl(calm.folder))
    check_no_leftovers(shaken.folder)


def test_a_crawl_killed_between_any_two_file_operations(sites, tmp_path):
    """NUTCHPY_KILL_STEP=1 tries every one of them."""
    build_web(sites, tmp_path, hosts=2, size=4)
    new_crawl(tmp_path / "calm")(*arguments("crawl", tmp_path))
    expected = outcome(Crawl(tmp_path / "calm"))
    last_commit = max((tmp_path / "calm/crawldb/commits").iterdir()).name
    step = int(os.environ.get("NUTCHPY_KILL_STEP", 9))
    for count in range(1, 1000, step):
        folder = new_crawl(tmp_path / str(count)).folder
        command = [sys.executable, "-c", DYING_COMMAND, count, *arguments("crawl", tmp_path)]
        status = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True).returncode
        if (folder / "crawldb/commits" / last_commit).exists():
            break
        assert status == -signal.SIGKILL
        Crawl(folder).crawl(tmp_path / "seeds.txt", depth=2)
        assert outcome(Crawl(folder)) == expected, count
        check_no_leftovers(folder)
    assert count > 100


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_stopped_fetch_repeats_little_and_breaks_no_delay(sites, tmp_path, stop):
    servers = build_web(sites, tmp_path, hosts=4, size=150)
    slow = servers[0]
    slow.serve("/robots.txt", "User-agent: *\nCrawl-delay: 0.02")
    servers[1].serve("/148", reply(html(), wait=30), html())  # something stays in flight
    cli = new_crawl(tmp_path / "crawl")
    process = cli.start(*arguments("crawl", tmp_path))
    wait_until(lambda: len(slow.log) > 80)

    stopped_at = time.time()
    if stop == signal.SIGKILL:
        assert kill_and_expect_no_orphans(process) == 2
    else:
        process.send_signal(stop)
        assert seconds_until_exit(process) < 2
        assert process.wait() == 130
        assert "Traceback" not in process.stderr.read()
    earlier = {id(site): list(site.log) for site in servers}
    cli(*arguments("crawl", tmp_path))

    assert slow.shortest_gap() >= 0.02
    for site in servers:
        repeated = {path for path, times in Counter(site.requested).items() if times > 1}
        old = [r for r in earlier[id(site)] if r.answered and r.answered < stopped_at - 1]
        assert repeated & {request.path for request in old} == set()
        assert stop == signal.SIGKILL or len(repeated) <= 2
        assert len(set(site.requested)) == 153


def test_compressed_bodies_come_back_whole_from_a_journal(site, tmp_path):
    bodies = {f"/{n}": html(text=f"Page {n}. " * 500).encode() for n in range(12)}
    for path, body in bodies.items():
        site.serve(path, reply(gzip.compress(body), Content_Encoding="gzip"))
    cli, site.allowance = new_crawl(tmp_path), 8
    cli("inject", *(site.url + path for path in bodies)), cli("generate")
    process = cli.start("fetch")
    wait_until(lambda: any(path.stat().st_size for path in tmp_path.glob("segments/**/*.journal")))
    time.sleep(0.5)
    kill_and_expect_no_orphans(process)
    site.allowance = 100

    cli("fetch")

    stored = table(tmp_path, "segments/*/content")
    assert {row["url"].removeprefix(site.url): row["body"] for row in stored} == bodies
    assert len(site.pages_requested) == 13


def test_a_killed_worker_fails_the_run_and_loses_nothing(sites, tmp_path):
    servers = build_web(sites, tmp_path, hosts=4, size=150)
    cli = new_crawl(tmp_path / "crawl")
    process = cli.start(*arguments("crawl", tmp_path), "-Dfetch.delay=0.02")
    wait_until(lambda: len(servers[0].log) > 20)
    psutil.Process(process.pid).children()[0].kill()
    assert process.wait(timeout=30) == 3
    assert "run the command again" in process.stderr.read()
    cli(*arguments("crawl", tmp_path))
    assert all(len(set(site.requested)) == 153 for site in servers)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk]
    mounted = shutil.which("mount") and subprocess.run(mount, capture_output=True).returncode == 0
    need(mounted, "filling a disk needs the right to mount a small one; run as root on Linux")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_in_every_stage(sites, tmp_path, small_disk):
    build_web(sites, tmp_path, hosts=2, size=300, words=300)
    calm, cramped = new_crawl(tmp_path / "calm"), new_crawl(small_disk / "crawl")
    calm(*arguments("crawl", tmp_path))
    ballast = small_disk / "ballast"
    for stage in STAGES:
        for room in (0, 9000, 20_000, 400_000, 20_000_000):
            ballast.write_bytes(b"")
            ballast.write_bytes(bytes(max(shutil.disk_usage(small_disk).free - room, 0)))
            result = cramped(*arguments(stage, tmp_path), status=(0, 3) if room else 3)
            if result.returncode == 0:
                break
            assert "the disk is full" in result.stderr
        assert result.returncode == 0
    assert outcome(Crawl(cramped.folder)) == outcome(Crawl(calm.folder))
    check_no_leftovers(cramped.folder)


def test_a_reader_keeps_its_version_while_old_data_is_swept(site, open_crawl, tmp_path):
    crawl = open_crawl(scope__keep_copies=True)
    paths = [f"/{number}" for number in range(3)]
    for path in paths:
        site.serve(path, html(text="old"), html(text="new"))
    crawl.crawl([site.url + path for path in paths], top_n=1)
    reader = crawl.pages()
    first = reader.read_next_batch()

    crawl.parse(force=True)
    cycle(crawl, add_days=31)

    assert first["text"].to_pylist() + reader.read_all()["text"].to_pylist() == ["old"] * 3
    crawl.updatedb()
    check_no_leftovers(tmp_path)
    assert sum(bool(path.stat().st_size) for path in tmp_path.glob("crawldb/commits/*1?.json")) == 0


def test_a_newer_format_or_missing_records_are_refused_and_nothing_is_swept(crawl, tmp_path):
    crawl.inject("http://example.test/")
    record = max((tmp_path / "crawldb/commits").iterdir())
    record.write_text('{"format": 99}')
    with pytest.raises(NutchpyError, match="Upgrade nutchpy"):
        crawl.stats()
    shutil.rmtree(record.parent)
    with pytest.raises(NutchpyError, match="is missing"):
        crawl.inject("http://example.test/other")
    assert len(table(tmp_path, "crawldb")) == 1


def test_deleting_an_unfetched_segment_frees_its_urls(crawl):
    crawl.inject("http://example.test/")
    shutil.rmtree(crawl.generate().segment)
    assert os.path.isdir(crawl.generate().segment)


@pytest.mark.parametrize(("new_seed", "depth", "cycles"), [(0, 5, 3), (0, 2, 2), (1, 5, 5)])
def test_what_an_interruption_leaves_of_the_depth(site, crawl, cli, new_seed, depth, cycles):
    for number in range(9):
        site.serve(f"/{number}", html(f"/{number + 1}"))
    site.serve("/2", reply(html("/3"), wait=30), html("/3"))
    stopped = cli.start("crawl", f"{site.url}/0", "-Dfetch.delay=0")
    wait_until(lambda: "/2" in site.requested)
    stopped.kill()
    stopped.communicate()

    assert crawl.crawl(f"{site.url}/{'new' if new_seed else 0}", depth=depth).cycles == cycles


def test_a_copy_made_of_hard_links_never_changes(site, open_crawl, tmp_path):
    site.serve("/", html("/a"))
    crawl = open_crawl("crawl")
    crawl.crawl(site.url, depth=1, index=True)
    subprocess.run(["cp", "-al", tmp_path / "crawl", tmp_path / "copy"], check=True)
    files = [path for path in (tmp_path / "copy").rglob("*") if path.is_file()]
    before = [path.read_bytes() for path in files]

    crawl.crawl(index=True, prune=True)

    assert [path.read_bytes() for path in files] == before
    assert open_crawl("copy").stats().statuses == {"fetched": 1, "unfetched": 1}


def test_ctrl_c_during_a_statement_is_an_interrupt(site, crawl, monkeypatch):
    crawl.inject(site.url)
    run = Sql.run

    def run_for_long(sql, query, **parameters):
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        # It must end by itself, since DuckDB does not always stop for a signal.
        run(sql, "CREATE TEMP TABLE long AS SELECT sum(range) FROM range(3e9::BIGINT)")

    monkeypatch.setattr(Sql, "run", run_for_long)
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            crawl.generate()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)

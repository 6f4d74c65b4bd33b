"""Crawls on Dask workers, and on S3."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks import manuals
from benchmarks.crawls import run_nutchpy
from benchmarks.daemons import S3, Scheduler, Worker, find_server
from benchmarks.measure import MB, fresh, median, nutchpy, report
from benchmarks.nginx import serve_folders
from benchmarks.simulated_web import Web
from nutchpy import Crawl


@contextmanager
def workers(count: int) -> Iterator[str]:
    """Gives the setting that uses them."""
    with ExitStack() as stack:
        scheduler = stack.enter_context(closing(Scheduler())).start()
        for _ in range(count):
            stack.enter_context(closing(Worker(scheduler))).start()
        yield f"run.scheduler={scheduler.address}"


def cluster(work: Path, runs: int) -> None:
    """The manuals on 50 hosts: two one-core Dask workers beside the local runner."""
    local, remote = [], []
    with serve_folders(manuals.build_sites(manuals.fifty_manuals(), work / "sites")) as origins:
        seeds = [f"{origin}/index.html" for origin in origins]
        for _ in range(runs):
            local.append(run_nutchpy(work, seeds, "crawl"))
            expected = Crawl(work / "crawl").stats().statuses
            with workers(2) as setting:
                remote.append(run_nutchpy(work, seeds, "crawl", (setting,)))
            assert Crawl(work / "crawl").stats().statuses == expected
    share = median(local).seconds / median(remote).seconds
    report("local", median(local))
    report(
        "two workers",
        f"{median(remote).seconds:.2f} s, {share:.0%} of its speed",
        "80%",
        share >= 0.8,
    )


def cluster_latency(work: Path, runs: int) -> None:
    """12,000 pages of 400 hosts that take 250 ms, with 25 connections a worker (one run)."""
    web, seconds = Web(hosts=400, reply_seconds=0.25), {}
    (work / "seeds.txt").write_text("".join(web.urls(30)))
    with web.serving():
        for count in (1, 4):
            with workers(count) as setting:
                options = [f"-D{setting}", "-Dfetch.delay=0", "-Dfetch.connections=25", "--depth=1"]
                seconds[count] = nutchpy(
                    fresh(work / "crawl"), "crawl", work / "seeds.txt", *options
                ).seconds
            assert Crawl(work / "crawl").stats().exportable == 12_000
    ratio = seconds[1] / seconds[4]
    result = f"{seconds[1]:.1f} s on one, {seconds[4]:.1f} s on four, {ratio:.2f} times"
    report("crawl", result, "3.5 times", ratio >= 3.5)


def s3(work: Path, runs: int) -> None:
    """Requests to S3 for one cycle of small pages, and for the manuals (one run)."""
    if not find_server("weed"):
        raise SystemExit("Install conda-forge's seaweedfs, and set NUTCHPY_SERVERS.")
    with closing(S3()) as server, patch.dict(os.environ, server.start().variables):
        for pages in (10_000, 100_000):
            web = Web(hosts=200)
            (work / "seeds.txt").write_text("".join(web.urls(pages // web.hosts)))
            with web.serving():
                crawl_on_s3(server, str(pages), work / "seeds.txt", "--depth=1")
        with serve_folders(manuals.build_sites(manuals.fifty_manuals(), work / "sites")) as origins:
            crawl_on_s3(
                server, "manuals", *(f"{origin}/index.html" for origin in origins), "--depth=12"
            )


def crawl_on_s3(server: S3, name: str, *arguments: object) -> None:
    before = server.requests()
    usage = nutchpy(f"s3://crawls/{name}", "crawl", *arguments, "-Dfetch.delay=0")
    requests = server.requests() - before
    listing = server.client().list_objects_v2(Bucket="crawls", Prefix=f"{name}/")
    size = sum(item["Size"] for item in listing["Contents"])
    pages = Crawl(f"s3://crawls/{name}").stats().exportable
    report(f"{pages:,} pages", f"{usage}, {requests:,} requests, {size / MB:.0f} MB stored")

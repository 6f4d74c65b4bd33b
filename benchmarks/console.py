"""The web console and `why` on a large crawl, and what watching costs."""

import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import httpx

from benchmarks import manuals, synthetic
from benchmarks.crawls import run_nutchpy
from benchmarks.measure import NUTCHPY, fresh, median, nutchpy, report
from benchmarks.nginx import serve_folders
from nutchpy import Crawl


def console(work: Path, runs: int) -> None:
    """10 million URLs and 4 million links: `why`, and the first answer of each view (one run)."""
    folder = fresh(work / "crawl")
    synthetic.write_seeds(work / "seeds.txt", 8_200_000)
    nutchpy(folder, "inject", work / "seeds.txt")
    nutchpy(folder, "generate", "--top-n", 200_000)
    synthetic.pretend_fetched(folder, 8_200_000, links=20)
    nutchpy(folder, "updatedb")
    nutchpy(folder, "invertlinks")
    found = Crawl(folder).sql("SELECT url, parent FROM crawldb WHERE depth = 1 LIMIT 1")
    for kind, (url,) in zip(
        ("queued", "fetched"), found.read_all().to_pydict().values(), strict=True
    ):
        usage = nutchpy(folder, "why", url)
        report(
            f"why, a {kind} URL of {Crawl(folder).stats().urls:,}", usage, "1 s", usage.seconds < 1
        )
    with served(folder) as api:
        for path in (
            "activity",
            "stats",
            f"why?url={url}",
            f"page?url={url}",
            "lists/frontier",
            "graph",
            "audit",
        ):
            began = time.perf_counter()
            status = api.get(path).raise_for_status().status_code
            first = time.perf_counter() - began
            while status == 202:
                status = api.get(path).status_code
            whole = time.perf_counter() - began
            result = f"answers in {first:.2f} s, with its content in {whole:.2f} s"
            target = 2 if path in ("graph", "audit") else 1
            report(path.partition("?")[0], result, f"{target} s", whole < target)


def watching(work: Path, runs: int) -> None:
    """The manuals on 50 hosts, with the console asked as an open browser tab asks it."""
    usages = {False: [], True: []}
    with serve_folders(manuals.build_sites(manuals.fifty_manuals(), work / "sites")) as origins:
        seeds = [f"{origin}/index.html" for origin in origins]
        for _ in range(runs):
            for is_watched, some in usages.items():
                with watched(fresh(work / "crawl")) if is_watched else nullcontext():
                    some.append(run_nutchpy(work, seeds, "crawl"))
    alone, seen = (median(some).seconds for some in usages.values())
    result = f"{alone:.2f} s alone, {seen:.2f} s watched, {seen / alone - 1:+.1%}"
    report("crawl", result, "5%", seen < 1.05 * alone)


@contextmanager
def served(folder: Path) -> Iterator[httpx.Client]:
    command = [NUTCHPY, "serve", "--port=0", "--quiet", "--dir", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            with httpx.Client(base_url=f"{server.stdout.readline().decode().strip()}api/") as api:
                api.get("crawl")
                yield api
        finally:
            server.terminate()


@contextmanager
def watched(folder: Path) -> Iterator[None]:
    ended = threading.Event()

    def poll(api: httpx.Client) -> None:
        while not ended.wait(1):
            for path in ("crawl", "activity?may_rest=1", "stats?may_rest=1"):
                api.get(path).raise_for_status()

    with served(folder) as api:
        (poller := threading.Thread(target=poll, args=[api])).start()
        yield
        ended.set()
        poller.join()

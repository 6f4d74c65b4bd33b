"""Commands on a tiny crawl, on a huge segment, and beside many segments."""

from collections import defaultdict
from pathlib import Path

from benchmarks.measure import MB, NUTCHPY, Usage, fresh, measure, median, nutchpy, report
from benchmarks.simulated_web import Web
from nutchpy import Crawl

STAGES = ("generate", "fetch", "parse", "updatedb", "invertlinks")
NO_DELAY = "-Dfetch.delay=0"


def startup(work: Path, runs: int) -> None:
    """`--help`, and each command on a crawl of ten pages."""
    usage = median([measure([NUTCHPY, "--help"]) for _ in range(runs)])
    report("--help", usage, "0.4 s", usage.seconds <= 0.4)
    web = Web(hosts=1)
    with web.serving():
        for command, usage in time_cycles(fresh(work / "crawl"), list(web.urls(10 * runs))).items():
            report(command, usage, "1 s", usage.seconds <= 1)


def many_segments(work: Path, runs: int) -> None:
    """The same commands beside 1,000 finished segments."""
    web, folder = Web(hosts=1), fresh(work / "crawl")
    urls = list(web.urls(1000 + 20 * runs))
    with web.serving():
        few = time_cycles(folder, urls[: 10 * runs])
        Crawl(folder, {"fetch.delay": 0}).crawl(urls[10 * runs : -10 * runs], depth=1000, top_n=1)
        many = time_cycles(folder, urls[-10 * runs :])
    for command, usage in many.items():
        before = few[command].seconds
        result = f"{usage.seconds:.2f} s; beside none {before:.2f} s"
        needs_all = command == "export"
        report(
            command,
            result,
            "at most 25% more",
            None if needs_all else usage.seconds < 1.25 * before,
        )


def time_cycles(crawl: Path, urls: list[str]) -> dict[str, Usage]:
    """A cycle for each ten URLs, and the median for each command."""
    usages = defaultdict(list)
    for start in range(0, len(urls), 10):
        batch = [url.strip() for url in urls[start : start + 10]]
        usages["inject"].append(nutchpy(crawl, "inject", *batch))
        for command in (*STAGES, "readdb", "export"):
            usages[command].append(nutchpy(crawl, command, NO_DELAY))
        usages["readseg --url"].append(nutchpy(crawl, "readseg", "--url", batch[0]))
    return {command: median(some) for command, some in usages.items()}


def million_pages(work: Path, runs: int) -> None:
    """One segment of 100,000 small pages, then one of a million (one run)."""
    for pages in (100_000, 1_000_000):
        web, crawl = Web(hosts=200), fresh(work / "crawl")
        with (work / "seeds.txt").open("w") as seeds:
            seeds.writelines(web.urls(pages // web.hosts))
        nutchpy(crawl, "inject", work / "seeds.txt")
        with web.serving():
            for command in (*STAGES, "export"):
                usage = nutchpy(crawl, command, NO_DELAY)
                report(f"{command}, {pages:,} pages", usage, "2 GB", usage.peak_bytes <= 2048 * MB)
        assert web.seen["pages"] == Crawl(crawl).stats().exportable == pages
        usage = nutchpy(crawl, "readseg", "--url", next(web.urls(1)).strip())
        report(f"readseg --url, {pages:,} pages", usage, "1 s", usage.seconds < 1)

"""Commands on a tiny crawl, on a huge segment, and beside many segments."""

from collections import defaultdict
from itertools import product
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
        (usages,) = time_cycles([fresh(work / "crawl")], list(web.urls(10 * runs)))
    for command, usage in usages.items():
        report(command, usage, "1 s", usage.seconds <= 1)


def many_segments(work: Path, runs: int) -> None:
    """The same commands beside 1,000 finished segments."""
    web, folder = Web(hosts=1), fresh(work / "crawl")
    urls = list(web.urls(1000 + 10 * runs))
    with web.serving():
        Crawl(folder, {"fetch.delay": 0}).crawl(urls[:1000], depth=1000, top_n=1)
        few, many = time_cycles([fresh(work / "few"), folder], urls[1000:])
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


def time_cycles(crawls: list[Path], urls: list[str]) -> list[dict[str, Usage]]:
    """A cycle for each ten URLs, and each command's median. The crawls take turns at each."""
    usages = {crawl: defaultdict(list) for crawl in crawls}
    for start in range(0, len(urls), 10):
        batch = [url.strip() for url in urls[start : start + 10]]
        commands = {"inject": ["inject", *batch]}
        commands |= {name: [name, NO_DELAY] for name in (*STAGES, "readdb", "export")}
        commands["readseg --url"] = ["readseg", "--url", batch[0]]
        for (name, arguments), crawl in product(commands.items(), crawls):
            usages[crawl][name].append(nutchpy(crawl, *arguments))
    return [{name: median(some) for name, some in times.items()} for times in usages.values()]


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

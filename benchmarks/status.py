"""`status` on a large crawl with a long history."""

from pathlib import Path

from benchmarks.measure import fresh, median, nutchpy, report
from nutchpy import Crawl


def status(work: Path, runs: int) -> None:
    """10 million URLs and 1,000 runs."""
    crawl = Crawl(folder := fresh(work / "crawl"))
    crawl.inject("http://host0.example/0")
    for _ in range(1000):
        crawl.retry()
    with (work / "seeds.txt").open("w") as seeds:
        seeds.writelines(f"http://host{n % 100_000}.example/{n}\n" for n in range(10_000_000))
    nutchpy(folder, "inject", work / "seeds.txt")
    usage = median([nutchpy(folder, "status") for _ in range(runs)])
    report("status", usage, "1 s", usage.seconds <= 1)

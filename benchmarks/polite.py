"""Fetches whose pace is set by politeness."""

from pathlib import Path

from benchmarks.measure import NUTCHPY, Usage, fresh, measure, nutchpy, report
from benchmarks.simulated_web import Web


def polite(work: Path, runs: int) -> None:
    """5,000 hosts of 100 pages, 1 s delay, 100 ms replies, a tenth in trouble (one run)."""
    web = Web(hosts=5000, reply_seconds=0.1, troubled=True)
    usage = fetch_all(work, web, pages=100)
    rate = web.seen["pages"] / usage.seconds
    result = f"{usage}, {web.seen['pages']:,} pages, {rate:,.0f} pages/s"
    met = rate >= 2000 and web.seen["pages"] == 450_000
    report("fetch, under ulimit -n 1024", result, "2,000 pages/s", met)


def delay_bound(work: Path, runs: int) -> None:
    """200 hosts of 30 pages with a 1 s delay, which alone demands 30 s (one run)."""
    usage = fetch_all(work, Web(hosts=200), pages=30)
    report("fetch", f"{usage}, {usage.seconds / 30 - 1:.1%} over", "10%", usage.seconds <= 33)


def fetch_all(work: Path, web: Web, pages: int) -> Usage:
    crawl = fresh(work / "crawl")
    with (work / "seeds.txt").open("w") as seeds:
        seeds.writelines(web.urls(pages))
    nutchpy(crawl, "inject", work / "seeds.txt")
    nutchpy(crawl, "generate")
    with web.serving():
        usage = measure(["bash", "-c", f"ulimit -n 1024; {NUTCHPY} fetch --quiet --dir {crawl}"])
    gap = web.seen["shortest_gap"]
    report("shortest gap that any host saw", f"{gap:.4f} s", "1 s", gap >= 1)
    return usage

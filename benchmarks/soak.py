"""A long crawl of a faulty web, killed again and again."""

import random
from collections import Counter
from pathlib import Path

import duckdb

from benchmarks.faults import fault_of
from benchmarks.measure import MB, NUTCHPY, fresh, measure, report
from benchmarks.simulated_web import Web

HOSTS, PAGES = 200, 1000
KILLED = (-9, 137)
OPTIONS = ["-Dfetch.delay=0", "-Dfetch.timeout=3", "-Dfetch.max_bytes=1MB", "--quiet"]


def soak(work: Path, runs: int) -> None:
    """200,000 pages, a tenth of them faulty, with a SIGKILL every 5 to 20 s (one run)."""
    web, crawl = Web(hosts=HOSTS, linked_pages=PAGES), fresh(work / "crawl")
    (work / "seeds.txt").write_text("".join(web.urls(1)))
    command = [NUTCHPY, "crawl", work / "seeds.txt", "--depth", 99, "--top-n", 20_000]
    moments, usages = random.Random(4), []
    with web.serving():
        while True:
            limit = moments.uniform(5, 20)
            timed = ["timeout", "--foreground", "-sKILL", limit, *command, "--dir", crawl, *OPTIONS]
            usages.append(measure(timed, allowed=(0, *KILLED)))
            if usages[-1].seconds < limit:
                break
    rows = duckdb.sql(f"SELECT url, status, reason FROM '{crawl}/crawldb/current/*.parquet'")
    found = {url: (status, reason) for url, status, reason in rows.fetchall()}
    expected = {}
    for number, url in enumerate(web.urls(PAGES)):
        fault = fault_of(*divmod(number, PAGES), PAGES)
        expected[url.strip()] = (fault.status, fault.reason) if fault else ("fetched", None)
    pairs = [(expected.get(url), found.get(url)) for url in expected | found]
    wrong = Counter(pair for pair in pairs if pair[0] != pair[1])
    seconds = sum(usage.seconds for usage in usages)
    report("crawl", f"{seconds:.0f} s, {len(usages) - 1} kills, {web.seen['pages']:,} requests")
    result = f"{len(expected) - wrong.total():,} of {len(expected):,} {dict(wrong) or ''}"
    report("URLs with the right status and reason", result, "all", not wrong)
    half = len(usages) // 2
    early, late = (max(item.peak_bytes for item in part) for part in (usages[:half], usages[half:]))
    result = f"{early / MB:.0f} MB, then {late / MB:.0f} MB"
    report("peak memory in each half", result, "at most 25% more", late < 1.25 * early)

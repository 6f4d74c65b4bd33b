"""Every command that works on a finished crawl, and its call in Python."""

import shlex
import time
from functools import partial
from pathlib import Path

import pyarrow as pa

from benchmarks import manuals
from benchmarks.measure import fresh, nutchpy, report
from benchmarks.nginx import serve_folders
from nutchpy import Crawl


def everything(work: Path, runs: int) -> None:
    """Each command and API call, on 50 pages and on all of the manuals (one run)."""
    seconds: dict[str, list[float]] = {}
    with serve_folders(manuals.build_sites(manuals.fifty_manuals(), work / "sites")) as origins:
        seeds = [f"{origin}/index.html" for origin in origins]
        for depth in (1, 12):
            crawl = Crawl(fresh(work / "crawl"), {"fetch.delay": 0})
            crawl.crawl(seeds, depth=depth)
            for name, call in _calls(crawl, seeds[0], work).items():
                words = shlex.split(name.replace("URL", seeds[0]).replace("OUT", str(work / "out")))
                command = nutchpy(work / "crawl", *words, "-Dfetch.delay=0").seconds
                began = time.perf_counter()
                if isinstance(result := call(), pa.RecordBatchReader):
                    result.read_all()
                seconds.setdefault(name, []).extend([command, time.perf_counter() - began])
    report("seconds", "small: command, API; large: command, API")
    for name, times in seconds.items():
        report(name, " ".join(f"{taken:6.2f}" for taken in times))


def _calls(crawl: Crawl, url: str, work: Path) -> dict:
    """A call follows its command, so one that changes the crawl may find little left to do."""
    return {
        "readdb": crawl.stats,
        "readdb --dump": crawl.readdb,
        "readlinkdb --url URL": partial(crawl.readlinkdb, url),
        "readlinkdb --graph host": partial(crawl.graph, "host"),
        "readseg --url URL": partial(crawl.readseg, part="parse_text", url=url),
        "readhostdb --dump": crawl.readhostdb,
        "changes": crawl.changes,
        "why URL": partial(crawl.why, url),
        "check URL": partial(crawl.check, url),
        "audit": crawl.audit,
        "sql 'SELECT count(text) FROM pages'": partial(crawl.sql, "SELECT count(text) FROM pages"),
        **{
            f"export -o OUT.{kind}": partial(crawl.export, work / f"out.{kind}")
            for kind in ("jsonl", "csv", "parquet", "warc")
        },
        "linkrank": crawl.linkrank,
        "index --full": partial(crawl.index, full=True),
        "search backup": partial(crawl.search, "backup"),
        "dedup": crawl.dedup,
        "sitemap": crawl.sitemap,
        "freegen URL": partial(crawl.freegen, url),
        "retry": crawl.retry,
        "updatedb --refilter": crawl.refilter,
        "forget genindex": partial(crawl.forget, "modindex"),
        "verify": crawl.verify,
        "prune": crawl.prune,
        "mergesegs": crawl.mergesegs,
    }

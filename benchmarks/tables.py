"""The CrawlDB and LinkDB at sizes from 2 to 100 million rows."""

import os
import shutil
import sys
from pathlib import Path

from benchmarks import synthetic
from benchmarks.measure import MB, Usage, fresh, measure, median, nutchpy, report

TARGET_SECONDS = {"inject": 6, "generate": 2.5, "updatedb": 2.2, "readdb": 1.5}
ARGUMENTS = {"generate": ["--top-n", 50_000, "--max-per-host", 100]}
MEMORY = 2048 * MB

# The heart of each job with nothing else: no normalising, checks, file layout or commit.
BARE_QUERIES = {
    "inject": """COPY (SELECT DISTINCT url, split_part(url, '/', 3) AS host, 'unfetched' AS status,
        1.0::DOUBLE AS score FROM read_csv('{seeds}', columns = {{url: TEXT}}, header = 0)
        ORDER BY url) TO '{out}' (COMPRESSION zstd)""",
    "generate": """COPY (SELECT url, host, score, depth FROM '{db}' WHERE next_fetch <= now()
        QUALIFY row_number() OVER (PARTITION BY host ORDER BY score DESC, url) <= 100
        ORDER BY score DESC, url LIMIT 50000) TO '{out}' (COMPRESSION zstd)""",
    "updatedb": """COPY (SELECT d.* REPLACE (url AS url, coalesce(f.status, d.status) AS status,
        coalesce(d.score, 0) + coalesce(gift, 0) AS score) FROM '{db}' d
        FULL JOIN (SELECT url, sum(share) AS gift FROM '{parts}/crawl_parse/*.parquet' GROUP BY 1)
        USING (url) LEFT JOIN '{parts}/crawl_fetch/*.parquet' f USING (url) ORDER BY url)
        TO '{out}' (COMPRESSION zstd)""",
    "readdb": "SELECT status, count(*), count(DISTINCT host) FROM '{db}' GROUP BY 1",
}


def tables(work: Path, runs: int) -> None:
    """2 million URLs, and a segment of 50,000 pages and 1 million links, beside bare DuckDB."""
    synthetic.write_seeds(work / "seeds.txt", 2_000_000)
    ours = {stage: [] for stage in TARGET_SECONDS}
    bare = {stage: [] for stage in TARGET_SECONDS}
    for _ in range(runs):
        fresh(work / "crawl")
        for stage in TARGET_SECONDS:
            prepare(work, stage, 2_000_000)
            bare[stage].append(run_bare(work, stage))
            ours[stage].append(run_stage(work, stage))
    for stage, target in TARGET_SECONDS.items():
        usage = median(ours[stage])
        result = f"{usage}; bare DuckDB {median(bare[stage]).seconds:.2f} s"
        report(stage, result, f"{target} s", usage.seconds <= target)


def tables_20m(work: Path, runs: int) -> None:
    """20 million URLs and 20 million links (one run)."""
    large(work, 20_000_000)


def tables_100m(work: Path, runs: int) -> None:
    """100 million URLs and 100 million links (one run; needs 25 GB of disk)."""
    large(work, 100_000_000)


def large(work: Path, urls: int) -> None:
    crawl = fresh(work / "crawl")
    synthetic.write_seeds(work / "seeds.txt", urls)
    for stage in TARGET_SECONDS:
        prepare(work, stage, urls)
        within_memory(stage, run_stage(work, stage))
    (work / "seeds.txt").unlink()
    within_memory(f"generate {urls // 100:,}", nutchpy(crawl, "generate", "--top-n", urls // 100))
    synthetic.pretend_fetched(crawl, urls, links=100)
    within_memory("invertlinks", nutchpy(crawl, "invertlinks"))
    known, linked = (
        synthetic.connect()
        .sql(f"""
        SELECT url_number(12345), (SELECT url FROM '{crawl}/linkdb/current/*.parquet' LIMIT 1)
    """)
        .fetchall()[0]
    )
    for command, url in (("readdb", known), ("readlinkdb", linked)):
        usage = nutchpy(crawl, command, "--url", url)
        report(f"{command} --url", usage, "1 s", usage.seconds < 1)
    small_segment(work, urls)
    shutil.rmtree(crawl)


def small_segment(work: Path, urls: int) -> None:
    crawl = work / "crawl"
    seeds = (f"https://www.site777.example/new-{n}\tnutch.score=99\n" for n in range(100))
    (work / "seeds.txt").write_text("".join(seeds))
    nutchpy(crawl, "inject", work / "seeds.txt")
    nutchpy(crawl, "generate", "--top-n", 100)
    synthetic.pretend_fetched(crawl, urls, links=20, one_site=True)
    segment = max((crawl / "segments").iterdir())
    for stage, table in (("updatedb", "crawldb"), ("invertlinks", "linkdb")):
        before = set(os.listdir(crawl / table / "current"))
        usage = nutchpy(crawl, stage, segment)
        replaced = len(before - set(os.listdir(crawl / table / "current")))
        result = f"{usage}, rewrote {replaced} of {len(before)} files"
        report(f"{stage}, 100 pages of one site", result, "only those touched", replaced <= 2)


def prepare(work: Path, stage: str, urls: int) -> None:
    if stage == "updatedb":
        synthetic.pretend_fetched(work / "crawl", urls, links=20)


def run_stage(work: Path, stage: str) -> Usage:
    arguments = [work / "seeds.txt"] if stage == "inject" else ARGUMENTS.get(stage, [])
    return nutchpy(work / "crawl", stage, *arguments)


def run_bare(work: Path, stage: str) -> Usage:
    query = BARE_QUERIES[stage].format(
        seeds=work / "seeds.txt",
        db=work / "crawl/crawldb/current/*.parquet",
        parts=work / "crawl/segments/*",
        out=work / "bare.parquet",
    )
    program = "import duckdb, sys; duckdb.execute(sys.argv[1]).fetchall()"
    return measure([sys.executable, "-c", program, query])


def within_memory(name: str, usage: Usage) -> None:
    report(name, usage, "2 GB", usage.peak_bytes <= MEMORY)

"""Export, the embedded index, search and link rank."""

import csv
import json
import random
import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path

from benchmarks import manuals, synthetic
from benchmarks.measure import MB, NUTCHPY, fresh, measure, median, nutchpy, report
from benchmarks.nginx import serve_folders
from nutchpy import Crawl

ENGLISH = [manuals.PYTHON] * 5 + [manuals.POSTGRESQL] * 9

BARE_TANTIVY = """
import glob, sys, pyarrow.parquet, tantivy
builder = tantivy.SchemaBuilder()
builder.add_text_field("url", stored=True, tokenizer_name="raw")
builder.add_text_field("text", stored=True)
writer = tantivy.Index(builder.build(), sys.argv[2]).writer(256 * 1024**2, 2)
for path in glob.glob(sys.argv[1] + "/segments/*/parse_text/*.parquet"):
    for row in pyarrow.parquet.ParquetFile(path).read().to_pylist():
        writer.add_document(tantivy.Document(**row))
writer.commit()
writer.wait_merging_threads()
"""


def index(work: Path, runs: int) -> None:
    """The English manuals on 14 hosts: export, index beside bare Tantivy, and a small recrawl."""
    sites = manuals.build_sites(ENGLISH, fresh(work / "english"))
    with serve_folders(sites) as origins:
        folder = crawl_sites(work, origins)
        pages = Crawl(folder).stats().exportable
        usage = median([nutchpy(folder, "export", "-o", work / "pages.jsonl") for _ in range(runs)])
        rate = pages / usage.seconds
        report(f"export, {pages:,} pages", f"{usage}, {rate:,.0f} pages/s", "5,000", rate >= 5000)
        bare, ours = [], []
        for _ in range(runs):
            fresh(work / "bare").mkdir()
            bare.append(measure([sys.executable, "-c", BARE_TANTIVY, folder, work / "bare"]))
            ours.append(nutchpy(folder, "index", "--full"))
        ratio = median(ours).seconds / median(bare).seconds
        report("bare Tantivy", median(bare))
        report("index", f"{median(ours)}, {ratio:.2f} times as long", "2", ratio <= 2)
        for count in (0, 100, 1000):
            paths = sorted(sites[-1].glob("*.html"))[:count]
            for path in paths:
                path.write_bytes(path.read_bytes() + b"<p>Edited")
            if paths:
                urls = [f"{origins[-1]}/{path.name}" for path in paths]
                Crawl(folder, {"fetch.delay": 0}).freegen(urls)
            usage, summary = with_summary(work, folder, "index")
            report(f"index after {count:,} changes", f"{usage}, {summary['indexed']:,} sent")


def search(work: Path, runs: int) -> None:
    """Queries through the API, over eight copies of those sites."""
    with serve_folders(manuals.build_sites(ENGLISH, fresh(work / "english")) * 8) as origins:
        folder = crawl_sites(work, origins)
    crawl, generator = Crawl(folder), random.Random(1)
    report(f"index, {crawl.stats().exportable:,} pages", nutchpy(folder, "index"))
    texts = [text.split() for text in next(crawl.pages())["text"].to_pylist()]
    texts = [words for words in texts if len(words) > 20]
    crawl.search("first")
    asked = defaultdict(list)
    for name, length, quote in (("one word", 1, ""), ("three words", 3, ""), ("a phrase", 3, '"')):
        for words in generator.choices(texts, k=100 * runs):
            start = generator.randrange(len(words) - length)
            asked[name].append(quote + " ".join(words[start : start + length]) + quote)
    for query in labelled_queries():
        if query["manual"] in ("python", "postgresql"):
            asked[f"labelled: {query['kind']}"].append(query["query"])
    for name, queries in asked.items():
        times = []
        for query in queries:
            began = time.perf_counter()
            crawl.search(query)
            times.append(1000 * (time.perf_counter() - began))
        middle, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        report(name, f"median {middle:.1f} ms, 95% within {slow:.1f} ms", "20 ms", slow < 20)
    report("the command", median([nutchpy(folder, "search", "foreign key") for _ in range(runs)]))


def linkrank(work: Path, runs: int) -> None:
    """50 million links from a million pages: to each other, then to 10 million URLs (one run)."""
    synthetic.write_seeds(work / "seeds.txt", 1_000_000)
    for targets in (1_000_000, 10_000_000):
        folder = fresh(work / "crawl")
        nutchpy(folder, "inject", work / "seeds.txt")
        nutchpy(folder, "generate")
        synthetic.pretend_fetched(folder, targets // 2, links=50)
        nutchpy(folder, "invertlinks")
        usage, summary = with_summary(work, folder, "linkrank")
        met = usage.seconds <= 120 and usage.peak_bytes <= 2048 * MB
        name = f"{summary['links']:,} links, {summary['pages']:,} pages"
        report(name, f"{usage}, {summary['iterations']} iterations", "120 s, 2 GB", met)


def labelled_queries() -> list[dict[str, str]]:
    with open(Path(__file__).with_name("queries.tsv"), encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def crawl_sites(work: Path, origins: list[str]) -> Path:
    folder, seeds = fresh(work / "crawl"), [f"{origin}/index.html" for origin in origins]
    nutchpy(folder, "crawl", *seeds, "--depth", 12, "-Dfetch.delay=0")
    return folder


def with_summary(work: Path, folder: Path, *arguments: object):
    usage = measure([NUTCHPY, *arguments, "--json", "--dir", folder], output=work / "summary.json")
    return usage, json.loads((work / "summary.json").read_text())

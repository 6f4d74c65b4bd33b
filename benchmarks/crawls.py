"""Whole crawls of the manuals, beside two Scrapy processes."""

import json
import os
import shutil
import sys
from pathlib import Path

import duckdb

from benchmarks import manuals
from benchmarks.measure import MB, NUTCHPY, Usage, measure, median, report
from benchmarks.nginx import serve_folders
from nutchpy.config.settings import Settings
from nutchpy.urls.normalize import Normalizer, RejectedUrlError

PEER = Path(__file__).with_name("scrapy_peer.py")
# In two of SQLite's pages this link follows </html>, where browsers see it and lxml does not.
AFTER_THE_END = "sqlite.org/docsrc/honeypot"
DEPTH = 12  # more than any of the manuals needs

LOOP = """
set -e; nutchpy() {{ command {nutchpy} "$@" --quiet {options}; }}
nutchpy inject {seeds}
while s=$(nutchpy generate); do nutchpy fetch "$s"; nutchpy parse "$s"; nutchpy updatedb "$s"; done
nutchpy invertlinks
"""


def crawl(work: Path, runs: int) -> None:
    """The manuals on 50 hosts: `crawl`, the scripted loop, and wget2 for reference."""
    with serve_folders(manuals.build_sites(manuals.fifty_manuals(), work / "sites")) as origins:
        seeds = [f"{origin}/index.html" for origin in origins]
        compare(work, runs, seeds, {"crawl": 4, "loop": 3})
        download_only(work, runs, seeds)


def https(work: Path, runs: int) -> None:
    """The same over HTTPS with gzip."""
    sites = manuals.build_sites(manuals.fifty_manuals(), work / "gzipped", compressed=True)
    with serve_folders(sites, work / "ca.pem") as origins:
        seeds = [f"{origin}/index.html" for origin in origins]
        compare(work, runs, seeds, {"crawl": 3}, f"fetch.ca_file={work / 'ca.pem'}")


def one_site(work: Path, runs: int) -> None:
    """All 50 manuals as one site, eight requests at a time."""
    sites = manuals.build_sites(manuals.fifty_manuals(), work / "sites")
    with serve_folders([work / "sites"]) as (origin,):
        seeds = [f"{origin}/{site.name}/index.html" for site in sites]
        compare(work, runs, seeds, {"crawl": 3}, "fetch.per_host=8")


def other_manuals(work: Path, runs: int) -> None:
    """Manuals that nothing was tuned on (Django, Git, SQLite), on 24 hosts."""
    with serve_folders(manuals.build_sites(manuals.OTHER_MANUALS * 8, work / "other")) as origins:
        compare(work, runs, [f"{origin}/index.html" for origin in origins], {"crawl": 4})


def compare(
    work: Path, runs: int, seeds: list[str], targets: dict[str, int], *settings: str
) -> None:
    peer: list[Usage] = []
    ours: dict[str, list[Usage]] = {way: [] for way in targets}
    for _ in range(runs):
        peer.append(run_scrapy(work, seeds))
        expected = found_by_scrapy(work)
        for way, usages in ours.items():
            usages.append(run_nutchpy(work, seeds, way, settings))
            check_same(expected, found_by_nutchpy(work / "crawl"))
    pages, links = map(len, expected)
    report("the same in every run", f"{pages:,} pages, {links:,} distinct links")
    report("Scrapy, two processes", f"{median(peer)}, {pages / median(peer).seconds:,.0f} pages/s")
    for way, usages in ours.items():
        usage = median(usages)
        ratio = median(peer).seconds / usage.seconds
        result = f"{usage}, {pages / usage.seconds:,.0f} pages/s, {ratio:.2f} times Scrapy"
        met = ratio >= targets[way] and usage.peak_bytes < 1000 * MB
        report(f"nutchpy, {way}", result, f"{targets[way]} times, under 1 GB", met)


def run_nutchpy(work: Path, seeds: list[str], way: str, settings: tuple[str, ...] = ()) -> Usage:
    shutil.rmtree(work / "crawl", ignore_errors=True)
    seed_file = work / "seeds.txt"
    seed_file.write_text("\n".join(seeds))
    options = ["--dir", str(work / "crawl"), "-Dfetch.delay=0", *(f"-D{item}" for item in settings)]
    os.sync()
    if way == "crawl":
        return measure([NUTCHPY, "crawl", seed_file, "--depth", DEPTH, "--quiet", *options])
    script = LOOP.format(nutchpy=NUTCHPY, options=" ".join(options), seeds=seed_file)
    return measure(["bash", "-c", script])


def run_scrapy(work: Path, seeds: list[str]) -> Usage:
    """Alternate seeds go to each process, which shares the pages about evenly."""
    os.sync()
    return measure(
        *([sys.executable, PEER, work / f"scrapy-{half}", 8, *seeds[half::2]] for half in (0, 1))
    )


def download_only(work: Path, runs: int, seeds: list[str]) -> None:
    if not shutil.which("wget2"):
        report("wget2", "not installed")
        return
    usages = []
    for _ in range(runs):
        shutil.rmtree(work / "wget", ignore_errors=True)
        options = [
            "-q",
            "-r",
            "-l",
            DEPTH,
            "--max-threads=8",
            "--follow-tags=a",
            "-P",
            work / "wget",
        ]
        usages.append(measure(["wget2", *options, *seeds], allowed=(0, 8)))  # 8: some 404s
    saved = sum(1 for _ in (work / "wget").rglob("*.html"))
    report("wget2, download only", f"{median(usages)}, {saved:,} pages saved")


def found_by_scrapy(work: Path) -> tuple[set[str], set[tuple[str, str]]]:
    normalize = Normalizer(Settings())  # so that the two spell addresses alike
    pages, links = set(), set()
    for path in work.glob("scrapy-?.jsonl"):
        with path.open() as lines:
            for page in map(json.loads, lines):
                pages.add(source := comparable(normalize(page["url"])))
                for target in {link for link, _ in page["links"]}:
                    try:
                        links.add((source, comparable(normalize(target))))
                    except RejectedUrlError:
                        continue
    links = {link for link in links if not link[1].endswith(AFTER_THE_END)}
    return pages, {link for link in links if link[0] != link[1]}


def found_by_nutchpy(folder: Path) -> tuple[set[str], set[tuple[str, str]]]:
    pages = duckdb.sql(f"SELECT url FROM '{folder}/segments/*/parse_text/*.parquet'")
    links = duckdb.sql(
        f"SELECT source, url FROM '{folder}/linkdb/current/*.parquet' WHERE tag = 'a'"
    )
    pairs = {(comparable(source), comparable(url)) for source, url in links.fetchall()}
    pairs = {link for link in pairs if not link[1].endswith(AFTER_THE_END)}
    return {comparable(url) for (url,) in pages.fetchall()}, {
        link for link in pairs if link[0] != link[1]
    }


def comparable(url: str) -> str:
    """`urljoin` merges slashes and drops an empty query, which browsers do not."""
    return url.replace("//", "/").removesuffix("?")


def check_same(expected: tuple[set, set], found: tuple[set, set]) -> None:
    for name, theirs, ours in zip(("pages", "links"), expected, found, strict=True):
        if theirs != ours or not ours:
            raise SystemExit(
                f"The {name} differ. Only Scrapy has {len(theirs - ours)}, such as "
                f"{sorted(theirs - ours)[:5]}; only nutchpy has {len(ours - theirs)}, such as "
                f"{sorted(ours - theirs)[:5]}."
            )

"""Whole crawls of real pages and of manuals, beside two Scrapy processes."""

import json
import os
import shutil
import sys
from pathlib import Path

import duckdb

from benchmarks import corpus, manuals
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


def real(work: Path, runs: int) -> None:
    """Real pages on 44 hosts, over HTTPS with gzip: `crawl` and the scripted loop."""
    with serve_folders(corpus.build_sites(work / "real"), work / "ca.pem") as origins:
        seeds = [f"{origin}/index.html" for origin in origins]
        targets = {"trafilatura": 8, "bare": 1.5}
        # lxml and browsers mend broken markup differently, so real pages' links differ a little.
        compare(work, runs, seeds, targets, f"fetch.ca_file={work / 'ca.pem'}", same_links=0.97)


def crawl(work: Path, runs: int) -> None:
    """The manuals on 50 hosts: `crawl`, the scripted loop, and wget2 for reference."""
    with serve_folders(manuals.build_sites(manuals.fifty_manuals(), work / "sites")) as origins:
        seeds = [f"{origin}/index.html" for origin in origins]
        compare(work, runs, seeds, {"bare": 2})
        download_only(work, runs, seeds)


def https(work: Path, runs: int) -> None:
    """The same over HTTPS with gzip."""
    sites = manuals.build_sites(manuals.fifty_manuals(), work / "gzipped", compressed=True)
    with serve_folders(sites, work / "ca.pem") as origins:
        seeds = [f"{origin}/index.html" for origin in origins]
        compare(work, runs, seeds, {"bare": 2}, f"fetch.ca_file={work / 'ca.pem'}")


def one_site(work: Path, runs: int) -> None:
    """All 50 manuals as one site, eight requests at a time."""
    sites = manuals.build_sites(manuals.fifty_manuals(), work / "sites")
    with serve_folders([work / "sites"]) as (origin,):
        seeds = [f"{origin}/{site.name}/index.html" for site in sites]
        compare(work, runs, seeds, {"bare": 2}, "fetch.per_host=8")


def other_manuals(work: Path, runs: int) -> None:
    """Manuals that nothing was tuned on (Django, Git, SQLite), on 24 hosts."""
    with serve_folders(manuals.build_sites(manuals.OTHER_MANUALS * 8, work / "other")) as origins:
        compare(work, runs, [f"{origin}/index.html" for origin in origins], {"bare": 2})


def compare(
    work: Path,
    runs: int,
    seeds: list[str],
    targets: dict[str, float],
    *settings: str,
    same_links: float = 1,
) -> None:
    """`targets` has, for each kind of peer, how many times as fast `crawl` should be."""
    usages: dict[str, list[Usage]] = {name: [] for name in (*targets, "crawl", "loop")}
    for _ in range(runs):
        for peer in targets:
            usages[peer].append(run_scrapy(work, seeds, peer))
        expected = found_by_scrapy(work)
        for way in ("crawl", "loop"):
            usages[way].append(run_nutchpy(work, seeds, way, settings))
            found = found_by_nutchpy(work / "crawl")
            check_same("pages", expected[0], found[0])
            check_same("links", expected[1], found[1], same_links)
    pages, medians = len(expected[0]), {name: median(some) for name, some in usages.items()}
    report("found by both", f"{pages:,} pages, {len(expected[1] & found[1]):,} distinct links")
    for name, usage in medians.items():
        label = f"two Scrapy processes, {name}" if name in targets else f"nutchpy, {name}"
        report(label, f"{usage}, {pages / usage.seconds:,.0f} pages/s")
    ours = medians["crawl"]
    for peer, target in targets.items():
        ratio = medians[peer].seconds / ours.seconds
        met = ratio >= target and ours.peak_bytes < 1000 * MB
        report(f"crawl against Scrapy, {peer}", f"{ratio:.2f} times", f"{target}, under 1 GB", met)
    over = medians["loop"].seconds / ours.seconds - 1
    report("the loop against crawl", f"{over:.0%} longer", "25%", over <= 0.25)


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


def run_scrapy(work: Path, seeds: list[str], kind: str) -> Usage:
    """Alternate seeds go to each process, which shares the pages about evenly."""
    os.sync()
    return measure(
        *([sys.executable, PEER, work / f"scrapy-{half}", kind, *seeds[half::2]] for half in (0, 1))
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


def check_same(name: str, theirs: set, ours: set, share: float = 1) -> None:
    if not ours or len(theirs & ours) < share * len(theirs | ours):
        raise SystemExit(
            f"The {name} differ. Only Scrapy has {len(theirs - ours)}, such as "
            f"{sorted(theirs - ours)[:5]}; only nutchpy has {len(ours - theirs)}, such as "
            f"{sorted(ours - theirs)[:5]}."
        )

"""Saved real pages with the text that a reader came for, from a folder that the user names.

NUTCHPY_CORPUS_DIR holds `real-pages.parquet`, with the columns `url`, `page_type`, `author`,
`published`, `main_content` and `html`. The published figures are from the development split of
WCXB, the Web Content Extraction Benchmark by Murrough Foley (CC-BY-4.0).
"""

import gzip
import html
import os
import re
import zlib
from collections import Counter
from itertools import cycle
from pathlib import Path

import pyarrow.parquet as pq

from nutchpy.urls.hosts import domain_of

FOLDS = 5
_HEAD = re.compile(rb"<head\b[^>]*>|(?=<body)|$", re.IGNORECASE)
_REFRESH = re.compile(rb"(?i)(http-equiv=.?)refresh")


def real_pages() -> list[dict]:
    path = Path(os.environ.get("NUTCHPY_CORPUS_DIR", "corpora")) / "real-pages.parquet"
    if not path.exists():
        raise SystemExit(f"{path} is missing. Set NUTCHPY_CORPUS_DIR; see benchmarks/corpus.py.")
    return pq.read_table(path).to_pylist()


def build_sites(folder: Path, hosts: int = 44, pages: int = 100) -> list[Path]:
    """Sites of real pages, each with an index. They are kept, and reused by later runs.

    A `<base>` leaves each page's links pointing where they did, which is outside every crawl's
    scope, so none is followed.
    """
    sites = [folder / f"{number:02d}" for number in range(hosts)]
    if (folder / ".complete").exists():
        return sites
    saved = cycle(real_pages())
    for site in sites:
        site.mkdir(parents=True, exist_ok=True)
        files = {
            "index": "".join(f'<a href="{n}.html">Page {n}</a>' for n in range(pages)).encode()
        }
        for number, page in zip(range(pages), saved, strict=False):
            base = f'<base href="{html.escape(page["url"])}"><!-- copy {site.name} -->'.encode()
            at = _HEAD.search(page["html"]).end()
            files[number] = _REFRESH.sub(rb"\1none", page["html"][:at] + base + page["html"][at:])
        for name, body in files.items():
            (site / f"{name}.html").write_bytes(body)
            (site / f"{name}.html.gz").write_bytes(gzip.compress(body, 6))
    (folder / ".complete").touch()
    return sites


def site_of(page: dict) -> str:
    return domain_of(page["url"].split("/")[2].lower())


def fold_of(page: dict) -> int:
    return zlib.crc32(site_of(page).encode()) % FOLDS


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def f1_and_recall(text: str, reference: str) -> tuple[float, float]:
    found, wanted = Counter(words(text)), Counter(words(reference))
    common = (found & wanted).total()
    return 2 * common / (found.total() + wanted.total() or 1), common / (wanted.total() or 1)

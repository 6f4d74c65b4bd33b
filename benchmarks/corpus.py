"""Saved real pages with the text that a reader came for, from a folder that the user names.

NUTCHPY_CORPUS_DIR holds `real-pages.parquet`, with the columns `url`, `page_type`, `author`,
`published`, `main_content` and `html`. The published figures are from the development split of
WCXB, the Web Content Extraction Benchmark by Murrough Foley (CC-BY-4.0).
"""

import os
import re
import zlib
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq

from nutchpy.urls.hosts import domain_of

FOLDS = 5


def real_pages() -> list[dict]:
    path = Path(os.environ.get("NUTCHPY_CORPUS_DIR", "corpora")) / "real-pages.parquet"
    if not path.exists():
        raise SystemExit(f"{path} is missing. Set NUTCHPY_CORPUS_DIR; see benchmarks/corpus.py.")
    return pq.read_table(path).to_pylist()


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

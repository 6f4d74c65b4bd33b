"""Parsing one chunk of a segment's content into its three tables."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import msgspec
import pyarrow as pa

from nutchpy import plugins, schemas
from nutchpy.config.settings import Settings
from nutchpy.db.hostdb import load_scope
from nutchpy.document import Page
from nutchpy.parsing.page import PageParser, open_parser
from nutchpy.progress import Step
from nutchpy.runtime.processes import TaskLink, TaskStoppedError
from nutchpy.storage.parquet import open_parquet, parquet_writer
from nutchpy.storage.segment import SegmentFolder
from nutchpy.storage.store import unique_name
from nutchpy.storage.tables import Table

T = TypeVar("T")

PARSE_PARTS = ("crawl_parse", "parse_data", "parse_text")
_COLUMNS = [*Page._fields, "score", "depth"]


class ChunkResult(msgspec.Struct):
    """A chunk's three files share one name, and its pages stand in the same order in two."""

    name: str
    pages: int = 0
    links: int = 0
    off_topic: int = 0
    failed: dict[str, int] = {}
    dropped: dict[str, int] = {}
    warnings: list[str] = []


@dataclass(frozen=True, slots=True)
class ParseTask:
    segment: SegmentFolder
    hostdb: Table
    settings: Settings
    topic: str  # a digest of the model, if the crawl is focused
    content: str
    row_groups: range
    checkpoint: str

    def __call__(self, link: TaskLink) -> ChunkResult:
        store = self.segment.store
        parser = _parser(msgspec.json.encode(self.settings), self.hostdb, self.topic)
        parser.resolver.dropped.clear()
        plugins.warnings.clear()
        result = ChunkResult(f"{unique_name()}.parquet")
        failed: Counter[str] = Counter()
        with ExitStack() as stack:
            content = stack.enter_context(open_parquet(store, self.content))
            writers = [
                stack.enter_context(
                    parquet_writer(
                        store, self.segment.path(part, result.name), schemas.SEGMENT_PARTS[part]
                    )
                )
                for part in PARSE_PARTS
            ]
            for index in self.row_groups:
                pages = content.read_row_group(index, _COLUMNS, use_threads=False)
                tables = _parse_pages(parser, pages, link)
                for writer, table in zip(writers, tables, strict=True):
                    writer.write_table(table)
                reasons = tables[1]["reason"].drop_null().to_pylist()
                failed.update(reasons)
                result.pages += len(pages)
                result.off_topic += tables[1]["off_topic"].combine_chunks().true_count
                result.links += len(tables[0])
                link.advance(Step(len(pages), len(reasons)))
        result.failed, result.dropped = dict(failed), dict(parser.resolver.dropped)
        result.warnings = list(plugins.warnings)
        store.write(self.checkpoint, msgspec.json.encode(result))
        return result


@lru_cache(maxsize=1)
def _parser(settings_json: bytes, hostdb: Table, topic: str) -> PageParser:
    """Kept from task to task for the links that it has resolved."""
    settings = msgspec.json.decode(settings_json, type=Settings)
    return open_parser(settings, load_scope(hostdb, settings), hostdb.store)


def _until_stopped(link: TaskLink, items: Iterator[T]) -> Iterator[T]:
    for item in items:
        if link.stop.is_set():
            raise TaskStoppedError
        yield item


def _parse_pages(parser: PageParser, pages: pa.Table, link: TaskLink) -> list[pa.Table]:
    queued: list[tuple[object, ...]] = []
    data: list[tuple[object, ...]] = []
    texts: list[tuple[object, ...]] = []
    urls, types, headers, *rest, scores, depths = (column.to_pylist() for column in pages.columns)
    stored = _until_stopped(link, map(Page, urls, types, map(dict, headers), *rest))
    results = _until_stopped(link, parser.parse_all(stored))
    for url, score, depth, parsed in zip(urls, scores, depths, results, strict=True):
        document, targets = parsed.document, parsed.links.queued
        rows = [
            (target, host, url, anchor, share, score * share, depth + 1)
            for (target, (host, anchor)), share in zip(targets.items(), parsed.shares, strict=True)
        ]
        queued += [row + parsed.leads[row[0]] for row in rows] if parsed.leads else rows
        data.append(
            (
                *(url, parsed.failure, parsed.media_type, document.title, document.description),
                *(parsed.canonical, document.language, parsed.noindex, parsed.nofollow),
                *(parsed.signature, parsed.details_digest, parsed.body_digest),
                *(document.headings, document.json_ld, document.fields, parsed.links.outlinks),
                *(parsed.relevance, parsed.off_topic),
            )
        )
        texts.append((url, parsed.text))
    return [
        schemas.to_table(rows, schemas.SEGMENT_PARTS[part])
        for part, rows in zip(PARSE_PARTS, (queued, data, texts), strict=True)
    ]

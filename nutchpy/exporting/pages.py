"""Joins chosen CrawlDB rows to their stored pages, one row group at a time."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy import schemas
from nutchpy.errors import StorageError
from nutchpy.storage.crawldb import EXPORTED
from nutchpy.storage.parquet import open_parquet
from nutchpy.storage.segment import Segment
from nutchpy.storage.sql import Sql
from nutchpy.storage.store import Store
from nutchpy.storage.tables import CRAWLDB
from nutchpy.storage.versions import Snapshot

PAGES = pa.schema(
    {
        "url": schemas.TEXT,
        "host": schemas.TEXT,
        "title": schemas.TEXT,
        "text": schemas.TEXT,
        "description": schemas.TEXT,
        "language": schemas.TEXT,
        "content_type": schemas.TEXT,
        "fetched_at": schemas.TIME,
        "digest": schemas.TEXT,
        "score": pa.float64(),
        "depth": pa.int32(),
        "metadata": schemas.TEXT_MAP,
        "headings": schemas.TEXTS,
        "json_ld": schemas.TEXTS,
    }
)
_STORED = {
    "parse_data": ["title", "description", "language", "content_type", "headings", "json_ld"],
    "parse_text": ["text"],
}


def exported_pages(snapshot: Snapshot) -> Iterator[pa.RecordBatch]:
    with snapshot.sql() as sql:
        chosen = f"""
            SELECT url, host, settled_at AS fetched_at, signature AS digest, score, depth, metadata,
                   content_segment
            FROM {snapshot.table(CRAWLDB).scan(sql)} WHERE {EXPORTED}"""
        for rows in with_stored_columns(snapshot, sql, chosen, _STORED):
            yield from rows.select(PAGES.names).cast(PAGES).to_batches()


def with_stored_columns(
    snapshot: Snapshot, sql: Sql, query: str, stored: dict[str, list[str]]
) -> Iterator[pa.Table]:
    """The rows of a query with `url` and `content_segment`, plus columns of those segments.

    The parts named in `stored` must hold their pages in the same order. Only the positions go
    through SQL, since sorting or joining texts and bodies would need memory for them all.
    """
    sql.run(f"CREATE OR REPLACE TEMP TABLE chosen AS {query}")
    counts = sql.counts("SELECT content_segment, count(*) FROM chosen GROUP BY 1")
    segments = [snapshot.segment(name) for name in sorted(counts)]
    files = [(item, index) for item in segments for index in range(len(_files(item, stored)))]
    if not files:
        return
    paths = [_files(segment, stored)[index] for segment, index in files]
    owners = [segment.name for segment, _ in files]
    sql.bind("owners", pa.table({"file": pa.arange(0, len(files)), "content_segment": owners}))
    located = sql.stream(f"""
        SELECT chosen.*, file, position
        FROM (SELECT url, file_index AS file, file_row_number AS position
              FROM {sql.scan(paths, positions=True)})
        JOIN owners USING (file) JOIN chosen USING (url, content_segment)
        ORDER BY file, position""")
    missing = sum(counts.values())
    for batch in located:
        runs, start = pc.run_end_encode(batch["file"]), 0
        for file, end in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
            segment, index = files[file]
            parts = [(segment.files(part)[index], names) for part, names in stored.items()]
            yield from _pick(snapshot.store, parts, pa.Table.from_batches([batch[start:end]]))
            start = end
        missing -= len(batch)
    if missing:
        raise StorageError(f"{missing} pages are missing from their segments. Run: nutchpy verify")


def _files(segment: Segment, stored: dict[str, list[str]]) -> list[str]:
    return segment.files(next(iter(stored)))


def _pick(
    store: Store, parts: Sequence[tuple[str, list[str]]], rows: pa.Table
) -> Iterator[pa.Table]:
    with ExitStack() as stack:
        files = [(stack.enter_context(open_parquet(store, path)), names) for path, names in parts]
        metadata = files[0][0].metadata
        sizes = [metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)]
        positions = rows["position"].to_pylist()
        first = 0
        for index, end in enumerate(accumulate(sizes)):
            last = bisect_left(positions, end)
            if last > first:
                group = rows[first:last]
                within = pc.subtract(group["position"], end - sizes[index])
                for file, names in files:
                    stored = file.read_row_group(index, names, use_threads=False).take(within)
                    for name in names:
                        group = group.append_column(name, stored[name])
                yield group
            first = last

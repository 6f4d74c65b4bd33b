"""The stream of pages behind every export and index, joined to their stored content.

Only positions go through SQL, since sorting or joining texts and bodies would need memory for them
all.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy import schemas
from nutchpy.db.crawldb.status import EXPORTED
from nutchpy.db.linkdb import gather_anchors
from nutchpy.errors import StorageError
from nutchpy.storage.parquet import open_parquet
from nutchpy.storage.segment import SegmentFolder
from nutchpy.storage.sql import Sql
from nutchpy.storage.store import Store
from nutchpy.storage.tables import CRAWLDB, FORGOTTEN, LINKDB
from nutchpy.storage.versions import Snapshot

# Columns by part of a segment. The parts must hold their pages in the same order and file names.
Stored = dict[str, list[str]]

_ROWS_AT_ONCE = 16_384


def with_stored_columns(
    snapshot: Snapshot, sql: Sql, query: str, stored: Stored
) -> Iterator[pa.Table]:
    """The rows of a query with `url` and `content_segment`, plus columns of those segments."""
    sql.run(f"CREATE OR REPLACE TEMP TABLE chosen AS {query}")
    return read_located(snapshot.store, locate(snapshot, sql, "chosen", stored), stored)


def locate(snapshot: Snapshot, sql: Sql, rows: str, stored: Stored) -> Iterator[pa.RecordBatch]:
    """A relation's rows with the `file_name` and `position` of their pages, in stored order."""
    counts = sql.counts(f"SELECT content_segment, count(*) FROM {rows} GROUP BY 1")
    part = next(iter(stored))
    segments = [snapshot.segment(name) for name in sorted(counts)]
    files = [(item, name) for item in segments for name in item.manifest.files.get(part, [])]
    missing = sum(counts.values())
    if files:
        owners = {
            "file": pa.arange(0, len(files)),
            "content_segment": [segment.name for segment, _ in files],
            "file_name": [name for _, name in files],
        }
        sql.bind("owners", pa.table(owners))
        paths = [segment.path(part, name) for segment, name in files]
        query = f"""
            SELECT r.*, file, file_name, position
            FROM (SELECT url, file_index AS file, file_row_number AS position
                  FROM {sql.scan(paths, positions=True)})
            JOIN owners USING (file) JOIN {rows} r USING (url, content_segment)
            ORDER BY file, position"""
        for batch in sql.stream(query, _ROWS_AT_ONCE):
            missing -= len(batch)
            yield batch
    if missing:
        raise StorageError(f"{missing} pages are missing from their segments. Run: nutchpy verify")


def read_located(
    store: Store, located: Iterable[pa.RecordBatch], stored: Stored
) -> Iterator[pa.Table]:
    for batch in located:
        start = 0
        for end in pc.run_end_encode(batch["file"]).run_ends.to_pylist():
            rows = pa.Table.from_batches([batch[start:end]])
            segment = SegmentFolder(store, rows["content_segment"][0].as_py())
            name = rows["file_name"][0].as_py()
            parts = [(segment.path(part, name), columns) for part, columns in stored.items()]
            yield from _pick(store, parts, rows)
            start = end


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
        "link_rank": pa.float64(),
        "depth": pa.int32(),
        "anchors": schemas.TEXTS,
        "metadata": schemas.TEXT_MAP,
        "headings": schemas.TEXTS,
    }
)
PAGES = PAGES.append(pa.field("json_ld", schemas.TEXTS, metadata=schemas.IS_JSON))
PAGES = PAGES.append(pa.field("fields", schemas.TEXT, metadata=schemas.IS_JSON))
DOCUMENTS = pa.schema([*PAGES, ("deleted", pa.bool_()), ("version", pa.int64())])

_STORED = {
    "parse_data": "title description language content_type headings json_ld fields".split(),
    "parse_text": ["text"],
}


def exported_pages(snapshot: Snapshot) -> Iterator[pa.RecordBatch]:
    with snapshot.sql() as sql:
        rows = versioned_rows(snapshot, sql)
        yield from read_pages(snapshot.store, locate_pages(snapshot, sql, rows), PAGES)


def documents(snapshot: Snapshot, since: int) -> Iterator[pa.RecordBatch]:
    """The deletions after a version of the crawl, then the pages that are new or changed."""
    with snapshot.sql() as sql:
        rows = f"(FROM {versioned_rows(snapshot, sql)} WHERE version > {since})"
        sql.bind("blank", DOCUMENTS.empty_table())
        for batch in sql.stream(f"""
            FROM blank UNION ALL BY NAME
            SELECT url, host, deleted, version FROM {rows} WHERE deleted"""):
            yield batch.cast(DOCUMENTS)
        yield from read_pages(snapshot.store, locate_pages(snapshot, sql, rows), DOCUMENTS)


def versioned_rows(snapshot: Snapshot, sql: Sql) -> str:
    """A FROM clause for each URL that is or once was exported, and when that last changed."""
    known = f"""(
        SELECT url, host, settled_at AS fetched_at, signature AS digest, score, link_rank, depth,
               metadata, content_segment, NOT {EXPORTED} AS deleted,
               if(deleted, changed_version, greatest(
                   changed_version, relinked_version, {snapshot.state.relinked_version})) AS version
        FROM {snapshot.table(CRAWLDB).scan(sql)}
        WHERE changed_version IS NOT NULL OR {EXPORTED})"""
    if not (forgotten := snapshot.table(FORGOTTEN)).rows:
        return known
    return f"""(
        FROM {known} UNION ALL BY NAME
        SELECT url, host, true AS deleted, changed_version AS version
        FROM {forgotten.scan(sql)} ANTI JOIN {known} USING (url)
        WHERE changed_version IS NOT NULL)"""


def locate_pages(snapshot: Snapshot, sql: Sql, rows: str) -> Iterator[pa.RecordBatch]:
    """For the live ones of these `versioned_rows`, all that `read_pages` needs."""
    sql.run(f"CREATE OR REPLACE TEMP TABLE chosen AS FROM {rows} WHERE NOT deleted")
    gather_anchors(snapshot.table(LINKDB), sql, "chosen")
    with_anchors = """(
        SELECT chosen.*, coalesce(a.anchors, []) AS anchors
        FROM chosen LEFT JOIN anchors a USING (url))"""
    return locate(snapshot, sql, with_anchors, _STORED)


def read_pages(
    store: Store, located: Iterable[pa.RecordBatch], schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    for rows in read_located(store, located, _STORED):
        yield from rows.select(schema.names).cast(schema).to_batches()

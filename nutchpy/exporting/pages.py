"""The one stream of documents behind every export and index."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from nutchpy import schemas
from nutchpy.exporting.stored import locate, read_located
from nutchpy.storage.crawldb import EXPORTED
from nutchpy.storage.linkdb import gather_anchors
from nutchpy.storage.sql import Sql
from nutchpy.storage.store import Store
from nutchpy.storage.tables import CRAWLDB, FORGOTTEN, LINKDB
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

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

from nutchpy.db.crawldb.status import CRAWLDB, EXPORTED
from nutchpy.db.crawldb.tombstones import FORGOTTEN
from nutchpy.db.linkdb import LINKDB, gather_anchors
from nutchpy.document import Page
from nutchpy.errors import StorageError
from nutchpy.schemas import PAGES, TEXT, conformed
from nutchpy.storage.parquet import open_parquet, read_groups
from nutchpy.storage.segment import SegmentFolder, scan_segments
from nutchpy.storage.sql import Sql, literal
from nutchpy.storage.store import Store
from nutchpy.storage.versions import Snapshot

# Columns by part of a segment. The parts must hold their pages in the same order and file names.
Stored = dict[str, list[str]]

_ROWS_AT_ONCE = 16_384
_COMPARED_CHARACTERS = 100_000


def with_stored_columns(
    snapshot: Snapshot, sql: Sql, query: str, stored: Stored
) -> Iterator[pa.Table]:
    """The rows of a query with `url` and `content_segment`, plus columns of those segments."""
    return read_located(snapshot.store, locate(snapshot, sql, sql.temp(query), stored), stored)


def load_texts(snapshot: Snapshot, sql: Sql, pages: str) -> str:
    """A relation of `url` and `content_segment` with each page's `title` and the start of its
    `text`.
    """
    texts = sql.temp("SELECT '' AS url, '' AS content_segment, '' AS title, '' AS text LIMIT 0")
    stored = {"parse_data": ["title"], "parse_text": ["text"]}
    located = list(locate(snapshot, sql, sql.temp(f"FROM {pages}"), stored))
    for rows in read_located(snapshot.store, located, stored):
        sql.run(f"""
            INSERT INTO {texts} SELECT url, content_segment, title, text[:{_COMPARED_CHARACTERS}]
            FROM {sql.bind(rows, f"{texts}_batch")}""")
    return texts


def locate(snapshot: Snapshot, sql: Sql, rows: str, stored: Stored) -> Iterator[pa.RecordBatch]:
    """A relation's rows with the `file_name` and `position` of their pages, in stored order."""
    counts = sql.counts(f"SELECT content_segment, count(*) FROM {rows} GROUP BY 1")
    missing = sum(counts.values())
    if missing:
        places = _places(snapshot, sql, sorted(counts), next(iter(stored)))
        query = f"""
            SELECT r.*, file, file_name, position FROM {places}
            JOIN {rows} r USING (url, content_segment) ORDER BY file, position"""
        for batch in sql.stream(query, _ROWS_AT_ONCE):
            missing -= len(batch)
            yield batch
    if missing:
        raise StorageError(f"{missing} pages are missing from their segments. Run: nutchpy verify")


def _places(snapshot: Snapshot, sql: Sql, names: list[str], part: str) -> str:
    """A relation of where each `url` of these segments stands in one part of them."""
    segments = map(snapshot.segment, names)
    files = [(item, name) for item in segments for name in item.manifest.files.get(part, [])]
    if not files:
        raise StorageError("pages are missing from their segments. Run: nutchpy verify")
    owners = {
        "file": pa.arange(0, len(files)),
        "content_segment": [segment.name for segment, _ in files],
        "file_name": [name for _, name in files],
    }
    paths = [segment.path(part, name) for segment, name in files]
    return f"""(
        FROM (SELECT url, file_index AS file, file_row_number AS position FROM {sql.scan(paths)})
        JOIN {sql.bind(pa.table(owners))} USING (file))"""


RESPONSES = {"content": list(Page._fields[1:])}  # the stored columns that `pages_in` needs


def pages_in(rows: pa.Table) -> Iterator[Page]:
    """Rows of a segment's content as responses, copied out of Arrow one at a time."""
    urls, types, headers, truncated, served_from = (
        rows[name].to_pylist() for name in Page._fields if name != "body"
    )
    bodies = (body.as_py() for body in rows["body"])
    return map(Page, urls, types, map(dict, headers), bodies, truncated, served_from, strict=True)


def read_bodies(store: Store, rows: pa.RecordBatch) -> Iterator[Page]:
    """The responses behind rows that were located with `BODY_PLACES`, in the order of storage."""
    places = rows.select(["url", "content_segment", *_BODY_PLACE])
    places = places.rename_columns(["url", "content_segment", "file", "file_name", "position"])
    ordered = places.sort_by([("file", "ascending"), ("position", "ascending")])
    for stored in read_located(store, [ordered], RESPONSES):
        yield from pages_in(stored)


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
                for file, names in (item for item in files if item[1]):
                    stored = read_groups(file, [index], names).take(within)
                    for name in names:
                        group = group.append_column(name, stored[name])
                yield group
            first = last


# A page's columns, by where they are stored. An exported column is in `_OF_CRAWLDB` or `_STORED`.
_RENAMED = {"fetched_at": "settled_at", "digest": "signature"}
_OF_CRAWLDB = "url host fetched_at digest score link_rank depth metadata".split()
_SELECTED = ", ".join(f"{_RENAMED.get(name, name)} AS {name}" for name in _OF_CRAWLDB)
_STORED = {
    "parse_data": """
        title description language content_type headings json_ld fields author published modified
    """.split(),
    "parse_text": ["text"],
}
CHANGE = pa.schema({"deleted": pa.bool_(), "version": pa.int64()})
DOCUMENTS = pa.schema([*PAGES, *CHANGE])
_BODY_PLACE = {"body_file": pa.int64(), "body_file_name": TEXT, "body_position": pa.int64()}
# A stream that has these columns too can be given to `read_bodies`.
BODY_PLACES = pa.schema({"content_segment": TEXT, "text_settings": TEXT} | _BODY_PLACE)


def pages_view(snapshot: Snapshot, sql: Sql) -> str:
    """The exported pages as a relation for users' SQL, with `relevance` and `outlinks`."""
    stored = _STORED | {"parse_data": [*_STORED["parse_data"], "outlinks"]}
    parts = "".join(
        f"""JOIN (SELECT url, segment, {", ".join(names)}
                  FROM {scan_segments(sql, snapshot.segments(), part)}) USING (url, segment)"""
        for part, names in stored.items()
    )
    columns = ", ".join(name for name in PAGES.names if name != "anchors")
    return f"""(
        SELECT {columns}, relevance, outlinks FROM (
            SELECT {_SELECTED}, relevance, content_segment AS segment
            FROM {snapshot.table(CRAWLDB).scan(sql)} WHERE {EXPORTED}) {parts})"""


def exported_pages(
    snapshot: Snapshot, schema: pa.Schema = PAGES, url: str | None = None
) -> Iterator[pa.RecordBatch]:
    with snapshot.sql() as sql:
        rows = versioned_rows(snapshot, sql)
        rows = f"(FROM {rows} WHERE url = {literal(url)})" if url else rows
        yield from read_pages(snapshot.store, locate_pages(snapshot, sql, rows, schema), schema)


def documents(
    snapshot: Snapshot, since: int, schema: pa.Schema = DOCUMENTS
) -> Iterator[pa.RecordBatch]:
    """The deletions after a version of the crawl, then the pages that are new or changed."""
    with snapshot.sql() as sql:
        rows = versioned_rows(snapshot, sql, counts_links="anchors" in schema.names)
        rows = f"(FROM {rows} WHERE version > {since})"
        for batch in sql.stream(f"SELECT url, host, deleted, version FROM {rows} WHERE deleted"):
            yield from conformed(pa.table(batch), schema).to_batches()
        yield from read_pages(snapshot.store, locate_pages(snapshot, sql, rows, schema), schema)


def versioned_rows(snapshot: Snapshot, sql: Sql, counts_links: bool = True) -> str:
    """A relation for each URL that is or once was exported, and when that last changed.

    With `counts_links`, other anchor texts or another link rank are a change too.
    """
    known = f"""(
        SELECT {_SELECTED}, content_segment, NOT {EXPORTED} AS deleted,
               if(deleted OR NOT {counts_links}, changed_version, greatest(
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


def locate_pages(
    snapshot: Snapshot, sql: Sql, rows: str, schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    """Find where the live pages among these `versioned_rows` are stored, for `read_pages`."""
    live = sql.temp(f"FROM {rows} WHERE NOT deleted")
    if "body_file" in schema.names and sql.count(live):
        names = [name for (name,) in sql.rows(f"SELECT DISTINCT content_segment FROM {live}")]
        live = sql.temp(f"""
            SELECT p.*, file AS body_file, file_name AS body_file_name, position AS body_position
            FROM {live} p JOIN {_places(snapshot, sql, names, "content")}
            USING (url, content_segment)""")
    if "anchors" in schema.names:
        live = f"""(
            SELECT p.*, coalesce(a.anchors, []) AS anchors FROM {live} p
            LEFT JOIN {gather_anchors(snapshot.table(LINKDB), sql, live)} a USING (url))"""
    return locate(snapshot, sql, live, _STORED)


def read_pages(
    store: Store, located: Iterable[pa.RecordBatch], schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    wanted = {
        part: [name for name in names if name in schema.names] for part, names in _STORED.items()
    }
    if "text_settings" in schema.names:
        wanted["parse_data"].append("text_settings")
    for rows in read_located(store, located, wanted):
        yield from rows.select(schema.names).cast(schema).to_batches()

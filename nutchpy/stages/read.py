"""readdb, readlinkdb and readseg: statistics, one URL, or a dump."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy import schedule, schemas
from nutchpy.errors import UsageError
from nutchpy.reports import CrawlDbStats, LinkDbStats, add_counts
from nutchpy.seeds.lines import typed_url
from nutchpy.storage.crawldb import EXPORTED, check_status
from nutchpy.storage.due import unfinished_segments
from nutchpy.storage.parquet import read_row_groups, rows_where
from nutchpy.storage.segment import Segment
from nutchpy.storage.tables import CRAWLDB, LINKDB, TABLES
from nutchpy.storage.versions import Snapshot
from nutchpy.urls.hosts import host_of, site_of

SCHEMAS = {kind.name: kind.schema for kind in TABLES} | schemas.SEGMENT_PARTS
SEGMENT_LIST = pa.schema(
    {"segment": schemas.TEXT, "urls": pa.int64(), "stage": schemas.TEXT, "waits_for": schemas.TEXT}
)


@dataclass(frozen=True, slots=True)
class Selection:
    """Rows of a database, or of one part of a segment."""

    table: str
    segment: str | None = None
    url: str | None = None
    status: str | None = None
    regex: str | None = None

    def __post_init__(self) -> None:
        if self.table not in SCHEMAS:
            raise UsageError(
                f"there is no table {self.table!r}. Choose from: {', '.join(SCHEMAS)}."
            )

    @property
    def schema(self) -> pa.Schema:
        return SCHEMAS[self.table]


def select(snapshot: Snapshot, selection: Selection) -> Iterator[pa.RecordBatch]:
    """In the order of the table's key, or for a segment as stored."""
    key = selection.schema.names[0]
    value = selection.url
    if value is not None:
        value = typed_url(snapshot.settings, value)
        value = site_of(host_of(value)) if key == "host" else value
    check_status(selection.status)
    paths = _paths(snapshot, selection, value)
    store = snapshot.store
    for rows in rows_where(store, paths, key, value) if value else read_row_groups(store, paths):
        if selection.status:
            rows = rows.filter(pc.equal(rows["status"], selection.status))
        if selection.regex:
            rows = rows.filter(_matches(rows[key], selection.regex))
        yield from rows.cast(selection.schema).to_batches()


def files_of(snapshot: Snapshot, selection: Selection) -> list[str]:
    return [snapshot.store.location(path) for path in _paths(snapshot, selection, None)]


def _paths(snapshot: Snapshot, selection: Selection, value: str | None) -> list[str]:
    for kind in TABLES:
        if kind.name == selection.table:
            table = snapshot.table(kind)
            return table.paths_holding([value]) if value else table.paths
    if selection.segment:
        segments = [snapshot.segment(selection.segment)]
    else:
        segments = _segments_with(snapshot, value) if value else snapshot.segments()
    return [path for segment in segments for path in segment.files(selection.table)]


def _segments_with(snapshot: Snapshot, url: str) -> list[Segment]:
    """The one with a URL's content, or else with its last attempt, or else the unfinished ones."""
    for rows in snapshot.table(CRAWLDB).rows_of(url):
        if name := rows["content_segment"][0].as_py():
            return [snapshot.segment(name)]
        if tried := rows["fetched_at"][0].value:
            return [
                segment
                for segment in snapshot.segments()
                if segment.state.fetched_from <= tried <= segment.state.fetched_until
            ]
    return unfinished_segments(snapshot)


def _matches(values: pa.ChunkedArray, regex: str) -> pa.ChunkedArray:
    try:
        return pc.match_substring_regex(values, regex)
    except pa.ArrowInvalid as error:
        raise UsageError(f"fix the pattern {regex!r}: {error}.") from None


def list_segments(snapshot: Snapshot, reference: str | None) -> pa.Table:
    rows = []
    for segment in [snapshot.segment(reference)] if reference else snapshot.segments():
        state = segment.state
        rows.append((segment.name, state.urls, state.stage, " ".join(state.waits_for()) or None))
    return schemas.to_table(rows, SEGMENT_LIST)


def crawldb_stats(snapshot: Snapshot) -> CrawlDbStats:
    crawldb = snapshot.table(CRAWLDB)
    with snapshot.sql() as sql:
        groups = sql.rows(f"""
            SELECT status, reason, depth, count(*), min(score), max(score),
                   count_if({EXPORTED}), count_if({schedule.is_due(snapshot.settings, time.time())})
            FROM {crawldb.scan(sql)} GROUP BY ALL ORDER BY depth, status, reason""")
        hosts = sql.value(f"""
            SELECT count(DISTINCT site(host))
            FROM (SELECT DISTINCT host FROM {crawldb.scan(sql)})""")

    def tally(column: int) -> dict[str, int]:
        return add_counts(
            *({str(row[column]): row[3]} for row in groups if row[column] is not None)
        )

    return CrawlDbStats(
        version=snapshot.state.version,
        urls=crawldb.rows,
        hosts=hosts,
        due=sum(row[7] or 0 for row in groups),
        exportable=sum(row[6] for row in groups),
        min_score=min((row[4] for row in groups), default=None),
        max_score=max((row[5] for row in groups), default=None),
        statuses=tally(0),
        reasons=tally(1),
        depths=dict(sorted(tally(2).items(), key=lambda item: int(item[0]))),
    )


def linkdb_stats(snapshot: Snapshot) -> LinkDbStats:
    linkdb = snapshot.table(LINKDB)
    with snapshot.sql() as sql:
        groups = sql.rows(f"""
            SELECT tag, count(*), count_if(nofollow) FROM {linkdb.scan(sql)}
            GROUP BY 1 ORDER BY 1""")
    return LinkDbStats(
        links=linkdb.rows,
        nofollow=sum(nofollow for _, _, nofollow in groups),
        tags=add_counts({tag: count for tag, count, _ in groups}),
    )

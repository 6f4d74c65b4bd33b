"""The reading commands: readdb, readlinkdb, readseg, readhostdb and changes."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy import schemas
from nutchpy.clock import micros
from nutchpy.config.units import parse_moment
from nutchpy.db.catalog import TABLES
from nutchpy.db.crawldb import schedule
from nutchpy.db.crawldb.schedule import unfinished_segments
from nutchpy.db.crawldb.status import CRAWLDB, EXPORTED, INDEXABLE, STATUSES, check_status
from nutchpy.db.crawldb.tombstones import FORGOTTEN
from nutchpy.db.hostdb import HOSTDB, is_postponed
from nutchpy.db.linkdb import IS_EDGE, LINKDB
from nutchpy.errors import UsageError
from nutchpy.reports import CrawlDbStats, HostDbStats, LinkDbStats, add_counts
from nutchpy.seeds.lines import typed_url
from nutchpy.storage.parquet import read_row_groups, rows_where
from nutchpy.storage.segment import Segment, is_segment_name, time_in_name
from nutchpy.storage.sql import Sql, one_of
from nutchpy.storage.versions import Snapshot
from nutchpy.urls.hosts import host_of, site_of
from nutchpy.urls.normalize import site_named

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
        if self.status and "status" not in self.schema.names:
            raise UsageError(f"{self.table} has no status to choose by. Leave that out.")

    @property
    def schema(self) -> pa.Schema:
        return SCHEMAS[self.table]


def select(snapshot: Snapshot, selection: Selection) -> Iterator[pa.RecordBatch]:
    """Read the selected rows: in the order of the table's key, or for a segment as stored."""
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
        if kind := next((kind for kind in TABLES if kind.name == selection.table), None):
            rows = snapshot.table(kind).completed(rows)
        yield from schemas.conformed(rows, selection.schema).to_batches()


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
        rows.append(
            {
                "segment": segment.name,
                "urls": state.urls,
                "stage": state.stage,
                "waits_for": " ".join(state.waits_for()) or None,
            }
        )
    return schemas.to_table(rows, SEGMENT_LIST)


def rows_of_site(snapshot: Snapshot, sql: Sql, site: str | None) -> str:
    """A relation of the CrawlDB's rows on one site, or of all."""
    crawldb = snapshot.table(CRAWLDB).scan(sql)
    return f"(FROM {crawldb} WHERE {_has_host(site_named(site))})" if site else crawldb


def _has_host(site: str) -> str:
    return f"host IN {one_of(site, f'www.{site}')}"


def crawldb_stats(snapshot: Snapshot, site: str | None) -> CrawlDbStats:
    with snapshot.sql() as sql:
        crawldb = rows_of_site(snapshot, sql, site)
        groups = sql.rows(f"""
            SELECT status, reason, depth, count(*), min(score), max(score),
                   count_if({EXPORTED}), count_if({schedule.is_due(snapshot.settings, time.time())})
            FROM {crawldb} GROUP BY ALL ORDER BY depth, status, reason""")
        hosts = sql.value(f"""
            SELECT count(DISTINCT site(host))
            FROM (SELECT DISTINCT host FROM {crawldb})""")

    def tally(column: int) -> dict[str, int]:
        return add_counts(
            *({str(row[column]): row[3]} for row in groups if row[column] is not None)
        )

    return CrawlDbStats(
        version=snapshot.state.version,
        urls=sum(row[3] for row in groups),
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


_OWN = [field for field in schemas.HOSTDB if field.name not in ("robots", "revision", "updated_at")]
HOSTS = pa.schema([*_OWN, *((name, pa.int64()) for name in ("urls", *STATUSES))])


def hosts(snapshot: Snapshot, name: str | None) -> Iterator[pa.RecordBatch]:
    """Hosts that are only queued so far are listed too."""
    wanted = "true"
    if name is not None:
        site = site_of(host_of(typed_url(snapshot.settings, name)))
        wanted = _has_host(site)
    counts = ", ".join(f"count_if(status = '{status}') AS {status}" for status in STATUSES)
    with snapshot.sql() as sql:
        for batch in sql.stream(f"""
            SELECT {", ".join(HOSTS.names)} FROM (
                FROM {snapshot.table(HOSTDB).scan(sql)} WHERE {wanted}
            ) FULL JOIN (
                SELECT site(host) AS host, count(*) AS urls, {counts}
                FROM {snapshot.table(CRAWLDB).scan(sql)} WHERE {wanted} GROUP BY 1
            ) USING (host) ORDER BY host"""):
            yield batch.cast(HOSTS)


def hostdb_stats(snapshot: Snapshot) -> HostDbStats:
    hostdb = snapshot.table(HOSTDB)
    with snapshot.sql() as sql:
        ((in_scope, delayed, requests, failures),) = sql.rows(f"""
            SELECT count(scope), count(crawl_delay), sum(requests), sum(failures)
            FROM {hostdb.scan(sql)}""")
        postponed = sql.counts(f"""
            SELECT postponed_reason, count(*) FROM {hostdb.scan(sql)}
            WHERE {is_postponed(time.time())} GROUP BY 1""")
    return HostDbStats(
        hosts=hostdb.rows,
        in_scope=in_scope,
        with_crawl_delay=delayed,
        requests=requests or 0,
        failures=failures or 0,
        postponed=postponed,
    )


CHANGES = pa.schema(
    [
        ("change", schemas.TEXT),
        *(schemas.CRAWLDB.field(name) for name in ("url", "changed_at", "status", "redirect_to")),
    ]
)


def changes(snapshot: Snapshot, since: str | datetime | None) -> Iterator[pa.RecordBatch]:
    """How the export differs from what it was. A new copy that was left out is no change."""
    start = f"make_timestamptz({_start(snapshot, since)}::BIGINT)"
    with snapshot.sql() as sql:
        crawldb = snapshot.table(CRAWLDB).scan(sql)
        for batch in sql.stream(f"""
            SELECT CASE WHEN NOT is_exported THEN 'gone'
                        WHEN export_since >= {start} THEN 'new' ELSE 'changed' END AS change,
                   url, if(change = 'changed', changed_at, export_since) AS changed_at, status,
                   redirect_to
            FROM (SELECT *, {EXPORTED} AS is_exported FROM {crawldb})
            WHERE (export_since >= {start} OR is_exported AND changed_at >= {start})
                AND NOT ({INDEXABLE} AND NOT is_exported AND first_fetched_at >= {start})
            UNION ALL
            SELECT 'gone', url, export_since, NULL, NULL
            FROM {snapshot.table(FORGOTTEN).scan(sql)} f
            ANTI JOIN (FROM {crawldb} WHERE export_since IS NOT NULL) USING (url)
            WHERE f.export_since >= {start} ORDER BY url"""):
            yield batch.cast(CHANGES)


def _start(snapshot: Snapshot, since: str | datetime | None) -> int:
    if since is None:
        return snapshot.state.run_began
    name = os.path.basename(os.path.normpath(since)) if isinstance(since, str) else ""
    if not is_segment_name(name):
        return micros(parse_moment(since, "since", -1))
    segment = snapshot.state.segments.get(name)
    if fetched_until := segment.fetched_until if segment else snapshot.state.removed.get(name):
        return fetched_until + 1
    try:  # pruned long ago, or never fetched
        return micros(time_in_name(name).timestamp())
    except ValueError:
        raise UsageError(f"{name} is not a segment. List them with: nutchpy readseg") from None


EDGES = pa.schema({"source": schemas.TEXT, "target": schemas.TEXT, "weight": pa.int64()})
_MAY_LEAVE_HOST = "authority_of(source) <> authority_of(url)"


def graph(snapshot: Snapshot, level: str) -> Iterator[pa.RecordBatch]:
    """The weight of an edge between hosts counts the pairs of pages behind it."""
    if level not in ("page", "host"):
        raise UsageError(f"there is no graph {level!r}. Choose page or host.")
    with snapshot.sql() as sql:
        # Most links stay on their host, and are cheap to leave out early.
        counts = IS_EDGE if level == "page" else f"{IS_EDGE} AND {_MAY_LEAVE_HOST}"
        ranges = snapshot.table(LINKDB).ranges(sql)
        pairs = [f"(SELECT DISTINCT source, url FROM {links} WHERE {counts})" for links in ranges]
        queries = [
            f"SELECT source, url AS target, 1 AS weight FROM {some} ORDER BY 2, 1" for some in pairs
        ]
        for query in queries if level == "page" else [_between_hosts(sql, pairs)]:
            for batch in sql.stream(query):
                yield batch.cast(EDGES)


def _between_hosts(sql: Sql, pairs: list[str]) -> str:
    edges = sql.temp("SELECT '' AS source, '' AS target, 0::BIGINT AS weight LIMIT 0")
    for some in pairs:
        sql.run(f"""
            INSERT INTO {edges} SELECT site(source), site(target), weight FROM (
                SELECT host_of(source) AS source, host_of(url) AS target, count(*) AS weight
                FROM {some} GROUP BY 1, 2)""")
    return f"""
        SELECT source, target, sum(weight) AS weight FROM {edges} WHERE source <> target
        GROUP BY ALL ORDER BY ALL"""

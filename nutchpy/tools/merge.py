"""mergesegs and prune: reclaim the space of content that no page needs any more."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import pyarrow as pa

from nutchpy.clock import micros
from nutchpy.config.settings import MB
from nutchpy.db.crawldb.status import CRAWLDB
from nutchpy.errors import StageOrderError, StorageError
from nutchpy.reasons import Status
from nutchpy.reports import DRY_RUN_NOTE, ReclaimReport, add_counts
from nutchpy.runtime.delegation import delegated
from nutchpy.schemas import SEGMENT_PARTS
from nutchpy.storage.parquet import parquet_writer, read_row_groups
from nutchpy.storage.rewrite import is_among, rewrite, set_columns
from nutchpy.storage.segment import Manifest, Segment, SegmentFolder, in_batches, scan_segments
from nutchpy.storage.sql import Sql, one_of
from nutchpy.storage.state import SegmentState
from nutchpy.storage.store import unique_name
from nutchpy.storage.versions import Writer

_ROW_GROUP_BYTES = 2 * MB
_FILE_BYTES = 64 * MB
_KEPT_ASIDE = "if(lost_at IS NULL, NULL, aside_segment)"  # of a page that is held, or lately lost
# The last two are read side by side, so their row groups must stay alike.
_COPIED_TOGETHER = (
    ["crawl_generate"],
    ["crawl_fetch"],
    ["content"],
    ["crawl_parse"],
    ["parse_data", "parse_text"],
)


@delegated
def mergesegs(writer: Writer, named: list[Segment] | None) -> ReclaimReport:
    for segment in named or []:
        if waits := segment.state.waits_for():
            raise StageOrderError(f"segment {segment.name} is unfinished. Run: nutchpy {waits[0]}")
    segments, kept = _finished(writer) if named is None else (named, {})
    if len(segments) == 1 and not named and not _is_mostly_stale(segments[0], _live_pages(writer)):
        return ReclaimReport(notes=["There is only one finished segment."])
    return _merge(writer, segments, _live_pages(writer)) + ReclaimReport(kept=kept)


@delegated
def prune(writer: Writer, older_than: float, dry_run: bool) -> ReclaimReport:
    """Remove segments with no live page, and rewrite those in which most pages are outdated."""
    finished, kept = _finished(writer)
    live = _live_pages(writer)
    cutoff = micros(time.time() - older_than)
    old = [
        segment for segment in finished if not older_than or segment.state.fetched_until <= cutoff
    ]
    dead = [segment for segment in old if segment.name not in live]
    stale = [item for item in old if item.name in live and _is_mostly_stale(item, live)]
    counts = {"too_recent": len(finished) - len(old), "in_use": len(old) - len(dead) - len(stale)}
    report = ReclaimReport(
        removed=[segment.name for segment in dead],
        bytes_freed=_bytes(dead),
        kept=add_counts(kept, counts),
    )
    if dry_run:
        names = [segment.name for segment in stale]
        return report + ReclaimReport(merged=names, notes=[DRY_RUN_NOTE])
    if dead:
        for segment in dead:
            writer.remove_segment(segment)
        writer.commit()
    return report + _merge(writer, stale, live)


def _finished(writer: Writer) -> tuple[list[Segment], dict[str, int]]:
    segments = writer.segments()
    waits = [segment.state.waits_for() for segment in segments]
    finished = [segment for segment, stages in zip(segments, waits, strict=True) if not stages]
    return finished, add_counts(*({f"waits_for_{stages[0]}": 1} for stages in waits if stages))


def _live_pages(writer: Writer) -> dict[str, int]:
    """How many pages each segment is needed for: as their content, or for what is set aside."""
    with writer.sql() as sql:
        return sql.counts(f"""
            SELECT segment, count(*) FROM (
                SELECT unnest([content_segment, {_KEPT_ASIDE}]) AS segment
                FROM {writer.table(CRAWLDB).scan(sql)})
            WHERE segment IS NOT NULL GROUP BY 1""")


def _is_mostly_stale(segment: Segment, live: dict[str, int]) -> bool:
    return 2 * live.get(segment.name, 0) <= segment.row_count("content")


def _bytes(segments: list[Segment]) -> int:
    return sum(
        item.store.size(path)
        for item in segments
        for part in SEGMENT_PARTS
        for path in item.files(part)
    )


def _merge(writer: Writer, segments: list[Segment], live: dict[str, int]) -> ReclaimReport:
    report = ReclaimReport()
    for batch in in_batches(segments, {item.name: live.get(item.name, 0) for item in segments}):
        size = _bytes(batch)
        merged = _merge_batch(writer, batch)
        report += ReclaimReport(
            merged=[segment.name for segment in batch],
            into=[segment.name for segment in merged],
            bytes_freed=max(size - _bytes(merged), 0),
        )
    return report


def _merge_batch(writer: Writer, batch: list[Segment]) -> list[Segment]:
    """Keep each page's content, and the last attempt of a URL that has none.

    What is set aside for a page goes into a second segment, since a segment has a URL only once.
    """
    names, merged = one_of(*(segment.name for segment in batch)), []
    with writer.sql() as sql:
        crawldb = writer.table(CRAWLDB).scan(sql)
        aside = sql.temp(f"""
            SELECT url, aside_segment AS segment, true AS is_named FROM {crawldb}
            WHERE {_KEPT_ASIDE} IN {names}""")
        kept = sql.temp(f"""
            SELECT url, content_segment AS segment, true AS is_named FROM {crawldb}
            WHERE content_segment IN {names}
            UNION ALL
            SELECT url, segment, false FROM {scan_segments(sql, batch, "crawl_fetch")}
            SEMI JOIN (FROM {crawldb} WHERE content_segment IS NULL AND held_runs IS NULL)
            USING (url, fetched_at) WHERE status <> '{Status.FETCHED}'""")
        if sql.count(aside):
            merged.append(_move(writer, sql, batch, aside, "aside_segment"))
            merged[0].state.has_withheld = True
        if sql.count(kept) or not merged:
            merged.append(_move(writer, sql, batch, kept, "content_segment"))
            pages = sql.count(f"(FROM {kept} WHERE is_named)")
            if any(merged[-1].row_count(part) != pages for part in ("content", "parse_text")):
                raise StorageError(
                    "some pages are missing from their segments. Run: nutchpy verify"
                )
    for segment in batch:
        writer.remove_segment(segment)
    writer.state.segments |= {segment.name: segment.state for segment in merged}
    writer.commit()
    return merged


def _move(writer: Writer, sql: Sql, batch: list[Segment], kept: str, column: str) -> Segment:
    """Copy the `kept` rows to a new segment, and point the CrawlDB's `column` at it."""
    groups = sql.table(f"SELECT segment, list(url ORDER BY url) AS urls FROM {kept} GROUP BY 1")
    urls = dict(
        zip(groups["segment"].to_pylist(), (item.values for item in groups["urls"]), strict=True)
    )
    target = writer.new_segment()
    sources = [(segment, urls[segment.name]) for segment in batch if segment.name in urls]
    files: dict[str, list[str]] = {}
    for parts in _COPIED_TOGETHER:
        names = _copy(sources, target, parts)
        files |= {part: list(names) for part in parts}
    moved = sql.stream(
        f"SELECT url, '{target.name}' AS {column} FROM {kept} WHERE is_named ORDER BY url"
    )
    rewrite(writer, CRAWLDB, moved, set_columns)
    state = SegmentState(
        target.save_manifest(Manifest(files)),
        "parsed",
        urls=sum(map(len, urls.values())),
        fetched_from=min(segment.state.fetched_from for segment in batch),
        fetched_until=max(segment.state.fetched_until for segment in batch),
        revision=1,
        updated=1,
        inverted=1,
    )
    return Segment(target.store, target.name, state)


def _copy(
    sources: list[tuple[Segment, pa.Array]], target: SegmentFolder, parts: Sequence[str]
) -> list[str]:
    """Copy the rows of the given URLs. Returns the new files' names, which the parts share."""
    names: list[str] = []
    written = _FILE_BYTES
    with ExitStack() as files:
        for group in _kept_groups(sources, parts):
            if written >= _FILE_BYTES:
                files.close()
                names.append(f"{unique_name()}.parquet")
                paths = [(target.path(part, names[-1]), SEGMENT_PARTS[part]) for part in parts]
                writers = [
                    files.enter_context(parquet_writer(target.store, *item)) for item in paths
                ]
                written = 0
            for writer, rows in zip(writers, group, strict=True):
                writer.write_table(rows)
                written += rows.nbytes
    return names


def _kept_groups(
    sources: list[tuple[Segment, pa.Array]], parts: Sequence[str]
) -> Iterator[list[pa.Table]]:
    key = "source" if parts[0] == "crawl_parse" else "url"
    pending: list[list[pa.Table]] = []
    size = 0
    for segment, urls in sources:
        streams = [
            read_row_groups(segment.store, segment.files(part), SEGMENT_PARTS[part].names)
            for part in parts
        ]
        for tables in zip(*streams, strict=True):
            wanted = is_among(tables[0][key], urls)
            if wanted.true_count:
                pending.append(
                    [
                        rows.filter(wanted).cast(SEGMENT_PARTS[part])
                        for part, rows in zip(parts, tables, strict=True)
                    ]
                )
                size += sum(rows.nbytes for rows in pending[-1])
            if size >= _ROW_GROUP_BYTES:
                yield list(map(pa.concat_tables, zip(*pending, strict=True)))
                pending, size = [], 0
    if pending:
        yield list(map(pa.concat_tables, zip(*pending, strict=True)))

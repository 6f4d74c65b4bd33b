"""changes: the pages that are new, changed or gone since a segment or a moment."""

import os
from collections.abc import Iterator
from datetime import datetime

import pyarrow as pa

from nutchpy import schemas
from nutchpy.clock import micros
from nutchpy.config.units import parse_moment
from nutchpy.errors import UsageError
from nutchpy.storage.segment import is_segment_name, time_in_name
from nutchpy.storage.tables import CRAWLDB
from nutchpy.storage.versions import Snapshot

CHANGES = pa.schema(
    [
        ("change", schemas.TEXT),
        *(schemas.CRAWLDB.field(name) for name in ("url", "changed_at", "status", "redirect_to")),
    ]
)


def changes(snapshot: Snapshot, since: str | datetime | None) -> Iterator[pa.RecordBatch]:
    start = f"make_timestamptz({_start(snapshot, since)}::BIGINT)"
    with snapshot.sql() as sql:
        for batch in sql.stream(f"""
            SELECT CASE WHEN content_segment IS NULL THEN 'gone'
                        WHEN live_since >= {start} THEN 'new' ELSE 'changed' END AS change,
                   url, changed_at, status, redirect_to
            FROM {snapshot.table(CRAWLDB).scan(sql)} WHERE changed_at >= {start} ORDER BY url"""):
            yield batch.cast(CHANGES)


def _start(snapshot: Snapshot, since: str | datetime | None) -> int:
    if since is None:
        return snapshot.state.run_began
    name = os.path.basename(os.path.normpath(since)) if isinstance(since, str) else ""
    if not is_segment_name(name):
        return micros(parse_moment(since, "--since", -1))
    segment = snapshot.state.segments.get(name)
    if fetched_until := segment.fetched_until if segment else snapshot.state.removed.get(name):
        return fetched_until + 1
    try:  # pruned long ago, or never fetched
        return micros(time_in_name(name).timestamp())
    except ValueError:
        raise UsageError(f"{name} is not a segment. List them with: nutchpy readseg") from None

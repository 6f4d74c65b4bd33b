"""One task's share of a fetch list, kept in Arrow so that a long one stays small."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy import schemas
from nutchpy.storage.parquet import read_row_groups
from nutchpy.storage.segment import Segment, SegmentFolder
from nutchpy.urls.hosts import domain_of, site_of

_ROWS_AT_ONCE = 32


class Entry(NamedTuple):
    url: str
    host: str
    score: float
    depth: int
    etag: str | None = None
    last_modified: str | None = None


def finished_rows(
    segment: SegmentFolder, columns: list[str] | None = None, part: str = "crawl_fetch"
) -> Iterator[pa.Table]:
    """What a fetch has sealed so far."""
    return read_row_groups(segment.store, segment.written_paths(part), columns)


def tally(values: pa.ChunkedArray) -> dict[str, int]:
    counts = pc.value_counts(values.drop_null())
    return dict(zip(*(counts.field(index).to_pylist() for index in (0, 1)), strict=True))


def _passed_over(entries: pa.Table, is_done: pa.ChunkedArray) -> set[str]:
    """The unfinished URLs that stand before a finished one of their host."""
    rows = entries.select(["url", "host"]).append_column("place", pa.arange(0, len(entries)))
    last = rows.filter(is_done).group_by("host").aggregate([("place", "max")])
    waiting = rows.filter(pc.invert(is_done)).join(last, "host", join_type="inner")
    return set(waiting.filter(pc.field("place") < pc.field("place_max"))["url"].to_pylist())


class FetchList:
    def __init__(
        self, segment: Segment, hosts: list[str], limit: int | None, sealed: list[str]
    ) -> None:
        wanted = pa.array(hosts, schemas.TEXT)
        groups = read_row_groups(
            segment.store, segment.files("crawl_generate"), schemas.CRAWL_GENERATE.names
        )
        self._entries = pa.concat_tables(
            [schemas.CRAWL_GENERATE.empty_table()]
            + [
                rows.filter(pc.is_in(rows["host"], wanted)).cast(schemas.CRAWL_GENERATE)
                for rows in groups
            ]
        )
        self._followed: set[str] = set()
        self._waiting = self._entries
        self.begun: set[str] = set()  # by a fetch that was stopped; most waited for a retry
        if done := list(read_row_groups(segment.store, sealed, ["url", "listed"])):
            finished = pa.concat_tables(done)
            self._followed.update(finished["url"].filter(pc.invert(finished["listed"])).to_pylist())
            is_done = pc.is_in(self._entries["url"], finished["url"])
            self._waiting = self._entries.filter(pc.invert(is_done))
            self.begun = _passed_over(self._entries, is_done)
        if limit is not None and limit < len(self._waiting):
            best = pc.sort_indices(self._waiting, [("score", "descending")])[:limit]
            self._waiting = self._waiting.take(best.sort())

    def by_domain(self) -> dict[str, dict[str, list[range]]]:
        """The rows of each site of each registered domain."""
        domains: dict[str, dict[str, list[range]]] = {}
        offset = 0
        for chunk in self._waiting["host"].chunks:
            runs = pc.run_end_encode(chunk)
            start = offset
            for host, end in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
                sites = domains.setdefault(domain_of(host), {})
                sites.setdefault(site_of(host), []).append(range(start, offset + end))
                start = offset + end
            offset += len(chunk)
        return domains

    def entries(self, runs: list[range]) -> Iterator[Entry]:
        for run in runs:
            for start in run[::_ROWS_AT_ONCE]:
                rows = self._waiting.slice(start, min(_ROWS_AT_ONCE, run.stop - start))
                yield from map(
                    Entry,
                    *(column.to_pylist() for column in rows.select(Entry._fields).columns),
                    strict=True,
                )

    def claim(self, url: str) -> bool:
        """True once for a redirect's target, unless the list has it anyway."""
        if url in self._followed:
            return False
        urls, order = self._entries["url"], self._order
        place = bisect_left(order, url, key=lambda row: urls[row.as_py()].as_py())
        if place < len(order) and urls[order[place].as_py()].as_py() == url:
            return False
        self._followed.add(url)
        return True

    @cached_property
    def _order(self) -> pa.Array:
        return pc.sort_indices(self._entries["url"])

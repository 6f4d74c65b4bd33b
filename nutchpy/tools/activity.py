"""What a crawl is doing just now, from its files alone, whoever started it."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy.clock import as_datetime
from nutchpy.db.crawldb.schedule import DueUrls, unfinished_segments
from nutchpy.db.crawldb.scoring import rank_columns
from nutchpy.db.crawldb.status import CRAWLDB
from nutchpy.errors import FAILED
from nutchpy.fetching.fetchlist import tally
from nutchpy.fetching.results import sealed_name
from nutchpy.reasons import Status
from nutchpy.reports import Activity, Asked
from nutchpy.storage.journal import follow_journal, journals_in
from nutchpy.storage.parquet import read_parquet, read_row_groups
from nutchpy.storage.segment import Segment
from nutchpy.storage.state import State
from nutchpy.storage.store import ROUNDS_LOCK, WRITER_LOCK
from nutchpy.storage.versions import Snapshot
from nutchpy.tools.runs import read_runs, run_names

_LISTED = 50
_FETCHING = ["crawl", "fetch", "freegen"]
_RATE_SECONDS = 60
_SEGMENTS, _ENOUGH_URLS = 30, 20_000  # how far back the lists reach
_COLUMNS = ["url", "status", "http_status", "reason", "fetched_at", "content_type", "size"]
_LISTS = {
    "visited": ~pc.field("status").isin([Status.DEFERRED, Status.EXCLUDED]),
    "failures": pc.field("status").isin([Status.FAILED, Status.GONE]),
    "files": (pc.field("status") == Status.FETCHED)
    & ~pc.match_substring(pc.field("content_type"), "html"),
}


@dataclass
class _Digest:
    """A summary of one file of results, or of a journal as far as `offset`."""

    offset: int = 0
    statuses: Counter[str] = field(default_factory=Counter)
    seconds: Counter[int] = field(default_factory=Counter)
    lists: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    urls: list[pa.Array] = field(default_factory=list)

    def add(self, rows: pa.Table) -> None:
        rows = rows.select(_COLUMNS)
        self.urls.append(rows["url"].take(pa.arange(0, len(rows))).combine_chunks())  # a copy
        self.statuses.update(tally(rows["status"]))
        seconds = pc.divide(rows.filter(_LISTS["visited"])["fetched_at"].cast("int64"), 1_000_000)
        self.seconds.update({int(second): count for second, count in tally(seconds).items()})
        for name, test in _LISTS.items():
            newest = rows.filter(test).sort_by("fetched_at")[-_LISTED:].to_pylist()
            self.lists[name] = (self.lists.get(name, []) + newest)[-_LISTED:]


class Watcher:
    """Reads each result once, so that watching costs a crawl next to nothing."""

    def __init__(self) -> None:
        self._digests: dict[str, _Digest] = {}
        self._frontier: tuple[int, list[str]] = (0, [])
        self._last_run: tuple[object, list[dict[str, Any]]] = (None, [])

    def look(self, snapshot: Snapshot) -> Activity:
        by_segment = {item.name: dict(self._read(item)) for item in _recent(snapshot)}
        self._digests = {path: item for some in by_segment.values() for path, item in some.items()}
        fetching = next(iter(snapshot.waiting_for("fetch")), None)
        current = list(by_segment.get(fetching.name, {}).values()) if fetching else []
        is_running = snapshot.store.is_locked(WRITER_LOCK)
        if fetching:
            self._frontier = (0, _unfetched(fetching, current))
        elif not is_running and self._frontier[0] != snapshot.state.version:
            self._frontier = (snapshot.state.version, _next_due(snapshot))
        now, digests = int(time.time()), self._digests.values()
        lists = {
            name: sorted(
                (row for digest in digests for row in digest.lists.get(name, [])),
                key=lambda row: row["fetched_at"],
                reverse=True,
            )[:_LISTED]
            for name in _LISTS
        }
        return replace(
            self._standing(snapshot, is_running),
            running=is_running,
            version=snapshot.state.version,
            cycle_urls=fetching.state.urls if fetching else 0,
            cycle_statuses=dict(sum((digest.statuses for digest in current), Counter())),
            rates=[
                sum(digest.seconds[second] for digest in digests)
                for second in range(now - _RATE_SECONDS, now)
            ],
            frontier=self._frontier[1],
            visited=lists["visited"],
            failures=lists["failures"],
            files=lists["files"],
        )

    def _standing(self, snapshot: Snapshot, is_running: bool) -> Activity:
        state, asked = snapshot.state, _asked(snapshot.state)
        if is_running:
            return Activity(state="running", asked=asked)
        if state.next_round and snapshot.store.is_locked(ROUNDS_LOCK):
            return Activity(state="waiting", next_round=as_datetime(state.next_round))
        if self._last_run[0] != (key := (state.version, run_names(snapshot.store))):
            runs = read_runs(snapshot.store).filter(pc.field("command").isin(_FETCHING))
            self._last_run = (key, runs.select(["exit_status", "message"])[:1].to_pylist())
        for run in self._last_run[1]:
            if run["exit_status"] == FAILED:
                return Activity(state="failed", asked=asked, error=run["message"])
        if asked or unfinished_segments(snapshot):
            return Activity(state="stopped", asked=asked)
        return Activity(state="finished" if state.last_segment else "ready")

    def _read(self, segment: Segment) -> Iterator[tuple[str, _Digest]]:
        store, is_fetching = segment.store, segment.state.stage == "generated"
        names = (
            segment.written("crawl_fetch") if is_fetching else segment.manifest.files["crawl_fetch"]
        )
        for path in (segment.path("crawl_fetch", name) for name in names):
            if not (digest := self._digests.get(path)):
                (digest := _Digest()).add(read_parquet(store, path, _COLUMNS))
            if not is_fetching:
                digest.urls.clear()
            yield path, digest
        for path in journals_in(store.local, segment.work()) if is_fetching else ():
            digest = self._digests.get(path) or _Digest()
            with suppress(OSError):  # sealed just now
                batches, digest.offset = follow_journal(store.location(path), digest.offset)
                if batches:
                    digest.add(pa.Table.from_batches(batches))
            if sealed_name(path) not in names:
                yield path, digest


def _asked(state: State) -> Asked | None:
    if state.cycles_done is None or not (request := state.request):
        return None
    collect = request.settings.get("scope.collect") or []
    return Asked(
        url=request.start_url,
        depth=state.cycles_planned,
        max_pages=request.arguments.get("max_pages"),
        collect=collect if isinstance(collect, str) else ", ".join(collect),
        render=request.settings.get("render.mode", "off") != "off",
        all_sites=not request.settings.get("generate.sites"),
    )


def _recent(snapshot: Snapshot) -> Iterator[Segment]:
    urls = 0
    for segment in snapshot.segments()[: -_SEGMENTS - 1 : -1]:
        if urls < _ENOUGH_URLS or segment.state.stage == "generated":
            yield segment
        if segment.state.stage != "generated":
            urls += segment.state.urls


def _unfetched(segment: Segment, digests: list[_Digest]) -> list[str]:
    done = pa.chunked_array([urls for digest in digests for urls in digest.urls], pa.string())
    for rows in read_row_groups(segment.store, segment.files("crawl_generate"), ["url", "score"]):
        if len(waiting := rows.filter(pc.invert(pc.is_in(rows["url"], done)))):
            return list(waiting.sort_by([("score", "descending")])["url"][:_LISTED].to_pylist())
    return []


def _next_due(snapshot: Snapshot) -> list[str]:
    with snapshot.sql() as sql:
        due = DueUrls(snapshot, sql, time.time()).available(snapshot.table(CRAWLDB).paths)
        ranks = rank_columns(snapshot.settings, snapshot.state.ranked_pages)
        best = sql.rows(f"""
            SELECT url FROM (SELECT url, {ranks} FROM ({due}))
            ORDER BY rank1, rank2 LIMIT {_LISTED}""")
    return [url for (url,) in best]

"""fetch: downloads a segment. A rerun requests only what is not saved yet."""

import math
import shlex
import time
from collections import Counter
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy.fetching.fetchlist import finished_rows
from nutchpy.fetching.results import seal
from nutchpy.fetching.task import FetchTask
from nutchpy.processes import TaskLink
from nutchpy.reports import Counts, FetchReport
from nutchpy.runner import Runner, SpareWork
from nutchpy.storage.hostdb import HOST_JOURNALS, absorb_host_journals
from nutchpy.storage.journal import journals_in
from nutchpy.storage.parquet import read_row_groups
from nutchpy.storage.segment import Segment, SegmentFolder
from nutchpy.storage.sweep import mark_untidy
from nutchpy.storage.tables import HOSTDB
from nutchpy.storage.versions import Writer
from nutchpy.urls.hosts import bucket_of
from nutchpy.urls.scope import scope_digest

_FEW_URLS = 500
_MAX_NOTES = 10
_PROXY_ADVICE = {
    "proxy_auth": "The proxy refused the login. Check fetch.proxy or HTTP_PROXY and HTTPS_PROXY.",
    "proxy_unreachable": "The proxy cannot be reached. Check fetch.proxy or HTTP_PROXY and "
    "HTTPS_PROXY.",
}


def fetch(
    writer: Writer,
    runner: Runner,
    segment: Segment,
    limit: int | None = None,
    meanwhile: SpareWork | None = None,
) -> FetchReport:
    """`limit` bounds the listed URLs that this run takes up."""
    if segment.state.stage != "generated":
        return FetchReport(notes=[f"Segment {segment.name} is fetched already."])
    settings = writer.settings
    deadline = time.time() + (settings.fetch.time_limit or math.inf)
    was_cut_short = _recover(writer, runner, segment)
    tried_before = _summarise(segment, "").tried
    waiting = _waiting_by_host(segment)
    runner.progress.start("fetch", min(waiting.total(), limit or waiting.total()))
    is_small = waiting.total() < _FEW_URLS
    hostdb = writer.table(HOSTDB)
    tasks = [
        FetchTask(segment, hostdb, settings, hosts, share, deadline, was_cut_short)
        for hosts, share in _divide(waiting, 1 if is_small else runner.workers, limit)
    ]
    traffic = runner.run(
        tasks, small=is_small or len(tasks) == 1, meanwhile=None if is_small else meanwhile
    )
    report = _summarise(segment, "time_limit" if time.time() >= deadline else "max_pages")
    _publish(writer, segment)
    return sum(traffic, report + FetchReport(tried=-tried_before))


def _recover(writer: Writer, runner: Runner, segment: Segment) -> bool:
    """Take in what a stopped fetch left, and say whether there was one."""
    store = writer.store
    if was_cut_short := bool(absorb_host_journals(writer)):
        writer.commit()  # its journals stay until this fetch ends, as a sign of the stop
    mark_untidy(segment)
    journals = journals_in(store, segment.work())
    runner.run([partial(_seal, segment.folder, path) for path in journals], small=True)
    return was_cut_short or store.exists(segment.work())


def _seal(segment: SegmentFolder, journal: str, link: TaskLink) -> None:
    seal(segment, journal)


def _waiting_by_host(segment: Segment) -> Counter[str]:
    waiting: Counter[str] = Counter()
    for rows in read_row_groups(segment.store, segment.files("crawl_generate"), ["host"]):
        waiting.update(_tally(rows["host"]))
    for rows in finished_rows(segment, ["host", "listed"]):
        waiting.subtract(_tally(rows["host"].filter(rows["listed"])))
    return waiting


def _divide(
    waiting: Counter[str], parts: int, limit: int | None
) -> list[tuple[list[str], int | None]]:
    """Whole buckets of domains for each task, evenly by URLs, and its share of the limit."""
    buckets: dict[int, list[str]] = {}
    for host in waiting:
        buckets.setdefault(bucket_of(host) if parts > 1 else 0, []).append(host)
    sized = [(sum(waiting[host] for host in hosts), hosts) for hosts in buckets.values()]
    loads, groups = [0] * parts, [list[str]() for _ in range(parts)]
    for size, hosts in sorted(sized, reverse=True):
        lightest = loads.index(min(loads))
        loads[lightest] += size
        groups[lightest] += hosts
    shares: list[tuple[list[str], int | None]] = []
    left = waiting.total() if limit is None else limit
    for load, hosts in zip(loads, groups, strict=True):
        if share := min(load, left):
            shares.append((hosts, None if share == load else share))
            left -= share
    return shares


def _publish(writer: Writer, segment: Segment) -> None:
    manifest = segment.with_files(
        {part: segment.written(part) for part in ("crawl_fetch", "content")}
    )
    manifest.scope_digest = scope_digest(writer.settings.scope)
    state = segment.state
    spans = [pc.min_max(rows[0].cast("int64")) for rows in finished_rows(segment, ["fetched_at"])]
    times = [span[end].as_py() for span in spans for end in ("min", "max") if span[end].is_valid]
    state.fetched_from, state.fetched_until = min(times, default=0), max(times, default=0)
    state.manifest, state.stage = segment.save_manifest(manifest), "fetched"
    absorb_host_journals(writer)
    writer.commit()
    writer.store.remove(HOST_JOURNALS)


def _summarise(segment: Segment, limit_name: str) -> FetchReport:
    columns = ["url", "status", "reason", "attempts", "size", "listed", "depth", "redirect_to"]
    report, listed, notes = FetchReport(segments=[segment.name]), 0, []
    for rows in finished_rows(segment, columns):
        is_deferred = pc.equal(rows["status"], "deferred")
        settled = rows.filter(pc.invert(is_deferred))
        statuses = _tally(settled["status"])
        listed += _count(rows["listed"])
        report += FetchReport(
            tried=_count(pc.and_(rows["listed"], pc.greater(rows["attempts"], 0))),
            fetched=statuses.get("fetched", 0),
            bytes=pc.sum(rows["size"], min_count=0).as_py(),
            statuses=statuses,
            reasons=_tally(settled["reason"]),
            left_due=_tally(rows["reason"].filter(is_deferred)),
        )
        notes += _seeds_that_left(rows)
    notes = notes[:_MAX_NOTES] + [
        _PROXY_ADVICE[key] for key in _PROXY_ADVICE if key in report.left_due
    ]
    return report + FetchReport(left_due={limit_name: segment.state.urls - listed}, notes=notes)


def _seeds_that_left(rows: pa.Table) -> list[str]:
    left = pc.and_(pc.equal(rows["depth"], 0), pc.equal(rows["reason"], "out_of_scope"))
    return [
        f"The seed {row['url']} redirects outside the scope. To crawl there too: "
        f"nutchpy inject {shlex.quote(row['redirect_to'])}"
        for row in rows.filter(left)[:_MAX_NOTES].to_pylist()
    ]


def _tally(values: pa.ChunkedArray) -> Counts:
    counts = pc.value_counts(values.drop_null())
    return dict(zip(*(counts.field(index).to_pylist() for index in (0, 1)), strict=True))


def _count(flags: pa.ChunkedArray) -> int:
    return int(pc.sum(flags, min_count=0).as_py())

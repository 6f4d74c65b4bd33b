"""fetch: downloads a segment. A rerun requests only what is not saved yet."""

import logging
import shlex
import time

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy.db.hostdb import absorb_host_journals
from nutchpy.db.sections import note_folders
from nutchpy.fetching.driver import PROXY_ADVICE, Fetcher
from nutchpy.fetching.fetchlist import finished_rows, tally
from nutchpy.reasons import Reason, Status
from nutchpy.reports import FetchReport
from nutchpy.runtime.runner import SpareWork
from nutchpy.storage.segment import Segment
from nutchpy.storage.sweep import mark_untidy
from nutchpy.urls.scope import scope_digest

log = logging.getLogger(__name__)

_MAX_NOTES = 10


def fetch(
    fetcher: Fetcher, segment: Segment, limit: int | None = None, meanwhile: SpareWork | None = None
) -> FetchReport:
    """Download a segment. `limit` bounds the listed URLs that this run takes up."""
    if segment.state.stage != "generated":
        return FetchReport(notes=[f"Segment {segment.name} is fetched already."])
    deadline = fetcher.deadline()
    mark_untidy(segment)
    fetcher.recover(segment)
    note_folders(fetcher.writer)
    tried_before = count_tried(segment)
    traffic = fetcher.download(segment, deadline, limit=limit, meanwhile=meanwhile)
    report = _summarise(segment, "time_limit" if time.time() >= deadline else "max_pages")
    _publish(fetcher, segment)
    log.info("Fetched %d pages into segment %s", report.fetched, segment.name)
    return report + traffic + FetchReport(tried=-tried_before)


def count_tried(segment: Segment) -> int:
    return sum(map(_tried_in, finished_rows(segment, ["listed", "attempts"])))


def is_proxy_down(report: FetchReport) -> bool:
    return not report.answers and any(reason in report.left_due for reason in PROXY_ADVICE)


def _publish(fetcher: Fetcher, segment: Segment) -> None:
    manifest = segment.with_files(
        {part: segment.written(part) for part in ("crawl_fetch", "content")}
    )
    manifest.scope_digest = scope_digest(fetcher.writer.settings)
    state = segment.state
    spans = [pc.min_max(rows[0].cast("int64")) for rows in finished_rows(segment, ["fetched_at"])]
    times = [span[end].as_py() for span in spans for end in ("min", "max") if span[end].is_valid]
    state.fetched_from, state.fetched_until = min(times, default=0), max(times, default=0)
    state.manifest, state.stage = segment.save_manifest(manifest), "fetched"
    absorb_host_journals(fetcher.writer)  # a host that a seed redirected to gets its row
    note_folders(fetcher.writer, fetcher.writer.segment(segment.name))
    fetcher.commit()


def _summarise(segment: Segment, limit_name: str) -> FetchReport:
    columns = ["url", "status", "reason", "attempts", "size", "listed", "depth", "redirect_to"]
    report, listed, notes = FetchReport(segments=[segment.name]), 0, []
    for rows in finished_rows(segment, columns):
        is_deferred = pc.equal(rows["status"], Status.DEFERRED)
        settled = rows.filter(pc.invert(is_deferred))
        statuses = tally(settled["status"])
        listed += _count(rows["listed"])
        report += FetchReport(
            tried=_tried_in(rows),
            fetched=statuses.get(Status.FETCHED, 0),
            bytes=pc.sum(rows["size"], min_count=0).as_py(),
            statuses=statuses,
            reasons=tally(settled["reason"]),
            left_due=tally(rows["reason"].filter(is_deferred)),
        )
        notes += _seeds_that_left(rows)
    notes = notes[:_MAX_NOTES] + [
        PROXY_ADVICE[key] for key in PROXY_ADVICE if key in report.left_due
    ]
    return report + FetchReport(left_due={limit_name: segment.state.urls - listed}, notes=notes)


def _seeds_that_left(rows: pa.Table) -> list[str]:
    left = pc.and_(pc.equal(rows["depth"], 0), pc.equal(rows["reason"], Reason.OUT_OF_SCOPE))
    return [
        f"The seed {row['url']} redirects outside the scope. To crawl there too: "
        f"nutchpy inject {shlex.quote(row['redirect_to'])}"
        for row in rows.filter(left)[:_MAX_NOTES].to_pylist()
    ]


def _tried_in(rows: pa.Table) -> int:
    return _count(pc.and_(rows["listed"], pc.greater(rows["attempts"], 0)))


def _count(flags: pa.ChunkedArray) -> int:
    return int(pc.sum(flags, min_count=0).as_py())

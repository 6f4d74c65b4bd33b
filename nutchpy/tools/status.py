"""status: the last runs, what needs attention and what is due, also as Prometheus metrics."""

import time
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import pyarrow.compute as pc

from nutchpy.db.crawldb.schedule import is_due, next_due
from nutchpy.db.crawldb.status import CRAWLDB, EXPORTED
from nutchpy.reports import RunRecord, StatusReport
from nutchpy.schemas import PAGE_COUNTS
from nutchpy.storage.store import WRITER_LOCK
from nutchpy.storage.versions import Snapshot
from nutchpy.tools.attention import needs_attention
from nutchpy.tools.runs import read_runs


def status(snapshot: Snapshot, limit: int) -> StatusReport:
    runs = read_runs(snapshot.store).drop_columns(["id", "hosts"])
    kinds = pc.unique(runs["command"])
    latest = runs.take(pc.index_in(kinds, runs["command"].combine_chunks()))
    with snapshot.sql() as sql:
        ((exported, due),) = sql.rows(f"""
            SELECT count(*) FILTER ({EXPORTED}),
                   count(*) FILTER ({is_due(snapshot.settings, time.time())})
            FROM {snapshot.table(CRAWLDB).scan(sql)}""")
        soonest = next_due(snapshot, sql)
    return StatusReport(
        running=snapshot.store.is_locked(WRITER_LOCK),
        unfinished=snapshot.state.cycles_done is not None,
        urls=snapshot.table(CRAWLDB).rows,
        exported=exported,
        due=due,
        next_due=soonest,
        attention=needs_attention(snapshot),
        runs=[RunRecord(**row) for row in runs[:limit].to_pylist()],
        latest=[RunRecord(**row) for row in latest.to_pylist()],
    )


def as_metrics(report: StatusReport) -> str:
    from prometheus_client import generate_latest

    registry: Any = SimpleNamespace(collect=lambda: _gauges(report))
    return generate_latest(registry).decode()


def _gauges(report: StatusReport) -> Iterator[object]:
    from prometheus_client.core import GaugeMetricFamily as Gauge

    yield Gauge("nutchpy_running", "Whether a command is writing.", report.running)
    yield Gauge("nutchpy_urls", "URLs that are known.", report.urls)
    yield Gauge("nutchpy_exported_pages", "Pages that an export has.", report.exported)
    yield Gauge("nutchpy_due_urls", "URLs that are due.", report.due)
    yield Gauge("nutchpy_attention", "Things that need a person.", len(report.attention))
    began, seconds, exit_status = (
        Gauge(f"nutchpy_last_run_{name}", meaning, labels=["command"])
        for name, meaning in (
            ("start_timestamp_seconds", "When the command last began."),
            ("duration_seconds", "How long it took."),
            ("exit_status", "How it ended: -1 if it is running, or was killed."),
        )
    )
    pages = Gauge("nutchpy_last_run_pages", "What became of pages.", labels=["command", "outcome"])
    for run in report.latest:
        began.add_metric([run.command], run.began.timestamp())
        seconds.add_metric([run.command], run.seconds or 0)
        exit_status.add_metric([run.command], -1 if run.exit_status is None else run.exit_status)
        for outcome in PAGE_COUNTS:
            pages.add_metric([run.command, outcome], getattr(run, outcome) or 0)
    yield from (began, seconds, exit_status, pages)

"""index: sends a destination the pages and deletions that it lacks."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from nutchpy.clock import as_datetime
from nutchpy.exporting.pages import locate_pages, versioned_rows
from nutchpy.indexing.addresses import Address, server_address
from nutchpy.indexing.delivery import Patience
from nutchpy.indexing.destination import (
    BatchRefusedError,
    Destination,
    DestinationError,
    UnavailableError,
)
from nutchpy.indexing.ledger import Ledger, Standing
from nutchpy.indexing.task import MAX_NOTES, IndexTask
from nutchpy.reports import IndexReport
from nutchpy.runner import LocalRunner, Runner
from nutchpy.storage.delegation import delegated
from nutchpy.storage.locks import index_lock
from nutchpy.storage.parquet import write_parquet
from nutchpy.storage.segment import Segment, scan_segments
from nutchpy.storage.store import unique_name
from nutchpy.storage.tables import CRAWLDB
from nutchpy.storage.versions import Snapshot

EMBEDDED = "index"

_LIST_ROWS = 4096
_EMBEDDED_COMMIT_EVERY = 50_000
_HOSTS_AT_ONCE = 500  # Solr allows 1,024 clauses


def index(
    snapshot: Snapshot, runner: Runner, segments: list[Segment] | None = None, full: bool = False
) -> IndexReport:
    """With `segments`, only their URLs. It only reads the crawl, so a crawl may be running."""
    for segment in segments or []:
        segment.require("updated")
    store, is_embedded = snapshot.store, not snapshot.settings.index.to
    address = _embedded(snapshot) if is_embedded else server_address(snapshot.settings)
    ledger = Ledger(store.local, EMBEDDED) if is_embedded else Ledger(store, address.name)
    with (
        index_lock(ledger.store, ledger.key, address.name, snapshot.settings.run.lease),
        _explained(address.name),
        closing(address.open(snapshot.settings)) as destination,
    ):
        standing, is_empty = _begin(snapshot, ledger, destination, full)
        write_lists = _write_lists if is_embedded else _write_lists_on_cluster
        lists, count = write_lists(snapshot, ledger, standing, segments, is_empty)
        runner.progress.start("index", count)
        # To the millisecond, which is all that servers keep of a time.
        began = as_datetime(standing.rebuild_began or round(time.time(), 3))
        task = IndexTask(
            address, snapshot.settings, store, ledger, lists, snapshot.state.version, began
        )
        if is_embedded:  # which has one writer
            tasks = [replace(task, commit_every=_EMBEDDED_COMMIT_EVERY)]
        else:
            tasks = [replace(task, lists=[path]) for path in lists]
        with closing(LocalRunner(1, runner.progress)) as here:
            results = (here if is_embedded else runner).run(tasks, small=count <= _LIST_ROWS)
        _finish(snapshot, destination, None if segments else standing.rebuild_began)
        if not segments:
            owed = [path for _, paths in results for path in paths]
            ledger.write(
                Standing(ledger.destination, snapshot.state.id, snapshot.state.version, owed)
            )
        ledger.store.remove(ledger.path("lists"))
    report = sum((report for report, _ in results), IndexReport(destination=address.name))
    if is_empty and report.refused and not report.indexed:
        raise DestinationError(
            "\n".join([f"{address.name} refused every page.", *report.notes[:3]])
        )
    late = [
        f"The pages of segment {segment.name} wait for updatedb. Run it, then this again."
        for segment in snapshot.waiting_for("updatedb")[:1]
    ]
    away = [f"The embedded index cannot live on S3. It is on this machine, in {address.name}"]
    notes = report.notes[:MAX_NOTES] + late + away * (is_embedded and store.is_remote)
    return replace(report, notes=notes)


def _embedded(snapshot: Snapshot) -> Address:
    from nutchpy.indexing.embedded import Embedded

    folder = snapshot.store.local.location(EMBEDDED)
    return Address(folder, partial(Embedded, ranked_pages=snapshot.state.ranked_pages), folder)


def _begin(
    snapshot: Snapshot, ledger: Ledger, destination: Destination, full: bool
) -> tuple[Standing, bool]:
    """Where the destination stands, and whether it is empty, in which case it lacks everything."""
    standing = ledger.read()
    if standing and (
        standing.crawl != snapshot.state.id or standing.synced > snapshot.state.version
    ):
        # It has pages of an earlier crawl in this place, or of a later version than this backup.
        standing, full = None, True
    if not standing or (full and not standing.rebuild_began):
        if ledger.destination == EMBEDDED:
            from nutchpy.indexing.embedded import empty_folder

            empty_folder(snapshot.store.local.location(EMBEDDED))
            full = False  # nothing outdated is left to remove
        standing = Standing(
            ledger.destination,
            snapshot.state.id,
            rebuild_began=round(time.time(), 3) if full else None,
        )
        ledger.write(standing)
    if is_empty := not destination.prepare():
        standing = Standing(
            ledger.destination, snapshot.state.id, rebuild_began=standing.rebuild_began
        )
        ledger.write(standing)
    return standing, is_empty


def _write_lists(
    snapshot: Snapshot,
    ledger: Ledger,
    standing: Standing,
    segments: list[Segment] | None,
    is_empty: bool,
) -> tuple[list[str], int]:
    """The files that tasks work from, and the number of their rows."""
    paths: list[str] = []
    counts: list[int] = []

    def write(batches: Iterable[pa.RecordBatch]) -> None:
        for batch in batches:
            for start in range(0, len(batch), _LIST_ROWS):
                rows = pa.Table.from_batches([batch.slice(start, _LIST_ROWS)])
                paths.append(ledger.path("lists", f"{unique_name()}.parquet"))
                counts.append(len(rows))
                write_parquet(ledger.store, paths[-1], rows)

    ledger.store.remove(ledger.path("lists"))
    with snapshot.sql() as sql:
        rows = ledger.unsent(sql, standing, versioned_rows(snapshot, sql))
        if segments:
            fetched = scan_segments(sql, segments, "crawl_fetch")
            rows = f"(FROM {rows} SEMI JOIN {fetched} USING (url))"
        if not is_empty:
            write(sql.stream(f"SELECT url FROM {rows} WHERE deleted"))
        write(locate_pages(snapshot, sql, rows))
    return paths, sum(counts)


@delegated
def _write_lists_on_cluster(snapshot: Snapshot, *arguments: Any) -> tuple[list[str], int]:
    return _write_lists(snapshot, *arguments)


def _finish(snapshot: Snapshot, destination: Destination, rebuild_began: float | None) -> None:
    """A rebuild removes what it did not send, but leaves other crawls' hosts alone."""

    def patiently(call: "partial[None]") -> None:
        Patience(snapshot.settings.index, threading.Event()).call(call)

    patiently(partial(destination.commit))
    if rebuild_began:
        with snapshot.sql() as sql:
            hosts = f"SELECT DISTINCT host FROM {snapshot.table(CRAWLDB).scan(sql)}"
            for batch in sql.stream(f"{hosts} WHERE fetched_at IS NOT NULL", _HOSTS_AT_ONCE):
                names = batch["host"].to_pylist()
                patiently(partial(destination.delete_older, names, as_datetime(rebuild_began)))
        patiently(partial(destination.commit))


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except DestinationError as error:
        cause = error.refusal.message if isinstance(error, BatchRefusedError) else str(error)
        advice = ". Check that it is up" if isinstance(error, UnavailableError) else ""
        raise DestinationError(
            f"cannot index to {name}: {cause}{advice}. The next `nutchpy index` goes on from here."
        ) from None

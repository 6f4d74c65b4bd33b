"""index: sends a destination the pages and deletions that it lacks."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from nutchpy.clock import as_datetime
from nutchpy.config.settings import Settings
from nutchpy.indexing.addresses import Address, address_of
from nutchpy.indexing.delivery import Patience
from nutchpy.indexing.destination import (
    BatchRefusedError,
    Destination,
    DestinationError,
    UnavailableError,
)
from nutchpy.indexing.ledger import Ledger, Standing
from nutchpy.indexing.lists import LIST_ROWS, write_lists
from nutchpy.indexing.task import MAX_NOTES, IndexTask
from nutchpy.reports import IndexReport
from nutchpy.runner import LocalRunner, Runner
from nutchpy.storage.delegation import delegated
from nutchpy.storage.locks import index_lock
from nutchpy.storage.segment import Segment
from nutchpy.storage.tables import CRAWLDB
from nutchpy.storage.versions import Snapshot

_EMBEDDED_COMMIT_EVERY = 50_000
_HOSTS_AT_ONCE = 500  # Solr allows 1,024 clauses

Results = list[tuple[IndexReport, list[str]]]


def index(
    snapshot: Snapshot, runner: Runner, segments: list[Segment] | None = None, full: bool = False
) -> IndexReport:
    """With `segments`, only their URLs. It only reads the crawl, so a crawl may be running."""
    for segment in segments or []:
        segment.require("updated")
    store, settings, state = snapshot.store, snapshot.settings, snapshot.state
    address = address_of(store, settings, state.ranked_pages)
    ledger = Ledger(store.local if address.is_embedded else store, address.key)
    with (
        index_lock(ledger.store, ledger.key, address.name, settings.run.lease),
        _explained(address.name),
        closing(address.open(settings)) as destination,
    ):
        standing, is_empty = _begin(snapshot, address, ledger, destination, full)
        # To the millisecond, which is all that servers keep of a time.
        began = as_datetime(standing.rebuild_began or round(time.time(), 3))
        task = IndexTask(address, settings, store, ledger, [], state.version, began)
        send = _send_here if address.is_embedded else _send_from_workers
        results = send(snapshot, runner, task, (ledger, standing, segments, is_empty))
        owed = [path for _, paths in results for path in paths]
        _patiently(settings, destination.commit)
        if not segments:
            if standing.rebuild_began:
                _delete_older(snapshot, destination, began, owed)
            ledger.write(Standing(address.name, state.id, state.version, owed))
        ledger.store.remove(ledger.path("lists"))
    report = sum((report for report, _ in results), IndexReport(destination=address.name))
    if (is_empty or full) and report.refused and not report.indexed:
        raise DestinationError(
            "\n".join([f"{address.name} refused every page.", *report.notes[:3]])
        )
    notes = report.notes[:MAX_NOTES] + [
        f"The pages of segment {segment.name} wait for updatedb. Run it, then this again."
        for segment in snapshot.waiting_for("updatedb")[:1]
    ]
    if address.is_embedded and store.is_remote:
        notes.append(f"The embedded index cannot live on S3. It is on this machine: {address.name}")
    return replace(report, notes=notes)


def _begin(
    snapshot: Snapshot, address: Address, ledger: Ledger, destination: Destination, full: bool
) -> tuple[Standing, bool]:
    """Where the destination stands, and whether it is empty, in which case it lacks everything."""
    standing, state = ledger.read(), snapshot.state
    if standing and (standing.crawl != state.id or standing.synced > state.version):
        standing, full = None, True  # the crawl was replaced, and its ledger was not
    blank = Standing(address.name, state.id)
    if not standing or (full and not standing.rebuild_began):
        if address.is_embedded:
            from nutchpy.indexing.embedded import empty_folder

            empty_folder(address.name)
        elif full:
            blank.rebuild_began = round(time.time(), 3)
        ledger.write(standing := blank)
    if is_empty := not destination.prepare():
        blank.rebuild_began = standing.rebuild_began
        ledger.write(standing := blank)
    return standing, is_empty


def _send_here(
    snapshot: Snapshot, runner: Runner, task: IndexTask, wanted: tuple[Any, ...]
) -> Results:
    """The embedded index has one writer, on this machine."""
    lists, count = write_lists(snapshot, *wanted)
    runner.progress.start("index", count)
    with closing(LocalRunner(1, runner.progress)) as here:
        return here.run([replace(task, lists=lists, commit_every=_EMBEDDED_COMMIT_EVERY)])


def _send_from_workers(
    snapshot: Snapshot, runner: Runner, task: IndexTask, wanted: tuple[Any, ...]
) -> Results:
    lists, count = _lists_by_a_worker(snapshot, wanted)
    runner.progress.start("index", count)
    tasks = [replace(task, lists=[path]) for path in lists]
    return runner.run(tasks, small=count <= LIST_ROWS, watch=snapshot.store.require_lock)


@delegated
def _lists_by_a_worker(snapshot: Snapshot, wanted: tuple[Any, ...]) -> tuple[list[str], int]:
    return write_lists(snapshot, *wanted)


def _delete_older(
    snapshot: Snapshot, destination: Destination, began: datetime, owed: list[str]
) -> None:
    """What a rebuild did not send. Other crawls' hosts stay, and so do those with a refused page,
    whose older copy is better than none."""
    with snapshot.sql() as sql:
        refused = f"EXCEPT SELECT host_of(url) FROM {sql.scan(owed)}" if owed else ""
        hosts = f"""
            SELECT DISTINCT host FROM {snapshot.table(CRAWLDB).scan(sql)}
            WHERE fetched_at IS NOT NULL {refused}"""
        for batch in sql.stream(hosts, _HOSTS_AT_ONCE):
            snapshot.store.require_lock()
            _patiently(
                snapshot.settings,
                partial(destination.delete_older, batch["host"].to_pylist(), began),
            )
    _patiently(snapshot.settings, destination.commit)


def _patiently(settings: Settings, call: Callable[[], None]) -> None:
    Patience(settings.index, threading.Event()).call(call)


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

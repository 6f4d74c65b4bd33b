"""index: sends a destination the pages and deletions that it lacks."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from nutchpy.clock import as_datetime
from nutchpy.errors import UsageError, command_line
from nutchpy.indexing.addresses import EMBEDDED, address_of
from nutchpy.indexing.delivery import MAX_NOTES, IndexTask, with_backoff
from nutchpy.indexing.destination import (
    BatchRefusedError,
    DestinationError,
    UnavailableError,
)
from nutchpy.indexing.drift import DriftCheck, begin, finish
from nutchpy.indexing.ledger import LIST_ROWS, Ledger, write_lists
from nutchpy.reports import IndexReport
from nutchpy.runtime.delegation import delegated
from nutchpy.runtime.runner import LocalRunner, Runner
from nutchpy.storage.segment import Segment
from nutchpy.storage.versions import Snapshot

log = logging.getLogger(__name__)

_EMBEDDED_COMMIT_EVERY = 50_000

Results = list[tuple[IndexReport, list[str]]]


def index(
    snapshot: Snapshot, runner: Runner, segments: list[Segment] | None = None, full: bool = False
) -> IndexReport:
    """Bring a destination up to date; with `segments`, only for their URLs. A crawl may run
    meanwhile.
    """
    for segment in segments or []:
        segment.require("updated")
    store, settings, state = snapshot.store, snapshot.settings, snapshot.state
    address = address_of(store, settings, state.ranked_pages)
    ledger = Ledger(store.local if address.is_embedded else store, address.key)
    with (
        ledger.store.lock(f"index-{ledger.key}", address.name, settings.run.lease),
        _explained(address.name),
        closing(address.open(settings)) as destination,
    ):
        drift = DriftCheck(snapshot, address, destination)
        sync, is_empty, notes = begin(snapshot, address, ledger, destination, drift, full)
        wants_markdown = settings.index.markdown and not address.is_embedded
        if sync.has_markdown != wants_markdown:  # every page is to gain or lose it
            ledger.write(
                sync := msgspec.structs.replace(sync, synced=0, has_markdown=wants_markdown)
            )
        began = as_datetime(sync.rebuild_began) if sync.rebuild_began else drift.next_moment()
        drift.start(began, afresh=is_empty or bool(sync.rebuild_began))
        task = IndexTask(address, settings, store, ledger, [], state.id, state.version, began)
        send = _send_here if address.is_embedded else _send_from_workers
        results = send(snapshot, runner, task, (ledger, sync, segments, is_empty))
        report = sum((report for report, _ in results), IndexReport(destination=address.name))
        owed = [path for _, paths in results for path in paths]
        with_backoff(settings.index, destination.commit)
        if segments is None:
            sync, stale = finish(snapshot, destination, sync, owed)
            report += IndexReport(deleted=stale)
            ledger.write(sync)
        with_backoff(settings.index, partial(drift.finish, began if report.indexed else None))
        ledger.store.remove(ledger.path("lists"))
    if (is_empty or full) and report.refused and not report.indexed:
        raise DestinationError(
            "\n".join([f"{address.name} refused every page.", *report.notes[:3]])
        )
    log.info("Indexed %d pages to %s, and deleted %d", report.indexed, address.name, report.deleted)
    if report.refused:
        destination_name = EMBEDDED if address.is_embedded else address.name
        report = replace(
            report,
            attention=[
                f"{address.name} refused {sum(report.refused.values()):,} documents. "
                f"{report.notes[0].rstrip('.')}. Mend the cause, then run: "
                f"{command_line(store.root, 'index', '--to', destination_name)}"
            ],
        )
    notes += report.notes[:MAX_NOTES] + [
        f"The pages of segment {segment.name} wait for updatedb. Run it, then this again."
        for segment in snapshot.waiting_for("updatedb")[:1]
    ]
    if ledger.store != store:
        notes.append(f"The embedded index cannot live on S3. It is on this machine: {address.name}")
    return replace(report, notes=notes)


def require_own_index(snapshot: Snapshot) -> None:
    """Refuse an embedded index that an earlier crawl at the same S3 address left here."""
    sync = Ledger(snapshot.store.local, EMBEDDED).read()
    if sync and sync.crawl != snapshot.state.id:
        raise UsageError(
            "the search index on this machine is of an earlier crawl at this address. "
            "Rebuild it with: nutchpy index --to embedded"
        )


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

"""Notices that a destination is not as this crawl left it, and rebuilds it.

Each run ends by counting the crawl's documents there: all of them, those of the last run that sent
any, and later ones. The next run counts again, which shows up a restored backup of either side.
"""

import os
import socket
import time
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

import msgspec

from nutchpy.clock import as_datetime
from nutchpy.db.crawldb.status import CRAWLDB
from nutchpy.errors import NutchpyError, UsageError, command_line
from nutchpy.indexing.addresses import Address
from nutchpy.indexing.delivery import with_backoff
from nutchpy.indexing.destination import BusyError, Destination
from nutchpy.indexing.ledger import LEDGERS, Ledger, SyncState
from nutchpy.storage import open_store
from nutchpy.storage.state import State, latest_version, read_state
from nutchpy.storage.versions import Snapshot

_EVER = as_datetime(0)
_TICK = timedelta(milliseconds=1)


class _Note(msgspec.Struct):
    """What the last runs saw of a destination."""

    last_sent: datetime = _EVER
    counts: list[int] | None = None  # at the end of the last finished run; None if unknown
    unfinished_since: datetime | None = None  # the start of the first run since that one
    home: str | None = None  # where the crawl was then


class DriftCheck:
    """Compares counts of the crawl's documents in a destination with those of the last run.

    The note lies with the crawl, even where the ledger does not.
    """

    def __init__(self, snapshot: Snapshot, address: Address, destination: Destination) -> None:
        self._store, self._crawl_id = snapshot.store, snapshot.state.id
        self._address, self._destination = address, destination
        is_on_this_machine_only = address.is_embedded and self._store.local != self._store
        name = f"census-{socket.gethostname()}" if is_on_this_machine_only else "census"
        self._path = f"{LEDGERS}/{address.key}/{name}.json"
        self._note = _Note(counts=[0, 0, 0])
        with suppress(FileNotFoundError, msgspec.DecodeError):
            self._note = msgspec.json.decode(self._store.read(self._path), type=_Note)

    def refuse_a_copy(self) -> None:
        """Two copies of a crawl share its id, and each would delete the other's documents."""
        note, root = self._note, self._store.root
        if self._address.is_embedded or note.home == root:
            return
        if note.home and _holds_crawl(note.home, self._crawl_id, root):
            other = f"the crawl in {note.home}"
        elif (
            note.counts
            and not note.unfinished_since
            and self._counts(note.last_sent)[2] > note.counts[2]
        ):
            other = "another copy of this crawl"
        else:
            return
        takeover = command_line(root, "index", "--to", self._address.name, "--full")
        raise UsageError(
            f"{self._address.name} is kept by {other}, and two copies would delete each other's "
            "documents. Give this one a destination of its own. Or stop using the other, and take "
            f"over with: {takeover}"
        )

    def agrees(self) -> bool:
        """Whether the destination has at least what the last finished run left there."""
        return self._note.counts is not None and (
            self._note.counts == self._counts(self._note.last_sent) or self.unfinished_count() > 0
        )

    def unfinished_count(self) -> int:
        """How many documents the destination has from runs that did not finish."""
        since = self._note.unfinished_since
        return self._destination.count(self._crawl_id, since) if since else 0

    @property
    def was_interrupted(self) -> bool:
        return self._note.unfinished_since is not None or self._note.counts is None

    def next_moment(self) -> datetime:
        """A time for this run's documents, later than all before whatever the clock says."""
        now = as_datetime(round(time.time(), 3))  # servers keep no more than milliseconds
        latest = max(self._note.last_sent, self._note.unfinished_since or _EVER)
        return max(now, latest + _TICK)

    def start(self, began: datetime, *, afresh: bool) -> None:
        """Call this before anything is sent, since the run may be killed."""
        note = self._note
        since = began if afresh else note.unfinished_since or began
        self._write(_Note(note.last_sent, note.counts or [0, 0, 0], since, self._store.root))

    def finish(self, sent_at: datetime | None) -> None:
        last_sent = (
            sent_at
            or (self._note.unfinished_since if self.unfinished_count() else None)
            or self._note.last_sent
        )
        self._write(_Note(last_sent, self._counts(last_sent), home=self._store.root))

    def _counts(self, last_sent: datetime) -> list[int]:
        moments = (_EVER, last_sent, last_sent + _TICK)
        return [self._destination.count(self._crawl_id, since) for since in moments]

    def _write(self, note: _Note) -> None:
        self._store.write(self._path, msgspec.json.encode(note))
        self._note = note


def _holds_crawl(directory: str, crawl_id: str, besides: str) -> bool:
    """Whether a crawl is still at its old place, and so was copied rather than moved."""
    with suppress(NutchpyError, OSError):
        store = open_store(directory)
        if os.path.realpath(directory) != os.path.realpath(besides) and (
            version := latest_version(store)
        ):
            return read_state(store, version).id == crawl_id
    return False


_HOSTS_AT_ONCE = 500  # Solr allows 1,024 clauses


def begin(
    snapshot: Snapshot,
    address: Address,
    ledger: Ledger,
    destination: Destination,
    drift: DriftCheck,
    full: bool,
) -> tuple[SyncState, bool, list[str]]:
    """Where the destination stands, whether it is empty and so lacks everything, and notes."""
    state, sync = snapshot.state, ledger.read()
    start_over = partial(_start_over, address, ledger, state, drift.next_moment())
    if sync and sync.crawl != state.id:
        sync, full = None, True  # the crawl was replaced, and its ledger was not
    if address.is_embedded and (full or not sync):
        sync = start_over(rebuilds=False)  # first, since a damaged index cannot be prepared
    try:
        has_documents = destination.prepare()
    except BusyError:  # one that gives no answer at all is more likely a slip in its address
        has_documents = with_backoff(snapshot.settings.index, destination.prepare)
    if not full:
        drift.refuse_a_copy()
    if not has_documents:
        ledger.write(sync := SyncState(address.name, state.id))
        return sync, True, []
    if not sync or (full and not sync.clears_hosts):
        sync = start_over(rebuilds=full, clears_hosts=full)
    if sync.rebuild_began or (sync.synced <= state.version and drift.agrees()):
        if drift.was_interrupted and drift.unfinished_count() < ledger.count_receipts(snapshot):
            ledger.write(sync)  # the server has lost some of that run's work, so it is done again
        return sync, False, []
    sync = start_over(rebuilds=True)
    note = (
        f"{address.name} was not as this crawl left it, so it was rebuilt: every page was "
        "sent again, and this crawl's other documents there are deleted."
    )
    return sync, not destination.prepare(), [note]


def _start_over(
    address: Address,
    ledger: Ledger,
    state: State,
    now: datetime,
    *,
    rebuilds: bool,
    clears_hosts: bool = False,
) -> SyncState:
    sync = SyncState(address.name, state.id)
    if address.is_embedded:
        from nutchpy.search.index import empty_folder

        empty_folder(address.name)
    elif rebuilds:
        sync.rebuild_began, sync.clears_hosts = now.timestamp(), clears_hosts
    ledger.write(sync)
    return sync


def finish(
    snapshot: Snapshot, destination: Destination, sync: SyncState, owed: list[str]
) -> tuple[SyncState, int]:
    """Delete and count what a rebuild did not send. A refused page keeps its older copy."""
    done = SyncState(sync.destination, sync.crawl, snapshot.state.version, owed, sync.has_markdown)
    if not (rebuilt_at := sync.rebuild_began or sync.stale_before):
        return done, 0
    began, done.stale_before = as_datetime(rebuilt_at), rebuilt_at if owed else None

    def delete(field: str, values: list[str]) -> int:
        snapshot.store.require_lock()
        deleted = with_backoff(
            snapshot.settings.index, partial(destination.delete_older, field, values, began)
        )
        with_backoff(snapshot.settings.index, destination.commit)
        return deleted

    deleted = 0 if owed else delete("crawl_id", [sync.crawl])
    if sync.clears_hosts:
        with snapshot.sql() as sql:
            refused = f"EXCEPT SELECT host_of(url) FROM {sql.scan(owed)}" if owed else ""
            hosts = f"""
                SELECT DISTINCT host FROM {snapshot.table(CRAWLDB).scan(sql)}
                WHERE fetched_at IS NOT NULL {refused}"""
            for batch in sql.stream(hosts, _HOSTS_AT_ONCE):
                deleted += delete("host", batch["host"].to_pylist())
    return done, deleted

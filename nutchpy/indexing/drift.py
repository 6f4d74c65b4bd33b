"""Notices that a destination is not as this crawl left it, and rebuilds it.

Each run ends by counting the crawl's documents there: all of them, those of the last run that sent
any, and later ones. The next run counts again. The note lies with the crawl, even where the
ledger does not.
"""

import socket
import time
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

import msgspec

from nutchpy.clock import as_datetime
from nutchpy.indexing.addresses import Address
from nutchpy.indexing.delivery import with_backoff
from nutchpy.indexing.destination import Destination
from nutchpy.indexing.ledger import LEDGERS, Ledger, SyncState
from nutchpy.storage.state import State
from nutchpy.storage.tables import CRAWLDB
from nutchpy.storage.versions import Snapshot

_EVER = as_datetime(0)


class _Note(msgspec.Struct):
    last_sent: datetime = _EVER
    counts: list[int] | None = None  # None until a run has ended


class DriftCheck:
    def __init__(self, snapshot: Snapshot, address: Address, destination: Destination) -> None:
        self._store, self._crawl_id = snapshot.store, snapshot.state.id
        self._destination = destination
        machine = f"-{socket.gethostname()}" * (address.is_embedded and self._store.is_remote)
        self._path = f"{LEDGERS}/{address.key}/census{machine}.json"
        self._note = _Note(counts=[0, 0, 0])
        with suppress(FileNotFoundError, msgspec.DecodeError):
            self._note = msgspec.json.decode(self._store.read(self._path), type=_Note)

    def agrees(self) -> bool:
        return self._note.counts is None or self._note.counts == self._counts(self._note.last_sent)

    def suspend(self) -> None:
        """Before anything is sent, since a run may be killed."""
        self._write(_Note(self._note.last_sent))

    def take(self, sent_at: datetime | None) -> None:
        last_sent = sent_at or self._note.last_sent
        self._write(_Note(last_sent, self._counts(last_sent)))

    def _counts(self, last_sent: datetime) -> list[int]:
        moments = (_EVER, last_sent, last_sent + timedelta(milliseconds=1))
        return [self._destination.count(self._crawl_id, since) for since in moments]

    def _write(self, note: _Note) -> None:
        self._store.write(self._path, msgspec.json.encode(note))


_HOSTS_AT_ONCE = 500  # Solr allows 1,024 clauses


def begin(
    address: Address,
    ledger: Ledger,
    destination: Destination,
    drift: DriftCheck,
    state: State,
    full: bool,
) -> tuple[SyncState, bool, list[str]]:
    """Where the destination stands, whether it is empty and so lacks everything, and notes."""
    sync = ledger.read()
    if sync and sync.crawl != state.id:
        sync, full = None, True  # the crawl was replaced, and its ledger was not
    if not sync or (full and not sync.clears_hosts):
        sync = _start_over(address, ledger, state, rebuilds=full, clears_hosts=full)
    if not destination.prepare():
        ledger.write(sync := SyncState(address.name, state.id))
        return sync, True, []
    if sync.rebuild_began or (sync.synced <= state.version and drift.agrees()):
        return sync, False, []
    sync = _start_over(address, ledger, state, rebuilds=True)
    note = (
        f"{address.name} was not as this crawl left it, so it was rebuilt: every page was "
        "sent again, and this crawl's other documents there are deleted."
    )
    return sync, not destination.prepare(), [note]


def _start_over(
    address: Address, ledger: Ledger, state: State, *, rebuilds: bool, clears_hosts: bool = False
) -> SyncState:
    sync = SyncState(address.name, state.id)
    if address.is_embedded:
        from nutchpy.search.index import empty_folder

        empty_folder(address.name)
    elif rebuilds:
        sync.rebuild_began, sync.clears_hosts = round(time.time(), 3), clears_hosts
    ledger.write(sync)
    return sync


def finish(
    snapshot: Snapshot, destination: Destination, sync: SyncState, owed: list[str]
) -> tuple[SyncState, int]:
    """Delete and count what a rebuild did not send. A refused page keeps its older copy."""
    done = SyncState(sync.destination, sync.crawl, snapshot.state.version, owed)
    if not (rebuilt_at := sync.rebuild_began or sync.strays_before):
        return done, 0
    began, done.strays_before = as_datetime(rebuilt_at), rebuilt_at if owed else None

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

"""Noticing that a destination is not as this crawl left it, as when a backup was restored.

Each run ends by counting the crawl's documents there: all of them, those of the last run that sent
any, and later ones. The next run counts again. The note lies with the crawl, even where the
ledger does not.
"""

import socket
from contextlib import suppress
from datetime import datetime, timedelta

import msgspec

from nutchpy.clock import as_datetime
from nutchpy.indexing.addresses import Address
from nutchpy.indexing.destination import Destination
from nutchpy.indexing.ledger import LEDGERS
from nutchpy.storage.versions import Snapshot

_EVER = as_datetime(0)


class _Note(msgspec.Struct):
    last_sent: datetime = _EVER
    counts: list[int] | None = None  # None until a run has ended


class Census:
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

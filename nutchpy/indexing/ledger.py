"""What a destination has of a crawl, and so what it lacks.

It has every change up to the version `synced`, but for the `owed` URLs, and besides those the
receipts in `sent/`. A run that ends folds its receipts into `synced`; a killed one leaves them.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import msgspec
import pyarrow as pa

from nutchpy import schemas
from nutchpy.db.pages import locate_pages, versioned_rows
from nutchpy.indexing.destination import Refusals
from nutchpy.storage.parquet import parquet_paths, write_parquet
from nutchpy.storage.segment import Segment, scan_segments
from nutchpy.storage.sql import Sql
from nutchpy.storage.store import Store, unique_name
from nutchpy.storage.versions import Snapshot

LEDGERS = "crawldb/destinations"

_RECEIPT = pa.schema({"url": schemas.TEXT, "version": pa.int64()})
_OWED = pa.schema({"url": schemas.TEXT, "reason": schemas.TEXT, "message": schemas.TEXT})


class SyncState(msgspec.Struct):
    """How far a destination is in step with a crawl. `owed` names files of URLs that it refused."""

    destination: str
    crawl: str
    synced: int = 0
    owed: list[str] = []
    has_markdown: bool = False
    rebuild_began: float | None = None  # set until a rebuild has ended
    clears_hosts: bool = False  # that rebuild also deletes what others sent from the crawl's hosts
    # A rebuild's deletions of stale documents wait while a page is refused.
    stale_before: float | None = msgspec.field(default=None, name="strays_before")


@dataclass(frozen=True, slots=True)
class Ledger:
    store: Store
    key: str

    def path(self, *parts: str) -> str:
        return "/".join((LEDGERS, self.key, *parts))

    def read(self) -> SyncState | None:
        """The sync state, or None if there is none to trust. Everything is then sent again."""
        try:
            sync = msgspec.json.decode(self.store.read(self.path("standing.json")), type=SyncState)
        except FileNotFoundError, msgspec.DecodeError:
            return None
        return sync if all(map(self.store.exists, sync.owed)) else None

    def write(self, sync: SyncState) -> None:
        """Store a sync state. The receipts are removed first: without them a page is at worst sent
        twice.
        """
        self.store.remove(self.path("sent"))
        self.store.write(self.path("standing.json"), msgspec.json.encode(sync))
        for path in set(self._files("owed")) - set(sync.owed):
            self.store.remove(path)

    def unsent(self, sql: Sql, sync: SyncState, rows: str) -> str:
        """A relation for those of the `versioned_rows` that the destination lacks."""
        owed = (
            f"OR url IN (SELECT url FROM {sql.scan(sync.owed, store=self.store)})"
            if sync.owed
            else ""
        )
        rows = f"(FROM {rows} WHERE version > {sync.synced} {owed})"
        if receipts := self._files("sent"):
            same = "s.url = r.url AND s.version >= r.version"
            return f"(FROM {rows} r ANTI JOIN {sql.scan(receipts, store=self.store)} s ON {same})"
        return rows

    def count_receipts(self, snapshot: Snapshot) -> int:
        if not (receipts := self._files("sent")):
            return 0
        with snapshot.sql() as sql:
            return sql.count(f"(SELECT DISTINCT url FROM {sql.scan(receipts, store=self.store)})")

    def note_sent(self, urls: Collection[str], version: int) -> None:
        self._add(
            "sent", schemas.to_table([{"url": url, "version": version} for url in urls], _RECEIPT)
        )

    def note_refused(self, refusals: Refusals) -> str:
        rows = [
            {"url": url, "reason": refusal.reason, "message": refusal.message}
            for url, refusal in refusals.items()
        ]
        return self._add("owed", schemas.to_table(rows, _OWED))

    def _add(self, folder: str, rows: pa.Table) -> str:
        path = self.path(folder, f"{unique_name()}.parquet")
        write_parquet(self.store, path, rows)
        return path

    def _files(self, folder: str) -> list[str]:
        return parquet_paths(self.store, self.path(folder))


LIST_ROWS = 4096


def write_lists(
    snapshot: Snapshot,
    ledger: Ledger,
    sync: SyncState,
    segments: list[Segment] | None,
    is_empty: bool,
) -> tuple[list[str], int]:
    """The files that tasks work from, and the number of their rows."""
    paths: list[str] = []
    counts: list[int] = []

    def write(batches: Iterable[pa.RecordBatch]) -> None:
        for batch in batches:
            for start in range(0, len(batch), LIST_ROWS):
                rows = pa.Table.from_batches([batch.slice(start, LIST_ROWS)])
                paths.append(ledger.path("lists", f"{unique_name()}.parquet"))
                counts.append(len(rows))
                write_parquet(ledger.store, paths[-1], rows)

    ledger.store.remove(ledger.path("lists"))
    with snapshot.sql() as sql:
        rows = ledger.unsent(sql, sync, versioned_rows(snapshot, sql))
        if segments is not None:
            fetched = scan_segments(sql, segments, "crawl_fetch")
            rows = f"(FROM {rows} SEMI JOIN {fetched} USING (url))"
        if not is_empty:
            write(sql.stream(f"SELECT url FROM {rows} WHERE deleted"))
        write(locate_pages(snapshot, sql, rows, _schema(sync)))
    return paths, sum(counts)


def _schema(sync: SyncState) -> pa.Schema:
    if not sync.has_markdown:
        return schemas.PAGES
    from nutchpy.export.markdown import source_schema

    return source_schema(schemas.PAGES)

"""Sending lists of changes to a destination, with a receipt for all that it has safe."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

import msgspec
import pyarrow as pa

from nutchpy.config.settings import Settings
from nutchpy.exporting.formats import python_rows
from nutchpy.exporting.pages import PAGES, read_pages
from nutchpy.indexing.addresses import Address
from nutchpy.indexing.delivery import Delivery, is_deletion
from nutchpy.indexing.destination import Document, Refusals
from nutchpy.indexing.ledger import Ledger
from nutchpy.processes import TaskLink, TaskStoppedError
from nutchpy.progress import Step
from nutchpy.reports import IndexReport
from nutchpy.storage.parquet import read_row_groups
from nutchpy.storage.store import Store

MAX_NOTES = 10


@dataclass(frozen=True, slots=True)
class IndexTask:
    address: Address
    settings: Settings
    store: Store
    ledger: Ledger
    lists: list[str]  # files of located pages, or of the URLs to delete
    crawl_id: str
    version: int
    began: datetime
    # For the embedded index, which keeps nothing until a commit, and has no limit on sizes.
    commit_every: int | None = None

    def __call__(self, link: TaskLink) -> tuple[IndexReport, list[str]]:
        """Its report, and the file of the URLs that stay owed, if there are any."""
        counts: Counter[str] = Counter()
        refused: Refusals = {}
        unsaved: list[str] = []
        with closing(self.address.open(self.settings)) as destination:
            delivery = Delivery(destination, self.settings.index, link.stop)

            def save() -> None:
                if self.commit_every:
                    destination.commit()
                self.ledger.note_sent(unsaved, self.version)
                unsaved.clear()

            for path in self.lists:
                batches = self._documents(path)
                if not self.commit_every:
                    batches = delivery.batches(chain.from_iterable(batches))
                for batch in batches:
                    refusals = delivery.send(batch)
                    refused |= refusals
                    unsaved += [item["url"] for item in batch if item["url"] not in refusals]
                    counts["deleted" if is_deletion(batch[0]) else "indexed"] += len(batch) - len(
                        refusals
                    )
                    link.advance(Step(len(batch), len(refusals)))
                    if len(unsaved) >= (self.commit_every or 1) or link.stop.is_set():
                        save()
                    if link.stop.is_set():
                        raise TaskStoppedError
            if unsaved:
                save()
        report = IndexReport(
            indexed=counts["indexed"],
            deleted=counts["deleted"],
            cut=len(delivery.cut - refused.keys()),
            refused=dict(Counter(refusal.reason for refusal in refused.values())),
            notes=[
                f"{url} was refused, and is sent again next time: {refusal.message[:300]}"
                for url, refusal in list(refused.items())[:MAX_NOTES]
            ],
        )
        return report, [self.ledger.note_refused(refused)] if refused else []

    def _documents(self, path: str) -> Iterator[list[Document]]:
        for rows in read_row_groups(self.ledger.store, [path]):
            if "position" not in rows.schema.names:
                yield rows.to_pylist()
                continue
            pages = read_pages(self.store, rows.to_batches(), PAGES)
            for some in python_rows(pa.RecordBatchReader.from_batches(PAGES, pages)):
                for page in some:
                    page["fields"] = msgspec.json.decode(page["fields"] or "{}")
                    page["crawl_id"], page["indexed_at"] = self.crawl_id, self.began
                yield some

"""Sends documents to a destination: in bounded batches, with retries, and cut to fit."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from datetime import time as day_time
from functools import partial
from itertools import chain

import msgspec
import pyarrow as pa

from nutchpy.config.settings import IndexSettings, Settings
from nutchpy.db.pages import read_pages
from nutchpy.export.formats import python_rows
from nutchpy.indexing.addresses import Address
from nutchpy.indexing.destination import (
    BatchRefusedError,
    Destination,
    Document,
    Refusals,
    UnavailableError,
)
from nutchpy.indexing.ledger import Ledger
from nutchpy.progress import Step
from nutchpy.reports import IndexReport
from nutchpy.runtime.processes import TaskLink, TaskStoppedError
from nutchpy.schemas import MARKDOWN_FIELD, PAGES
from nutchpy.storage.parquet import read_row_groups
from nutchpy.storage.store import Store

_BATCH_DOCUMENTS = 500
_SMALLEST_LIMIT = 16_384
_OVERHEAD = 700  # what a protocol adds to a document, its id included
_EXPENDABLE = ("json_ld", "headings", "anchors", "fields", "description", "title")
_MIDNIGHT = day_time(tzinfo=UTC)


class Backoff:
    """Ever longer pauses, until `index.max_wait` has passed with no progress."""

    def __init__(self, settings: IndexSettings, stop: threading.Event) -> None:
        self._left, self._pause, self._stop = settings.max_wait, 0.25, stop

    def wait(self, error: UnavailableError) -> None:
        if self._left <= 0 or error.retry_after > self._left:
            raise error
        pause = min(max(self._pause, error.retry_after), self._left)
        if self._stop.wait(pause):
            raise TaskStoppedError
        self._left, self._pause = self._left - pause, min(2 * self._pause, 15)

    def call[T](self, function: Callable[[], T]) -> T:
        while True:
            try:
                return function()
            except UnavailableError as error:
                self.wait(error)


def with_backoff[T](settings: IndexSettings, function: Callable[[], T]) -> T:
    return Backoff(settings, threading.Event()).call(function)


class Delivery:
    def __init__(
        self, destination: Destination, settings: IndexSettings, stop: threading.Event
    ) -> None:
        self.cut: set[str] = set()
        self._destination = destination
        self._limit = settings.batch_bytes
        self._backoff = partial(Backoff, settings, stop)

    def batches(self, documents: Iterable[Document]) -> Iterator[list[Document]]:
        batch: list[Document] = []
        total = 0
        for document in documents:
            size = self._fit(document)
            if batch and (total + size > self._limit or len(batch) == _BATCH_DOCUMENTS):
                yield batch
                batch, total = [], 0
            batch.append(document)
            total += size
        if batch:
            yield batch

    def send(self, batch: list[Document]) -> Refusals:
        """Pages or deletions. Returns the refusals that last."""
        try:
            return self._send_with_retries(batch)
        except BatchRefusedError as error:
            size = sum(map(_size, batch))
            if error.refusal.reason == "too_large" and size > _SMALLEST_LIMIT:
                if len(batch) == 1:
                    self._fit(batch[0], size // 2)
                    return self.send(batch) if _size(batch[0]) < size else _all(batch, error)
            elif len(batch) == 1:
                return _all(batch, error)
        middle = len(batch) // 2
        return self.send(batch[:middle]) | self.send(batch[middle:])

    def _send_with_retries(self, batch: list[Document]) -> Refusals:
        lasting: Refusals = {}
        backoff = self._backoff()
        while True:
            refusals = backoff.call(partial(self._send_once, batch))
            lasting |= {url: item for url, item in refusals.items() if not item.is_passing}
            passing = refusals.keys() - lasting.keys()
            again = [page for page in batch if page["url"] in passing]
            if not again:
                return lasting
            if len(again) < len(batch):
                backoff = self._backoff()
            backoff.wait(UnavailableError(refusals[again[0]["url"]].message))
            batch = again

    def _send_once(self, batch: list[Document]) -> Refusals:
        if is_deletion(batch[0]):
            return self._destination.delete([item["url"] for item in batch]) or {}
        return self._destination.add(batch) or {}

    def _fit(self, document: Document, limit: int | None = None) -> int:
        """Cut the text, and drop any other part that would crowd it out. Returns the size."""
        limit = limit or self._limit
        if (size := _size(document)) <= limit or is_deletion(document):
            return size
        self.cut.add(document["url"])
        for name in _EXPENDABLE:
            if _size(document[name]) > limit // 8:
                document[name] = None
        while (size := _size(document)) > limit and (document["text"] or document.get("markdown")):
            for name in document.keys() & {"text", "markdown"}:
                document[name] = document[name][: int(len(document[name]) * limit / size * 0.98)]
        return size


def is_deletion(item: Document) -> bool:
    return item.keys() == {"url"}


def _size(value: object) -> int:
    return len(msgspec.json.encode(value)) + _OVERHEAD


def _all(batch: list[Document], error: BatchRefusedError) -> Refusals:
    return {item["url"]: error.refusal for item in batch}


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
        """Send the listed documents. Returns a report, and a file of any refused URLs."""
        counts: Counter[str] = Counter()
        refused: Refusals = {}
        unsaved: list[str] = []
        with closing(self.address.open(self.settings)) as destination:
            delivery = Delivery(destination, self.settings.index, link.stop)

            def save() -> None:
                if self.commit_every:
                    destination.commit()
                if unsaved:
                    self.ledger.note_sent(unsaved, self.version)
                unsaved.clear()

            for path in self.lists:
                batches = self._documents(path)
                if not self.commit_every:
                    batches = delivery.batches(chain.from_iterable(batches))
                for batch in batches:
                    refusals = delivery.send(batch)
                    refused |= refusals
                    done = [item["url"] for item in batch if item["url"] not in refusals]
                    if is_deletion(batch[0]):  # no count can confirm these, so a rerun repeats them
                        counts["deleted"] += len(done)
                    else:
                        counts["indexed"] += len(done)
                        unsaved += done
                    link.advance(Step(len(batch), len(refusals)))
                    if len(unsaved) >= (self.commit_every or 1) or link.stop.is_set():
                        save()
                    if link.stop.is_set():
                        raise TaskStoppedError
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
            for some in python_rows(self._pages(rows)):
                for page in some:
                    for name in ("published", "modified"):  # servers have no type for a day
                        page[name] = page[name] and datetime.combine(page[name], _MIDNIGHT)
                    page["fields"] = msgspec.json.decode(page["fields"] or "{}")
                    page["crawl_id"], page["indexed_at"] = self.crawl_id, self.began
                yield some

    def _pages(self, located: pa.Table) -> pa.RecordBatchReader:
        if "body_file" not in located.schema.names:
            return pa.RecordBatchReader.from_batches(
                PAGES, read_pages(self.store, located.to_batches(), PAGES)
            )
        from nutchpy.export.markdown import source_schema, with_markdown

        schema = PAGES.append(MARKDOWN_FIELD)
        pages = read_pages(self.store, located.to_batches(), source_schema(schema))
        return pa.RecordBatchReader.from_batches(
            schema, with_markdown(self.store, self.settings, pages, schema)
        )

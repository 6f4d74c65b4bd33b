"""Getting documents into a destination: in bounded batches, patiently, and cut to fit."""

import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

import msgspec

from nutchpy.config.settings import IndexSettings
from nutchpy.errors import NutchpyError
from nutchpy.indexing.destination import (
    BatchRefusedError,
    Destination,
    Document,
    Refusals,
    UnavailableError,
)
from nutchpy.plugins import PLUGIN_ERROR
from nutchpy.processes import TaskStoppedError

T = TypeVar("T")

_BATCH_DOCUMENTS = 500
_SMALLEST_LIMIT = 16_384
_OVERHEAD = 700  # what a protocol adds to a document, its id included
_EXPENDABLE = ("json_ld", "headings", "anchors", "fields", "description", "title")


class Patience:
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

    def call(self, function: Callable[[], T]) -> T:
        while True:
            try:
                return function()
            except UnavailableError as error:
                self.wait(error)


def patiently(settings: IndexSettings, function: Callable[[], T]) -> T:
    return Patience(settings, threading.Event()).call(function)


class Delivery:
    def __init__(
        self, destination: Destination, settings: IndexSettings, stop: threading.Event
    ) -> None:
        self.cut: set[str] = set()
        self._destination = destination
        self._limit = settings.batch_bytes
        self._patience = partial(Patience, settings, stop)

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
            return self._send_until_settled(batch)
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

    def _send_until_settled(self, batch: list[Document]) -> Refusals:
        lasting: Refusals = {}
        patience = self._patience()
        while True:
            refusals = patience.call(partial(self._send_once, batch))
            lasting |= {url: item for url, item in refusals.items() if not item.is_passing}
            passing = refusals.keys() - lasting.keys()
            again = [page for page in batch if page["url"] in passing]
            if not again:
                return lasting
            if len(again) < len(batch):
                patience = self._patience()
            patience.wait(UnavailableError(refusals[again[0]["url"]].message))
            batch = again

    def _send_once(self, batch: list[Document]) -> Refusals:
        try:
            if is_deletion(batch[0]):
                return self._destination.delete([item["url"] for item in batch]) or {}
            return self._destination.add(batch) or {}
        except (NutchpyError, OSError, MemoryError):
            raise
        except Exception as error:  # halving the batch then finds the page that it fails on
            raise BatchRefusedError(PLUGIN_ERROR, repr(error)) from None

    def _fit(self, document: Document, limit: int | None = None) -> int:
        """Cut the text, and drop any other part that would crowd it out. Returns the size."""
        limit = limit or self._limit
        if (size := _size(document)) <= limit or is_deletion(document):
            return size
        self.cut.add(document["url"])
        for name in _EXPENDABLE:
            if _size(document[name]) > limit // 8:
                document[name] = None
        while (size := _size(document)) > limit and (text := document["text"]):
            document["text"] = text[: int(len(text) * limit / size * 0.98)]
        return size


def is_deletion(item: Document) -> bool:
    return item.keys() == {"url"}


def _size(value: object) -> int:
    return len(msgspec.json.encode(value)) + _OVERHEAD


def _all(batch: list[Document], error: BatchRefusedError) -> Refusals:
    return {item["url"]: error.refusal for item in batch}

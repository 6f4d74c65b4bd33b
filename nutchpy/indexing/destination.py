"""What a place that takes documents must offer."""

import hashlib
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from nutchpy.errors import NutchpyError

# The columns of `Crawl.pages`, with `fields` decoded, `crawl_id` and `indexed_at`.
Document = dict[str, Any]

_MAX_ID_BYTES = 512  # OpenSearch's and Elasticsearch's limit


class Refusal(NamedTuple):
    """Why a destination refused one document. A passing refusal is retried after a pause."""

    reason: str
    message: str
    is_passing: bool = False


Refusals = dict[str, Refusal]  # by URL


class DestinationError(NutchpyError):
    """A destination cannot be used as it is."""


class UnavailableError(DestinationError):
    """A destination is throttling or away, and may be asked again."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class BusyError(UnavailableError):
    """The server is there, and says to come back later."""


class BatchRefusedError(DestinationError):
    """A destination refuses a whole batch, for its size (`too_large`) or a document in it."""

    def __init__(self, reason: str, message: str = "") -> None:
        super().__init__(reason, message)
        self.refusal = Refusal(reason, message)


class Destination(Protocol):
    """Made as `Kind(address, settings)`, once in each process. Any call may be repeated."""

    def prepare(self) -> bool:
        """Create what is missing. Returns whether it holds any documents."""

    def add(self, documents: list[Document]) -> Refusals:
        """Add or replace by `url`. A server has them safe when this returns."""

    def delete(self, urls: list[str]) -> Refusals:
        """Remove the documents of these URLs. It is no error if some are not there."""

    def delete_older(self, field: str, values: list[str], moment: datetime) -> int:
        """Remove and count the documents indexed before `moment` that have one of these values.

        `field` is `host` or `crawl_id`.
        """

    def count(self, crawl_id: str, since: datetime) -> int:
        """The committed documents of one crawl that were indexed at `since` or later."""

    def commit(self) -> None:
        """Let searches see all that was sent."""

    def close(self) -> None: ...


def document_id(url: str) -> str:
    """The URL, which is ASCII, or its SHA-256 where that is too long."""
    return url if len(url) <= _MAX_ID_BYTES else hashlib.sha256(url.encode()).hexdigest()

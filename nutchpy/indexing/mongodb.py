"""A MongoDB collection."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from typing import Any

from nutchpy.config.settings import Settings
from nutchpy.errors import UsageError, require_extra
from nutchpy.indexing.destination import (
    BatchRefusedError,
    DestinationError,
    Document,
    Refusal,
    Refusals,
    UnavailableError,
    document_id,
)

require_extra("mongodb", "pymongo", "--to mongodb://")

from bson.errors import BSONError  # noqa: E402
from pymongo import DeleteOne, MongoClient, ReplaceOne, errors, uri_parser  # noqa: E402

_DEFAULTS = {"serverSelectionTimeoutMS": 5000, "socketTimeoutMS": 300_000, "journal": True}
# Interrupted or not primary in its several forms, and Cosmos DB's throttling.
_TRANSIENT_CODES = {91, 189, 10107, 11600, 11602, 13435, 13436, 16500}


class MongoDb:
    def __init__(self, address: str, settings: Settings) -> None:
        try:
            parts = uri_parser.parse_uri(address)
            if not (parts["database"] and parts["collection"]):
                raise ValueError
            given = {name.lower() for name in parts["options"]}
            options: dict[str, Any] = {
                name: value for name, value in _DEFAULTS.items() if name.lower() not in given
            }
            self._client = MongoClient[Document](address, connect=False, **options)
            self._pages = self._client[parts["database"]][parts["collection"]]
        except ValueError, errors.PyMongoError:  # its message may quote the password
            raise UsageError(
                "`to=`: write mongodb://host/db.collection, with any special characters of a login "
                "percent-encoded, and check the options after ?."
            ) from None

    def prepare(self) -> bool:
        with _explained():
            self._pages.create_index(["crawl_id", "indexed_at"])
            return self._pages.find_one({}, {"_id": True}) is not None

    def add(self, documents: list[Document]) -> Refusals:
        urls = [page["url"] for page in documents]
        if self._reserves_language:
            renamed = {"language": "page_language"}
            documents = [{renamed.get(key, key): page[key] for key in page} for page in documents]
        writes = [
            ReplaceOne({"_id": document_id(page["url"])}, page, upsert=True) for page in documents
        ]
        return self._write(urls, writes)

    def delete(self, urls: list[str]) -> Refusals:
        return self._write(urls, [DeleteOne({"_id": document_id(url)}) for url in urls])

    def delete_older(self, field: str, values: list[str], moment: datetime) -> int:
        older = {field: {"$in": values}, "indexed_at": {"$not": {"$gte": moment}}}
        with _explained():
            return self._pages.delete_many(older).deleted_count

    def count(self, crawl_id: str, since: datetime) -> int:
        newer = {"crawl_id": crawl_id, "indexed_at": {"$gte": since}}
        with _explained():
            return self._pages.count_documents(newer)

    def commit(self) -> None:
        pass

    def close(self) -> None:
        self._client.close()

    @cached_property
    def _reserves_language(self) -> bool:
        """A text index reads `language` as its stemmer's name, and refuses those that it lacks."""
        with _explained():
            indexes = self._pages.index_information().values()
        return any(index.get("language_override") == "language" for index in indexes)

    def _write(self, urls: list[str], writes: Sequence[Any]) -> Refusals:
        with _explained():
            try:
                self._pages.bulk_write(writes, ordered=False)
            except errors.BulkWriteError as error:
                if error.details["writeConcernErrors"]:
                    raise UnavailableError("it did not confirm a write") from None
                return {
                    urls[item["index"]]: Refusal(
                        f"code_{item['code']}", item["errmsg"], item["code"] in _TRANSIENT_CODES
                    )
                    for item in error.details["writeErrors"]
                }
        return {}


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except errors.DocumentTooLarge as error:
        raise BatchRefusedError("too_large", str(error)) from None
    except (BSONError, OverflowError) as error:
        raise BatchRefusedError("bad_document", str(error)) from None
    except errors.ConnectionFailure as error:
        raise UnavailableError(f"no answer ({str(error).partition(' (')[0]})") from None
    except errors.PyMongoError as error:
        message = f"it answered: {str(error).partition(', full error')[0].rstrip('.')}"
        if getattr(error, "code", None) in _TRANSIENT_CODES:
            raise UnavailableError(message) from None
        raise DestinationError(f"{message}. Check the address and the login") from None

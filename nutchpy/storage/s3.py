"""A crawl under a prefix of an S3 bucket."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from nutchpy.errors import UsageError
from nutchpy.storage.bucket import request
from nutchpy.storage.local import LocalStore
from nutchpy.storage.s3files import S3Files, forget_files
from nutchpy.storage.store import Store

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# By root, for each lease that this process has: raises once it is lost.
LOCK_CHECKS: dict[str, list[Callable[[], None]]] = {}

_FIRST_CONTACT = 2.0


@dataclass(frozen=True, slots=True)
class S3Store(Store):
    @staticmethod
    def at(address: str) -> "S3Store":
        """A slip in the address fails at once. Later on, a server that is away is waited for."""
        if not (parts := [part for part in address[len("s3://") :].split("/") if part]):
            raise UsageError("--dir names no bucket. Write s3://bucket/prefix.")
        store = S3Store("s3://" + "/".join(parts))
        request("list_objects_v2", _FIRST_CONTACT, **store._at("crawldb/", "Prefix"), MaxKeys=1)
        forget_files()
        return store

    @property
    def local(self) -> LocalStore:
        cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        digest = hashlib.sha256(self.root.encode()).hexdigest()[:12]
        name = f"{self.root.rpartition('/')[2][:40]}-{digest}"
        return LocalStore(os.path.join(cache, "nutchpy", name))

    def location(self, path: str = "") -> str:
        return f"{self.root}/{path}" if path else self.root

    def sql_location(self, path: str) -> str:
        return self.location(path).replace("s3", S3Files.protocol, 1)

    def attach(self, connection: "DuckDBPyConnection") -> None:
        connection.register_filesystem(S3Files())

    def names(self, folder: str) -> list[str]:
        keys = (key for page in self._list(f"{folder}/", Delimiter="/") for key in _keys(page))
        start = len(self._at(f"{folder}/")["Key"])
        return sorted({key[start:].rstrip("/") for key in keys} - {""})

    def ages(self, folder: str) -> dict[str, float]:
        """Seconds since each file was written, by the server's own clock."""
        return {
            item["Key"].rpartition("/")[2]: (_date_of(page) - item["LastModified"]).total_seconds()
            for page in self._list(f"{folder}/")
            for item in page.get("Contents", [])
        }

    def exists(self, path: str) -> bool:
        key = self._at(path)["Key"]
        pages = self._list(path, Delimiter="/")
        return any(found.rstrip("/") == key for page in pages for found in _keys(page))

    def size(self, path: str) -> int:
        return int(request("head_object", **self._at(path))["ContentLength"])

    def read(self, path: str) -> bytes:
        return bytes(request("get_object", **self._at(path))["Body"])

    def open(self, path: str) -> pa.NativeFile:
        return pa.PythonFile(S3Files().open(self.sql_location(path)), "r")

    @contextmanager
    def create(self, path: str) -> Iterator[pa.NativeFile]:
        file = pa.BufferOutputStream()
        yield file
        request("put_object", **self._at(path), Body=file.getvalue().to_pybytes())

    def write_if_absent(self, path: str, data: bytes) -> bool:
        try:
            request("put_object", **self._at(path), Body=data, IfNoneMatch="*")
        except FileExistsError:  # perhaps by this very call, if its first answer was lost
            try:
                return self.read(path) == data
            except FileNotFoundError:
                return False
        return True

    def remove(self, path: str) -> None:
        place = self._at(path)
        for page in self._list(path):
            keys = [key for key in _keys(page) if f"{key}/".startswith(f"{place['Key']}/")]
            self.require_lock()  # after the listing, which then holds nothing of a successor's
            for key in keys:
                request("delete_object", Bucket=place["Bucket"], Key=key)

    def remove_file(self, path: str) -> None:
        """For the files behind locks and pins, which need no lock."""
        request("delete_object", **self._at(path))

    def require_lock(self) -> None:
        for check in list(LOCK_CHECKS.get(self.root, [])):
            check()

    def _at(self, path: str, name: str = "Key") -> dict[str, Any]:
        bucket, _, key = self.location(path).removeprefix("s3://").partition("/")
        return {"Bucket": bucket, name: key}

    def _list(self, prefix: str, **options: Any) -> Iterator[dict[str, Any]]:
        while True:
            yield (page := request("list_objects_v2", **self._at(prefix, "Prefix"), **options))
            if not page.get("IsTruncated"):
                return
            options["ContinuationToken"] = page["NextContinuationToken"]


def _keys(page: dict[str, Any]) -> list[str]:
    files = [item["Key"] for item in page.get("Contents", [])]
    return files + [item["Prefix"] for item in page.get("CommonPrefixes", [])]


def _date_of(page: dict[str, Any]) -> Any:
    return parsedate_to_datetime(page["ResponseMetadata"]["HTTPHeaders"]["date"])

"""A crawl under a prefix of an S3 bucket."""

import errno
import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache, lru_cache
from itertools import count
from typing import TYPE_CHECKING, Any, ClassVar

import boto3
import pyarrow as pa
from botocore import exceptions
from botocore.config import Config
from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

from nutchpy.config.settings import MB
from nutchpy.errors import CrawlBusyError, StorageError, UsageError
from nutchpy.storage.journal import part_path
from nutchpy.storage.leases import ExpiringLock, live_pins, pinned
from nutchpy.storage.local import LocalStore
from nutchpy.storage.store import Store

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


_MAX_WAIT = 300.0

_TRANSIENT = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
)
_TRANSIENT_STATUSES = (408, 409, 429, 500, 502, 503, 504)  # 409: two conditional writes met
_VARIABLES = "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_DEFAULT_REGION and AWS_ENDPOINT_URL"


def request(operation: str, max_wait: float = _MAX_WAIT, **parameters: Any) -> dict[str, Any]:
    """An answer's body comes as bytes. A failed condition raises `FileExistsError`."""
    place = f"s3://{parameters['Bucket']}/{parameters.get('Key', parameters.get('Prefix', ''))}"
    deadline, pause = time.monotonic() + max_wait, 0.1
    while True:
        try:
            answer: dict[str, Any] = getattr(_client(), operation)(**parameters)
            return answer | {"Body": answer["Body"].read()} if "Body" in answer else answer
        except exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status == 416:  # any range of an empty object
                return {"Body": b""}
            code, message = (error.response["Error"].get(key, "") for key in ("Code", "Message"))
            if status not in _TRANSIENT_STATUSES and code not in (
                "RequestTimeout",
                "IncompleteBody",
            ):
                raise _error_for(status, code, message, place) from None
            cause = f"it answered {status}"
        except _TRANSIENT as error:
            cause = type(error).__name__
        except (exceptions.BotoCoreError, ValueError) as error:
            problem = str(error).partition("\n")[0].rstrip(".:")
            raise UsageError(f"cannot use {place}: {problem}. Check {_VARIABLES}.") from None
        if time.monotonic() + pause > deadline:
            raise StorageError(
                f"cannot reach {place} ({cause}). Nothing is lost: check the server and "
                "AWS_ENDPOINT_URL, then run the command again."
            )
        time.sleep(pause)
        pause = min(2 * pause, 2)


def _error_for(status: int, code: str, message: str, place: str) -> Exception:
    if code == "NoSuchBucket":
        return UsageError(
            f"the bucket of {place} does not exist. Create it, or check `directory=`."
        )
    if status == 404:
        return FileNotFoundError(errno.ENOENT, "No such object", place)
    if status == 412:
        return FileExistsError(errno.EEXIST, "The object exists", place)
    if code == "RequestTimeTooSkewed":
        advice = "Set this machine's clock"
    else:
        advice = f"Check the login's rights, and {_VARIABLES}"
    return StorageError(
        f"S3 refused {place} ({status} {code}): {message[:300].rstrip('.')}. {advice}."
    )


@cache
def _client() -> Any:
    config = Config(
        retries={"total_max_attempts": 1},
        connect_timeout=5,
        read_timeout=30,
        max_pool_connections=32,
        # Parquet pages and journals have their own, and many servers refuse the newer kinds.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    return boto3.session.Session().client("s3", config=config)


_TAIL = MB  # one request then brings a Parquet file's footer, or all of a small file
_BLOCK = 2 * MB


class S3Files(AbstractFileSystem):  # type: ignore[misc]
    protocol = "nutchpy-s3"  # for s3://, DuckDB would download an extension

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        name = self._strip_protocol(path)
        return {"name": name, "size": _tail(name)[0], "type": "file"}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)

    def glob(self, path: str, **_: Any) -> list[str]:
        return [self._strip_protocol(path)]

    def _open(self, path: str, mode: str = "rb", **_: Any) -> _File:
        return _File(self, path, cache_type="none", size=_tail(path)[0])


class _File(AbstractBufferedFile):  # type: ignore[misc]
    def _fetch_range(self, start: int, end: int) -> bytes:
        size, tail = _tail(self.path)
        pieces, tail_start, end = [], size - len(tail), min(end, size)
        while start < min(end, tail_start):
            number, offset = divmod(start, _BLOCK)
            pieces.append(_block(self.path, number)[offset : offset + end - start])
            start += len(pieces[-1])
        return b"".join(
            [*pieces, tail[start - tail_start : end - tail_start] if start < end else b""]
        )


def forget_files() -> None:
    _tail.cache_clear()
    _block.cache_clear()


@lru_cache(maxsize=64)
def _tail(path: str) -> tuple[int, bytes]:
    """The object's size, and its last bytes."""
    answer = _get(path, f"-{_TAIL}")
    return int(answer.get("ContentRange", "").rpartition("/")[2] or len(answer["Body"])), answer[
        "Body"
    ]


@lru_cache(maxsize=24)
def _block(path: str, number: int) -> bytes:
    return bytes(_get(path, f"{number * _BLOCK}-{(number + 1) * _BLOCK - 1}")["Body"])


def _get(path: str, span: str) -> dict[str, Any]:
    bucket, _, key = path.partition("/")
    return request("get_object", Bucket=bucket, Key=key, Range=f"bytes={span}")


_FIRST_CONTACT = 2.0
_PART_BYTES = 8 * MB
_PARTS_WAITING = 8


@dataclass(frozen=True, slots=True)
class S3Store(Store):
    locks_expire: ClassVar[bool] = True
    poll_seconds: ClassVar[float] = 2
    _locks: list[ExpiringLock] = field(default_factory=list, compare=False, repr=False)

    def __reduce__(self) -> tuple[type[S3Store], tuple[str]]:
        return S3Store, (self.root,)  # locks stay with the process that took them

    @staticmethod
    def at(address: str) -> S3Store:
        """A slip in the address fails at once. Later on, a server that is away is waited for."""
        if not (parts := [part for part in address[len("s3://") :].split("/") if part]):
            raise UsageError("`directory=` names no bucket. Write s3://bucket/prefix.")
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

    def attach(self, connection: DuckDBPyConnection) -> None:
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
        """Remove a lock's or a pin's own file, which needs no lock."""
        request("delete_object", **self._at(path))

    def append(self, path: str, upload_every: float = 0) -> _Upload:
        return _Upload(self, path, upload_every)

    def show(self, view: str, folder: str, names: Sequence[str]) -> None:
        """S3 has no links, and so no views."""

    def drop_copied_view(self, view: str) -> None:
        self.remove(view)

    @property
    def settings_folder(self) -> str:
        return os.getcwd()

    @contextmanager
    def lock(self, name: str, place: str, lease_seconds: float) -> Iterator[bool]:
        lock = ExpiringLock(self, name, lease_seconds)
        try:
            was_taken_over = lock.acquire()
        except CrawlBusyError:
            raise CrawlBusyError.at(place) from None
        self._locks.append(lock)
        try:
            with lock.held():
                yield was_taken_over
        finally:
            self._locks.remove(lock)

    def is_locked(self, name: str) -> bool:
        return ExpiringLock(self, name, 0).is_held_by_anyone()

    def require_lock(self) -> None:
        for lock in list(self._locks):
            lock.require()

    def pin(self, name: str) -> AbstractContextManager[None]:
        return pinned(self, name)

    def pins(self) -> list[str]:
        return live_pins(self)

    def _at(self, path: str, name: str = "Key") -> dict[str, Any]:
        bucket, _, key = self.location(path).removeprefix("s3://").partition("/")
        return {"Bucket": bucket, name: key}

    def _list(self, prefix: str, **options: Any) -> Iterator[dict[str, Any]]:
        while True:
            yield (page := request("list_objects_v2", **self._at(prefix, "Prefix"), **options))
            if not page.get("IsTruncated"):
                return
            options["ContinuationToken"] = page["NextContinuationToken"]


class _Upload:
    """A journal as a run of numbered, compressed objects, which are sent in the background."""

    def __init__(self, store: Store, path: str, every: float) -> None:
        self._store, self._path, self._every = store, path, every
        self._pending = bytearray()
        self._last_sent = time.monotonic()
        self._numbers = count()
        self._sending: list[Future[None]] = []

    def write(self, data: bytes) -> None:
        self._pending += data

    def flush(self) -> None:
        if len(self._pending) > _PART_BYTES or time.monotonic() >= self._last_sent + self._every:
            self._start_part()
        self._wait(_PARTS_WAITING)

    def close(self) -> None:
        self._start_part()
        self._wait(0)

    def _start_part(self) -> None:
        if self._pending:
            path = part_path(self._path, next(self._numbers))
            self._sending.append(_uploader().submit(self._send, path, self._pending))
            self._pending, self._last_sent = bytearray(), time.monotonic()

    def _wait(self, may_remain: int) -> None:
        while len(self._sending) > may_remain or (self._sending and self._sending[0].done()):
            self._sending.pop(0).result()

    def _send(self, path: str, data: bytearray) -> None:
        packed = pa.BufferOutputStream()
        with pa.CompressedOutputStream(packed, "lz4") as out:
            out.write(data)
        self._store.write(path, packed.getvalue())


@cache
def _uploader() -> ThreadPoolExecutor:
    """One thread for a process, so that all its journals arrive in the order written."""
    return ThreadPoolExecutor(1)


def _keys(page: dict[str, Any]) -> list[str]:
    files = [item["Key"] for item in page.get("Contents", [])]
    return files + [item["Prefix"] for item in page.get("CommonPrefixes", [])]


def _date_of(page: dict[str, Any]) -> Any:
    return parsedate_to_datetime(page["ResponseMetadata"]["HTTPHeaders"]["date"])

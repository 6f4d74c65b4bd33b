"""Reading parts of S3 objects that never change, for Arrow and for DuckDB."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

from nutchpy.config.settings import MB
from nutchpy.storage.bucket import request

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

    def _open(self, path: str, mode: str = "rb", **_: Any) -> "_File":
        return _File(self, path, cache_type="none", size=_tail(path)[0])


class _File(AbstractBufferedFile):  # type: ignore[misc]
    def _fetch_range(self, start: int, end: int) -> bytes:
        size, tail = _tail(self.path)
        pieces, tail_start, end = [], size - len(tail), min(end, size)
        while start < min(end, tail_start):
            number, offset = divmod(start, _BLOCK)
            pieces.append(_block(self.path, number)[offset : offset + end - start])
            start += len(pieces[-1])
        return b"".join([*pieces, tail[start - tail_start : end - tail_start] * (start < end)])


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

"""Turns what the disk, Arrow and DuckDB raise into errors that say what to do next."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from nutchpy.errors import NutchpyError, StorageError

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FULL_WORDS = ("No space left", "quota exceeded", "File too large", "failed to offload")
_KEPT = "The last complete version of the crawl is intact."


@contextmanager
def explained_failures() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except Exception as error:
        if explanation := _explain(error):
            raise explanation from error
        raise


def _explain(error: Exception) -> BaseException | None:
    text = str(error).partition("\n")[0]
    from_duckdb = "duckdb" in type(error).__module__
    if isinstance(error, NutchpyError):
        return None
    if isinstance(error.__cause__, KeyboardInterrupt) or text == "Query interrupted":
        return KeyboardInterrupt()
    if getattr(error, "errno", None) in _FULL or any(words in text for words in _FULL_WORDS):
        return StorageError(f"the disk is full. {_KEPT} Free some space and run the command again.")
    if isinstance(error, MemoryError) or "Out of Memory" in text:
        return NutchpyError(f"out of memory. {_KEPT} Run it again with -D run.memory=4GB or more.")
    if isinstance(error, PermissionError | NotADirectoryError | FileExistsError) or (
        getattr(error, "errno", None) == errno.EROFS
    ):
        return StorageError(f"{text}. Check the permissions, or choose another --dir.")
    if getattr(error, "errno", None) in (errno.EMFILE, errno.ENFILE):
        return StorageError(f"too many files are open. {_KEPT} Raise the limit: ulimit -n 4096")
    is_about_a_file = from_duckdb and any(word in text.lower() for word in ("file", "parquet"))
    if isinstance(error, OSError | pa.ArrowInvalid) or is_about_a_file or "TProtocol" in text:
        return StorageError(f"cannot use the crawl's files: {text}. Run: nutchpy verify")
    return None

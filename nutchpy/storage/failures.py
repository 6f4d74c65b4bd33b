"""Turns what the disk, Arrow and DuckDB raise into errors that say what to do next."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from nutchpy.errors import NutchpyError, StorageError

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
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
    if isinstance(error, NutchpyError):
        return None
    text, number = str(error).partition("\n")[0], getattr(error, "errno", None)
    if (
        isinstance(error.__cause__, KeyboardInterrupt)
        or _is_duckdbs(error, "InterruptException")
        # DuckDB swallows a Ctrl-C during a statement, and raises this with no cause or own type.
        or (type(error) is RuntimeError and text == "Query interrupted")
    ):
        return KeyboardInterrupt()
    if number in _FULL:
        return StorageError(f"the disk is full. {_KEPT} Free some space and run the command again.")
    if isinstance(error, MemoryError) or _is_duckdbs(error, "OutOfMemoryException"):
        return NutchpyError(
            f"out of memory, or of disk to spill to. {_KEPT} Free some space, or run it again "
            "with -D run.memory=4GB or more."
        )
    if (
        isinstance(error, PermissionError | NotADirectoryError | FileExistsError)
        or number == errno.EROFS
    ):
        return StorageError(f"{text}. Check the permissions, or choose another `directory=`.")
    if number in (errno.EMFILE, errno.ENFILE):
        return StorageError(f"too many files are open. {_KEPT} Raise the limit: ulimit -n 4096")
    if isinstance(error, OSError | pa.ArrowInvalid) or _is_duckdbs(
        error, "IOException", "InvalidInputException", "Error"
    ):
        return StorageError(
            f"cannot use the crawl's files: {text}. Unless that says that the disk is full or that "
            "memory ran out, run: nutchpy verify"
        )
    return None


def _is_duckdbs(error: Exception, *names: str) -> bool:
    """Whether DuckDB raised this. It goes by name, since not every command loads DuckDB."""
    return "duckdb" in type(error).__module__ and type(error).__name__ in names

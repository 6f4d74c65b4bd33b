"""A process for parsers that may hang, crash or eat memory. It costs only the page at hand."""

import faulthandler
import os
import sys
import threading
import time
from collections.abc import Callable
from functools import partial

from nutchpy.document import Document, UnparsableError
from nutchpy.errors import WorkerDiedError
from nutchpy.processes import Child, TaskLink

_idle: list[Child] = []
_taking = threading.Lock()


def in_sandbox(read: Callable[[], Document], seconds: float, memory: int) -> Document:
    with _taking:
        child = _idle.pop() if _idle else Child(quiet=True)
    began = time.monotonic()
    try:
        result = child.call(partial(_limited, read, seconds, memory), lambda step: None)
    except WorkerDiedError:
        is_late = time.monotonic() - began >= seconds
        result = UnparsableError("parse_timeout" if is_late else "parser_crashed")
    if isinstance(result, UnparsableError):
        if result.reason in ("parse_timeout", "parser_crashed", "parse_memory"):
            child.close()
        else:
            _idle.append(child)
        raise result
    _idle.append(child)
    return result


def close_sandbox() -> None:
    """For a caller's own process. A worker's sandbox ends with the worker."""
    with _taking:
        while _idle:
            _idle.pop().close()


def _limited(
    read: Callable[[], Document], seconds: float, memory: int, link: TaskLink
) -> Document | UnparsableError:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(
            resource.RLIMIT_DATA, (memory, resource.getrlimit(resource.RLIMIT_DATA)[1])
        )
    with open(os.devnull, "w") as nowhere:
        # Its watchdog is a C thread, so it ends even a parser that never returns to Python.
        faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
        try:
            return read()
        except BaseException as error:
            return as_unparsable(error)
        finally:
            faulthandler.cancel_dump_traceback_later()


def as_unparsable(error: BaseException) -> UnparsableError:
    if isinstance(error, UnparsableError):
        return error
    return UnparsableError("parse_memory" if isinstance(error, MemoryError) else "parse_error")

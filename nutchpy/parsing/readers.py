"""Chooses the parser for a media type, and runs the risky ones in a process of their own."""

import faulthandler
import os
import sys
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import msgspec

from nutchpy import plugins
from nutchpy.config.settings import MB, Settings
from nutchpy.document import Document, Page, UnparsableError
from nutchpy.errors import WorkerDiedError
from nutchpy.parsing.hazards import may_explode
from nutchpy.parsing.text import tidy_lines
from nutchpy.reasons import Reason
from nutchpy.runtime.processes import Child, TaskLink


def _limited[T](
    read: Callable[[], T], seconds: float, memory: int, link: TaskLink
) -> T | UnparsableError:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError, OSError):  # macOS refuses, which leaves the limit on time
            most = resource.getrlimit(resource.RLIMIT_DATA)[1]
            resource.setrlimit(resource.RLIMIT_DATA, (memory, most))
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
    return UnparsableError(
        Reason.PARSE_MEMORY if isinstance(error, MemoryError) else Reason.PARSE_ERROR
    )


_HTML, _PLAIN = (plugins.BUILT_IN["parsers"][kind] for kind in ("text/html", "text/plain"))
_LARGE_BODY = 4 * MB
_HTML_SECONDS = 3
_WORKER_SHARE = 200 * MB  # of a worker's memory, which it needs for itself beside its sandbox


class DocumentReader:
    """Reads each body with the parser for its type. Closing or dropping it ends its sandbox."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._encoded_settings = msgspec.json.encode(settings)
        self._sandbox: list[Child] = []
        self.close = weakref.finalize(self, _close_all, self._sandbox)

    def read(self, page: Page, kind: str) -> Document:
        return self._run(_read, page, kind)

    def markdown(self, page: Page, kind: str) -> str | None:
        """A page as Markdown, or None if its parser gives only text."""
        place = plugins.locate("parsers", kind, self._settings.plugins.parsers)
        if place and hasattr(plugins.load("parsers", place), "markdown"):
            return self._run(_markdown, page, kind)
        return None

    def _run[T](self, function: Callable[[Page, str, bytes], T], page: Page, kind: str) -> T:
        settings = self._settings
        if not (place := plugins.locate("parsers", kind, settings.plugins.parsers)):
            raise UnparsableError(Reason.UNSUPPORTED_TYPE)
        seconds = settings.parse.timeout
        read = partial(function, page, place, self._encoded_settings)
        if place == _HTML:
            if len(page.body) <= _LARGE_BODY and not may_explode(page.body):
                return read()
            seconds = min(seconds, _HTML_SECONDS + len(page.body) / MB)
        elif place == _PLAIN and len(page.body) < _LARGE_BODY:
            return read()
        began = time.monotonic()
        try:
            return self._in_sandbox(read, seconds)
        except UnparsableError as error:
            # The page is not to blame if its process was killed, or stood still past its limit.
            was_suspended = time.monotonic() - began > seconds + 1
            if error.reason == Reason.PARSER_CRASHED or was_suspended:
                return self._in_sandbox(read, seconds)
            raise
        finally:
            if len(page.body) > _LARGE_BODY:  # its heap would keep what that took
                _close_all(self._sandbox)

    def _in_sandbox[T](self, read: Callable[[], T], seconds: float) -> T:
        run = self._settings.run
        memory = min(
            self._settings.parse.max_memory,
            max(run.memory_bytes // run.worker_count - _WORKER_SHARE, _WORKER_SHARE),
        )
        if not self._sandbox:
            self._sandbox.append(Child(quiet=True))
        began = time.monotonic()
        try:
            result = self._sandbox[0].call(
                partial(_limited, read, seconds, memory), lambda step: None
            )
        except WorkerDiedError:
            is_late = time.monotonic() - began >= seconds
            result = UnparsableError(Reason.PARSE_TIMEOUT if is_late else Reason.PARSER_CRASHED)
        if not isinstance(result, UnparsableError):
            return result
        if result.reason in (Reason.PARSE_TIMEOUT, Reason.PARSER_CRASHED, Reason.PARSE_MEMORY):
            _close_all(self._sandbox)
        raise result


def _close_all(children: list[Child]) -> None:
    while children:
        children.pop().close()


@lru_cache(maxsize=16)
def _parser(place: str, settings: bytes) -> plugins.Parser:
    parser: plugins.Parser = plugins.create(
        "parsers", place, msgspec.json.decode(settings, type=Settings)
    )
    return parser


def _read(page: Page, place: str, settings: bytes) -> Document:
    parser = _parser(place, settings)
    if place in plugins.BUILT_IN["parsers"].values():
        return parser.parse(page)
    try:
        # Decoding checks every type, so a slip in one costs this page and not its whole chunk.
        encoded = msgspec.msgpack.encode(replace(document := parser.parse(page), links={}))
        checked = msgspec.msgpack.decode(encoded, type=Document)
        for kind, links in document.links.items():
            checked.links[kind] = msgspec.convert(links, tuple[list[str], list[str]])
        for text in filter(None, [checked.fields, *checked.json_ld]):
            msgspec.json.decode(text, type=dict if text is checked.fields else object)
    except UnparsableError, MemoryError:
        raise
    except Exception as error:
        raise UnparsableError(
            Reason.PLUGIN_ERROR, plugins.failure_warning(parser, page.url, error)
        ) from None
    checked.text = tidy_lines(checked.text)
    return checked


def _markdown(page: Page, place: str, settings: bytes) -> str:
    parser: Any = _parser(place, settings)
    return str(parser.markdown(page))

"""Chooses the parser for a media type, and runs the risky ones in a process of their own."""

import faulthandler
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import msgspec

from nutchpy import plugins
from nutchpy.config.settings import MB, Settings
from nutchpy.document import Document, Page, UnparsableError
from nutchpy.errors import WorkerDiedError
from nutchpy.runtime.processes import Child, TaskLink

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


_HTML, _PLAIN = (plugins.BUILT_IN["parsers"][kind] for kind in ("text/html", "text/plain"))
_SMALL_HTML = 24_000
_LARGE_BODY = 4 * MB
_MANY_TAGS = 80_000
_MANY_REOPENED = 4_000_000
_HTML_SECONDS = 3
_parsers: dict[str, tuple[Settings, plugins.Parser]] = {}


def read_document(page: Page, kind: str, settings: Settings) -> Document:
    if not (place := plugins.locate("parsers", kind, settings.plugins.parsers)):
        raise UnparsableError("unsupported_type")
    seconds = settings.parse.timeout
    read = partial(_read, page, place, settings)
    if place == _HTML and not settings.parse.main_text:
        if not _may_explode(page.body):
            return read()
        seconds = min(seconds, _HTML_SECONDS + len(page.body) / MB)
    elif place == _PLAIN and len(page.body) < _LARGE_BODY:
        return read()
    return in_sandbox(read, seconds, settings.parse.max_memory)


def _may_explode(body: bytes) -> bool:
    """Building a tree is quadratic in nesting, and reopens unclosed tags in every later block."""
    if len(body) < _SMALL_HTML:
        return False
    tags = body.count(b"<")
    if len(body) > _LARGE_BODY or tags > _MANY_TAGS:
        return True
    return tags * tags > _MANY_REOPENED and tags * (tags - 2 * body.count(b"</")) > _MANY_REOPENED


def _read(page: Page, place: str, settings: Settings) -> Document:
    if place not in _parsers or (
        _parsers[place][0] is not settings and _parsers[place][0] != settings
    ):
        _parsers[place] = (settings, plugins.create("parsers", place, settings))
    parser = _parsers[place][1]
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
    except (UnparsableError, MemoryError):
        raise
    except Exception as error:
        raise UnparsableError(
            plugins.PLUGIN_ERROR, plugins.complaint(parser, page.url, error)
        ) from None
    return checked

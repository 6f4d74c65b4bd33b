"""Faulty answers for the simulated web, and what a crawl must make of each."""

import gzip
import zlib
from collections.abc import Callable
from typing import NamedTuple

_BOMB = gzip.compress(b"<title>Bomb</title>" + b" " * 64 * 1024**2)


class Fault(NamedTuple):
    answer: Callable[..., None]
    status: str
    reason: str | None
    only_once: bool = False


def response(body: bytes, status: str = "200 OK", *headers: str) -> bytes:
    lines = [f"HTTP/1.1 {status}", "Content-Type: text/html", f"Content-Length: {len(body)}"]
    return "\r\n".join([*lines, *headers, "", ""]).encode() + body


def _sends(status: str, *headers: str, body: bytes = b"") -> Callable[..., None]:
    def answer(transport, path: str, page: bytes) -> None:
        transport.write(response(body, status, *(line.format(path=path) for line in headers)))

    return answer


def _cuts_off(transport, path: str, page: bytes) -> None:
    transport.write(response(page)[:-100])
    transport.close()


_FAULTS = [
    Fault(_sends("404 Not Found"), "gone", "not_found"),
    Fault(_sends("500 Error"), "failed", "server_error"),
    Fault(_sends("302 Found", "Location: {path}"), "failed", "redirect_loop"),
    Fault(_sends("302 Found"), "failed", "bad_redirect"),
    Fault(_sends("200 OK", "Content-Encoding: gzip", body=_BOMB[:40]), "failed", "bad_encoding"),
    Fault(_cuts_off, "failed", "cut_off"),
    Fault(_sends("429 Slow Down", "Retry-After: 0"), "fetched", None, only_once=True),
    Fault(lambda transport, *_: transport.abort(), "fetched", None, only_once=True),
] * 10 + [
    Fault(_sends("200 OK", "Content-Encoding: gzip", body=_BOMB), "fetched", "truncated"),
    Fault(lambda *_: None, "fetched", None, only_once=True),  # a stall
]
_given: set[tuple[int, int]] = set()


def fault_of(host: int, page: int, pages: int) -> Fault | None:
    """A ninth of the leaves, so that no page is cut off from the seed."""
    draw = zlib.crc32(f"{host}/{page}".encode())
    return _FAULTS[draw // 9 % len(_FAULTS)] if page >= pages // 10 and draw % 9 == 0 else None


def due(host: int, page: int, pages: int) -> Fault | None:
    fault = fault_of(host, page, pages)
    if fault and fault.only_once:
        if (host, page) in _given:
            return None
        _given.add((host, page))
    return fault

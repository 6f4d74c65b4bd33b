"""Lets through the sloppy response heads that browsers accept and aiohttp's parser refuses."""

import re
from typing import Any

import aiohttp
from aiohttp.connector import Connection

_MAX_HEAD_BYTES = 1024**2
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_HEADER = re.compile(rb"([\w!#$%&'*+.^`|~-]+)[ \t]*:(.*)", re.DOTALL)
_TIDY_HEAD = re.compile(rb"[^\n]*(?:\n[\w-]+:[^\n]*)*")
_LENGTH = re.compile(rb"\ncontent-length:[ \t]*([^\r\n]*)")
_INTERIM = re.compile(rb"HTTP/1\.[01] 1")


class TolerantRequest(aiohttp.ClientRequest):
    async def send(self, conn: Connection) -> aiohttp.ClientResponse:
        protocol: Any = conn.protocol
        protocol._parser = _TidyingParser(protocol)
        return await super().send(conn)


class _TidyingParser:
    """Stands before the real parser for one response."""

    def __init__(self, protocol: Any) -> None:
        self._protocol = protocol
        self._parser = protocol._parser
        self._head: bytes | None = b""  # None once it has been passed on
        self._body_left: int | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._parser, name)

    def feed_data(self, data: bytes) -> Any:
        heads = b""
        while self._head is not None:
            data = (self._head + data).lstrip(b"\r\n")
            end = _END_OF_HEAD.search(data)
            self._head = None
            if not data.startswith(b"HTTP/"[: len(data)]) or (
                len(data) > _MAX_HEAD_BYTES and not end
            ):
                break
            if not end:
                self._head, data = data, b""
                break
            head, data = self._tidied(data[: end.start()].rstrip(b"\r")), data[end.end() :]
            if _INTERIM.match(head):
                self._head, self._body_left = b"", None
            else:
                heads = head + b"\r\n\r\n"
        if self._body_left is not None:
            if len(data) > self._body_left:  # what follows must not pass for the next response
                data = data[: self._body_left]
                self._protocol.force_close()
            self._body_left -= len(data)
        return self._parser.feed_data(heads + data)

    def _tidied(self, head: bytes) -> bytes:
        if not _TIDY_HEAD.fullmatch(head):
            status, *lines = re.sub(rb"\r?\n[ \t]+", b" ", head).splitlines()
            headers = filter(None, map(_HEADER.fullmatch, lines))
            head = b"\r\n".join([status, *(b"%s:%s" % header.groups() for header in headers)])
        lower = head.lower()
        declared = _LENGTH.findall(lower)
        if not declared:
            return head
        lengths = {part.strip() for value in declared for part in value.split(b",")}
        length = lengths.pop()
        if lengths:  # they disagree, which browsers refuse too
            return head
        if length.isdigit() and len(length) < 19 and b"\ntransfer-encoding:" not in lower:
            self._body_left = int(length)
            if declared == [length]:
                return head
        head = re.sub(rb"(?i)\r?\ncontent-length:[^\r\n]*", b"", head)
        return head if self._body_left is None else head + b"\r\nContent-Length: " + length

"""Asks a server whose heads libcurl refuses and browsers accept, as for a line with no colon.

libcurl still makes the connection, with its proxies and TLS. The rest blocks, so it needs a thread.
"""

import http.client
import io
import re
import selectors
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import pycurl

from nutchpy.fetching.failures import RequestFailedError, is_quiet_break
from nutchpy.reasons import Reason

_WORTH_READING = re.compile(rb"HTTP/|\r?\n|[ \t]|[\w!#$%&'*+.^`|~-]+[ \t]*:")
_LOOK_UP_EVERY = 0.2


class _Wire(io.RawIOBase):
    def __init__(self, curl: pycurl.Curl, deadline: Callable[[], float]) -> None:
        self._curl = curl
        self._deadline = deadline

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._when_ready(selectors.EVENT_READ, lambda: self._curl.recv_into(buffer))
        except pycurl.error as error:
            if is_quiet_break(error.args[0], self._curl):
                return 0
            raise

    def write(self, data: Any) -> int:
        return self._when_ready(selectors.EVENT_WRITE, lambda: self._curl.send(data))

    def _when_ready(self, event: int, action: Callable[[], int]) -> int:
        while time.monotonic() < self._deadline():
            try:
                return action()
            except BlockingIOError:
                with selectors.DefaultSelector() as selector:
                    selector.register(self._curl.getinfo(pycurl.ACTIVESOCKET), event)
                    selector.select(_LOOK_UP_EVERY)
        raise RequestFailedError(Reason.TIMEOUT)


def exchange(
    curl: pycurl.Curl,
    request: bytes,
    deadline: Callable[[], float],
    head: list[bytes],
    receive: Callable[[bytes], int | None],
) -> None:
    """Connect and send a request. Its answer's lines go to `head`, and its body to `receive`."""
    curl.setopt(pycurl.CONNECT_ONLY, True)
    curl.setopt(pycurl.HTTPPROXYTUNNEL, True)
    curl.perform()
    wire = _Wire(curl, deadline)
    while request:
        request = request[wire.write(request) :]
    stream: io.BufferedReader[Any] = io.BufferedReader(wire)
    head[:] = _read_head(stream)
    framing = [line for line in head if line.lower().startswith((b"content-l", b"transfer-e"))]
    # The standard library reads the body, once it has been shown how that is framed.
    shown = io.BytesIO(b"".join([b"HTTP/1.1 200 OK\r\n", *framing, b"\r\n"]))
    socket: Any = SimpleNamespace(makefile=lambda mode: shown)
    try:
        response = http.client.HTTPResponse(socket)
        response.begin()
        response.fp = stream
        while (chunk := response.read1(65_536)) and receive(chunk) is None:
            pass
    except http.client.HTTPException, ValueError:
        raise RequestFailedError(Reason.CUT_OFF) from None
    if response.length and not chunk:
        raise RequestFailedError(Reason.CUT_OFF)


def _read_head(stream: io.BufferedReader) -> list[bytes]:
    """The lines of the final head that mean something, with the blank one that ends it."""
    lines: list[bytes] = []
    room = 1024**2
    while (line := stream.readline(room)).endswith(b"\n"):
        room -= len(line)
        if not lines and line.strip() and not re.match(rb"HTTP/\S+ +[1-9]\d\d\b", line):
            break
        if _WORTH_READING.match(line) and (lines or line.strip()):
            lines.append(line.replace(b"\0", b" ").rstrip(b"\r\n").replace(b"\r", b" ") + b"\n")
        if lines and lines[-1] == b"\n":
            if not lines[0].split()[1].startswith(b"1"):
                return lines
            lines = []
    raise RequestFailedError(Reason.BAD_RESPONSE if line or lines else Reason.RESET)

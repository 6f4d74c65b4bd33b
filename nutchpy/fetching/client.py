"""One request and its reply, within a deadline and a size. No retries, redirects or delays."""

import asyncio
import re
import zlib
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache

import httpx
import pyarrow as pa

from nutchpy.config.settings import Settings
from nutchpy.fetching.cookies import CookieJars
from nutchpy.fetching.routes import Routes
from nutchpy.fetching.transport import RequestFailedError, StaleConnectionError, Transport
from nutchpy.reasons import Reason
from nutchpy.storage.store import Store, unique_name
from nutchpy.textfiles import GZIP_MAGIC
from nutchpy.urls.hosts import origin_of

_MEMORY_BYTES = 128 * 1024
_READ_BYTES = 256 * 1024
_MAX_CODINGS = 3
_ARROW_CODECS = {"br": "brotli", "zstd": "zstd"}


class BadEncodingError(Exception):
    """A compressed body is damaged or ends early."""


class Spool:
    """Hundreds of large downloads at once must cost neither memory nor open files."""

    def __init__(self, store: Store, folder: str) -> None:
        self.size = 0
        self._store = store
        self._folder = folder
        self._path: str | None = None
        self._chunks: list[bytes] = []
        self._spilled = 0

    def add(self, chunk: bytes) -> None:
        if self.size - self._spilled > _MEMORY_BYTES:
            self._path = self._path or f"{self._folder}/{unique_name()}.body"
            with closing(self._store.append(self._path)) as file:
                file.write(b"".join(self._chunks))
            self._chunks, self._spilled = [], self.size
        self._chunks.append(chunk)
        self.size += len(chunk)

    def read(self) -> bytes:
        spilled = [self._store.read(self._path)] if self._path else []
        return b"".join(spilled + self._chunks)

    def discard(self) -> None:
        if self._path:
            self._store.remove(self._path)


def decode_body(data: bytes, codings: str, limit: int, is_cut: bool) -> tuple[bytes, bool]:
    """Undo Content-Encoding. Returns at most `limit` bytes, and whether there was more."""
    names = codings.lower().replace(",", " ").split()
    for name in reversed(names[-_MAX_CODINGS:] if data else []):
        if name in _ARROW_CODECS:
            data, is_whole = _read_with_arrow(data, _ARROW_CODECS[name], limit)
        elif name == "deflate" or (name in ("gzip", "x-gzip") and data.startswith(GZIP_MAGIC)):
            data, is_whole = inflate(data, limit)
        else:  # identity, a charset in the wrong header, or plain text announced as gzip
            continue
        is_cut = is_cut or len(data) > limit
        if not (is_whole or is_cut):
            raise BadEncodingError
    return data[:limit], is_cut or len(data) > limit


def inflate(data: bytes, limit: int) -> tuple[bytes, bool]:
    """Up to `limit` + 1 bytes of gzip, zlib or bare deflate, and whether the stream was whole."""
    has_header = data.startswith(GZIP_MAGIC) or (
        data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
    )
    output = bytearray()
    position = 0
    while True:
        member = zlib.decompressobj(47 if has_header else -15)
        # In slices, or each of many tiny members would copy all that follows it.
        while not member.eof:
            piece = data[position : position + 16_384]
            try:
                output += member.decompress(piece, limit + 1 - len(output))
            except zlib.error:
                return bytes(output), False
            if len(output) > limit or not piece:
                return bytes(output), False
            position += len(piece) - len(member.unused_data)
        if not data.startswith(GZIP_MAGIC, position):
            return bytes(output), True


def _read_with_arrow(data: bytes, codec: str, limit: int) -> tuple[bytes, bool]:
    output = bytearray()
    try:
        stream = pa.CompressedInputStream(pa.BufferReader(data), codec)
        while len(output) <= limit and (piece := stream.read(_READ_BYTES)):
            output += piece
    except (OSError, pa.ArrowException):
        return bytes(output), False
    return bytes(output), True


_ERROR_BODY_BYTES = 65_536  # enough to know a bot wall by
_IN_EXTENSIONS = httpx.URL("")  # it would refuse some hosts that browsers accept
_NO_BODY = httpx.ByteStream(b"")


@dataclass(slots=True)
class Reply:
    """What came of one request. `failure` says why it is unusable, even if it has a status."""

    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    truncated: bool = False
    failure: str | None = None
    was_stale: bool = False  # the failure may be that of a kept connection only

    def header(self, name: str) -> str:
        """The first value; repeats are stored on lines of their own."""
        return self.headers.get(name, "").partition("\n")[0]


class Client:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        spool_folder: str,
        may_be_private: Callable[[str], bool],
        idle_limit: int,
        cookies: CookieJars,
    ) -> None:
        self._timeout = settings.fetch.timeout
        self._store = store.local
        self._spool_folder = spool_folder
        self._transport = Transport(settings.fetch, may_be_private, idle_limit)
        self._cookies = cookies
        self.route = lru_cache(maxsize=16_384)(Routes(settings).route)

    async def get(self, url: str, limit: int, headers: dict[str, str] | None = None) -> Reply:
        reply = Reply()
        spool = Spool(self._store, self._spool_folder)
        try:
            async with asyncio.timeout(self._timeout):
                await self._exchange(url, headers, limit, reply, spool)
            limit = limit if _has_content(reply) else _ERROR_BODY_BYTES
            codings = reply.headers.get("content-encoding", "")
            reply.body, reply.truncated = decode_body(
                spool.read(), codings, limit, is_cut=spool.size > limit or _is_partial(reply)
            )
        except RequestFailedError as error:
            reply.failure, reply.was_stale = error.reason, isinstance(error, StaleConnectionError)
        except TimeoutError:
            reply.failure = Reason.TIMEOUT
        except BadEncodingError:
            reply.failure = Reason.BAD_ENCODING
        finally:
            spool.discard()
        if reply.status and not _has_content(reply):
            is_proxys = reply.status == 407 and self.route(origin_of(url)).proxy
            reply.failure = Reason.PROXY_AUTH if is_proxys else None  # its body does not matter
        return reply

    async def close(self) -> None:
        await self._transport.aclose()

    async def _exchange(
        self, url: str, headers: dict[str, str] | None, limit: int, reply: Reply, spool: Spool
    ) -> None:
        origin = origin_of(url)
        route = self.route(origin)
        extensions = {"origin": origin, "target": url[len(origin) :], "proxy": route.proxy}
        request = httpx.Request(
            "GET", _IN_EXTENSIONS, headers=route.headers, stream=_NO_BODY, extensions=extensions
        )
        if headers:
            request.headers.update(headers)
        if cookie := self._cookies.header_for(url):
            request.headers["Cookie"] = "; ".join([*route.headers.get_list("Cookie"), cookie])
        response = await self._transport.handle_async_request(request)
        assert isinstance(response.stream, httpx.AsyncByteStream)
        try:
            reply.status, reply.headers = response.status_code, _readable(response.headers)
            reply.headers.pop("set-cookie2", None)
            if set_cookie := reply.headers.pop("set-cookie", None):  # never stored
                self._cookies.accept(url, set_cookie.split("\n"))
            wanted = limit if _has_content(reply) else _ERROR_BODY_BYTES
            async for chunk in response.stream:
                spool.add(chunk)
                if spool.size > wanted:
                    break
        finally:
            await response.stream.aclose()


def _has_content(reply: Reply) -> bool:
    return reply.status is not None and 200 <= reply.status < 300


def _is_partial(reply: Reply) -> bool:
    """Whether a reply has only a range of its body. Some servers send one unasked."""
    if reply.status != 206:
        return False
    span = re.fullmatch(r"bytes 0-([0-9]{1,18})/([0-9]{1,18})", reply.header("content-range"))
    return not span or int(span[1]) + 1 < int(span[2])


def _readable(headers: httpx.Headers) -> dict[str, str]:
    """Latin-1 keeps every byte, whatever the server meant by it."""
    readable: dict[str, str] = {}
    for raw_name, raw_value in headers.raw:
        name, value = raw_name.decode("latin-1").lower(), raw_value.decode("latin-1").strip()
        readable[name] = f"{readable[name]}\n{value}" if name in readable else value
    return readable

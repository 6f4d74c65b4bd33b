"""An httpx transport on aiohttp that sends each request exactly once and names each failure.

Request extensions: `origin` and `target` (path and query) are the address, which is sent unchanged
because `httpx.URL` would respell some; `proxy` is a proxy's URL.
"""

import asyncio
import errno
import re
import socket
import ssl
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from typing import Any

import aiohttp
import httpx
import yarl
from aiohttp.abc import AbstractResolver, ResolveResult
from aiohttp.connector import Connection

from nutchpy.config.settings import FetchSettings
from nutchpy.reasons import Reason
from nutchpy.urls.hosts import host_of, is_ip_address, is_private_address

# Dead name servers hold a thread for many seconds, and the event loop's own pool has only four.
_LOOKUP_THREADS = 64


class PrivateAddressError(Exception):
    """Not an `OSError`, which aiohttp would report as a failed look-up."""


class GuardedResolver(AbstractResolver):
    """Hands out only addresses that may be dialled, so no second look-up can answer otherwise."""

    def __init__(self, may_be_private: Callable[[str], bool]) -> None:
        self._may_be_private = may_be_private
        self._threads = ThreadPoolExecutor(_LOOKUP_THREADS)

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        found = await asyncio.get_running_loop().run_in_executor(
            self._threads, socket.getaddrinfo, host.encode(), port, family, socket.SOCK_STREAM
        )
        allowed = [
            ResolveResult(
                hostname=host,
                host=str(address[0]),
                port=port,
                family=kind,
                proto=protocol,
                flags=socket.AI_NUMERICHOST | socket.AI_NUMERICSERV,
            )
            for kind, _, protocol, _, address in found
            if self.permits(host, str(address[0]))
        ]
        if not allowed:
            raise PrivateAddressError(host)
        return allowed

    def permits(self, host: str, address: str) -> bool:
        return self._may_be_private(host.removesuffix(".")) or not is_private_address(address)

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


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


_KEEP_ALIVE = 15.0
_MAX_HEADER_BYTES = 65_536
_MAX_HEADERS = 256


class RequestFailedError(httpx.TransportError):
    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class StaleConnectionError(RequestFailedError):
    """The server may just have closed a kept connection. Its origin gets new ones from now on."""


class Transport(httpx.AsyncBaseTransport):
    def __init__(
        self, settings: FetchSettings, may_be_private: Callable[[str], bool], idle_limit: int
    ) -> None:
        self._settings = settings
        self._resolver = GuardedResolver(may_be_private)
        self._sessions: dict[tuple[str | None, bool], aiohttp.ClientSession] = {}
        self._pool_room = idle_limit // settings.per_host
        self._pooled: dict[str, float] = {}  # origin to last use, oldest first
        self._drops_idle_connections: set[str] = set()
        self._working_proxies: set[str | None] = set()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        origin = request.extensions["origin"]
        proxy = request.extensions.get("proxy")
        may_be_kept = origin in self._pooled
        try:
            await self._refuse_private(host_of(f"{origin}/"), proxy)
            response = await self._session(proxy, self._may_pool(origin)).request(
                request.method,
                yarl.URL(origin + request.extensions["target"], encoded=True),
                headers=request.headers.multi_items(),
                allow_redirects=False,
                ssl=self._tls if origin.startswith("https") else True,
            )
        except Exception as error:
            reason = _reason_for(error, proxy)
            if reason == Reason.RESET and may_be_kept:
                self._pooled.pop(origin, None)
                self._drops_idle_connections.add(origin)
                raise StaleConnectionError(reason) from error
            # Inside a tunnel, a reset is as likely the site's.
            is_garbled = reason == Reason.BAD_RESPONSE or (
                reason == Reason.RESET and origin.startswith("http:")
            )
            if is_garbled and proxy and self._is_unproven(proxy):
                reason = Reason.PROXY_UNREACHABLE
            raise RequestFailedError(reason) from error
        self._working_proxies.add(proxy)
        return httpx.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    async def aclose(self) -> None:
        for session in self._sessions.values():
            await session.close()
        await self._resolver.close()

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = httpx.create_ssl_context()
        if self._settings.ca_file:
            context.load_verify_locations(self._settings.ca_file)
        return context

    async def _refuse_private(self, host: str, proxy: str | None) -> None:
        """The two cases in which no connection asks the resolver."""
        if is_ip_address(host):
            if not self._resolver.permits(host, host):
                raise PrivateAddressError(host)
        elif proxy and not self._resolver.permits(host, "127.0.0.1"):
            with suppress(OSError):  # a name that only the proxy can resolve
                await self._resolver.resolve(host)

    def _is_unproven(self, proxy: str) -> bool:
        """An HTTP proxy that has yet to speak HTTP may well be a SOCKS one."""
        return proxy.startswith("http") and proxy not in self._working_proxies

    def _may_pool(self, origin: str) -> bool:
        """aiohttp bounds only the connections in use, so the idle ones are bounded here."""
        if origin in self._drops_idle_connections:
            return False
        now = time.monotonic()
        if self._pooled.pop(origin, None) is None and len(self._pooled) >= self._pool_room:
            oldest = next(iter(self._pooled), None)
            if oldest is None or now - self._pooled[oldest] < 2 * _KEEP_ALIVE:
                return False
            del self._pooled[oldest]
        self._pooled[origin] = now
        return True

    def _session(self, proxy: str | None, pooled: bool) -> aiohttp.ClientSession:
        if (proxy, pooled) not in self._sessions:
            is_socks = bool(proxy and proxy.startswith("socks"))
            session = aiohttp.ClientSession(
                connector=self._connector(proxy, pooled),
                proxy=None if is_socks else proxy,
                request_class=TolerantRequest,
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
                auto_decompress=False,
                read_bufsize=65_536,
                max_line_size=_MAX_HEADER_BYTES,
                max_field_size=_MAX_HEADER_BYTES,
                max_headers=_MAX_HEADERS,
            )
            session._retry_connection = False  # its immediate second try would ignore the delay
            self._sessions[proxy, pooled] = session
        return self._sessions[proxy, pooled]

    def _connector(self, proxy: str | None, pooled: bool) -> aiohttp.TCPConnector:
        lifetime = {"keepalive_timeout": _KEEP_ALIVE} if pooled else {"force_close": True}
        options: dict[str, object] = {"limit": 0, "ttl_dns_cache": 300, **lifetime}
        if proxy and proxy.startswith("socks"):
            from aiohttp_socks import ProxyConnector

            address = proxy.replace("socks5h://", "socks5://", 1)
            return ProxyConnector.from_url(address, rdns=True, **options)
        resolver = None if proxy else self._resolver
        return aiohttp.TCPConnector(resolver=resolver, **options)  # type: ignore[arg-type]


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while chunk := await self._response.content.readany():
                yield chunk
        except Exception as error:
            raise RequestFailedError(Reason.CUT_OFF) from error

    async def aclose(self) -> None:
        self._response.close()  # a connection whose body was read is already back in the pool


def _reason_for(error: Exception, proxy: str | None) -> str:
    if type(error).__module__.startswith("aiohttp_socks"):
        return _socks_reason(error)
    match error:
        case PrivateAddressError():
            return Reason.PRIVATE_ADDRESS
        case aiohttp.ClientHttpProxyError():
            return Reason.PROXY_AUTH if error.status == 407 else Reason.TUNNEL_REFUSED
        case aiohttp.ClientProxyConnectionError():
            return Reason.PROXY_UNREACHABLE
        case aiohttp.ClientSSLError() | ssl.SSLError():
            return Reason.TLS
        case aiohttp.ClientConnectorDNSError():
            return Reason.PROXY_UNREACHABLE if proxy else Reason.DNS
        case OSError(errno=errno.EMFILE | errno.ENFILE):
            raise error  # this machine's trouble, not the site's
        case aiohttp.ClientConnectorError():
            return Reason.REFUSED if error.errno == errno.ECONNREFUSED else Reason.UNREACHABLE
        case TimeoutError():
            return Reason.TIMEOUT
        case aiohttp.ClientConnectionError() | OSError() | EOFError():
            return Reason.RESET
    return Reason.BAD_RESPONSE


def _socks_reason(error: Exception) -> str:
    if getattr(error, "error_code", None):  # the proxy works, and reports on the site
        return Reason.TUNNEL_REFUSED
    # The library gives a refused login no code or type of its own.
    return Reason.PROXY_AUTH if "authentication" in str(error).lower() else Reason.PROXY_UNREACHABLE

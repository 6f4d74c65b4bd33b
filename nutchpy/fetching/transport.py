"""An httpx transport on libcurl that sends each request exactly once and names each failure.

Request extensions: `target` is httpx's own, for a path that is sent unchanged; `proxy` is a proxy's
URL; `max_bytes` says how much of a body is wanted.
"""

import asyncio
import os
import sys
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import certifi
import httpx
import pycurl

from nutchpy.config.settings import FetchSettings
from nutchpy.fetching.failures import (
    HTTP2_ERRORS,
    ODD_HEAD_ERRORS,
    RESETS,
    AskAgainError,
    RequestFailedError,
    is_quiet_break,
    reason_for,
)
from nutchpy.fetching.names import Resolver
from nutchpy.reasons import Reason
from nutchpy.storage.store import Store, unique_name
from nutchpy.storage.versions import SCRATCH

ERROR_BODY_BYTES = 65_536  # enough to know a bot wall by
_MEMORY_BYTES = 256 * 1024
_IDLE_SECONDS = 15
_LENIENT_THREADS = 32
_LINE_ENDS = (b"\r\n", b"\n")


class _Manner(IntEnum):
    """How an origin is asked. Each is slower than the last, and suits more servers."""

    USUAL = 0  # on kept connections, with HTTP/2 where it is offered
    PLAIN = 1  # HTTP/1.1 on a new connection
    LENIENT = 2


class _Answer(httpx.AsyncByteStream):
    """What comes back. Hundreds of large bodies at once must cost neither memory nor open files."""

    def __init__(self, store: Store, limit: int) -> None:
        self.head: list[bytes] = []
        self.sent = 0
        self.is_full = False
        self.failure: str | None = None
        self._store = store
        self._limit = limit
        self._chunks: list[bytes] = []
        self._size = self._spilled = 0
        self._path: str | None = None
        self.disk_error: OSError | None = None

    def before_sending(self, *_: object) -> int:
        """libcurl would repeat a request at once if a kept connection broke, ignoring the delay."""
        self.head.clear()  # which may have a proxy's answer
        self.sent += 1
        return int(pycurl.PREREQFUNC_OK if self.sent == 1 else pycurl.PREREQFUNC_ABORT)

    def receive(self, chunk: bytes) -> int | None:
        """Returning a number ends the transfer."""
        if self._size <= ERROR_BODY_BYTES < self._size + len(chunk):
            response = self.response()
            self._limit = self._limit if response and response.is_success else ERROR_BODY_BYTES
        try:
            if self._size - self._spilled > _MEMORY_BYTES:
                self._spill()
        except OSError as error:
            self.disk_error = error
            return 0
        self._chunks.append(chunk)
        self._size += len(chunk)
        self.is_full = self._size > self._limit
        return 0 if self.is_full else None

    def response(self) -> httpx.Response | None:
        """None until the head is whole. Interim heads come before it, and trailers after."""
        lines = iter(self.head)
        for first in lines:
            headers = []
            for line in lines:
                if line in _LINE_ENDS:
                    break
                name, _, value = line.partition(b":")
                if name := name.strip():
                    headers.append((name, value.strip()))
            else:
                return None
            version, _, rest = first.partition(b" ")
            code = rest.lstrip()[:3]
            if code.isdigit() and int(code) >= 200:
                return httpx.Response(
                    int(code), headers=headers, stream=self, extensions={"http_version": version}
                )
        return None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if self.failure:
            raise RequestFailedError(self.failure)
        if self._path:
            self._spill()
        yield self._store.read(self._path) if self._path else b"".join(self._chunks)

    async def aclose(self) -> None:
        self._chunks = []
        if self._path:
            self._store.remove(self._path)

    def _spill(self) -> None:
        self._path = self._path or f"{SCRATCH}/{unique_name()}.body"
        with closing(self._store.append(self._path)) as file:
            file.write(b"".join(self._chunks))
        self._chunks, self._spilled = [], self._size


class Transport(httpx.AsyncBaseTransport):
    """Returns a response once all of it has come. A broken body raises when it is read."""

    def __init__(
        self, settings: FetchSettings, resolver: Resolver, store: Store, connections: int
    ) -> None:
        self._settings = settings
        self._resolver = resolver
        self._store = store.local
        self._multi = pycurl.AsyncCurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, connections)
        self._handles: list[pycurl.Curl] = []
        self._manners: dict[bytes, _Manner] = {}
        self._working_proxies: set[str | None] = set()
        self._threads = ThreadPoolExecutor(_LENIENT_THREADS)
        self._cleanup = ExitStack()
        self._is_closed = False

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url, proxy = request.url, request.extensions.get("proxy")
        origin = b"%s://%s" % (url.raw_scheme, url.netloc)
        manner = self._manners.get(origin, _Manner.USUAL)
        pinned = await self._pinned(url, proxy)
        answer = _Answer(self._store, request.extensions.get("max_bytes", sys.maxsize))
        is_reused = manner == _Manner.USUAL and not proxy and request.method == "GET"
        curl = self._handles.pop() if is_reused and self._handles else self._new_handle(proxy)
        curl.setopt(pycurl.RESOLVE, pinned)
        code = 0
        try:
            await self._perform(curl, request, origin, manner, answer)
        except pycurl.error as error:
            code = 0 if answer.is_full else error.args[0]
        except RequestFailedError as error:
            answer.failure = error.reason
        except BaseException:
            await answer.aclose()
            raise
        try:
            if answer.disk_error:
                raise answer.disk_error
            if better := _better_manner(code, url.scheme == "https", answer, manner):
                self._manners[origin] = better
                raise AskAgainError(Reason.RESET)
            if response := answer.response():
                self._working_proxies.add(proxy)
                if code and not (is_quiet_break(code, curl) and _ends_by_closing(response)):
                    is_late = code == pycurl.E_OPERATION_TIMEDOUT
                    answer.failure = Reason.TIMEOUT if is_late else Reason.CUT_OFF
                return response
            reason = answer.failure or reason_for(code, curl, bool(proxy))
            raise RequestFailedError(self._blaming_the_proxy(reason, proxy, url))
        except BaseException:
            await answer.aclose()
            raise
        finally:
            if is_reused:
                self._handles.append(curl)

    async def aclose(self) -> None:
        self._is_closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        await self._multi.aclose()
        self._handles.clear()
        self._cleanup.close()

    async def _perform(
        self,
        curl: pycurl.Curl,
        request: httpx.Request,
        origin: bytes,
        manner: _Manner,
        answer: _Answer,
    ) -> None:
        target = request.extensions.get("target") or request.url.raw_path
        content = b"" if request.method == "GET" else await request.aread()
        lines = [b"%s: %s" % pair if pair[1] else pair[0] + b";" for pair in request.headers.raw]
        # A path within the URL would be respelt, and some sites redirect to their own spelling.
        is_relayed = request.extensions.get("proxy") and request.extensions["proxy"][:4] == "http"
        curl.setopt(pycurl.URL, origin)
        prefix = origin if is_relayed and origin.startswith(b"http:") else b""
        curl.setopt(pycurl.REQUEST_TARGET, prefix + target)
        if manner != _Manner.USUAL:
            curl.setopt(pycurl.HTTP_VERSION, pycurl.CURL_HTTP_VERSION_1_1)
            curl.setopt(pycurl.FRESH_CONNECT, True)
            curl.setopt(pycurl.FORBID_REUSE, manner == _Manner.PLAIN)
        if manner == _Manner.LENIENT:
            first = b"%s %s HTTP/1.1" % (request.method.encode(), target)
            message = b"\r\n".join([first, *lines, b"Connection: close", b"", content])
            loop = asyncio.get_running_loop()
            await loop.run_in_executor(self._threads, self._ask_leniently, curl, message, answer)
            return
        if request.method != "GET":
            curl.setopt(
                pycurl.FRESH_CONNECT, True
            )  # it could not be sent again if a kept one broke
            curl.setopt(pycurl.CUSTOMREQUEST, request.method)
            curl.setopt(pycurl.NOBODY, request.method == "HEAD")
            if request.method != "HEAD":
                curl.setopt(pycurl.POSTFIELDS, content)
        curl.setopt(pycurl.HTTPHEADER, lines)
        curl.setopt(pycurl.PREREQFUNCTION, answer.before_sending)
        curl.setopt(pycurl.HEADERFUNCTION, answer.head.append)
        curl.setopt(pycurl.WRITEFUNCTION, answer.receive)
        await self._multi.add_handle(curl)

    def _ask_leniently(self, curl: pycurl.Curl, message: bytes, answer: _Answer) -> None:
        from nutchpy.fetching.lenient import exchange

        end = time.monotonic() + self._settings.timeout
        exchange(curl, message, lambda: 0 if self._is_closed else end, answer.head, answer.receive)

    async def _pinned(self, url: httpx.URL, proxy: str | None) -> list[str]:
        """The addresses that libcurl may dial, in the form of its RESOLVE option."""
        name = url.raw_host.decode()
        host = f"[{name}]" if ":" in name else name
        if proxy and self._resolver.may_be_private(host):
            return []
        addresses, failure, _ = await self._resolver.look_up(host)
        if failure and not (proxy and failure == Reason.DNS):  # which the proxy may yet resolve
            self._resolver.forget(host)
            raise RequestFailedError(failure)
        if proxy:
            return []
        port = url.port or (443 if url.scheme == "https" else 80)
        return [f"+{host}:{port}:{','.join(addresses)}"]

    def _new_handle(self, proxy: str | None) -> pycurl.Curl:
        curl = pycurl.Curl()
        curl.setopt(pycurl.PROXY, (proxy or "").replace("socks5://", "socks5h://", 1))
        curl.setopt(pycurl.NOPROXY, "")
        curl.setopt(pycurl.NOSIGNAL, True)
        curl.setopt(pycurl.HTTP_CONTENT_DECODING, False)
        curl.setopt(pycurl.TIMEOUT_MS, min(max(int(self._settings.timeout * 1000), 1), 2**31 - 1))
        curl.setopt(pycurl.MAXAGE_CONN, _IDLE_SECONDS)
        if not proxy:
            # No second look-up may answer otherwise than the one that was checked.
            curl.setopt(pycurl.RESOLVER_START_FUNCTION, lambda *_: 1)
            curl.setopt(pycurl.DNS_CACHE_TIMEOUT, 2)  # it goes through them all after each request
        bundle, folder = self._authorities
        curl.setopt(pycurl.CAINFO, bundle)
        curl.setopt(pycurl.CAPATH, folder)
        curl.setopt(pycurl.PROXY_CAINFO, bundle)
        return curl

    @cached_property
    def _authorities(self) -> tuple[bytes, bytes | None]:
        """A file and a folder. libcurl reads one file only, and keeps it if there is no folder."""
        bundle = os.environ.get("SSL_CERT_FILE") or certifi.where()
        if self._settings.ca_file:
            both = Path(self._cleanup.enter_context(TemporaryDirectory()), "authorities.pem")
            parts = [Path(path).read_bytes() for path in (bundle, self._settings.ca_file)]
            both.write_bytes(b"\n".join(parts))
            bundle = str(both)
        folder = None if os.environ.get("SSL_CERT_FILE") else os.environ.get("SSL_CERT_DIR")
        return os.fsencode(bundle), os.fsencode(folder) if folder else None

    def _blaming_the_proxy(self, reason: str, proxy: str | None, url: httpx.URL) -> str:
        """An HTTP proxy that has yet to speak HTTP may well be a SOCKS one."""
        # Inside a tunnel, a reset is as likely the site's.
        is_garbled = reason == Reason.BAD_RESPONSE or (
            reason == Reason.RESET and url.scheme == "http"
        )
        is_unproven = proxy and proxy.startswith("http") and proxy not in self._working_proxies
        return Reason.PROXY_UNREACHABLE if is_garbled and is_unproven else reason


def _ends_by_closing(response: httpx.Response) -> bool:
    framing = {"content-length", "transfer-encoding"} & response.headers.keys()
    return response.http_version.startswith("HTTP/1") and not framing


def _better_manner(code: int, is_tls: bool, answer: _Answer, manner: _Manner) -> _Manner | None:
    # A server may offer HTTP/2, and then not speak it.
    is_garbled = code in HTTP2_ERRORS or (is_tls and code in RESETS and not answer.head)
    if manner < _Manner.PLAIN and (answer.sent > 1 or (answer.sent and is_garbled)):
        return _Manner.PLAIN
    if manner < _Manner.LENIENT and answer.sent and code in ODD_HEAD_ERRORS:
        return _Manner.LENIENT
    return None

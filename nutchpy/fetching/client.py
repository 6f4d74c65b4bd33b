"""One request and its reply, within a deadline and a size. No retries, redirects or delays."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import httpx

from nutchpy.codings import BadEncodingError, decode_body
from nutchpy.config.settings import Settings
from nutchpy.fetching.cookies import CookieJars
from nutchpy.fetching.failures import AskAgainError, RequestFailedError
from nutchpy.fetching.routes import Routes
from nutchpy.fetching.transport import ERROR_BODY_BYTES
from nutchpy.reasons import Reason
from nutchpy.urls.hosts import origin_of


@dataclass(slots=True)
class Reply:
    """What came of one request. `failure` says why it is unusable, even if it has a status."""

    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    truncated: bool = False
    failure: str | None = None
    ask_again: bool = False  # the failure may be that of the connection or the protocol only
    packed: bytes | None = None  # the whole body as it came, if that is smaller

    def header(self, name: str) -> str:
        """The first value; repeats are stored on lines of their own."""
        return self.headers.get(name, "").partition("\n")[0]


class Message(NamedTuple):
    """What is sent to a URL."""

    method: str = "GET"
    headers: dict[str, str] | None = None
    content: bytes = b""
    is_anonymous: bool = False  # with no login and no cookies


_GET = Message()


class Client:
    """Works with any httpx transport."""

    def __init__(
        self, settings: Settings, transport: httpx.AsyncBaseTransport, cookies: CookieJars
    ) -> None:
        self._transport = transport
        self._cookies = cookies
        self.route = lru_cache(maxsize=16_384)(Routes(settings).route)

    async def send(self, url: str, limit: int, message: Message = _GET) -> Reply:
        reply, url = Reply(), url.partition("#")[0]
        try:
            request = self._request(url, limit, message)
            await self._exchange(request, url, limit, reply)
        except RequestFailedError as error:
            reply.failure, reply.ask_again = error.reason, isinstance(error, AskAgainError)
        except httpx.InvalidURL:
            reply.failure = Reason.INVALID_URL
        except BadEncodingError:
            reply.failure = Reason.BAD_ENCODING
        if reply.status and not _has_content(reply):
            is_proxys = reply.status == 407 and self.route(origin_of(url)).proxy
            reply.failure = Reason.PROXY_AUTH if is_proxys else None  # its body does not matter
        return reply

    async def close(self) -> None:
        await self._transport.aclose()

    def _request(self, url: str, limit: int, message: Message) -> httpx.Request:
        method, headers, content, is_anonymous = message
        origin = origin_of(url)
        route = self.route(origin, is_anonymous)
        target = url[len(origin) :].encode()
        extensions = {"target": target, "proxy": route.proxy, "max_bytes": limit}
        request = httpx.Request(
            method,
            url,
            headers=route.headers,
            stream=httpx.ByteStream(content),
            extensions=extensions,
        )
        if headers:
            request.headers.update(headers)
        if method == "POST":
            request.headers["Content-Length"] = str(len(content))
        if not is_anonymous and (cookie := self._cookies.header_for(url)):
            own = [value.encode() for value in route.headers.get_list("Cookie")]
            request.headers.update([(b"Cookie", b"; ".join([*own, cookie]))])
        return request

    async def _exchange(self, request: httpx.Request, url: str, limit: int, reply: Reply) -> None:
        response = await self._transport.handle_async_request(request)
        assert isinstance(response.stream, httpx.AsyncByteStream)
        try:
            reply.status, reply.headers = response.status_code, _readable(response.headers)
            reply.headers.pop("set-cookie2", None)
            if set_cookie := reply.headers.pop("set-cookie", None):  # never stored
                self._cookies.accept(url, set_cookie.encode("latin-1").split(b"\n"))
            data = b"".join([chunk async for chunk in response.stream])
        finally:
            await response.stream.aclose()
        limit = limit if _has_content(reply) else ERROR_BODY_BYTES
        codings = reply.headers.get("content-encoding", "")
        reply.body, reply.truncated = decode_body(
            data, codings, limit, is_cut=len(data) > limit or _is_partial(reply)
        )
        if len(data) < len(reply.body) and not reply.truncated:
            reply.packed = data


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
        name, value = raw_name.decode("latin-1").lower(), raw_value.strip().decode("latin-1")
        readable[name] = f"{readable[name]}\n{value}" if name in readable else value
    return readable

"""Keeps other web pages and machines from using the console."""

import ipaddress
import re
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse

from nutchpy.errors import UsageError

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
_PUBLIC = ("/console.css", "/icon.svg")  # the page that asks for the token needs them
_MAX_FORM = 4096


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"


def token_for(host: str, chosen: str | None) -> str | None:
    if chosen and not re.fullmatch(r"[\w.~-]+", chosen, re.ASCII):
        raise UsageError("NUTCHPY_TOKEN goes into an address: use letters, digits, - and _.")
    return chosen or (None if is_loopback(host) else secrets.token_urlsafe(24))


@dataclass(frozen=True)
class Guard:
    """Checks each request's token, or else that it names loopback, against DNS rebinding."""

    token: str | None
    cookie: str  # ports share cookies, so each console has a name of its own

    async def __call__(
        self, request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = await self._instead(request) or await answer(request)
        response.headers.update(_HEADERS)
        return response

    async def _instead(self, request: Request) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "")
        name = host if host.endswith("]") else host.rpartition(":")[0] or host
        if not (self.token or is_loopback(name)):
            return _refusal(
                403,
                "this console answers only as localhost or 127.0.0.1. To reach it by another "
                "name, as through a proxy, start it with NUTCHPY_TOKEN set.",
            )
        if _is_from_another_site(request):
            return _refusal(403, "another site may not use this console.")
        if not self.token or path in _PUBLIC:
            return None
        offered = await _offered_token(request) if path == "/" else None
        if self._is_token(offered):
            is_https = "https" in (request.url.scheme, headers.get("x-forwarded-proto"))
            response = RedirectResponse("./", 303)
            response.set_cookie(
                self.cookie, self.token, httponly=True, samesite="lax", secure=is_https
            )
            return response
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_token(bearer) or self._is_token(request.cookies.get(self.cookie)):
            return None
        if path != "/":
            return _refusal(401, "give the token, as the header Authorization: Bearer TOKEN.")
        page = Path(__file__).with_name("token.html").read_text()
        return HTMLResponse(page.replace(" hidden", "") if offered else page, 401)

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), (self.token or "").encode())


def _is_from_another_site(request: Request) -> bool:
    """A browser says so itself, which holds even where a proxy has changed the Host."""
    headers = request.headers
    relation, host = headers.get("sec-fetch-site", "none"), headers.get("host")
    if relation == "same-origin":
        return False
    is_a_visit = request.scope["path"] == "/" and request.method == "GET"
    is_own_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
    return not is_own_origin or (relation != "none" and not is_a_visit)


async def _offered_token(request: Request) -> str | None:
    length = request.headers.get("content-length", "")
    if request.method == "POST" and length.isdecimal() and int(length) <= _MAX_FORM:
        form = parse_qs((await request.body()).decode(errors="replace"))
        return form.get("token", [""])[0].strip()
    return request.query_params.get("token")


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)

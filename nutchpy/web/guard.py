"""Keeps other web pages, and other machines, from driving the console."""

import ipaddress
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from fastapi import Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"


@dataclass(frozen=True)
class Guard:
    """Without a token only names of loopback are served, which defeats DNS rebinding."""

    token: str | None
    cookie: str  # ports share cookies, so each console has a name of its own

    async def __call__(
        self, request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = self._instead(request) or await answer(request)
        response.headers.update(_HEADERS)
        return response

    def _instead(self, request: Request) -> Response | None:
        headers = request.headers
        host, origin = headers.get("host", ""), headers.get("origin")
        name = host if host.endswith("]") else host.rpartition(":")[0] or host
        if not (self.token or is_loopback(name)):
            return _refusal(403, "this console answers only as localhost or 127.0.0.1.")
        is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if origin not in (None, f"http://{host}", f"https://{host}") or (
            is_foreign and request.scope["path"] != "/"
        ):
            return _refusal(403, "another site may not use this console.")
        if not self.token:
            return None
        if request.scope["path"] == "/" and self._is_token(request.query_params.get("token")):
            response = RedirectResponse("./", 303)
            response.set_cookie(self.cookie, self.token, httponly=True, samesite="lax")
            return response
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_token(bearer) or self._is_token(request.cookies.get(self.cookie)):
            return None
        return _refusal(401, "open the address that `nutchpy serve` printed, with its token.")

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), (self.token or "").encode())


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)

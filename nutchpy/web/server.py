"""Serves the console, and keeps other web pages and machines from driving it."""

import ipaddress
import os
import re
import secrets
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from nutchpy.crawl import Crawl
from nutchpy.errors import CrawlBusyError, NutchpyError, UsageError
from nutchpy.reports import StatusReport
from nutchpy.tools.status import as_metrics
from nutchpy.version import VERSION
from nutchpy.web.api import NotReadyError, reading_routes, steering_routes
from nutchpy.web.launcher import Launcher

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
    """Checks each request's token, or else that it names loopback, against DNS rebinding."""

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


def serve(
    crawl: Crawl, overrides: list[str], host: str, port: int, announce: Callable[[str], None]
) -> None:
    """Serve until interrupted. `overrides` are `-D` arguments for the crawls that it starts."""
    token = token_for(host, os.environ.get("NUTCHPY_TOKEN"))
    is_ipv6 = ":" in host
    try:
        family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except OSError as error:
        raise UsageError(
            f"cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from None
    port = listener.getsockname()[1]
    launcher = Launcher(crawl.directory, overrides)
    app = _app(crawl, launcher, Guard(token, f"nutchpy-{port}"))
    name = f"[{host.strip('[]')}]" if is_ipv6 else host
    is_secret = token == os.environ.get("NUTCHPY_TOKEN") or not token  # the user has it already
    announce(f"http://{name}:{port}/" + ("" if is_secret else f"?token={token}"))
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1)
    try:
        uvicorn.Server(config).run([listener])
    finally:
        launcher.stop()


def token_for(host: str, chosen: str | None) -> str | None:
    if chosen and not re.fullmatch(r"[\w.~-]+", chosen, re.ASCII):
        raise UsageError("NUTCHPY_TOKEN goes into an address: use letters, digits, - and _.")
    return chosen or (None if is_loopback(host) else secrets.token_urlsafe(24))


def _app(crawl: Crawl, launcher: Launcher, guard: Guard) -> FastAPI:
    # FastAPI's own pages about the API would load scripts from another host.
    app = FastAPI(title="nutchpy", version=VERSION, docs_url=None, redoc_url=None)
    app.include_router(reading_routes(crawl), prefix="/api")
    app.include_router(steering_routes(crawl, launcher), prefix="/api")

    @app.get("/metrics", response_class=PlainTextResponse)
    def get_metrics() -> str:
        """What `nutchpy status --format prometheus` gives."""
        return as_metrics(crawl.status() if crawl.version else StatusReport())

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    app.middleware("http")(guard)

    @app.exception_handler(NutchpyError)
    def explain(request: Request, error: NutchpyError) -> JSONResponse:
        is_busy, is_usage = isinstance(error, CrawlBusyError), isinstance(error, UsageError)
        return JSONResponse({"detail": str(error)}, 409 if is_busy else 400 if is_usage else 500)

    @app.exception_handler(RequestValidationError)
    def refuse(request: Request, error: RequestValidationError) -> JSONResponse:
        """Refuse bad input without echoing it, since it need not be valid text."""
        problems = [{key: item[key] for key in ("type", "loc", "msg")} for item in error.errors()]
        return JSONResponse({"detail": problems}, 422)

    @app.exception_handler(NotReadyError)
    def put_off(request: Request, error: NotReadyError) -> JSONResponse:
        return JSONResponse({"detail": "Working on it. Ask again."}, 202, {"Retry-After": "1"})

    return app

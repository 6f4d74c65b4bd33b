"""Serves the console: its pages and its API."""

import os
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles

from nutchpy.crawl import Crawl
from nutchpy.errors import CrawlBusyError, NutchpyError, UsageError
from nutchpy.reports import StatusReport
from nutchpy.tools.status import as_metrics
from nutchpy.version import VERSION
from nutchpy.web.api import reading_routes
from nutchpy.web.downloads import download_routes
from nutchpy.web.guard import Guard, token_for
from nutchpy.web.launcher import Launcher
from nutchpy.web.slow import NotReadyError
from nutchpy.web.steering import steering_routes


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
    launcher = Launcher(crawl, overrides)
    app = _app(crawl, launcher, Guard(token, f"nutchpy-{port}"))
    name = f"[{host.strip('[]')}]" if is_ipv6 else host
    is_secret = token == os.environ.get("NUTCHPY_TOKEN") or not token  # the user has it already
    announce(f"http://{name}:{port}/" + ("" if is_secret else f"?token={token}"))
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1)
    try:
        uvicorn.Server(config).run([listener])
    finally:
        launcher.stop()


def _app(crawl: Crawl, launcher: Launcher, guard: Guard) -> FastAPI:
    # FastAPI's own pages about the API would load scripts from another host.
    app = FastAPI(title="nutchpy", version=VERSION, docs_url=None, redoc_url=None)
    app.include_router(reading_routes(crawl), prefix="/api")
    app.include_router(download_routes(crawl), prefix="/api")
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

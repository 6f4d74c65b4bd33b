"""The part of the JSON API that changes the crawl, by running commands."""

import threading
from dataclasses import asdict, dataclass
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from nutchpy.crawl import Crawl
from nutchpy.errors import CrawlBusyError, UsageError
from nutchpy.reports import Activity, Asked
from nutchpy.seeds.lines import typed_url
from nutchpy.storage.sql import literal, one_of
from nutchpy.tools.next_steps import only
from nutchpy.urls.normalize import site_named
from nutchpy.urls.scope import file_types
from nutchpy.web.launcher import Command, Launcher

_INDEX = ["index", "--to=embedded"]


class CrawlRequest(BaseModel):
    """An unfinished crawl goes on, unless a field is given that differs from what it was asked."""

    url: str | None = Field(None, max_length=65_000, description="None goes on with all sites.")
    depth: int | None = Field(None, ge=1, le=1_000_000)
    max_pages: int | None = Field(None, ge=1, le=2**31 - 1)
    collect: str | None = Field(None, pattern=r"^[\w\s,.*-]{0,200}$", examples=["pdf,zip"])
    render: bool = False
    all_sites: bool = Field(False, description="Also go on with the sites of earlier seeds.")


class RemedyRequest(BaseModel):
    url: str = Field("", max_length=65_000, description="A host will do for accept.")


@dataclass(frozen=True)
class Run:
    """The last `job` that was started here. `failed` lasts until the crawl changes."""

    directory: str
    job: str | None
    running: bool
    writing: bool  # any program is
    failed: bool
    messages: list[str]


def steering_routes(crawl: Crawl, launcher: Launcher) -> APIRouter:
    router = APIRouter()
    starting = threading.Lock()

    def launch(job: str, request: object, commands: list[Command]) -> Run:
        """The same request twice, as from a double click, is one job."""
        with starting:
            if not (launcher.is_running and launcher.request == (job, request)):
                if launcher.is_running or crawl.is_running:
                    raise CrawlBusyError("a crawl is running already. Wait for it, or stop it.")
                launcher.start((job, request), commands)
        return run()

    @router.get("/crawl")
    def run() -> Run:
        job = launcher.request[0] if launcher.request else None
        failed = launcher.failed_at == crawl.version
        return Run(
            crawl.directory, job, launcher.is_running, crawl.is_running, failed, launcher.messages
        )

    @router.post("/crawl")
    def start(wanted: CrawlRequest) -> Run:
        """Start `nutchpy crawl --index`, or resume one that was stopped."""
        if wanted.url and wanted.url.strip():
            wanted.url = typed_url(crawl.settings, wanted.url)
        elif not crawl.version:
            raise UsageError("there is no crawl here yet. Give a start URL.")
        elif wanted.url:
            wanted.url = None
        return launch("crawl", wanted, _crawl_commands(crawl, wanted))

    @router.post("/stop")
    def stop() -> Run:
        """Stop the job that was started here. Everything so far is saved."""
        launcher.stop()
        return run()

    @router.post("/remedy/{name}")
    def remedy(
        name: Literal["fetch", "retry", "forget", "accept", "index"], wanted: RemedyRequest
    ) -> Run:
        """Do what `why` advises for a URL, and bring the search index up to date."""
        if name == "index":
            return launch(name, None, [_INDEX])
        url = typed_url(crawl.settings, wanted.url)
        commands = {
            "fetch": [["freegen", url]],
            "retry": [["retry", only(url)], ["freegen", url]],
            "forget": [["forget", only(url)]],
            "accept": [["accept", url]],
        }
        return launch(name, url, [*commands[name], _INDEX])

    return router


def _crawl_commands(crawl: Crawl, wanted: CrawlRequest) -> list[Command]:
    activity = crawl.activity() if crawl.version else Activity()
    command = ["crawl", "--to=embedded"]
    if activity.asked and _is_as_asked(crawl, wanted, activity.asked):
        return [command]
    options = {"depth": wanted.depth, "max-pages": wanted.max_pages, "collect": wanted.collect}
    command += ["--afresh", *(f"--{name}={value}" for name, value in options.items() if value)]
    command += ["--render"] if wanted.render else []
    site = site_named(wanted.url, with_port=True) if wanted.url else None
    if site and not wanted.all_sites and crawl.settings.scope.mode != "web":
        command.append(f'-Dgenerate.sites=["{site}"]')
    # A normalised URL cannot be taken for a file or an option.
    command += [wanted.url] if wanted.url else []
    if crawl.version and _has_links_to_queue(crawl, wanted):
        return [["parse", "--force", f"-Dscope.collect={wanted.collect}"], command]
    return [command]


def _has_links_to_queue(crawl: Crawl, wanted: CrawlRequest) -> bool:
    """Pages that were parsed while a type was not wanted have not queued their links to it."""
    if not (types := file_types([wanted.collect or ""])):
        return False
    is_alone = wanted.url and not wanted.all_sites
    site = literal(site_named(wanted.url or "")) if is_alone else "site(host_of(source))"
    missed = crawl.sql(f"""
        SELECT url FROM linkdb ANTI JOIN crawldb USING (url)
        WHERE regexp_extract(lower(path_of(url)), '[.]([^./]+)$', 1) IN {one_of(*types)}
            AND site(host_of(source)) = {site} AND site(host_of(url)) IN (SELECT host FROM hostdb)
        LIMIT 1""")
    return len(missed.read_all()) > 0


def _is_as_asked(crawl: Crawl, wanted: CrawlRequest, asked: Asked) -> bool:
    earlier = asdict(asked) | {
        "url": asked.url and typed_url(crawl.settings, asked.url),
        "collect": file_types([asked.collect]),
    }
    now = wanted.model_dump() | {"collect": file_types([wanted.collect or ""])}
    return all(now[name] == earlier[name] for name in wanted.model_fields_set)

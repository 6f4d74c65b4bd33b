"""The JSON API. Each endpoint calls what the command of the same job calls."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Annotated, Any

import pyarrow.compute as pc
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from nutchpy import reports
from nutchpy.crawl import Crawl
from nutchpy.errors import CrawlBusyError, UsageError
from nutchpy.seeds.lines import typed_url
from nutchpy.web.launcher import Launcher

_LONGEST_WAIT = 0.7
_REST = 25  # times as long as the work took, so that watching takes 4% of a core


class NotReadyError(Exception):
    """The first answer is still being worked out."""


class Slow[T]:
    """Works in the background, once for each `key`, and meanwhile gives the last answer."""

    def __init__(self, work: Callable[[], T], key: Callable[[], object]) -> None:
        self._work, self._key = work, key
        self._starting = threading.Lock()
        self._latest: Future[T] | None = None
        self._latest_key: object = None
        self._answer: list[T] = []
        self._rests_until = 0.0

    def get(self, *, may_rest: bool = False) -> tuple[T, bool]:
        """The answer, and whether it is up to date."""
        key = self._key()
        with self._starting:
            is_resting = may_rest and time.monotonic() < self._rests_until
            if not self._latest or (
                self._latest.done() and self._latest_key != key and not is_resting
            ):
                self._latest, self._latest_key = Future(), key
                threading.Thread(target=self._run, args=[self._latest], daemon=True).start()
            latest, is_current = self._latest, self._latest_key == key
        if wait([latest], _LONGEST_WAIT).done:
            return latest.result(), is_current
        if not self._answer:
            raise NotReadyError
        return self._answer[0], False

    def _run(self, future: Future[T]) -> None:
        began = time.monotonic()
        try:
            self._answer = [self._work()]
            self._rests_until = time.monotonic() + _REST * (time.monotonic() - began)
            future.set_result(self._answer[0])
        except Exception as error:
            future.set_exception(error)


Address = Annotated[str, Query(max_length=65_000)]
MayRest = Annotated[bool, Query(description="Accept an older answer, to spare a running crawl.")]

_NOT_READY: dict[int | str, dict[str, Any]] = {
    202: {"description": "Not worked out yet: ask again."}
}
_SHOWN_TEXT, _SHOWN_LINKS, _SHOWN_HOSTS = 20_000, 500, 40


class CrawlRequest(BaseModel):
    url: str | None = Field(None, max_length=65_000, description="None goes on with the crawl.")
    depth: int | None = Field(None, ge=1, le=1_000_000)
    max_pages: int | None = Field(None, ge=1, le=2**31 - 1)
    collect: str | None = Field(None, pattern=r"^[\w\s,.*-]{0,200}$", examples=["pdf,zip"])


@dataclass(frozen=True)
class Run:
    """The last crawl that was started here."""

    directory: str
    running: bool
    failed: bool
    messages: list[str]


@dataclass(frozen=True)
class Page:
    title: str
    text: str
    outlinks: list[reports.Link]
    outlink_count: int


@dataclass(frozen=True)
class HostGraph:
    """The most linked hosts with the links that they receive, and the edges between them."""

    hosts: dict[str, int]
    edges: list[tuple[str, str, int]]
    host_count: int


def reading_routes(crawl: Crawl) -> APIRouter:
    router = APIRouter()
    stats = Slow(crawl.stats, lambda: (crawl.version, time.time() // 60))  # URLs fall due
    activity = Slow(crawl.activity, time.monotonic)
    audit = Slow(crawl.audit, lambda: crawl.version)
    graph = Slow(lambda: _host_graph(crawl), lambda: crawl.version)

    def answer[T](slow: Slow[T], response: Response, may_rest: bool) -> T:
        result, is_current = slow.get(may_rest=may_rest)
        response.headers["X-Up-To-Date"] = str(is_current).lower()
        return result

    @router.get("/stats", responses=_NOT_READY)
    def get_stats(response: Response, may_rest: MayRest = False) -> reports.CrawlDbStats:
        """The CrawlDB's statistics, as `nutchpy readdb` gives them."""
        return answer(stats, response, may_rest) if crawl.version else reports.CrawlDbStats()

    @router.get("/activity", responses=_NOT_READY)
    def get_activity(response: Response, may_rest: MayRest = False) -> reports.Activity:
        """The frontier and the newest results, whoever started the crawl."""
        return answer(activity, response, may_rest) if crawl.version else reports.Activity()

    @router.get("/search")
    def search(
        q: Annotated[str, Query(max_length=10_000)] = "", limit: int = 10, page: int = 1
    ) -> reports.SearchReport:
        """Search the embedded index, as `nutchpy search` does."""
        return crawl.search(q, limit=limit, page=page)

    @router.get("/why")
    def why(url: Address) -> reports.WhyReport:
        """The story of one address, as `nutchpy why` tells it."""
        return crawl.why(url)

    @router.get("/page")
    def page(url: Address) -> Page | None:
        """The start of a stored page's text, and its first links."""
        for data in crawl.readseg(part="parse_data", url=url).to_pylist()[-1:]:
            texts = crawl.readseg(part="parse_text", url=url)["text"].to_pylist() or [""]
            links = [reports.Link(**link) for link in data["outlinks"][:_SHOWN_LINKS]]
            return Page(data["title"] or "", texts[-1][:_SHOWN_TEXT], links, len(data["outlinks"]))
        return None

    @router.get("/audit", responses=_NOT_READY)
    def get_audit(response: Response, may_rest: MayRest = False) -> reports.AuditReport:
        """What is broken, as `nutchpy audit` finds it."""
        return answer(audit, response, may_rest)

    @router.get("/graph", responses=_NOT_READY)
    def get_graph(response: Response, may_rest: MayRest = False) -> HostGraph:
        """The heart of `nutchpy readlinkdb --graph host`."""
        return answer(graph, response, may_rest)

    return router


def steering_routes(crawl: Crawl, launcher: Launcher) -> APIRouter:
    router = APIRouter()

    @router.get("/crawl")
    def run() -> Run:
        return Run(crawl.directory, launcher.is_running, launcher.has_failed, launcher.messages)

    @router.post("/crawl")
    def start(wanted: CrawlRequest) -> Run:
        """Start `nutchpy crawl --index`, or resume one that was stopped."""
        url = typed_url(crawl.settings, wanted.url) if wanted.url and wanted.url.strip() else None
        if not (url or crawl.version):
            raise UsageError("there is no crawl here yet. Give a start URL.")
        if crawl.is_running:
            raise CrawlBusyError("a crawl is running already. Wait for it, or stop it.")
        options = {"depth": wanted.depth, "max-pages": wanted.max_pages, "collect": wanted.collect}
        launcher.start(url, dict(options))
        return run()

    @router.post("/stop")
    def stop() -> Run:
        """Stop the crawl that was started here. Everything so far is saved."""
        launcher.stop()
        return run()

    return router


def _host_graph(crawl: Crawl) -> HostGraph:
    edges = crawl.graph("host").read_all()
    weights: dict[str, Counter[str]] = {}
    for end in ("source", "target"):
        sums = edges.group_by(end).aggregate([("weight", "sum")])
        weights[end] = Counter(dict(zip(*sums.to_pydict().values(), strict=True)))
    ranked = weights["source"] + weights["target"]
    shown = [host for host, _ in ranked.most_common(_SHOWN_HOSTS)]
    among = (
        edges.filter(pc.field("source").isin(shown) & pc.field("target").isin(shown))
        if shown
        else edges
    )
    return HostGraph(
        {host: weights["target"][host] for host in shown},
        [(edge["source"], edge["target"], edge["weight"]) for edge in among.to_pylist()],
        len(ranked),
    )

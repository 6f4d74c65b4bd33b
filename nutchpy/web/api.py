"""The part of the JSON API that reads. Each endpoint calls what the command of its job calls."""

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from nutchpy import reports
from nutchpy.arguments import ListName
from nutchpy.crawl import Crawl
from nutchpy.errors import UsageError
from nutchpy.reasons import Reason
from nutchpy.web.slow import Slow

Address = Annotated[str, Query(max_length=65_000, pattern=r"^[^\x00]*$")]
Words = Annotated[str, Query(max_length=10_000, pattern=r"^[^\x00]*$")]
Limit = Annotated[int, Query(ge=1, le=1000)]
MayRest = Annotated[bool, Query(description="Accept an older answer, to spare a running crawl.")]

_NOT_READY: dict[int | str, dict[str, Any]] = {
    202: {"description": "Not worked out yet: ask again."}
}
_SHOWN_TEXT, _SHOWN_LINKS, _SHOWN_CASES = 20_000, 500, 1000


@dataclass(frozen=True)
class Page:
    """`markdown` is None for a page that is not exported."""

    title: str
    text: str
    markdown: str | None
    is_cut: bool
    outlinks: list[reports.Link]
    outlink_count: int


@dataclass(frozen=True)
class HostGraph:
    """Some of `host_count` hosts with the links that they get and give, and the edges between."""

    hosts: dict[str, int]
    outlinks: dict[str, int]
    edges: list[tuple[str, str, int]]
    host_count: int


def reading_routes(crawl: Crawl) -> APIRouter:
    router = APIRouter()
    activity = Slow(crawl.activity, time.monotonic)
    audit = Slow(partial(crawl.audit, limit=_SHOWN_CASES), lambda: crawl.version)

    @lru_cache(20)
    def stats(site: str) -> Slow[reports.CrawlDbStats]:
        # URLs fall due while nothing is written.
        return Slow(partial(crawl.stats, site), lambda: (crawl.version, time.time() // 60))

    @lru_cache(20)
    def graph(host: str, containing: str, limit: int, offset: int) -> Slow[reports.HostLinks]:
        work = partial(crawl.host_links, host, containing=containing, limit=limit, offset=offset)
        return Slow(work, lambda: crawl.version)

    def answer[T](slow: Slow[T], response: Response, may_rest: bool) -> T:
        result, is_current = slow.get(may_rest=may_rest)
        response.headers["X-Up-To-Date"] = str(is_current).lower()
        return result

    @router.get("/stats", responses=_NOT_READY)
    def get_stats(
        response: Response, site: Words = "", may_rest: MayRest = False
    ) -> reports.CrawlDbStats:
        """The CrawlDB's statistics, as `nutchpy readdb` gives them, or those of one site."""
        return answer(stats(site), response, may_rest) if crawl.version else reports.CrawlDbStats()

    @router.get("/activity", responses=_NOT_READY)
    def get_activity(response: Response, may_rest: MayRest = False) -> reports.Activity:
        """The crawl's state, its frontier and its newest results, whoever started it."""
        return answer(activity, response, may_rest) if crawl.version else reports.Activity()

    @router.get("/status")
    def status(limit: Limit = 10) -> reports.StatusReport:
        """The last runs and what needs attention, as `nutchpy status` gives them."""
        return crawl.status(limit=limit) if crawl.version else reports.StatusReport()

    @router.get("/lists/{name}")
    def listing(
        name: ListName, of: Address = "", containing: Words = "", limit: Limit = 50, offset: int = 0
    ) -> reports.Listing:
        """A part of a list, and its length. `of` is a site, or for links the page."""
        if not crawl.version:
            return reports.Listing(total=0, rows=[])
        return crawl.listing(name, of, containing=containing, limit=limit, offset=offset)

    @router.get("/reasons")
    def reasons() -> dict[str, str]:
        """What each reason means."""
        return {reason.value: reason.meaning for reason in Reason}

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
        """The start of a stored page's text and Markdown, and its first links."""
        for data in crawl.readseg(part="parse_data", url=url).to_pylist()[-1:]:
            text = "".join(crawl.readseg(part="parse_text", url=url)["text"].to_pylist()[-1:])
            markdown = _markdown(crawl, data["url"]) if text else None
            return Page(
                title=data["title"] or "",
                text=text[:_SHOWN_TEXT],
                markdown=markdown and markdown[:_SHOWN_TEXT],
                is_cut=max(len(text), len(markdown or "")) > _SHOWN_TEXT,
                outlinks=[reports.Link(**link) for link in data["outlinks"][:_SHOWN_LINKS]],
                outlink_count=len(data["outlinks"]),
            )
        return None

    @router.get("/audit", responses=_NOT_READY)
    def get_audit(response: Response, may_rest: MayRest = False) -> reports.AuditReport:
        """What is broken, as `nutchpy audit` finds it."""
        return answer(audit, response, may_rest)

    @router.get("/graph", responses=_NOT_READY)
    def get_graph(
        response: Response,
        host: Words = "",
        containing: Words = "",
        limit: Limit = 40,
        offset: int = 0,
        may_rest: MayRest = False,
    ) -> HostGraph:
        """The most linked hosts, or one `host` and then its neighbours."""
        links = answer(graph(host, containing, limit, offset), response, may_rest)
        got, given = (
            {row["host"]: row[end] for row in links.rows} for end in ("inlinks", "outlinks")
        )
        return HostGraph(got, given, links.edges, links.total)

    return router


def _markdown(crawl: Crawl, url: str) -> str | None:
    with suppress(UsageError):  # the extra is missing
        return next(iter(crawl.pages(["markdown"], url=url).read_all()[0].to_pylist()), None)
    return None

"""check: one address by the crawl's own route, step by step. Nothing of the page is stored."""

import json
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from nutchpy import schemas
from nutchpy.db.hostdb import HOSTDB, load_scope, sites_in_scope
from nutchpy.document import Page
from nutchpy.fetching.driver import PROXY_ADVICE, Fetcher
from nutchpy.fetching.fetchlist import finished_rows
from nutchpy.fetching.robots import robots_verdict
from nutchpy.fetching.routes import Routes
from nutchpy.fetching.task import AuxiliaryFetch
from nutchpy.parsing.page import PageParser
from nutchpy.reasons import Status
from nutchpy.reports import CheckReport, add_counts
from nutchpy.stages.parse import open_parser
from nutchpy.storage.store import Store
from nutchpy.urls.hosts import host_of, origin_of, site_of


def check(fetcher: Fetcher, url: str, home: Store) -> CheckReport:
    """Fetch and parse one URL. `home` has the topic, even if the fetch uses a temporary folder."""
    writer, host = fetcher.writer, host_of(url)
    is_new_crawl = not sites_in_scope(writer.table(HOSTDB))
    # As a seed only where that changes nothing lasting: a seed's redirect widens the scope.
    listed = schemas.to_table(
        [{"url": url, "host": host, "score": 1, "depth": 0 if is_new_crawl else 1}],
        schemas.CRAWL_GENERATE,
    )
    folder, _ = fetcher.fetch_auxiliary(
        listed.to_batches(), AuxiliaryFetch(typed_site=site_of(host))
    )
    steps = [row for rows in finished_rows(folder) for row in rows.to_pylist()]
    steps.sort(key=lambda row: row["fetched_at"])
    untried: dict[str, Any] = {"url": url, "status": Status.DEFERRED, "reason": "time_limit"}
    last = steps[-1] if steps else untried
    scope = load_scope(writer.table(HOSTDB), writer.settings)
    if is_new_crawl:
        scope.add(host)
    route = Routes(writer.settings).route(origin_of(url))
    proxy = urlsplit(route.proxy or "")
    report = CheckReport(
        url=url,
        scope=scope.reject(url, host) or "in_scope",
        robots=robots_verdict(writer, last["url"]) or "unknown: robots.txt could not be fetched",
        proxy=f"{proxy.scheme}://{proxy.netloc.rpartition('@')[2]}" if route.proxy else "direct",
        user_agent=route.headers["User-Agent"],
        redirects=[
            f"{row['http_status']} {row['redirect_to']}" for row in steps if row["redirect_to"]
        ],
        answered=last["status"] == Status.ROBOTS_DENIED
        or (bool(last.get("http_status")) and last["reason"] not in PROXY_ADVICE),
        status=last["status"],
        http_status=last.get("http_status"),
        reason=last["reason"],
        notes=[advice for reason, advice in PROXY_ADVICE.items() if reason == last["reason"]],
    )
    scope.add(host)
    for rows in finished_rows(folder, part="content"):
        parser = open_parser(writer.settings, scope, home)
        return _with_page(report, parser, rows.to_pylist(maps_as_pydicts="lossy")[0])
    return report


def _with_page(report: CheckReport, parser: PageParser, row: dict[str, Any]) -> CheckReport:
    try:
        page = parser.parse(Page(*(row[name] for name in Page._fields)))
    finally:
        parser.close()
    document = page.document
    return replace(
        report,
        reason=page.failure or report.reason,
        content_type=page.media_type,
        bytes=len(row["body"]),
        headers=row["headers"],
        title=document.title,
        description=document.description,
        language=document.language,
        canonical=page.canonical,
        noindex=page.noindex,
        text=page.text.decode(),
        relevance=page.relevance,
        notes=[*report.notes, *parser.take_warnings()],
        fields=json.loads(document.fields) if document.fields else None,
        links=list(dict.fromkeys(link[0] for link in page.links.outlinks)),
        queued=len(page.links.queued),
        dropped=add_counts(parser.resolver.dropped),
    )

"""Lists of a crawl that can be read a part at a time, each with its whole length."""

import time

from nutchpy.db.crawldb.schedule import is_due
from nutchpy.db.crawldb.scoring import rank_columns
from nutchpy.db.crawldb.status import CRAWLDB, EXPORTED, HAS_FILE
from nutchpy.db.linkdb import FOLLOWED_TAGS, LINKDB, stored_links
from nutchpy.reasons import NOT_CONTENT, Reason, Status
from nutchpy.reports import Listing
from nutchpy.storage.segment import scan_segments
from nutchpy.storage.sql import Sql, literal, one_of
from nutchpy.storage.versions import Snapshot
from nutchpy.tools.attention import IS_FAILING, held_hosts
from nutchpy.tools.read import rows_of_site

_HAS_FAILED = f"(status = '{Status.GONE}' OR {IS_FAILING})"
_OUTCOME = "url, status, reason"
_NEWEST = "fetched_at DESC, url"


def listing(
    snapshot: Snapshot, name: str, of: str | None, containing: str, limit: int, offset: int
) -> Listing:
    with snapshot.sql() as sql:
        columns, rows, order = _list(snapshot, sql, name, of)
        if containing:
            key = columns.partition(",")[0]
            rows = f"(FROM {rows} WHERE contains(lower({key}), lower({literal(containing)})))"
        total = sql.count(rows)
        if offset >= total:
            return Listing(total=total, rows=[])
        part = sql.table(f"""
            SELECT {columns} FROM {rows} ORDER BY {order}
            LIMIT {limit} OFFSET {offset}""")
        return Listing(total=total, rows=part.to_pylist())


def stored_files(snapshot: Snapshot, sql: Sql, site: str | None, url: str | None = None) -> str:
    """A relation of the whole downloads that are not HTML."""
    return sql.temp(f"""
        SELECT url, content_segment, size FROM (
            SELECT url, segment AS content_segment, size
            FROM {scan_segments(sql, snapshot.segments(), "crawl_fetch")}
            WHERE status = '{Status.FETCHED}' AND truncated IS NOT TRUE
                AND NOT contains(coalesce(content_type, ''), 'html')
                {f"AND url = {literal(url)}" if url else ""}
        ) JOIN (
            SELECT url, content_segment FROM {rows_of_site(snapshot, sql, site)}
            WHERE {HAS_FILE} AND reason IS DISTINCT FROM '{Reason.SITEMAP}'
        ) USING (url, content_segment)""")


def _list(snapshot: Snapshot, sql: Sql, name: str, of: str | None) -> tuple[str, str, str]:
    """Its columns, of which the first is the one to filter by, its relation, and its order."""
    if name in ("inlinks", "outlinks"):
        links = (_inlinks if name == "inlinks" else _outlinks)(snapshot, sql, of or "")
        return "url, anchor, nofollow, tag", _one_for_each_url(links), "is_minor, url"
    crawldb, due = rows_of_site(snapshot, sql, of), is_due(snapshot.settings, time.time())
    match name:
        case "frontier":
            ranks = rank_columns(snapshot.settings, snapshot.state.ranked_pages)
            return "url", f"(SELECT url, {ranks} FROM {crawldb} WHERE {due})", "rank1, rank2, url"
        case "visited":
            return _OUTCOME, f"(FROM {crawldb} WHERE status <> '{Status.UNFETCHED}')", _NEWEST
        case "failures":
            return _OUTCOME, f"(FROM {crawldb} WHERE {_HAS_FAILED})", _NEWEST
        case "files":
            return "url, size", stored_files(snapshot, sql, of), "url"
        case "seeds":
            gave_no_page = f"""reason NOT IN {one_of(Reason.SITEMAP, Reason.REFRESH)}
                AND (content_segment IS NULL OR reason IN {one_of(*NOT_CONTENT)})"""
            rows = f"(FROM {crawldb} WHERE depth = 0 AND {gave_no_page})"
            return f"{_OUTCOME}, redirect_to", rows, _NEWEST
        case "held":
            columns = "host, pages, because, most, example"
            return columns, sql.temp(held_hosts(crawldb)), "pages DESC, host"
    sites = sql.temp(f"""
        SELECT site(host) AS site, count(*) AS urls, count(*) FILTER ({EXPORTED}) AS pages,
               count(*) FILTER ({due}) AS due, count(*) FILTER ({_HAS_FAILED}) AS failures
        FROM {crawldb} GROUP BY 1""")
    return "site, urls, pages, due, failures", sites, "urls DESC, site"


def _inlinks(snapshot: Snapshot, sql: Sql, url: str) -> str:
    linkdb = snapshot.table(LINKDB)
    links = linkdb.scan(sql, linkdb.paths_holding([url]) or linkdb.paths[:1])
    return f"""(
        SELECT source AS url, anchor, nofollow, tag FROM {links} l WHERE l.url = {literal(url)})"""


def _outlinks(snapshot: Snapshot, sql: Sql, url: str) -> str:
    name = (snapshot.table(CRAWLDB).row(url) or {}).get("content_segment")
    page = f"(SELECT {literal(url)} AS url, {literal(name or '')} AS segment)"
    return f"({stored_links(sql, [snapshot.segment(name)] if name else [], page)})"


def _one_for_each_url(links: str) -> str:
    """Of several links between two pages, one that was followed stands for all."""
    return f"""(
        SELECT url, unnest(min({{
            is_minor: nofollow OR tag NOT IN {FOLLOWED_TAGS}, nofollow: nofollow,
            is_blank: anchor = '', anchor: anchor, tag: tag}}))
        FROM {links} GROUP BY url)"""

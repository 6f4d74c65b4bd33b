"""OPIC scores, and the order in which due URLs are fetched.

A page divides its score among its queued links when it is first fetched, and a redirect passes its
score on when it is first seen. Later fetches give only to URLs that are new, so nothing grows.
"""

from collections.abc import Mapping
from typing import NamedTuple

from nutchpy.config.settings import Settings
from nutchpy.document import Document
from nutchpy.reasons import Status
from nutchpy.storage.sql import Sql

LONGEST_CHAIN = 6
_SEED_PRIORITY = 100
_LAST = 1e10
_UNJUDGED = 0.2  # the priority of a URL that no judged page links to, such as a sitemap's


class EqualShares:
    def __init__(self, settings: Settings) -> None:
        pass

    def weigh(self, document: Document, links: Mapping[str, str]) -> list[float]:
        return [1.0] * len(links)


def rank_columns(settings: Settings, ranked_pages: int, waited: str | None = None) -> str:
    """SQL for the three columns that order a fetch list, the smallest first.

    Ties break by a hash, which spreads a cycle over many hosts. `waited` is an expression that
    comes before all else.
    """
    # Link rank is scaled so that the average page has what a seed starts with.
    best = f"-coalesce(link_rank * {ranked_pages}, score)" if ranked_pages else "-score"
    if settings.focus.enabled:
        best = f"-if(depth = 0, {_SEED_PRIORITY}, coalesce(relevance, priority, {_UNJUDGED}))"
    first, second = (best, "depth") if settings.generate.order == "score" else ("depth", best)
    if waited:
        first, second = waited, first
    if settings.scope.low_yield:
        first = f"({first} + if(goes_last AND depth > 0, {_LAST}, 0))"
    return f"{first}::DOUBLE AS rank1, {second}::DOUBLE AS rank2, md5_number_lower(url) AS rank3"


class Contributions(NamedTuple):
    """Relations that say what a segment's links and redirects bring to the URLs they point to."""

    # A row for each target: `url`, `host`, the `start_score` of a new URL, the `gain` of a known
    # one, `depth`, and the `number` of the source nearest to a seed.
    targets: str
    # A row for each of those numbers: its `url`, which is a new URL's parent, and its `metadata`.
    sources: str
    too_far: str  # the links that `scope.max_hops` leaves out


def contributions(
    sql: Sql, results: str, known: str, links: str, max_hops: int | None
) -> Contributions:
    """Work out the score and depth that a segment passes on through links and redirects.

    `known` has the stored rows of the `results`, and `links` the rows of crawl_parse.
    """
    sources = sql.temp(f"""
        SELECT url, coalesce(k.score, r.score) AS score, coalesce(k.depth, r.depth) AS depth,
               k.metadata, k.url IS NOT NULL AS is_known, k.signature IS NULL AS is_first,
               k.redirect_to IS DISTINCT FROM r.redirect_to AS has_moved,
               row_number() OVER (ORDER BY coalesce(k.depth, r.depth), url) AS number
        FROM {results} r LEFT JOIN {known} k USING (url)
        WHERE r.listed OR k.url IS NOT NULL""")
    by_redirect = sql.temp(f"""
        WITH RECURSIVE
        moves AS (
            SELECT url, redirect_to, redirect_host FROM {results} WHERE redirect_host IS NOT NULL),
        flow AS (
            SELECT [url] AS passed, redirect_to AS url, redirect_host AS host, score, depth, number,
                   has_moved AS is_first
            FROM moves JOIN {sources} USING (url)
            UNION ALL
            SELECT list_append(passed, url), redirect_to, redirect_host, score, depth, number,
                   is_first
            FROM flow JOIN moves USING (url)
            WHERE len(passed) < {LONGEST_CHAIN} AND NOT list_contains(passed, redirect_to))
        SELECT url, host, score, is_first, depth, number FROM flow""")
    pages = sql.temp(f"""
        SELECT url AS source, coalesce(s.is_first, true) AS is_first,
               coalesce(s.score, 0) + coalesce(if(is_known, m.gain, m.start_score), 0) AS score,
               least(s.depth, m.depth) AS depth, least(s.number, m.number) AS number
        FROM {results} r LEFT JOIN {sources} s USING (url)
        LEFT JOIN {_summed(by_redirect)} m USING (url)
        WHERE r.status = '{Status.FETCHED}'""")
    by_link = f"""(
        SELECT l.url, l.host, p.score * l.share AS score, p.is_first, p.depth + 1 AS depth, p.number
        FROM {links} l JOIN {pages} p USING (source))"""
    is_near = "true" if max_hops is None else f"depth <= {max_hops}"
    return Contributions(
        targets=_summed(f"(FROM {by_link} WHERE {is_near} UNION ALL FROM {by_redirect})"),
        sources=sources,
        too_far=f"(FROM {by_link} WHERE NOT {is_near})",
    )


def _summed(rows: str) -> str:
    return f"""(
        SELECT url, host, exact_sum(score) AS start_score,
               exact_sum(if(is_first, score, 0)) AS gain, min(depth) AS depth, min(number) AS number
        FROM {rows} GROUP BY url, host)"""

"""OPIC: what a segment's links and redirects offer to the URLs that they point to.

A page divides its score among its queued links when it is first fetched, and a redirect passes its
score on when it is first seen. Later fetches give only to URLs that are new, so nothing grows.
"""

from collections.abc import Mapping

from nutchpy.config.settings import Settings
from nutchpy.document import Document

LONGEST_CHAIN = 6
_SEED_PRIORITY = 100
_UNJUDGED = 0.2  # the priority of a URL that no judged page links to, such as a sitemap's


class EqualShares:
    def __init__(self, settings: Settings) -> None:
        pass

    def weigh(self, document: Document, links: Mapping[str, str]) -> list[float]:
        return [1.0] * len(links)


def rank_columns(settings: Settings, ranked_pages: int, waited: str | None = None) -> str:
    """Smaller is sooner. Ties break by hash, which spreads a cycle over many hosts.

    `waited` is an expression that comes before all else.
    """
    # Link rank is scaled so that the average page has what a seed starts with.
    best = f"-coalesce(link_rank * {ranked_pages}, score)" if ranked_pages else "-score"
    if settings.focus.enabled:
        best = f"-if(depth = 0, {_SEED_PRIORITY}, coalesce(relevance, priority, {_UNJUDGED}))"
    first, second = (best, "depth") if settings.generate.order == "score" else ("depth", best)
    if waited:
        first, second = waited, first
    return f"{first}::DOUBLE AS rank1, {second}::DOUBLE AS rank2, md5_number_lower(url) AS rank3"


def offers_sql(links: str, max_hops: int | None) -> str:
    """From the tables `results` and `known`, make `donors` and `offers`.

    An offer has the `start_score` of a new URL, the `gift` to a known one, a depth, and the donor
    nearest to a seed, which is a new URL's parent and hands down its metadata.
    """
    return f"""
    CREATE TEMP TABLE donors AS
    SELECT url, coalesce(k.score, r.score) AS score, coalesce(k.depth, r.depth) AS depth,
           k.metadata, k.url IS NOT NULL AS is_known, k.signature IS NULL AS has_not_given,
           k.redirect_to IS DISTINCT FROM r.redirect_to AS has_moved,
           row_number() OVER (ORDER BY coalesce(k.depth, r.depth), url) AS donor
    FROM results r LEFT JOIN known k USING (url)
    WHERE r.listed OR k.url IS NOT NULL;

    CREATE TEMP TABLE inherited AS
    WITH RECURSIVE
    moves AS (SELECT url, redirect_to, redirect_host FROM results WHERE redirect_host IS NOT NULL),
    flow AS (
        SELECT [url] AS passed, redirect_to AS url, redirect_host AS host, score, depth, donor,
               has_moved AS is_first
        FROM moves JOIN donors USING (url)
        UNION ALL
        SELECT list_append(passed, url), redirect_to, redirect_host, score, depth, donor, is_first
        FROM flow JOIN moves USING (url)
        WHERE len(passed) < {LONGEST_CHAIN} AND NOT list_contains(passed, redirect_to)
    )
    SELECT url, host, score, is_first, depth, donor FROM flow;

    CREATE TEMP TABLE givers AS
    SELECT url AS source, coalesce(has_not_given, true) AS is_first,
           coalesce(d.score, 0) + coalesce(if(is_known, i.gift, i.start_score), 0) AS score,
           least(d.depth, i.depth) AS depth, least(d.donor, i.donor) AS donor
    FROM results r LEFT JOIN donors d USING (url) LEFT JOIN ({_summed("inherited")}) i USING (url)
    WHERE r.status = 'fetched';

    CREATE TEMP VIEW linked AS
    SELECT l.url, l.host, g.score * l.share AS score, g.is_first, g.depth + 1 AS depth, g.donor,
           {"true" if max_hops is None else f"g.depth < {max_hops}"} AS is_near
    FROM {links} l JOIN givers g USING (source);

    CREATE TEMP VIEW offers AS
    {_summed("(SELECT * EXCLUDE is_near FROM linked WHERE is_near UNION ALL FROM inherited)")}
    """


def _summed(offers: str) -> str:
    return f"""
    SELECT url, host, exact_sum(score) AS start_score, exact_sum(if(is_first, score, 0)) AS gift,
           min(depth) AS depth, min(donor) AS donor
    FROM {offers} GROUP BY url, host"""

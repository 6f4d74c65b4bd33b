"""Rules over CrawlDB rows that several stages share."""

import pyarrow as pa

from nutchpy.storage.rewrite import rewrite, upsert
from nutchpy.storage.tables import CRAWLDB
from nutchpy.storage.versions import Writer

STATUSES = (
    *("unfetched", "fetched", "notmodified", "redir_temp", "redir_perm"),
    *("gone", "duplicate", "robots_denied", "failed"),
)

# Results that decide whether a URL has content. A 304 or a failure leaves that as it was.
SETTLING = "('fetched', 'redir_temp', 'redir_perm', 'gone', 'robots_denied')"

INDEXABLE = "(content_segment IS NOT NULL AND parsed AND NOT noindex)"
EXPORTED = f"({INDEXABLE} AND copy_of IS NULL)"

WHY_NOT_EXPORTED = """CASE
    WHEN content_segment IS NULL THEN status
    WHEN NOT parsed THEN 'not_parsed'
    WHEN noindex THEN 'noindex'
    WHEN copy_of IS NOT NULL THEN 'canonical'
END"""

_LONGEST_RING = 16


def unfetched_columns(now: float) -> str:
    """What every new row starts with, besides its address, depth, score and interval."""
    return (
        f"'unfetched' AS status, 0 AS retries, moment({now}) AS next_fetch, "
        "false AS noindex, false AS parsed"
    )


def settle_copies(writer: Writer) -> None:
    """Set `copy_of` on the pages whose canonical target is live, and clear it on the others.

    Of pages that name each other in a ring, the one with the smallest URL stays.
    """
    crawldb = writer.table(CRAWLDB)
    with writer.sql() as sql:
        sql.run(f"""
            CREATE TEMP TABLE copies AS
            SELECT url, if({INDEXABLE}, canonical, NULL) AS target, copy_of FROM {crawldb.scan(sql)}
            WHERE canonical IS NOT NULL OR copy_of IS NOT NULL""")
        if not sql.value("SELECT count(*) FROM copies"):
            return
        targets = crawldb.scan_near(sql, "(SELECT target AS url FROM copies)")
        changes = sql.stream(f"""
            WITH RECURSIVE
            edges AS MATERIALIZED (
                SELECT c.url, c.target FROM copies c
                SEMI JOIN (SELECT url FROM {targets} WHERE {INDEXABLE}) t ON c.target = t.url),
            walk AS (
                SELECT url, target AS reached, 1 AS steps FROM edges
                UNION ALL
                SELECT w.url, e.target, steps + 1 FROM walk w JOIN edges e ON w.reached = e.url
                WHERE w.reached > w.url AND steps < {_LONGEST_RING}),
            hidden AS (FROM edges ANTI JOIN (FROM walk WHERE reached = url) USING (url))
            SELECT url, h.target AS copy_of FROM copies c LEFT JOIN hidden h USING (url)
            WHERE h.target IS DISTINCT FROM c.copy_of ORDER BY url""")
        _apply_copies(writer, changes)


def _apply_copies(writer: Writer, changes: pa.RecordBatchReader) -> None:
    query = f"""
        SELECT o.* REPLACE (
            c.copy_of AS copy_of,
            if({INDEXABLE} AND (c.copy_of IS NULL) <> (o.copy_of IS NULL),
               {writer.next_version}, changed_version) AS changed_version)
        FROM old o JOIN changes c USING (url)"""
    rewrite(writer, CRAWLDB, changes, upsert(writer, CRAWLDB, query))

"""Pages that are left out in favour of another: by a canonical link, or as copies of one body."""

import pyarrow as pa

from nutchpy.db.crawldb.likeness import Text, is_copy
from nutchpy.db.crawldb.status import CRAWLDB, INDEXABLE
from nutchpy.db.pages import load_texts
from nutchpy.reasons import Status
from nutchpy.reports import DedupReport
from nutchpy.runtime.delegation import delegated
from nutchpy.storage.rewrite import rewrite, set_columns
from nutchpy.storage.sql import Sql, one_of
from nutchpy.storage.versions import Writer

_COMPARED_BODY = "if(NOT noindex AND copy_of IS NULL, body_digest, NULL)"

_LONGEST_CHAIN = 8  # of canonical links that hide a page
_QUEUED_CHAIN = 3  # of canonical links that are followed to pages which nothing else links to


def update_copies(writer: Writer, at: float | None = None) -> None:
    """Decide anew which pages stand for others, after pages have come, changed or gone."""
    _update_canonicals(writer, at)
    if writer.state.has_duplicates:
        update_duplicates(writer, at, find_new=False)


def update_duplicates(writer: Writer, at: float | None = None, *, find_new: bool) -> DedupReport:
    """Give each group of pages with one body a survivor.

    A survivor stays one for as long as it has that body, so that indexes see no churn.
    """
    with writer.sql() as sql:
        rows = writer.table(CRAWLDB).scan(sql)
        repeated = f"""OR body_digest IN (
            SELECT body_digest FROM {rows} WHERE body_digest IS NOT NULL
            GROUP BY 1 HAVING count(*) > 1)"""
        survivors = sql.temp(
            f"SELECT DISTINCT duplicate_of FROM {rows} WHERE duplicate_of IS NOT NULL"
        )
        verdicts = sql.temp(f"""
            SELECT url, status, duplicate_of AS was, if(body IS NULL, NULL, nullif(first(url) OVER (
                       PARTITION BY coalesce(body, url)
                       ORDER BY NOT parsed, NOT survives, score DESC, depth,
                                NOT starts_with(url, 'https:'), length(url), url), url)) AS survivor
            FROM (SELECT url, status, duplicate_of, parsed, score, depth, {_COMPARED_BODY} AS body,
                         url IN (FROM {survivors}) AS survives
                  FROM {rows}
                  WHERE duplicate_of IS NOT NULL OR survives {repeated if find_new else ""})""")
        ((total, marked, released),) = sql.rows(f"""
            SELECT count(survivor), count(survivor) FILTER (was IS NULL),
                   count(was) FILTER (survivor IS NULL) FROM {verdicts}""")
        has_body = one_of(Status.FETCHED, Status.NOTMODIFIED, Status.DUPLICATE)
        changes = sql.stream(f"""
            SELECT url, survivor AS duplicate_of,
                   CASE WHEN status NOT IN {has_body} THEN status
                        WHEN survivor IS NULL THEN '{Status.FETCHED}'
                        ELSE '{Status.DUPLICATE}' END AS status
            FROM {verdicts} WHERE survivor IS DISTINCT FROM was ORDER BY url""")
        rewrite(writer, CRAWLDB, changes, set_columns, at=at)
    writer.state.has_duplicates = total > 0
    return DedupReport(duplicates=total, marked=marked, released=released)


def without_endless_canonicals(writer: Writer, sql: Sql, results: str, links: str) -> str:
    """Leave out the canonical link of a page that ends a chain of them, so that the chain ends."""
    ends = f"""(
        SELECT url AS source, canonical AS url, url AS start FROM {results}
        WHERE canonical IS NOT NULL)"""
    if not sql.count(ends):
        return links
    earlier = sql.temp(
        f"SELECT url, canonical FROM {writer.table(CRAWLDB).scan(sql)} WHERE canonical IS NOT NULL"
    )
    for _ in range(_QUEUED_CHAIN):
        ends = f"""(
            SELECT source, e.url, p.url AS start FROM {ends} e
            JOIN {earlier} p ON p.canonical = start)"""
    return f"""(
        FROM {links} l ANTI JOIN {sql.temp(f"FROM {ends}")} e
        ON l.source = e.source AND l.url = e.url AND l.anchor = '')"""


def _update_canonicals(writer: Writer, at: float | None) -> None:
    """Set `copy_of` on each page that is like its live canonical page, and clear it on the others.

    It names the end of the chain. Of pages that name each other in a ring, the smallest URL stays.
    """
    crawldb = writer.table(CRAWLDB)
    with writer.sql() as sql:
        pages = sql.temp(f"""
            SELECT url, if({INDEXABLE}, canonical, NULL) AS target, signature, content_segment,
                   copy_of, compared_digest, is_like_canonical
            FROM {crawldb.scan(sql)}
            WHERE canonical IS NOT NULL OR copy_of IS NOT NULL OR compared_digest IS NOT NULL""")
        if not sql.count(pages):
            return
        targets = crawldb.scan_near(sql, f"(SELECT target AS url FROM {pages})")
        pairs = sql.temp(f"""
            SELECT p.url, target, p.content_segment, t.content_segment AS target_segment,
                   md5(p.signature || t.signature || t.details_digest)[:16] AS digest,
                   if(digest = p.compared_digest, p.is_like_canonical, NULL) AS is_alike
            FROM {pages} p JOIN (FROM {targets} WHERE {INDEXABLE}) t ON target = t.url""")
        _compare(writer, sql, pairs)
        changes = sql.stream(f"""
            WITH RECURSIVE
            edges AS MATERIALIZED (SELECT url, target FROM {pairs} WHERE is_alike),
            walk AS (
                SELECT url, [url] AS passed, target AS reached FROM edges
                UNION ALL
                SELECT w.url, list_append(passed, reached), e.target
                FROM walk w JOIN edges e ON reached = e.url
                WHERE NOT list_contains(passed, reached) AND len(passed) < {_LONGEST_CHAIN}),
            ends AS (
                SELECT url, if(list_contains(passed, reached),
                               list_min(passed[list_position(passed, reached):]), reached) AS last
                FROM walk WHERE list_contains(passed, reached)
                    OR reached NOT IN (SELECT url FROM edges))
            SELECT url, nullif(last, url) AS copy_of, digest AS compared_digest,
                   is_alike AS is_like_canonical
            FROM {pages} p LEFT JOIN {pairs} USING (url) LEFT JOIN ends USING (url)
            WHERE (nullif(last, url), digest) IS DISTINCT FROM (p.copy_of, p.compared_digest)
            ORDER BY url""")
        rewrite(writer, CRAWLDB, changes, set_columns, at=at)


def _compare(writer: Writer, sql: Sql, pairs: str) -> None:
    """Fill in `is_alike` for the pairs in which a page changed since they were last compared."""
    unknown = f"(FROM {pairs} WHERE is_alike IS NULL)"
    if not sql.count(unknown):
        return
    texts = load_texts(
        writer,
        sql,
        f"""(
        SELECT url, content_segment FROM {unknown}
        UNION SELECT target, target_segment FROM {unknown})""",
    )
    alike = [
        row["page"]["url"]
        for row in sql.each(f"""
            SELECT page, canonical FROM {unknown} p JOIN {texts} page ON page.url = p.url
            JOIN {texts} canonical ON canonical.url = target""")
        if is_copy(Text.of(row["page"]), Text.of(row["canonical"]))
    ]
    urls = sql.bind(pa.table({"url": pa.array(alike, pa.string())}))
    sql.run(f"UPDATE {pairs} SET is_alike = url IN (FROM {urls}) WHERE is_alike IS NULL")


@delegated
def dedup(writer: Writer) -> DedupReport:
    """The dedup command: mark the copies of one body, and record which page survives."""
    report = update_duplicates(writer, find_new=True)
    writer.commit()
    return report

"""Pages that are left out in favour of another: by a canonical link, or as its copies."""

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

_LONGEST_CHAIN = 8  # of canonical links that hide a page
_QUEUED_CHAIN = 3  # of canonical links that are followed to pages which nothing else links to


def update_copies(writer: Writer, at: float | None = None, is_fresh: str = "false") -> None:
    """Decide anew which pages stand for others, after pages have come, changed or gone.

    New copies are looked for among the rows for which the SQL `is_fresh` holds.
    """
    _update_canonicals(writer, at)
    if writer.settings.scope.keep_copies:
        is_fresh = "false"
    if writer.state.has_duplicates or is_fresh != "false":
        update_duplicates(writer, at, is_fresh)


def update_duplicates(
    writer: Writer, at: float | None, is_fresh: str, *, across_hosts: bool = False
) -> DedupReport:
    """Give each group of copies a survivor. It stays one while it can, so indexes see no churn.

    A group has one host's pages, unless `dedup` has joined it with those of others.
    """
    with writer.sql() as sql:
        rows = writer.table(CRAWLDB).scan(sql)
        digest = "coalesce(text_digest, body_digest)"
        repeated = sql.temp(f"""
            SELECT DISTINCT {digest} AS digest FROM {rows}
            WHERE {digest} IN (SELECT {digest} FROM {rows} WHERE {is_fresh})
            GROUP BY 1, {"true::TEXT" if across_hosts else "site(host)"} HAVING count(*) > 1""")
        if not (writer.state.has_duplicates or sql.count(repeated)):
            return DedupReport()
        survivors = sql.temp(
            f"SELECT DISTINCT duplicate_of FROM {rows} WHERE duplicate_of IS NOT NULL"
        )
        verdicts = sql.temp(f"""
            WITH pages AS (
                SELECT url, host, status, duplicate_of, parsed, score, depth,
                       url IN (FROM {survivors}) AS survives,
                       -- A page that an earlier release parsed has only the digest of its body.
                       if(body_digest IS NOT NULL AND NOT noindex AND copy_of IS NULL, coalesce(
                           max(text_digest) OVER (PARTITION BY body_digest), body_digest), NULL)
                           AS digest
                FROM {rows}
                WHERE duplicate_of IS NOT NULL OR survives OR {digest} IN (FROM {repeated})),
            groups AS (
                SELECT *, {across_hosts} OR coalesce(
                    bool_or(site(host_of(duplicate_of)) <> site(host)) OVER (PARTITION BY digest),
                    false) AS is_joined FROM pages)
            SELECT url, status, duplicate_of AS was,
                   if(digest IS NULL, NULL, nullif(first(url) OVER (
                       PARTITION BY coalesce(digest, url), if(is_joined, '', site(host))
                       ORDER BY NOT parsed, NOT survives, contains(url, '?'), score DESC, depth,
                                NOT starts_with(url, 'https:'), length(url), url), url)) AS survivor
            FROM groups""")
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
    """The dedup command: mark the copies of a page on other hosts too."""
    report = update_duplicates(writer, None, "true", across_hosts=True)
    writer.commit()
    return report

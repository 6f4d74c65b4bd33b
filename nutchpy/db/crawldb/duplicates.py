"""Pages that are left out in favour of another: by a canonical link, or as copies of one body."""

import pyarrow as pa

from nutchpy.db.crawldb.status import INDEXABLE
from nutchpy.reports import DedupReport
from nutchpy.runtime.delegation import delegated
from nutchpy.storage.rewrite import rewrite
from nutchpy.storage.tables import CRAWLDB
from nutchpy.storage.versions import Writer

_LONGEST_RING = 16
_COMPARED_BODY = "if(NOT noindex AND copy_of IS NULL, body_digest, NULL)"


def update_copies(writer: Writer) -> None:
    """After pages have come, changed or gone."""
    _update_canonicals(writer)
    if writer.state.has_duplicates:
        update_duplicates(writer, find_new=False)


def update_duplicates(writer: Writer, *, find_new: bool) -> tuple[int, int, int]:
    """Give each group of copies one survivor. Returns the duplicates, those new, those released.

    A survivor stays one for as long as it has that body, so that indexes see no churn.
    """
    crawldb = writer.table(CRAWLDB)
    with writer.sql() as sql:
        rows = crawldb.scan(sql)
        repeated = f"""OR body_digest IN (
            SELECT body_digest FROM {rows} WHERE body_digest IS NOT NULL
            GROUP BY 1 HAVING count(*) > 1)"""
        sql.run(f"""
            CREATE TEMP TABLE survivors AS
            SELECT DISTINCT duplicate_of AS url FROM {rows} WHERE duplicate_of IS NOT NULL;

            CREATE TEMP TABLE verdicts AS
            SELECT url, duplicate_of AS was, if(body IS NULL, NULL, nullif(first(url) OVER (
                       PARTITION BY coalesce(body, url)
                       ORDER BY NOT parsed, NOT survives, score DESC, depth,
                                NOT starts_with(url, 'https:'), length(url), url), url)) AS survivor
            FROM (SELECT url, duplicate_of, parsed, score, depth, {_COMPARED_BODY} AS body,
                         url IN (FROM survivors) AS survives
                  FROM {rows}
                  WHERE duplicate_of IS NOT NULL OR survives {repeated if find_new else ""})""")
        ((total, marked, released),) = sql.rows("""
            SELECT count(survivor), count(survivor) FILTER (was IS NULL),
                   count(was) FILTER (survivor IS NULL) FROM verdicts""")
        changes = sql.stream(
            "SELECT url, survivor FROM verdicts WHERE survivor IS DISTINCT FROM was ORDER BY url"
        )
        query = f"""
            SELECT o.* REPLACE (
                survivor AS duplicate_of,
                CASE WHEN status NOT IN ('fetched', 'notmodified', 'duplicate') THEN status
                     WHEN survivor IS NULL THEN 'fetched' ELSE 'duplicate' END AS status,
                if({INDEXABLE} AND copy_of IS NULL AND (survivor IS NULL) <> (duplicate_of IS NULL),
                   {writer.next_version}, changed_version) AS changed_version)
            FROM old o JOIN changes USING (url)"""
        rewrite(writer, CRAWLDB, changes, query)
    writer.state.has_duplicates = total > 0
    return total, marked, released


def _update_canonicals(writer: Writer) -> None:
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
            if({INDEXABLE} AND duplicate_of IS NULL AND (c.copy_of IS NULL) <> (o.copy_of IS NULL),
               {writer.next_version}, changed_version) AS changed_version)
        FROM old o JOIN changes c USING (url)"""
    rewrite(writer, CRAWLDB, changes, query)


@delegated
def dedup(writer: Writer) -> DedupReport:
    duplicates, marked, released = update_duplicates(writer, find_new=True)
    writer.commit()
    return DedupReport(duplicates=duplicates, marked=marked, released=released)

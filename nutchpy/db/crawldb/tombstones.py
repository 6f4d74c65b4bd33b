"""Removing URLs from the CrawlDB.

One that was fetched leaves a tombstone, so that indexes learn of its removal, and so that its
stored pages do not bring it back.
"""

import time

from nutchpy import schemas
from nutchpy.db.crawldb.status import CRAWLDB, EXPORTED_FORM, stamps
from nutchpy.db.linkdb import replace_links
from nutchpy.storage.rewrite import Upsert, drop_rows, rewrite
from nutchpy.storage.sql import Sql, in_true_order
from nutchpy.storage.tables import Change, TableKind
from nutchpy.storage.versions import Snapshot, Writer

FORGOTTEN = TableKind("crawldb/forgotten", schemas.FORGOTTEN, ("url",), file_rows=131_072)

_NEWEST_TOMBSTONE = Upsert("""
    SELECT c.* REPLACE (greatest(c.changed_version, o.changed_version) AS changed_version,
                        greatest(c.export_since, o.export_since) AS export_since)
    FROM changes c LEFT JOIN old o USING (url)""")


def remove_urls(writer: Writer, sql: Sql, urls: str) -> None:
    """Remove the `url`s of a relation, and their pages' links. Call `update_copies` afterwards."""
    change = Change(writer.next_version, time.time())
    tombstones = sql.temp(f"""
        SELECT url, host, moment({change.at}) AS forgotten_at, {stamps(change, "form", "NULL", "c")}
        FROM (SELECT *, {EXPORTED_FORM} AS form FROM {writer.table(CRAWLDB).scan_near(sql, urls)}) c
        SEMI JOIN {urls} u USING (url) WHERE first_fetched_at IS NOT NULL""")
    rewrite(writer, FORGOTTEN, sql.stream(f"FROM {tombstones} ORDER BY url"), _NEWEST_TOMBSTONE)
    rewrite(writer, CRAWLDB, sql.stream(f"SELECT url FROM {urls} ORDER BY url"), drop_rows)
    replace_links(writer, sql, tombstones, None)


def remembered(snapshot: Snapshot, sql: Sql, fetches: str) -> str:
    """Those rows of crawl_fetch whose URLs were not forgotten afterwards."""
    if not (forgotten := snapshot.table(FORGOTTEN)).rows:
        return fetches
    return f"""(
        FROM {fetches} f ANTI JOIN {forgotten.scan(sql)} t
        ON t.url = f.url AND {in_true_order("t.forgotten_at")} > {in_true_order("f.fetched_at")})"""

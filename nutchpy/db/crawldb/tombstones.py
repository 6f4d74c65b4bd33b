"""Removing URLs.

Of those that were fetched a trace stays, so that indexes learn of it, and so that their stored
pages do not bring them back.
"""

import time

from nutchpy.db.crawldb.duplicates import update_copies
from nutchpy.db.crawldb.status import EXPORTED
from nutchpy.db.linkdb import replace_links
from nutchpy.storage.rewrite import drop_rows, rewrite
from nutchpy.storage.sql import Sql
from nutchpy.storage.tables import CRAWLDB, FORGOTTEN
from nutchpy.storage.versions import Snapshot, Writer

_NEWEST_TRACE = """
    SELECT c.* REPLACE (greatest(c.changed_version, o.changed_version) AS changed_version)
    FROM changes c LEFT JOIN old o USING (url)"""


def remove_urls(writer: Writer, sql: Sql, urls: str) -> None:
    """Remove the `url`s of a relation, and their pages' links."""
    sql.run(f"""
        CREATE TEMP TABLE sources AS
        SELECT url, host, moment({time.time()}) AS forgotten_at,
               if({EXPORTED}, {writer.next_version}, changed_version) AS changed_version
        FROM {writer.table(CRAWLDB).scan_near(sql, urls)} c SEMI JOIN {urls} u USING (url)
        WHERE first_fetched_at IS NOT NULL""")
    rewrite(writer, FORGOTTEN, sql.stream("FROM sources ORDER BY url"), _NEWEST_TRACE)
    rewrite(writer, CRAWLDB, sql.stream(f"SELECT url FROM {urls} ORDER BY url"), drop_rows)
    replace_links(writer, sql, None)
    update_copies(writer)


def remembered(snapshot: Snapshot, sql: Sql, fetches: str) -> str:
    """A FROM clause for those rows of crawl_fetch whose URLs were not forgotten afterwards."""
    if not (forgotten := snapshot.table(FORGOTTEN)).rows:
        return fetches
    return f"""(
        FROM {fetches} f ANTI JOIN {forgotten.scan(sql)} t
        ON t.url = f.url AND t.forgotten_at > f.fetched_at)"""

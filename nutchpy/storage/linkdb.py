"""Rules over LinkDB rows that several stages share."""

from nutchpy.storage.sql import Sql
from nutchpy.storage.tables import Table

MAX_ANCHORS = 50

# The edges of the link graph: links that a reader can follow and that their page vouches for.
FOLLOWED_TAGS = ("a", "frame", "iframe", "meta")
IS_EDGE = f"(NOT nofollow AND tag IN {FOLLOWED_TAGS})"


def gather_anchors(linkdb: Table, sql: Sql, urls: str) -> None:
    """Make the table `anchors`: the commonest texts of the links to each `url` of a relation."""
    sql.run("CREATE OR REPLACE TEMP TABLE anchors (url TEXT, anchors TEXT[])")
    for links in linkdb.ranges(sql, near=urls):  # lists cannot spill to disk
        sql.run(f"""
            INSERT INTO anchors
            SELECT url, min_by(anchor, (-uses, anchor), {MAX_ANCHORS}) FROM (
                SELECT url, anchor, count(*) AS uses FROM {links} SEMI JOIN {urls} USING (url)
                WHERE anchor <> '' AND NOT nofollow GROUP BY ALL)
            GROUP BY url""")

"""Rules over LinkDB rows that several stages share."""

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy.storage.sql import Sql
from nutchpy.storage.tables import Table

MAX_ANCHORS = 50

# The edges of the link graph: links that a reader can follow and that their page vouches for.
IS_EDGE = "(NOT nofollow AND tag IN ('a', 'frame', 'iframe', 'meta'))"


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


def urls_with_other_anchors(before: pa.Table, after: pa.Table) -> pa.Array:
    """The targets that gain or lose an anchor text when these links replace those."""
    sides = [
        links.filter((pc.field("anchor") != "") & ~pc.field("nofollow")).select(["url", "anchor"])
        for links in (before, after)
    ]
    lost, gained = (
        ours.join(theirs, ["url", "anchor"], join_type="left anti", use_threads=False)
        for ours, theirs in (sides, sides[::-1])
    )
    return pc.unique(pa.concat_tables([lost, gained])["url"])

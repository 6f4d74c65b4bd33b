"""The LinkDB: which links count as edges, their anchor texts, and replacing a page's links."""

from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy import schemas
from nutchpy.db.crawldb.status import CRAWLDB, EXPORTED
from nutchpy.storage.parquet import parquet_paths, read_parquet, write_parquet
from nutchpy.storage.rewrite import rewrite, set_columns
from nutchpy.storage.segment import Segment, scan_segments
from nutchpy.storage.sql import Sql
from nutchpy.storage.store import Store, unique_name
from nutchpy.storage.tables import Table, TableKind
from nutchpy.storage.versions import SCRATCH, Writer

LINKDB = TableKind("linkdb", schemas.LINKDB, ("url", "source"), file_rows=262_144)

MAX_ANCHORS = 50

# The edges of the link graph: links that a reader can follow and that their page vouches for.
FOLLOWED_TAGS = ("a", "frame", "iframe", "meta", "sitemap")
IS_EDGE = f"(NOT nofollow AND tag IN {FOLLOWED_TAGS})"


def gather_anchors(linkdb: Table, sql: Sql, urls: str) -> str:
    """A relation of the commonest texts of the links to each `url` of another, as `anchors`."""
    anchors = sql.temp("SELECT NULL::TEXT AS url, NULL::TEXT[] AS anchors LIMIT 0")
    for links in linkdb.ranges(sql, near=urls):  # lists cannot spill to disk
        sql.run(f"""
            INSERT INTO {anchors}
            SELECT url, min_by(anchor, (-uses, anchor), {MAX_ANCHORS}) FROM (
                SELECT url, anchor, count(*) AS uses FROM {links} SEMI JOIN {urls} USING (url)
                WHERE anchor <> '' AND NOT nofollow GROUP BY ALL)
            GROUP BY url""")
    return anchors


def stored_links(sql: Sql, segments: list[Segment], pages: str) -> str:
    """A query for the links of the pages that a relation names by `url` and `segment`."""
    return f"""
        SELECT link.url, source, link.anchor, link.nofollow, link.tag
        FROM (SELECT url AS source, unnest(outlinks) AS link
              FROM {scan_segments(sql, segments, "parse_data")}
              SEMI JOIN {pages} USING (url, segment))"""


def restore_links(writer: Writer, sql: Sql, urls: str) -> None:
    """Give the `url`s of a relation the links of the content that the CrawlDB has for them."""
    pages = sql.temp(f"""
        SELECT url, content_segment AS segment FROM (SELECT url FROM {urls})
        LEFT JOIN {writer.table(CRAWLDB).scan_near(sql, urls)} USING (url)""")
    names = sql.rows(f"SELECT DISTINCT segment FROM {pages} WHERE segment IS NOT NULL")
    segments = [writer.segment(name) for (name,) in names]
    replace_links(writer, sql, pages, stored_links(sql, segments, pages))


def replace_links(writer: Writer, sql: Sql, sources: str, links: str | None) -> None:
    """Put the rows of the query `links`, or none, in place of the links from the `url`s of
    `sources`.
    """
    linkdb, store = writer.table(LINKDB), writer.store
    merge = _ReplaceLinks(store, f"{SCRATCH}/{unique_name()}", notes_anchors=bool(linkdb.rows))
    write_parquet(store, merge.sources, sql.table(f"SELECT url FROM {sources}"))
    holders = sql.rows(f"""
        SELECT DISTINCT file_index FROM {linkdb.scan(sql)}
        WHERE source IN (SELECT url FROM {sources})""")
    rows = sql.stream(f"{links} ORDER BY ALL") if links else LINKDB.schema.empty_table().to_reader()
    rewrite(writer, LINKDB, rows, merge, also={linkdb.files[row[0]].name for row in holders})
    if writer.table(LINKDB).rows and not linkdb.rows:
        writer.state.relinked_version = writer.next_version
    if paths := parquet_paths(store, merge.folder):
        _mark_relinked(writer, sql, sql.scan(paths))


def _mark_relinked(writer: Writer, sql: Sql, urls: str) -> None:
    changes = sql.stream(f"""
        SELECT url, {writer.next_version} AS relinked_version
        FROM {writer.table(CRAWLDB).scan_near(sql, urls)} c SEMI JOIN {urls} r USING (url)
        WHERE {EXPORTED} ORDER BY url""")
    rewrite(writer, CRAWLDB, changes, set_columns)


@dataclass(frozen=True)
class _ReplaceLinks:
    """The merge that replaces links. It leaves in `folder` lists of the targets whose anchor texts
    changed.
    """

    store: Store
    folder: str
    notes_anchors: bool

    @property
    def sources(self) -> str:
        """A file of the pages whose links are replaced. It is too large to send with each task."""
        return f"{self.folder}/sources"

    def __call__(self, old: pa.Table, links: pa.Table) -> pa.Table:
        new = links.cast(schemas.LINKDB)
        kept = old.filter(pc.invert(pc.is_in(old["source"], self._urls))) if len(old) else old
        if len(kept) and len(new):
            merged = pa.concat_tables([kept, new]).combine_chunks()
            new = merged.sort_by([("url", "ascending"), ("source", "ascending")])
        elif len(kept):
            new = kept
        if self.notes_anchors and len(urls := _urls_with_other_anchors(old, new)):
            path = f"{self.folder}/{unique_name()}.parquet"
            write_parquet(self.store, path, pa.table({"url": urls}))
        return new

    @cached_property
    def _urls(self) -> pa.Array:
        return read_parquet(self.store, self.sources)["url"].combine_chunks()


def _urls_with_other_anchors(before: pa.Table, after: pa.Table) -> pa.Array:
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

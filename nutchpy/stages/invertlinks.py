"""invertlinks: replaces the links of the pages that segments fetched, in the LinkDB."""

from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy import schemas
from nutchpy.reports import InvertReport
from nutchpy.storage.crawldb import EXPORTED, SETTLING
from nutchpy.storage.delegation import delegated
from nutchpy.storage.linkdb import urls_with_other_anchors
from nutchpy.storage.merges import set_columns
from nutchpy.storage.parquet import read_parquet, write_parquet
from nutchpy.storage.rewrite import rewrite
from nutchpy.storage.segment import Segment, in_batches, scan_segments
from nutchpy.storage.sql import Sql
from nutchpy.storage.store import Store, unique_name
from nutchpy.storage.tables import CRAWLDB, LINKDB
from nutchpy.storage.versions import SCRATCH, Writer


@delegated
def invertlinks(writer: Writer, segments: list[Segment]) -> InvertReport:
    report, waiting = InvertReport(), []
    for segment in segments:
        segment.require("parsed")
        if segment.state.inverted == segment.state.revision:
            report += InvertReport(notes=[f"The LinkDB has segment {segment.name} already."])
        else:
            waiting.append(segment)
    for batch in in_batches(waiting, {item.name: item.state.urls for item in waiting}):
        report += InvertReport(segments=[item.name for item in batch], pages=_invert(writer, batch))
    return report + InvertReport(links=writer.table(LINKDB).rows)


def _invert(writer: Writer, batch: list[Segment]) -> int:
    linkdb, store = writer.table(LINKDB), writer.store
    merge = _ReplaceLinks(store, f"{SCRATCH}/{unique_name()}", notes_anchors=bool(linkdb.rows))
    with writer.sql() as sql:
        _find_sources(writer, sql, batch)
        write_parquet(store, merge.sources, sql.table("SELECT url FROM sources"))
        pages = int(sql.value("SELECT count(*) FROM sources"))
        holders = sql.rows(f"""
            SELECT DISTINCT file_index FROM {linkdb.scan(sql)}
            WHERE source IN (SELECT url FROM sources)""")
        links = sql.stream(f"""
            SELECT link.url, source, link.anchor, link.nofollow, link.tag
            FROM (SELECT url AS source, unnest(outlinks) AS link
                  FROM {scan_segments(sql, batch, "parse_data")}
                  SEMI JOIN sources USING (url, segment))
            ORDER BY ALL""")
        rewrite(writer, LINKDB, links, merge, also={linkdb.files[row[0]].name for row in holders})
        if writer.table(LINKDB).rows and not linkdb.rows:
            writer.state.relinked_version = writer.next_version
        if names := [name for name in store.names(merge.folder) if name.endswith(".parquet")]:
            _mark_relinked(writer, sql, sql.scan(f"{merge.folder}/{name}" for name in names))
    for segment in batch:
        segment.state.inverted = segment.state.revision
    writer.commit()
    return pages


def _find_sources(writer: Writer, sql: Sql, batch: list[Segment]) -> None:
    """The pages whose newest word is in this batch, and the segment that has it."""
    names = [segment.name for segment in batch]
    began = min(segment.state.fetched_from for segment in batch)
    later = [
        segment
        for segment in writer.segments()
        if segment.state.inverted
        and segment.state.fetched_until > began
        and segment.name not in names
    ]
    fetches = scan_segments(sql, batch + later, "crawl_fetch")
    sql.run(f"CREATE TEMP TABLE failed AS SELECT url FROM {fetches} WHERE status = 'failed'")
    crawldb = writer.table(CRAWLDB).scan_near(sql, "failed")
    sql.run(
        f"""
        CREATE TEMP TABLE sources AS
        SELECT url, arg_max(segment, fetched_at) AS newest, newest AS segment,
               max(fetched_at) AS newest_at FROM (
            SELECT url, segment, fetched_at FROM {fetches}
            WHERE status IN {SETTLING} OR (status = 'failed' AND url IN (
                SELECT url FROM {crawldb} WHERE status = 'gone' AND retries > 0)))
        GROUP BY url HAVING list_contains($names, newest)""",
        names=names,
    )
    if began < writer.state.pruned_until:  # the segment in which a page went may be no more
        crawldb = writer.table(CRAWLDB).scan_near(sql, "sources")
        sql.run(f"""
            UPDATE sources SET segment = NULL FROM {crawldb} c
            WHERE c.url = sources.url AND content_segment IS NULL AND settled_at > newest_at""")


def _mark_relinked(writer: Writer, sql: Sql, urls: str) -> None:
    changes = sql.stream(f"""
        SELECT url, {writer.next_version} AS relinked_version
        FROM {writer.table(CRAWLDB).scan_near(sql, urls)} c SEMI JOIN {urls} r USING (url)
        WHERE {EXPORTED} ORDER BY url""")
    rewrite(writer, CRAWLDB, changes, set_columns)


@dataclass(frozen=True)
class _ReplaceLinks:
    """Leaves in `folder` files of the targets whose anchors an index must be sent again."""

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
        if self.notes_anchors and len(urls := urls_with_other_anchors(old, new)):
            path = f"{self.folder}/{unique_name()}.parquet"
            write_parquet(self.store, path, pa.table({"url": urls}))
        return new

    @cached_property
    def _urls(self) -> pa.Array:
        return read_parquet(self.store, self.sources)["url"].combine_chunks()

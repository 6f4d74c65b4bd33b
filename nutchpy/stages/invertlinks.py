"""invertlinks: replaces the links of the pages that segments fetched, in the LinkDB."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy import schemas
from nutchpy.reports import InvertReport
from nutchpy.storage.crawldb import EXPORTED, SETTLING
from nutchpy.storage.linkdb import urls_with_other_anchors
from nutchpy.storage.parquet import write_parquet
from nutchpy.storage.rewrite import rewrite, set_columns
from nutchpy.storage.segment import Segment, in_batches, scan_segments
from nutchpy.storage.sql import Sql
from nutchpy.storage.store import Store, unique_name
from nutchpy.storage.tables import CRAWLDB, LINKDB
from nutchpy.storage.versions import SCRATCH, Writer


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
    linkdb = writer.table(LINKDB)
    with writer.sql() as sql:
        _find_sources(writer, sql, batch)
        sources = sql.table("SELECT url FROM sources")["url"].combine_chunks()
        holders = sql.rows(f"""
            SELECT DISTINCT file_index FROM {linkdb.scan(sql)}
            WHERE source IN (SELECT url FROM sources)""")
        links = sql.stream(f"""
            SELECT link.url, source, link.anchor, link.nofollow, link.tag
            FROM (SELECT url AS source, unnest(outlinks) AS link
                  FROM {scan_segments(sql, batch, "parse_data")}
                  SEMI JOIN sources USING (url, segment))
            ORDER BY ALL""")
        stale = {linkdb.files[index].name for (index,) in holders}
        relinked: list[str] = []
        merge = partial(_replace_links, sources)
        if linkdb.rows:
            merge = partial(_replace_noting_anchors, sources, writer.store, relinked)
        rewrite(writer, LINKDB, links, merge, also=stale)
        if writer.table(LINKDB).rows and not linkdb.rows:
            writer.state.relinked_version = writer.next_version
        if relinked:
            _mark_relinked(writer, sql, sql.scan(relinked))
    for segment in batch:
        segment.state.inverted = segment.state.revision
    writer.commit()
    return len(sources)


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


def _replace_noting_anchors(
    sources: pa.Array, store: Store, relinked: list[str], old: pa.Table, links: pa.Table
) -> pa.Table:
    """Adds to `relinked` a file of the targets whose anchors an index must be sent again."""
    new = _replace_links(sources, old, links)
    if len(urls := urls_with_other_anchors(old, new)):
        path = f"{SCRATCH}/{unique_name()}.parquet"
        write_parquet(store, path, pa.table({"url": urls}))
        relinked.append(path)
    return new


def _replace_links(sources: pa.Array, old: pa.Table, links: pa.Table) -> pa.Table:
    links = links.cast(schemas.LINKDB)
    kept = old.filter(pc.invert(pc.is_in(old["source"], sources))) if len(old) else old
    if not (len(kept) and len(links)):
        return links if len(links) else kept
    merged = pa.concat_tables([kept, links]).combine_chunks()
    return merged.sort_by([("url", "ascending"), ("source", "ascending")])

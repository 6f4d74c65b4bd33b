"""invertlinks: replaces the links of the pages that segments fetched, in the LinkDB."""

from nutchpy.db.crawldb.status import SETTLING
from nutchpy.db.crawldb.tombstones import remembered
from nutchpy.db.linkdb import replace_links
from nutchpy.reports import InvertReport
from nutchpy.runtime.delegation import delegated
from nutchpy.storage.segment import Segment, in_batches, scan_segments
from nutchpy.storage.sql import Sql
from nutchpy.storage.tables import CRAWLDB, LINKDB
from nutchpy.storage.versions import Writer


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
    with writer.sql() as sql:
        _find_sources(writer, sql, batch)
        pages = int(sql.value("SELECT count(*) FROM sources"))
        links = f"""
            SELECT link.url, source, link.anchor, link.nofollow, link.tag
            FROM (SELECT url AS source, unnest(outlinks) AS link
                  FROM {scan_segments(sql, batch, "parse_data")}
                  SEMI JOIN sources USING (url, segment))"""
        replace_links(writer, sql, links)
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
    fetches = remembered(writer, sql, scan_segments(sql, batch + later, "crawl_fetch"))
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

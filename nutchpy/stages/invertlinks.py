"""invertlinks: replaces the links of the pages that segments fetched, in the LinkDB."""

import logging

from nutchpy.db.crawldb.status import CRAWLDB, SETTLING
from nutchpy.db.crawldb.tombstones import remembered
from nutchpy.db.linkdb import LINKDB, replace_links, stored_links
from nutchpy.reasons import Status
from nutchpy.reports import InvertReport
from nutchpy.runtime.delegation import delegated
from nutchpy.storage.segment import Segment, in_batches, scan_segments
from nutchpy.storage.sql import Sql, in_true_order, one_of
from nutchpy.storage.versions import Writer

log = logging.getLogger(__name__)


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
        sources = _find_sources(writer, sql, batch)
        pages = sql.count(sources)
        replace_links(writer, sql, sources, stored_links(sql, batch, sources))
    for segment in batch:
        segment.state.inverted = segment.state.revision
    writer.commit()
    log.info("Inverted the links of %d pages", pages)
    return pages


def _find_sources(writer: Writer, sql: Sql, batch: list[Segment]) -> str:
    """The pages whose newest result is in this batch, by `url` and `segment`."""
    crawldb, names = writer.table(CRAWLDB), [segment.name for segment in batch]
    began = min(segment.state.fetched_from for segment in batch)
    later = [
        segment
        for segment in writer.segments()
        if segment.state.inverted
        and segment.state.fetched_until > began
        and segment.name not in names
    ]
    fetches = remembered(writer, sql, scan_segments(sql, batch + later, "crawl_fetch"))
    if withholding := [segment.name for segment in batch + later if segment.state.has_withheld]:
        fetches = f"""(
            SELECT f.* FROM {fetches} f LEFT JOIN {crawldb.scan(sql)} c USING (url)
            WHERE segment NOT IN {one_of(*withholding)} OR c.settled_at = f.fetched_at)"""
    failed = sql.temp(f"SELECT url FROM {fetches} WHERE status = '{Status.FAILED}'")
    expired = f"""
        SELECT url FROM {crawldb.scan_near(sql, failed)}
        WHERE status = '{Status.GONE}' AND retries > 0"""
    sources = sql.temp(f"""
        SELECT url, arg_max(segment, {in_true_order("fetched_at")}) AS newest, newest AS segment,
               max(fetched_at) AS newest_at FROM (
            SELECT url, segment, fetched_at FROM {fetches}
            WHERE status IN {SETTLING} OR (status = '{Status.FAILED}' AND url IN ({expired})))
        GROUP BY url HAVING newest IN {one_of(*names)}""")
    if began < writer.state.pruned_until:  # the segment in which a page went may be no more
        sql.run(f"""
            UPDATE {sources} s SET segment = NULL FROM {crawldb.scan_near(sql, sources)} c
            WHERE c.url = s.url AND content_segment IS NULL AND settled_at > newest_at""")
    return sources

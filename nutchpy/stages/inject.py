"""inject: adds seeds to the CrawlDB, and their hosts to the scope."""

import logging
import time

from nutchpy.db.crawldb.status import CRAWLDB, unfetched_columns
from nutchpy.db.hostdb import seed_hosts
from nutchpy.reports import InjectReport
from nutchpy.runtime.delegation import delegated
from nutchpy.seeds.check import CheckedSeeds
from nutchpy.storage.rewrite import Upsert, first_of_each, rewrite
from nutchpy.storage.versions import Writer

log = logging.getLogger(__name__)

_GAVE_NOTHING = "(o.reason IS NOT NULL AND o.content_segment IS NULL AND o.redirect_to IS NULL)"


@delegated
def inject(writer: Writer, seeds: CheckedSeeds, *, only_new: bool = False) -> InjectReport:
    rows_before = writer.table(CRAWLDB).rows
    with writer.sql() as sql:
        rows = sql.scan(seeds.paths)
        seed_hosts(writer, sql, rows)
        urls = sql.stream(f"SELECT * EXCLUDE line FROM {rows} ORDER BY url, file_index, line")
        merge = _merge(writer, only_new)
        rewrite(writer, CRAWLDB, first_of_each("url", urls), merge)
    added = writer.table(CRAWLDB).rows - rows_before
    if added and writer.state.cycles_done:  # new seeds get the whole depth of a stopped crawl
        writer.state.cycles_done = 0
    writer.commit()
    log.info("Injected %d new URLs", added)
    return InjectReport(
        added=added, known=seeds.count - added, dropped=seeds.dropped, notes=seeds.notes
    )


def _merge(writer: Writer, only_new: bool) -> Upsert:
    """A URL that was only linked to becomes a seed, and keeps its status, score and schedule.

    A seed that gave no page is tried again.
    """
    now = time.time()
    return Upsert(f"""
        SELECT url, host, score, interval_from, metadata, 0 AS depth, {unfetched_columns(now)},
               coalesce(fetch_interval, {writer.settings.schedule.interval}) AS fetch_interval
        FROM changes ANTI JOIN old USING (url)
        UNION ALL BY NAME
        SELECT o.* REPLACE (
            0 AS depth, coalesce(c.metadata, o.metadata) AS metadata, NULL AS excluded_by,
            if(o.excluded_by IS NOT NULL OR {_GAVE_NOTHING}, least(moment({now}), o.next_fetch),
               o.next_fetch) AS next_fetch)
        FROM old o JOIN changes c USING (url)
        WHERE (o.depth > 0 OR {_GAVE_NOTHING}) AND NOT {only_new}""")

"""updatedb: folds a segment's results and new links into the CrawlDB."""

import time

from nutchpy.db.crawldb import schedule
from nutchpy.db.crawldb.duplicates import update_copies
from nutchpy.db.crawldb.scoring import offers_sql
from nutchpy.db.crawldb.status import FIT_FOR_INDEX, SETTLING, unfetched_columns
from nutchpy.db.crawldb.tombstones import remembered
from nutchpy.reports import UpdateReport, add_counts
from nutchpy.runtime.delegation import delegated
from nutchpy.storage.rewrite import rewrite
from nutchpy.storage.segment import Segment
from nutchpy.storage.sql import Sql
from nutchpy.storage.tables import CRAWLDB
from nutchpy.storage.versions import Writer

_CHANGES = """
    SELECT url, coalesce(f.host, r.host) AS host, f.gift,
           if(r.listed, r.score + coalesce(f.gift, 0), coalesce(f.start_score, r.score)) AS score,
           least(f.depth, if(r.listed OR f.depth IS NULL, r.depth, NULL)) AS depth, d.metadata,
           if(r.listed AND r.depth < f.depth, NULL, nullif(d.parent, url)) AS parent,
           r.* EXCLUDE (url, host, score, depth, listed, redirect_host)
    FROM offers f FULL JOIN results r USING (url)
    LEFT JOIN (SELECT donor, metadata, url AS parent FROM donors) d USING (donor)
    ORDER BY url"""


@delegated
def updatedb(writer: Writer, segment: Segment) -> UpdateReport:
    segment.require("parsed")
    if segment.state.updated == segment.state.revision:
        return UpdateReport(notes=[f"The CrawlDB has segment {segment.name} already."])
    rows_before = writer.table(CRAWLDB).rows
    max_hops = writer.settings.scope.max_hops
    with writer.sql() as sql:
        _gather(writer, sql, segment)
        sql.run(offers_sql(sql.scan(segment.files("crawl_parse")), max_hops))
        updated = sql.value("SELECT count(*) FROM results")
        too_far = max_hops is not None and sql.value(
            "SELECT count(*) FROM linked WHERE NOT is_near"
        )
        merge = _merge(writer, segment)
        rewrite(writer, CRAWLDB, sql.stream(_CHANGES), merge)
        off_topic = 0
        if writer.settings.focus.enabled:
            from nutchpy.focus.frontier import refocus

            off_topic = refocus(writer, sql, segment)
    update_copies(writer)
    segment.state.updated = segment.state.revision
    writer.commit()
    return UpdateReport(
        segments=[segment.name],
        updated=updated,
        added=writer.table(CRAWLDB).rows - rows_before,
        dropped=add_counts({"max_hops": int(too_far), "off_topic": off_topic}),
    )


def _gather(writer: Writer, sql: Sql, segment: Segment) -> None:
    sql.run(f"""
        CREATE TEMP TABLE results AS
        SELECT url, host, status, coalesce(p.reason, f.reason) AS reason, http_status, fetched_at,
               retry_at, listed, score, depth, redirect_to, redirect_host, etag, last_modified,
               signature, details_digest, body_digest, nullif(canonical, url) AS canonical,
               coalesce(noindex, false) AS noindex, relevance, off_topic,
               signature IS NOT NULL AND p.reason IS NULL AS parsed
        FROM {remembered(writer, sql, sql.scan(segment.files("crawl_fetch")))} f
        LEFT JOIN {sql.scan(segment.files("parse_data"))} p USING (url)
        WHERE status <> 'fetched' OR signature IS NOT NULL  -- else lost with a damaged file
        """)
    sql.run(f"""
        CREATE TEMP TABLE known AS SELECT url, score, depth, signature, redirect_to, metadata
        FROM {writer.table(CRAWLDB).scan_near(sql, "results")} SEMI JOIN results USING (url)""")


def _merge(writer: Writer, segment: Segment) -> str:
    """First what links offer, then what the fetch found, each only where it changes a row."""
    return f"""
        WITH offered AS MATERIALIZED (
            SELECT o.* REPLACE (o.score + coalesce(c.gift, 0) AS score,
                                least(o.depth, c.depth) AS depth,
                                CASE WHEN c.depth < o.depth THEN c.parent
                                     WHEN c.depth > o.depth OR o.depth = 0 AND o.parent IS NULL
                                     THEN o.parent ELSE least(o.parent, c.parent) END AS parent),
                   c.status IS NOT NULL AS has_result
            FROM old o JOIN changes c USING (url)
            WHERE c.status IS NOT NULL OR c.gift > 0 OR c.depth < o.depth
                  OR (c.depth = o.depth AND c.parent < o.parent)
            UNION ALL BY NAME
            SELECT url, host, score, depth, parent, metadata, {unfetched_columns(time.time())},
                   {writer.settings.schedule.interval}::DOUBLE AS fetch_interval,
                   changes.status IS NOT NULL AS has_result
            FROM changes ANTI JOIN old USING (url))
        FROM offered WHERE NOT has_result
        UNION ALL BY NAME
        {_with_results(writer, segment)}"""


def _with_results(writer: Writer, segment: Segment) -> str:
    """Two clocks let segments arrive in any order: `fetched_at` for the last attempt, and
    `settled_at` for the last one that decided on the content."""

    def content(column: str, otherwise: str = "NULL") -> str:
        return (
            f"CASE WHEN expires THEN {otherwise} WHEN settles THEN c.{column} ELSE o.{column} END"
        )

    retry_interval = schedule.retry_interval("o.retries + 1", "new_interval")
    return f"""
        SELECT o.* REPLACE (
            CASE WHEN NOT is_newest THEN o.status WHEN expires THEN 'gone'
                 WHEN c.status = 'notmodified' AND o.content_segment IS NULL THEN o.status
                 WHEN is_same AND o.duplicate_of IS NOT NULL THEN 'duplicate'
                 WHEN is_same THEN 'notmodified' ELSE c.status END AS status,
            if(is_stale, o.reason, c.reason) AS reason,
            if(is_newest, c.http_status, o.http_status) AS http_status,
            if(is_newest, c.fetched_at, o.fetched_at) AS fetched_at,
            least(o.first_fetched_at, c.fetched_at) AS first_fetched_at,
            CASE WHEN fails THEN o.retries + 1 WHEN is_newest THEN 0 ELSE o.retries END AS retries,
            CASE WHEN fails THEN coalesce(o.failing_since, c.fetched_at)
                 WHEN NOT is_newest THEN o.failing_since END AS failing_since,
            if(is_stale, o.fetch_interval, new_interval) AS fetch_interval,
            CASE WHEN is_stale OR c.fetched_at = o.fetched_at THEN o.next_fetch
                 WHEN c.status = 'notmodified' AND o.content_segment IS NULL THEN c.fetched_at
                 WHEN c.status = 'deferred' THEN coalesce(c.retry_at, c.fetched_at)
                 WHEN fails AND NOT expires THEN later(c.fetched_at, {retry_interval})
                 ELSE later(c.fetched_at, wait) END AS next_fetch,
            CASE WHEN is_stale THEN o.excluded_by
                 WHEN c.status = 'excluded'
                 THEN '{segment.manifest.scope_digest}' END AS excluded_by,
            if(settles OR expires, c.fetched_at, o.settled_at) AS settled_at,
            if(has_changed AND o.signature IS NULL, c.fetched_at, o.live_since) AS live_since,
            if(has_changed, c.fetched_at, o.changed_at) AS changed_at,
            {content("signature")} AS signature,
            {content("details_digest")} AS details_digest,
            {content("body_digest")} AS body_digest,
            {content("etag")} AS etag,
            {content("last_modified")} AS last_modified,
            {content("redirect_to")} AS redirect_to,
            {content("canonical")} AS canonical,
            {content("noindex", "false")} AS noindex,
            {content("parsed", "false")} AS parsed,
            {content("relevance")} AS relevance,
            {content("off_topic")} AS off_topic,
            CASE WHEN settles AND c.status = 'fetched' THEN '{segment.name}'
                 WHEN NOT (settles OR expires) THEN o.content_segment END AS content_segment,
            if(o.copy_of IS NULL AND o.duplicate_of IS NULL AND (expires OR settles)
               AND {_exported_form("o")} IS DISTINCT FROM {_exported_form("c")},
               {writer.next_version}, o.changed_version) AS changed_version)
        FROM (FROM offered WHERE has_result) o JOIN (
            SELECT c.*, coalesce(c.fetched_at < o.fetched_at, false) AS is_stale,
                   c.status NOT IN ('deferred', 'excluded')
                       AND coalesce(c.fetched_at > o.fetched_at, true) AS is_newest,
                   c.status IN {SETTLING}
                       AND coalesce(c.fetched_at >= o.settled_at, true) AS settles,
                   is_newest AND c.status = 'failed' AS fails,
                   fails AND o.retries + 1 >= {schedule.FAILURES_UNTIL_GONE} AND coalesce(
                       later(o.failing_since, {schedule.FAILING_SPAN_UNTIL_GONE}) <= c.fetched_at,
                       false) AS expires,
                   (settles OR expires) AND coalesce(c.fetched_at > o.settled_at, true)
                       AND c.signature IS DISTINCT FROM o.signature AS has_changed,
                   if(is_newest, c.status = 'notmodified' OR c.signature = o.signature, NULL)
                       AS is_same,
                   {schedule.after_fetch(writer.settings.schedule)}
            FROM (FROM offered WHERE has_result) o
            JOIN (FROM changes WHERE status IS NOT NULL) c USING (url)) c USING (url)"""


def _exported_form(row: str) -> str:
    is_indexable = FIT_FOR_INDEX.format(f"{row}.")
    return f"if({is_indexable}, ({row}.signature, {row}.details_digest), NULL)"

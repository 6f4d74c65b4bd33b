"""How a fetch result changes a row of the CrawlDB: its state machine, as SQL.

Two times let segments arrive in any order. `fetched_at` is that of the last attempt, and
`settled_at` that of the last one which gave the URL content or took its content away.
"""

import time

import pyarrow as pa

from nutchpy.clock import latest_plausible
from nutchpy.config.settings import ScheduleSettings
from nutchpy.db.crawldb import schedule
from nutchpy.db.crawldb.scoring import Contributions
from nutchpy.db.crawldb.status import CRAWLDB, SETTLING, unfetched_columns
from nutchpy.db.crawldb.tombstones import remembered
from nutchpy.reasons import Reason, Status
from nutchpy.schemas import TIME
from nutchpy.storage.rewrite import Upsert, rewrite
from nutchpy.storage.segment import Segment, scan_segments
from nutchpy.storage.sql import Sql, one_of
from nutchpy.storage.versions import Snapshot, Writer

# A page may well be read at another try, so these do not replace the text that it has.
TRANSIENT_PARSE_FAILURES = one_of(
    Reason.PARSE_TIMEOUT, Reason.PARSER_CRASHED, Reason.PARSE_MEMORY, Reason.PLUGIN_ERROR
)
_CONTENT = """
    signature details_digest body_digest etag last_modified redirect_to canonical relevance
    off_topic text_digest gist
""".split()


def results_of(snapshot: Snapshot, sql: Sql, segments: list[Segment]) -> str:
    """A relation of what these segments found for each URL, from their fetch and their parse.

    `held_because` and `is_forced` are for `holds` to set. A forced result applies whatever its age.
    """
    digests = sql.bind(
        pa.table(
            {
                "segment": [segment.name for segment in segments],
                "scope_digest": [segment.manifest.scope_digest for segment in segments],
                "run_began": pa.array([segment.state.run_began for segment in segments], TIME),
            }
        )
    )
    return f"""(
        SELECT url, host, segment, status, coalesce(p.reason, f.reason) AS reason, http_status,
               fetched_at, retry_at, listed, score, depth, redirect_to, redirect_host, etag,
               last_modified, signature, details_digest, body_digest, relevance, off_topic,
               text_digest, gist, run_began,
               nullif(canonical, url) AS canonical, coalesce(noindex, false) AS noindex,
               signature IS NOT NULL AND p.reason IS NULL AS parsed,
               body_digest IS NULL AND truncated IS NOT TRUE AS is_empty,
               if(status = '{Status.EXCLUDED}', scope_digest, NULL) AS excluded_by,
               NULL::TEXT AS held_because, false AS is_forced
        FROM {remembered(snapshot, sql, scan_segments(sql, segments, "crawl_fetch"))} f
        JOIN {digests} USING (segment)
        LEFT JOIN {scan_segments(sql, segments, "parse_data")} p USING (url, segment)
        -- A fetched page with no signature was lost with a damaged file.
        WHERE status <> '{Status.FETCHED}' OR signature IS NOT NULL)"""


def fail_results(sql: Sql, results: str, condition: str, reason: str) -> None:
    """Turn some results into failures, which leave a row's content as it is and give no links."""
    cleared = ", ".join(f"{name} = NULL" for name in [*_CONTENT, "redirect_host"])
    sql.run(f"""
        UPDATE {results} SET status = '{Status.FAILED}', reason = {reason}, {cleared}
        WHERE {condition}""")


def apply_results(
    writer: Writer,
    sql: Sql,
    results: str,
    linked: Contributions | None = None,
    at: float | None = None,
) -> None:
    """Fold results into the CrawlDB, with the URLs and scores that their links contribute."""
    if linked is None:
        changes = f"""
            SELECT *, NULL::DOUBLE AS gain, NULL::TEXT AS parent, NULL::MAP(TEXT, TEXT) AS metadata
            FROM {results} ORDER BY url"""
    else:
        changes = f"""
            SELECT url, coalesce(t.host, r.host) AS host, t.gain, s.metadata,
                   if(r.listed, r.score + coalesce(t.gain, 0), coalesce(t.start_score, r.score))
                       AS score,
                   least(t.depth, if(r.listed OR t.depth IS NULL, r.depth, NULL)) AS depth,
                   if(r.listed AND r.depth < t.depth, NULL, nullif(s.parent, url)) AS parent,
                   r.* EXCLUDE (url, host, score, depth, listed, redirect_host)
            FROM {linked.targets} t FULL JOIN {results} r USING (url)
            LEFT JOIN (SELECT number, metadata, url AS parent FROM {linked.sources}) s
            USING (number) ORDER BY url"""
    rewrite(writer, CRAWLDB, sql.stream(changes), _merge(writer.settings.schedule), at=at)


def _merge(settings: ScheduleSettings) -> Upsert:
    """First what links contribute, then what the fetch found, each only where it changes a row."""
    linked = """
        o.score + coalesce(c.gain, 0) AS score, least(o.depth, c.depth) AS depth,
        CASE WHEN c.depth < o.depth THEN c.parent
             WHEN c.depth > o.depth OR o.depth = 0 AND o.parent IS NULL THEN o.parent
             ELSE least(o.parent, c.parent) END AS parent"""
    new = f"""
        SELECT url, host, score, depth, parent, metadata, {unfetched_columns(time.time())},
               {settings.interval}::DOUBLE AS fetch_interval"""
    return Upsert(
        f"""
        WITH results AS (FROM changes WHERE status IS NOT NULL),
        linked AS (
            SELECT o.* REPLACE ({linked}) FROM old o JOIN results c USING (url)
            UNION ALL BY NAME {new} FROM results ANTI JOIN old USING (url)),
        tried AS ({_without_future_times("linked")}),
        events AS ({_events(settings, "tried", "results")})
        {_next_rows("tried", "events")}""",
        added=f"{new} FROM changes ANTI JOIN old USING (url) WHERE changes.status IS NULL",
        updated=f"""
        SELECT url, {linked} FROM old o JOIN changes c USING (url)
        WHERE c.status IS NULL AND (
            c.gain > 0 OR c.depth < o.depth OR (c.depth = o.depth AND c.parent < o.parent))""",
    )


def _without_future_times(rows: str) -> str:
    """Times from a clock that ran ahead would make every later result look stale."""
    latest = latest_plausible()
    times = "first_fetched_at fetched_at settled_at failing_since live_since changed_at lost_at"
    reset = ", ".join(
        f"if({name} > moment({latest}), moment(0), {name}) AS {name}" for name in times.split()
    )
    return f"SELECT * REPLACE ({reset}) FROM {rows}"


def _events(settings: ScheduleSettings, rows: str, results: str) -> str:
    """Each result `c`, with a flag for each thing that it does to its row `o`.

    DuckDB writes out a name anew wherever the same SELECT uses it, which makes one long list slow
    to plan. So each step reads the flags of the one before it as columns.
    """
    steps = [
        f"""-- Results may come in any order, or twice. These flags tell which parts are news.
            coalesce(c.fetched_at < o.fetched_at, false) AND NOT is_forced AS is_stale,
            c.status IN {SETTLING}
                AND (is_forced OR coalesce(c.fetched_at >= o.settled_at, true)) AS settles,
            settles AND c.fetched_at IS DISTINCT FROM o.settled_at AS settles_anew,
            c.status NOT IN {one_of(Status.DEFERRED, Status.EXCLUDED)} AND NOT is_stale
                AND (settles_anew OR c.fetched_at IS DISTINCT FROM o.fetched_at) AS is_newest""",
        f"""-- A failure keeps the content, until it has lasted so long that the page expires.
            is_newest AND c.status = '{Status.FAILED}' AS fails,
            is_newest AND NOT fails AS answers,
            fails AND c.held_because IS NOT NULL AS holds,
            fails AND NOT holds AND o.retries + 1 >= {schedule.FAILURES_UNTIL_GONE} AND coalesce(
                later(o.failing_since, {schedule.FAILING_SPAN_UNTIL_GONE}) <= c.fetched_at,
                false) AS expires,
            if(is_newest, c.status = '{Status.NOTMODIFIED}' OR c.signature = o.signature, NULL)
                AS is_same,
            c.status = '{Status.NOTMODIFIED}' AND o.content_segment IS NULL AS confirms_nothing,

            -- A page that loses its content is looked at again soon, for as long as it stays lost.
            o.lost_at IS NOT NULL AND o.held_runs IS NULL AS was_lost,
            c.parsed AND NOT c.noindex AS is_readable,
            settles_anew AND NOT was_lost AND coalesce(
                c.reason IN {TRANSIENT_PARSE_FAILURES}
                OR o.content_segment IS NOT NULL AND (
                    c.status <> '{Status.FETCHED}' OR o.held_runs IS NOT NULL AND is_forced
                    OR o.parsed AND NOT o.noindex
                       AND (NOT is_readable OR is_empty AND o.body_digest IS NOT NULL)),
                false) AS loses,
            was_lost AND NOT is_forced AND NOT (is_readable AND NOT is_empty)
                AND later(o.lost_at, {schedule.SECOND_LOOKS_SPAN}) > c.fetched_at AS stays_lost""",
        f"""(settles_anew OR expires) AND c.signature IS DISTINCT FROM o.signature AS has_changed,
            CASE WHEN loses OR holds AND o.held_runs IS NULL THEN c.fetched_at
                 WHEN stays_lost OR NOT (answers OR expires) THEN o.lost_at END AS new_lost_at,
            {schedule.after_fetch(settings)}""",
    ]
    for flags in steps:
        results = f"(SELECT c.*, {flags} FROM {rows} o JOIN {results} c USING (url))"
    return f"FROM {results}"


def _next_rows(rows: str, events: str) -> str:
    def content(column: str, otherwise: str = "NULL") -> str:
        return f"""CASE WHEN expires THEN {otherwise} WHEN settles THEN c.{column}
                        ELSE o.{column} END AS {column}"""

    since = schedule.counted_from
    retry = schedule.retry_interval("o.retries + 1", "new_interval")
    second_look = schedule.second_look_interval("epoch(c.fetched_at) - epoch(new_lost_at)", "wait")
    return f"""
        SELECT o.* REPLACE (
            CASE WHEN NOT is_newest OR confirms_nothing THEN o.status
                 WHEN expires THEN '{Status.GONE}'
                 WHEN is_same AND o.duplicate_of IS NOT NULL THEN '{Status.DUPLICATE}'
                 WHEN is_same THEN '{Status.NOTMODIFIED}' ELSE c.status END AS status,
            if(is_stale, o.reason, c.reason) AS reason,
            if(is_newest, c.http_status, o.http_status) AS http_status,
            if(is_newest, c.fetched_at, o.fetched_at) AS fetched_at,
            least(o.first_fetched_at, c.fetched_at) AS first_fetched_at,
            CASE WHEN fails THEN o.retries + 1 WHEN is_newest THEN 0 ELSE o.retries END AS retries,
            CASE WHEN fails THEN coalesce(o.failing_since, c.fetched_at)
                 WHEN NOT is_newest THEN o.failing_since END AS failing_since,
            if(is_stale, o.fetch_interval, new_interval) AS fetch_interval,
            CASE WHEN is_stale OR c.fetched_at = o.fetched_at AND NOT is_newest THEN o.next_fetch
                 WHEN confirms_nothing THEN c.fetched_at
                 WHEN c.status = '{Status.DEFERRED}' THEN coalesce(c.retry_at, c.fetched_at)
                 WHEN fails AND NOT expires THEN later({since(retry)}, {retry})
                 WHEN answers AND new_lost_at IS NOT NULL
                     THEN later({since(second_look)}, {second_look})
                 ELSE later({since("wait")}, wait) END AS next_fetch,
            if(is_stale, o.excluded_by, c.excluded_by) AS excluded_by,

            if(settles OR expires, c.fetched_at, o.settled_at) AS settled_at,
            if(has_changed AND o.signature IS NULL, c.fetched_at, o.live_since) AS live_since,
            if(has_changed, c.fetched_at, o.changed_at) AS changed_at,
            {", ".join(map(content, _CONTENT))},
            {content("noindex", "false")},
            {content("parsed", "false")},
            CASE WHEN settles AND c.status = '{Status.FETCHED}' THEN c.segment
                 WHEN NOT (settles OR expires) THEN o.content_segment END AS content_segment,

            new_lost_at AS lost_at,
            CASE WHEN holds THEN c.segment
                 WHEN NOT (answers OR expires) OR stays_lost THEN o.aside_segment
                 WHEN loses OR has_changed THEN o.content_segment END AS aside_segment,
            CASE WHEN holds THEN coalesce(o.held_runs, 0) + 1
                 WHEN NOT (answers OR expires) THEN o.held_runs END AS held_runs,
            CASE WHEN holds THEN c.held_because
                 WHEN NOT (answers OR expires) THEN o.held_because END AS held_because)
        FROM {rows} o JOIN {events} c USING (url)"""

"""forget, retry and accept: changes to the CrawlDB between runs, each in one commit."""

import logging
import time
from dataclasses import replace

from nutchpy.clock import DAY
from nutchpy.db.catalog import GIVEN_SITEMAPS
from nutchpy.db.crawldb.duplicates import update_copies
from nutchpy.db.crawldb.holds import accept_holds
from nutchpy.db.crawldb.status import CRAWLDB, EXPORTED, check_status
from nutchpy.db.crawldb.tombstones import remove_urls
from nutchpy.db.hostdb import HOSTDB
from nutchpy.errors import UsageError
from nutchpy.reasons import Status
from nutchpy.reports import DRY_RUN_NOTE, EditReport
from nutchpy.runtime.delegation import delegated
from nutchpy.storage.rewrite import Upsert, drop_rows, rewrite, set_columns
from nutchpy.storage.sql import Sql, literal
from nutchpy.storage.versions import Writer
from nutchpy.urls.hosts import site_of

log = logging.getLogger(__name__)

_EXAMPLES = 5


@delegated
def forget(writer: Writer, pattern: str, status: str | None, dry_run: bool) -> EditReport:
    with writer.sql() as sql:
        matched = _match(writer, sql, pattern, status)
        removed = sql.counts(f"SELECT status, count(*) FROM {matched} GROUP BY 1")
        pages = sql.count(f"(FROM {matched} WHERE is_exported)")
        given = writer.table(GIVEN_SITEMAPS).scan(sql)
        sitemaps = sql.table(
            f"FROM {given} WHERE {_matches(pattern)} AND {not status} ORDER BY url"
        )
        if len(sitemaps):
            removed["sitemap"] = len(sitemaps)
        report = _report(sql, matched, dry_run, suspects_pattern=not (removed or status))
        if removed and not dry_run:
            rewrite(writer, GIVEN_SITEMAPS, sitemaps.to_reader(), drop_rows)
            remove_urls(writer, sql, matched)
            update_copies(writer)
            writer.commit()
    back = "A link to one will queue it again, unless scope.rules rejects it."
    return replace(report, removed=removed, unexported=pages, notes=report.notes or [back])


@delegated
def retry(writer: Writer, pattern: str | None, status: str | None, dry_run: bool) -> EditReport:
    now = f"moment({time.time()})"
    has_failed = f"""(status = '{Status.FAILED}'
        OR next_fetch > {now} AND (status = '{Status.UNFETCHED}' OR held_runs IS NOT NULL))"""
    with writer.sql() as sql:
        matched = _match(
            writer, sql, pattern or "^", status, "true" if pattern or status else has_failed
        )
        report = _report(sql, matched, dry_run, suspects_pattern=bool(pattern and not status))
        if report.urls and not dry_run:
            changes = sql.stream(f"""
                SELECT url, {now} AS next_fetch, NULL::TEXT AS excluded_by, NULL::TEXT AS etag,
                       NULL::TEXT AS last_modified
                FROM {matched} ORDER BY url""")
            rewrite(writer, CRAWLDB, changes, set_columns)
            _give_hosts_another_chance(writer, sql, matched, now)
            writer.commit()
    return report


@delegated
def accept(writer: Writer, host: str, dry_run: bool) -> EditReport:
    """End a host's hold by applying what it answered."""
    with writer.sql() as sql:
        rows = (
            f"(FROM {writer.table(CRAWLDB).scan(sql)} WHERE site(host) = {literal(site_of(host))})"
        )
        if not sql.count(rows):
            raise UsageError(
                f"the crawl has no URL on {host}. Check the name: nutchpy readhostdb --dump"
            )
        held = sql.temp(
            f"FROM {rows} WHERE held_runs IS NOT NULL AND list_contains($segments, aside_segment)",
            segments=list(writer.state.segments),
        )
        report = _report(sql, held, dry_run)
        if not report.urls:
            return replace(report, notes=[f"No page of {host} is held."])
        if dry_run:
            return report
        accept_holds(writer, sql, held)
        update_copies(writer, is_fresh=f"site(host) = {literal(site_of(host))}")
        unexported = sql.count(f"""(
            FROM (FROM {held} WHERE {EXPORTED}) SEMI JOIN (
                FROM {writer.table(CRAWLDB).scan_near(sql, held)} WHERE NOT {EXPORTED}
            ) USING (url))""")
    writer.commit()
    log.info("Accepted %d held answers of %s", report.urls, host)
    return replace(report, unexported=unexported, notes=["The next `index` sends the changes."])


def _match(writer: Writer, sql: Sql, pattern: str, status: str | None, also: str = "true") -> str:
    """A relation of the rows that an edit applies to."""
    check_status(status)
    if not pattern.strip():
        raise UsageError("the pattern is empty. To match every URL, write: '^'")
    sql.check_pattern(pattern)
    return sql.temp(f"""
        SELECT url, host, status, {EXPORTED} AS is_exported, held_runs
        FROM {writer.table(CRAWLDB).scan(sql)}
        WHERE {_matches(pattern)} AND {also} {f"AND status = '{status}'" if status else ""}""")


def _report(sql: Sql, matched: str, dry_run: bool, suspects_pattern: bool = False) -> EditReport:
    ((urls, examples),) = sql.rows(f"SELECT count(*), min(url, {_EXAMPLES}) FROM {matched}")
    notes = [DRY_RUN_NOTE] if dry_run else []
    if suspects_pattern and not urls:
        notes.append(r"No URL matches. The pattern is a regular expression: write ? as \?, * as .*")
    return EditReport(urls=urls, examples=tuple(examples or ()), notes=notes)


def _give_hosts_another_chance(writer: Writer, sql: Sql, matched: str, now: str) -> None:
    """End the hosts' postponements, and age a robots.txt that may be to blame so that it is read
    again.

    A pause that a host itself asked for stays.
    """
    hosts = sql.stream(f"""
        SELECT site(host) AS host,
               bool_or(status = '{Status.ROBOTS_DENIED}' OR held_runs IS NOT NULL) AS was_denied
        FROM {matched} GROUP BY 1 ORDER BY 1""")
    aged = f"struct_update(copy, fetched_at := least(copy.fetched_at, later({now}, -{DAY})))"
    merge = Upsert(f"""
        SELECT o.* REPLACE (
            if(next_request > {now} AND postponed_until IS NOT NULL, next_request, NULL)
                AS postponed_until,
            if(was_denied, [{aged} FOR copy IN robots], robots) AS robots, revision + 1 AS revision)
        FROM old o JOIN changes USING (host) WHERE postponed_until IS NOT NULL OR was_denied""")
    rewrite(writer, HOSTDB, hosts, merge)


def _matches(pattern: str) -> str:
    return f"(regexp_matches(url, {literal(pattern)}) OR url = {literal(pattern)})"

"""forget and retry: changes to the CrawlDB by a pattern, each in one commit."""

import time
from dataclasses import replace

from nutchpy.db.crawldb.status import EXPORTED, check_status
from nutchpy.db.crawldb.tombstones import remove_urls
from nutchpy.errors import UsageError
from nutchpy.reports import EditReport
from nutchpy.runtime.delegation import delegated
from nutchpy.storage.rewrite import drop_rows, rewrite, set_columns
from nutchpy.storage.sql import Sql, literal
from nutchpy.storage.tables import CRAWLDB, GIVEN_SITEMAPS, HOSTDB
from nutchpy.storage.versions import Writer

_EXAMPLES = 5
_DRY_RUN = "Nothing was changed (--dry-run)."


@delegated
def forget(writer: Writer, pattern: str, status: str | None, dry_run: bool) -> EditReport:
    with writer.sql() as sql:
        report = _match(writer, sql, pattern, status, "true", dry_run)
        removed = sql.counts("SELECT status, count(*) FROM matched GROUP BY 1")
        pages = sql.value("SELECT count(*) FROM matched WHERE is_exported")
        given = writer.table(GIVEN_SITEMAPS).scan(sql)
        sitemaps = sql.table(
            f"FROM {given} WHERE {_matches(pattern)} AND {not status} ORDER BY url"
        )
        if len(sitemaps):
            removed["sitemap"] = len(sitemaps)
            report = replace(report, notes=[_DRY_RUN] * dry_run)
        if removed and not dry_run:
            rewrite(writer, GIVEN_SITEMAPS, sitemaps.to_reader(), drop_rows)
            remove_urls(writer, sql, "matched")
            writer.commit()
    back = "A link to one will queue it again, unless scope.rules rejects it."
    return replace(report, removed=removed, unexported=pages, notes=report.notes or [back])


@delegated
def retry(writer: Writer, pattern: str | None, status: str | None, dry_run: bool) -> EditReport:
    now = f"moment({time.time()})"
    has_failed = f"(status = 'failed' OR (status = 'unfetched' AND next_fetch > {now}))"
    with writer.sql() as sql:
        also = "true" if pattern or status else has_failed
        report = _match(writer, sql, pattern or "^", status, also, dry_run)
        if report.urls and not dry_run:
            due = f"SELECT url, {now} AS next_fetch, NULL::TEXT AS excluded_by FROM matched"
            rewrite(writer, CRAWLDB, sql.stream(f"{due} ORDER BY url"), set_columns)
            _give_hosts_another_chance(writer, sql, now)
            writer.commit()
    return report


def _match(
    writer: Writer, sql: Sql, pattern: str, status: str | None, also: str, dry_run: bool
) -> EditReport:
    """Make the table `matched`."""
    check_status(status)
    if not pattern.strip():
        raise UsageError("the pattern is empty. To match every URL, write: '^'")
    sql.check_pattern(pattern)
    sql.run(f"""
        CREATE TEMP TABLE matched AS SELECT url, host, status, {EXPORTED} AS is_exported
        FROM {writer.table(CRAWLDB).scan(sql)}
        WHERE {_matches(pattern)} AND {also}
              {f"AND status = '{status}'" if status else ""}""")
    ((urls, examples),) = sql.rows(f"SELECT count(*), min(url, {_EXAMPLES}) FROM matched")
    notes = [_DRY_RUN] * dry_run
    if not urls and pattern != "^" and not status:
        notes.append(r"No URL matches. The pattern is a regular expression: write ? as \?, * as .*")
    return EditReport(urls=urls, examples=tuple(examples or ()), notes=notes)


def _matches(pattern: str) -> str:
    return f"(regexp_matches(url, {literal(pattern)}) OR url = {literal(pattern)})"


def _give_hosts_another_chance(writer: Writer, sql: Sql, now: str) -> None:
    """A pause that the host itself asked for stays."""
    hosts = sql.stream("""
        SELECT site(host) AS host, bool_or(status = 'robots_denied') AS was_denied FROM matched
        GROUP BY 1 ORDER BY 1""")
    query = f"""
        SELECT o.* REPLACE (
            if(next_request > {now} AND postponed_until IS NOT NULL, next_request, NULL)
                AS postponed_until,
            if(was_denied, NULL, robots) AS robots, revision + 1 AS revision)
        FROM old o JOIN changes USING (host) WHERE postponed_until IS NOT NULL OR was_denied"""
    rewrite(writer, HOSTDB, hosts, query)

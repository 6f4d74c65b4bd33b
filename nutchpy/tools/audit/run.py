"""Runs the checks, and counts what they could not look at."""

from dataclasses import replace
from string import Template

from nutchpy.db.crawldb.status import CRAWLDB
from nutchpy.db.linkdb import FOLLOWED_TAGS, LINKDB
from nutchpy.reports import AuditReport, Counts, Finding, add_counts
from nutchpy.storage.sql import Sql
from nutchpy.storage.versions import Snapshot
from nutchpy.tools.audit.checks import CHECKS, Check
from nutchpy.tools.audit.evidence import IS_REFUSED, gather

_UNCHECKED = {
    "unfetched": "not fetched yet",
    "robots_denied": "forbidden by robots.txt",
    "refused": "behind a login, or refused to this crawler",
    "embedded": "images, scripts and other embedded files",
    "not_queued": "links to other sites, or not followed",
}


def audit(snapshot: Snapshot, limit: int) -> AuditReport:
    notes = []
    if snapshot.waiting_for("invertlinks"):
        notes.append("The newest pages' links are missing until the crawl has inverted them.")
    if not snapshot.settings.scope.low_yield:
        notes.append("Traps are not looked for while scope.low_yield is off.")
    crawldb = snapshot.table(CRAWLDB)
    with snapshot.sql() as sql:
        groups = sql.rows(f"""
            SELECT status, depth, if({IS_REFUSED}, 'refused', status), count(*)
            FROM {crawldb.scan(sql)} GROUP BY ALL""")
        statuses, depths, causes = (
            add_counts(*({str(row[column]): row[-1]} for row in groups)) for column in range(3)
        )
        unchecked = {cause: count for cause, count in causes.items() if cause in _UNCHECKED}
        evidence = gather(snapshot, sql)
        report = AuditReport(
            urls=crawldb.rows,
            checked=crawldb.rows - sum(unchecked.values()),
            unchecked=unchecked | _never_queued(snapshot, sql),
            statuses=statuses,
            depths=dict(sorted(depths.items(), key=lambda item: int(item[0]))),
            findings={
                name: _finding(sql, check, evidence, limit) for name, check in CHECKS.items()
            },
        )
    return replace(report, notes=[_coverage(report), *notes])


def _coverage(report: AuditReport) -> str:
    """What was checked and what was not, as sentences."""
    parts = [f"{_UNCHECKED[cause]} ({count:,})" for cause, count in report.unchecked.items()]
    others = f" Not checked: {'; '.join(parts)}." if parts else ""
    return f"{report.checked:,} of {report.urls:,} known URLs were checked.{others}"


def _never_queued(snapshot: Snapshot, sql: Sql) -> Counts:
    """The targets of links that the CrawlDB does not have."""
    return sql.counts(f"""
        SELECT if(is_followed, 'not_queued', 'embedded'), count(*) FROM (
            SELECT bool_or(is_followed) AS is_followed FROM (
                SELECT hash(url) AS key, tag IN {FOLLOWED_TAGS} AS is_followed
                FROM {snapshot.table(LINKDB).scan(sql)}
            ) ANTI JOIN (SELECT hash(url) AS key FROM {snapshot.table(CRAWLDB).scan(sql)})
            USING (key) GROUP BY key)
        GROUP BY 1""")


def _finding(sql: Sql, check: Check, evidence: dict[str, str], limit: int) -> Finding:
    rows, count = [], 0
    for batch in sql.stream(Template(check.query).safe_substitute(evidence)):
        rows += batch.slice(0, max(limit - count, 0)).to_pylist()
        count += len(batch)
    return Finding(title=check.title, advice=check.advice, count=count, rows=rows)

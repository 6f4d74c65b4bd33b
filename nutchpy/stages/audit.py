"""audit: what is broken on the crawled sites, and what swells the queue."""

from nutchpy.auditing.checks import CHECKS, PREPARATION, Check
from nutchpy.reports import AuditReport, Finding
from nutchpy.storage.crawldb import EXPORTED
from nutchpy.storage.segment import scan_segments
from nutchpy.storage.sql import Sql
from nutchpy.storage.tables import CRAWLDB, LINKDB
from nutchpy.storage.versions import Snapshot


def audit(snapshot: Snapshot, limit: int) -> AuditReport:
    notes = []
    if snapshot.waiting_for("invertlinks"):
        notes.append("Broken links and orphans are not up to date until invertlinks has run.")
    with snapshot.sql() as sql:
        for kind in (CRAWLDB, LINKDB):
            sql.run(f"CREATE TEMP VIEW {kind.name} AS FROM {snapshot.table(kind).scan(sql)}")
        sql.run(PREPARATION)
        _gather_titles(snapshot, sql)
        depths = sql.rows("SELECT depth, count(*) FROM crawldb GROUP BY 1 ORDER BY 1")
        return AuditReport(
            urls=snapshot.table(CRAWLDB).rows,
            statuses=sql.counts("SELECT status, count(*) FROM crawldb GROUP BY 1"),
            depths={str(depth): count for depth, count in depths},
            findings={name: _finding(sql, check, limit) for name, check in CHECKS.items()},
            notes=notes,
        )


def _gather_titles(snapshot: Snapshot, sql: Sql) -> None:
    sql.run("CREATE TEMP TABLE titles (url TEXT, host TEXT, title TEXT, heading TEXT)")
    if segments := [segment for segment in snapshot.segments() if segment.files("parse_data")]:
        sql.run(f"""
            INSERT INTO titles SELECT url, host, coalesce(title, ''), coalesce(headings[1], '')
            FROM {scan_segments(sql, segments, "parse_data")}
            JOIN (SELECT url, host, content_segment AS segment FROM crawldb WHERE {EXPORTED})
            USING (url, segment) WHERE contains(content_type, 'html')""")


def _finding(sql: Sql, check: Check, limit: int) -> Finding:
    rows, count = [], 0
    for batch in sql.stream(check.query):
        rows += batch.slice(0, max(limit - count, 0)).to_pylist()
        count += len(batch)
    return Finding(title=check.title, advice=check.advice, count=count, rows=rows)

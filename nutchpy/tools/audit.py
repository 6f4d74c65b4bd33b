"""audit: what is broken on the crawled sites, and what swells the queue.

Each query gives all its cases, the worst first. It names the relations that `audit` passes it as
`$crawldb`, `$linkdb`, `$redirects` and `$titles`.
"""

from html import escape
from string import Template
from typing import NamedTuple

from nutchpy.db.crawldb.status import CRAWLDB, EXPORTED
from nutchpy.db.linkdb import LINKDB
from nutchpy.reports import AuditReport, Counts, Finding
from nutchpy.storage.segment import scan_segments
from nutchpy.storage.sql import Sql
from nutchpy.storage.versions import Snapshot

_SWOLLEN = 20  # URLs


class Check(NamedTuple):
    title: str
    advice: str
    query: str


CHECKS = {
    "broken_links": Check(
        "Broken links",
        "Mend or remove these links on the pages that hold them.",
        """
        WITH dead AS MATERIALIZED (
            SELECT url, http_status, reason FROM $crawldb WHERE status IN ('gone', 'failed')),
        broken AS (
            FROM dead UNION ALL
            SELECT r.url, http_status, reason FROM $redirects r JOIN dead d ON d.url = path[-1])
        SELECT url, http_status, reason, count(*) AS pages, min(source, 10) AS linked_from
        FROM (SELECT DISTINCT broken.*, source FROM broken JOIN $linkdb USING (url))
        GROUP BY ALL ORDER BY pages DESC, url""",
    ),
    "redirect_chains": Check(
        "Redirect chains",
        "Point the first address, and the links to it, straight at the last.",
        """
        SELECT url, len(path) AS hops, path AS through FROM $redirects
        WHERE len(path) > 1 AND NOT is_loop ORDER BY hops DESC, url""",
    ),
    "redirect_loops": Check(
        "Redirect loops",
        "These never reach a page.",
        """
        SELECT url, path AS through FROM $redirects WHERE is_loop UNION ALL
        SELECT url, [] FROM $crawldb WHERE reason = 'redirect_loop' ORDER BY url""",
    ),
    "missing_titles": Check(
        "Missing titles",
        "Give each of these pages a title.",
        "SELECT url FROM $titles WHERE title = '' ORDER BY url",
    ),
    "repeated_titles": Check(
        "Repeated titles",
        "Give each page of a host its own title, or name one of them as canonical.",
        """
        SELECT title, count(*) AS pages, min(url, 10) AS urls FROM $titles
        SEMI JOIN (SELECT host, title FROM $titles GROUP BY ALL HAVING count(*) > 1)
        USING (host, title)
        WHERE title <> '' GROUP BY host, title ORDER BY pages DESC, urls""",
    ),
    "soft_404s": Check(
        "Likely soft 404s",
        "These say that there is no such page, but answer 200. They should answer 404.",
        "SELECT url, parent AS found_on FROM $crawldb WHERE reason = 'soft_404' ORDER BY url",
    ),
    "needs_javascript": Check(
        "Pages that need JavaScript",
        "These are only shells for scripts. Run `nutchpy crawl --render` to get their content.",
        "SELECT url FROM $crawldb WHERE reason = 'needs_javascript' ORDER BY url",
    ),
    "canonical_problems": Check(
        "Canonical problems",
        "A canonical link should name a live, indexable copy of its page, which names no other.",
        """
        WITH copies AS (
            SELECT url, canonical, is_like_canonical FROM $crawldb WHERE canonical IS NOT NULL)
        SELECT c.url, c.canonical, CASE
                   WHEN t.url IS NULL THEN 'not_in_the_crawl'
                   WHEN t.status = 'unfetched' THEN NULL
                   WHEN t.content_segment IS NULL THEN t.status
                   WHEN t.noindex THEN 'noindex'
                   WHEN NOT c.is_like_canonical THEN 'different_page'
                   WHEN t.canonical = c.url THEN 'loop'
                   WHEN t.canonical IS NOT NULL THEN 'chain' END AS problem
        FROM copies c LEFT JOIN $crawldb t ON t.url = c.canonical
        WHERE problem IS NOT NULL ORDER BY c.url""",
    ),
    "orphans": Check(
        "Orphans",
        "A sitemap lists these, and no crawled page links to them.",
        """
        SELECT url, sitemap FROM $crawldb c
        ANTI JOIN $linkdb USING (url) ANTI JOIN $redirects r ON r.path[-1] = c.url
        WHERE sitemap IS NOT NULL AND depth > 0 ORDER BY url""",
    ),
    "failures": Check(
        "Failures by host and reason",
        "`nutchpy why URL` explains one, and `nutchpy retry` makes them due again.",
        """
        SELECT host, reason, count(*) AS urls, min(url) AS example FROM $crawldb
        WHERE reason IS NOT NULL AND (status = 'failed'
            OR (status = 'unfetched' AND first_fetched_at IS NOT NULL AND excluded_by IS NULL))
        GROUP BY ALL ORDER BY urls DESC, host, reason""",
    ),
    "queue_parameters": Check(
        "Parameters that swell the queue",
        "Add the setting, then run `nutchpy updatedb --refilter`. If the pages are needed, and the "
        "same without the parameter, add it to urls.drop_params instead.",
        f"""
        SELECT parameter, host, count(*) FILTER (is_waiting) AS waiting, count(*) AS known,
               min(url) AS example, rejecting('[?&]' || escaped(parameter) || '=') AS setting
        FROM (SELECT url, host, status = 'unfetched' AS is_waiting,
                     unnest(list_distinct(regexp_extract_all(url, '[?&]([^?&=]+)=', 1)))
                         AS parameter
              FROM $crawldb WHERE contains(url, '?'))
        GROUP BY host, parameter HAVING waiting > 0 AND known >= {_SWOLLEN}
        ORDER BY waiting DESC, host, parameter""",
    ),
    "queue_paths": Check(
        "Paths that swell the queue",
        "If one is a trap, add its setting, then run `nutchpy updatedb --refilter`.",
        f"""
        SELECT path, count(*) AS waiting, min(url) AS example,
               rejecting('^' || escaped(path)) AS setting
        FROM (SELECT url, regexp_extract(url, '^https?://[^/]+/[^/?]+/') AS path
              FROM $crawldb WHERE status = 'unfetched')
        WHERE path <> '' GROUP BY path HAVING waiting >= {_SWOLLEN}
        ORDER BY waiting DESC, path""",
    ),
}

_MACROS = r"""
    -- For a regular expression within TOML's single quotes.
    CREATE TEMP MACRO escaped(text) AS
        replace(regexp_replace(text, '[^A-Za-z0-9/:_%=,''-]', '\\\0', 'g'), chr(39), '\x27');
    CREATE TEMP MACRO rejecting(pattern) AS 'scope.rules = [''-' || pattern || ''']';
"""
_REDIRECTS = """
    WITH RECURSIVE
    moves AS MATERIALIZED (
        SELECT url, redirect_to FROM $crawldb WHERE starts_with(status, 'redir')),
    walk AS (
        SELECT url, [redirect_to] AS path, redirect_to = url AS is_loop FROM moves
        UNION ALL
        SELECT w.url, list_append(path, m.redirect_to),
               m.redirect_to = w.url OR list_contains(path, m.redirect_to)
        FROM walk w JOIN moves m ON m.url = path[-1] WHERE NOT is_loop AND len(path) < 20)
    FROM walk QUALIFY len(path) = max(len(path)) OVER (PARTITION BY url)"""


def audit(snapshot: Snapshot, limit: int) -> AuditReport:
    notes = []
    if snapshot.waiting_for("invertlinks"):
        notes.append("Broken links and orphans are not up to date until invertlinks has run.")
    with snapshot.sql() as sql:
        sql.run(_MACROS)
        crawldb = snapshot.table(CRAWLDB).scan(sql)
        relations = {
            "crawldb": crawldb,
            "linkdb": snapshot.table(LINKDB).scan(sql),
            "redirects": sql.temp(Template(_REDIRECTS).substitute(crawldb=crawldb)),
            "titles": _titles(snapshot, sql, crawldb),
        }
        depths = sql.rows(f"SELECT depth, count(*) FROM {crawldb} GROUP BY 1 ORDER BY 1")
        return AuditReport(
            urls=snapshot.table(CRAWLDB).rows,
            statuses=sql.counts(f"SELECT status, count(*) FROM {crawldb} GROUP BY 1"),
            depths={str(depth): count for depth, count in depths},
            findings={
                name: _finding(sql, check, relations, limit) for name, check in CHECKS.items()
            },
            notes=notes,
        )


def _titles(snapshot: Snapshot, sql: Sql, crawldb: str) -> str:
    """A relation of the title of each exported HTML page."""
    return sql.temp(f"""
        SELECT url, host, coalesce(title, '') AS title
        FROM {scan_segments(sql, snapshot.segments(), "parse_data")}
        JOIN (SELECT url, host, content_segment AS segment FROM {crawldb} WHERE {EXPORTED})
        USING (url, segment) WHERE contains(content_type, 'html')""")


def _finding(sql: Sql, check: Check, relations: dict[str, str], limit: int) -> Finding:
    rows, count = [], 0
    for batch in sql.stream(Template(check.query).safe_substitute(relations)):
        rows += batch.slice(0, max(limit - count, 0)).to_pylist()
        count += len(batch)
    return Finding(title=check.title, advice=check.advice, count=count, rows=rows)


_STYLE = """
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; --line: #8884; }
body { max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin: 2.2rem 0 .2rem; font-size: 1.15rem; } p { margin: .2rem 0 .8rem; opacity: .8; }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(19rem, 1fr)); gap: 0 3rem; }
.bar { display: grid; grid-template-columns: 3fr 2fr auto; gap: .6rem; }
.bar svg { width: 100%; height: .7rem; margin: auto; fill: #2f74c0; }
.bar b { text-align: right; min-width: 3rem; }
.rows { overflow-x: auto; } table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; vertical-align: top; padding: .3rem 1rem .3rem 0; }
tr { border-bottom: 1px solid var(--line); } th { white-space: nowrap; }
td.long { overflow-wrap: anywhere; min-width: 24rem; }
"""


def as_html(report: AuditReport, place: str) -> str:
    found = [finding for finding in report.findings.values() if finding.count]
    charts = [
        _chart("Findings", {item.title: item.count for item in found}),
        _chart("URLs by status", report.statuses),
        _chart("URLs by depth", dict(list(report.depths.items())[:20])),
    ]
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Audit of {escape(place)}</title><style>{_STYLE}</style>
<h1>Audit of {escape(place)}</h1>
<p>{report.urls:,} known URLs. {escape(" ".join(report.notes))}</p>
<div class="charts">{"".join(charts)}</div>
{"".join(map(_section, found))}
"""


def _chart(title: str, counts: Counts) -> str:
    most = max([1, *counts.values()])
    bars = "".join(
        f'<div class="bar"><span>{escape(name)}</span>'
        f'<svg><rect width="{count / most:.1%}" height="100%" rx="2"/></svg><b>{count:,}</b></div>'
        for name, count in counts.items()
    )
    return f"<section><h2>{title}</h2>{bars}</section>"


def _section(finding: Finding) -> str:
    head = "".join(f"<th>{name.replace('_', ' ')}" for name in finding.rows[0])
    rows = "".join("<tr>" + "".join(map(_cell, row.values())) for row in finding.rows)
    shown = (
        f" The first {len(finding.rows):,} are shown." if len(finding.rows) < finding.count else ""
    )
    return (
        f"<h2>{finding.title}: {finding.count:,}</h2><p>{escape(finding.advice)}{shown}</p>"
        f'<div class="rows"><table><tr>{head}{rows}</table></div>\n'
    )


def _cell(value: object) -> str:
    items = value if isinstance(value, list) else [value]
    text = "<br>".join(escape(str(item)) for item in items if item is not None)
    return f'<td class="long">{text}' if len(text) > 30 else f"<td>{text}"

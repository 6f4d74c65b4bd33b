"""An audit as one self-contained HTML page."""

from html import escape

from nutchpy.reports import AuditReport, Counts, Finding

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
<p>{escape(" ".join(report.notes))}</p>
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

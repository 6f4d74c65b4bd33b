"""Reports as text or JSON."""

import json
from dataclasses import fields

import msgspec

from nutchpy.cli.terminal import printable
from nutchpy.reasons import Reason
from nutchpy.reports import CrawlReport, Report, StatusReport, add_counts
from nutchpy.schemas import PAGE_COUNTS

_LISTED_NAMES = 3


def as_json(report: Report) -> str:
    return json.dumps(msgspec.to_builtins(report, enc_hook=str))


def as_lines(report: Report) -> str:
    return _aligned(_rows(report))


def as_brief(report: CrawlReport) -> str:
    """What a crawl came to. The counters of its stages are for `as_lines`."""
    idle = (
        Reason.SELF_LINK,
        Reason.REPEATED_LINK,
        Reason.EMBEDDED,
        Reason.SCHEME,
        Reason.LOW_YIELD,
    )
    dropped = add_counts(report.parse.dropped, report.updatedb.dropped, report.sitemap.dropped)
    unfollowed = {reason: count for reason, count in dropped.items() if reason not in idle}
    changes = ", ".join(f"{count:,} {name}" for name, count in report.changes.items())
    index = report.index
    rows = [
        ("Pages to export", f"{report.exported:,}"),
        ("This run", f"{changes or 'no changes'}, from {report.fetch.requests:,} requests"),
        ("Left out", _describe(report.left_out)),
        ("Links not followed", _describe(unfollowed)),
        ("Bad seeds", _describe(report.inject.dropped)),
        (
            "Indexed",
            f"{index.indexed:,}, and {index.deleted:,} deleted" if index.destination else "",
        ),
        ("Next", "`nutchpy export`" if report.exported else "`nutchpy audit`"),
    ]
    return _aligned([row for row in rows if row[1]])


def as_status(report: StatusReport) -> str:
    state = "running" if report.running else "idle"
    if report.unfinished and not report.running:
        state = "stopped; to go on, run `nutchpy crawl`"
    later = f", and more from {report.next_due:%Y-%m-%d %H:%M} UTC" if report.next_due else ""
    rows = [
        ("State", state),
        ("Pages to export", f"{report.exported:,}, of {report.urls:,} URLs"),
        ("Due", f"{report.due:,} now{later}"),
    ]
    lines = [["began (UTC)", "command", "seconds", "exit", *PAGE_COUNTS]]
    for run in report.runs:
        values = (
            run.seconds and round(run.seconds),
            run.exit_status,
            *(getattr(run, name) for name in PAGE_COUNTS),
        )
        numbers = ("-" if value is None else f"{value:,}" for value in values)
        lines.append([f"{run.began:%Y-%m-%d %H:%M}", run.command, *numbers])
    table = [
        f"{began:<16}  {name:<11}{''.join(f'{n:>9}' for n in rest)}" for began, name, *rest in lines
    ]
    return "\n".join([_aligned(rows), "", *table])


def _aligned(rows: list[tuple[str, str]]) -> str:
    width = max(len(label) for label, _ in rows)
    return printable("\n".join(f"{label:<{width}}  {value}".rstrip() for label, value in rows))


def notes_of(report: Report) -> list[str]:
    parts = [value for value in vars(report).values() if isinstance(value, Report)]
    return list(dict.fromkeys([note for part in [*parts, report] for note in part.notes]))


def _rows(report: Report, is_part: bool = False) -> list[tuple[str, str]]:
    rows = []
    for field in fields(report):
        value, label = getattr(report, field.name), field.name.replace("_", " ")
        if (
            field.name in ("notes", "attention")
            or value in (None, {}, [], ())
            or (is_part and label == "segments")
        ):
            continue
        if isinstance(value, Report):
            inner = [
                (f"  {name}", text) for name, text in _rows(value, is_part=True) if text != "0"
            ]
            rows += [(label, ""), *inner] if inner else []
        else:
            rows.append((label, _describe(value)))
    return rows


def _describe(value: object) -> str:
    match value:
        case dict():
            return ", ".join(f"{name}: {count:,}" for name, count in value.items())
        case list() if len(value) > _LISTED_NAMES:
            return f"{len(value):,} ({value[0]} to {value[-1]})"
        case list() | tuple():
            return ", ".join(value)
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.6g}"
    return str(value)

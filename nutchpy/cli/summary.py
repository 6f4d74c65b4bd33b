"""Reports as text or JSON."""

import json
from dataclasses import fields

import msgspec

from nutchpy.cli.terminal import printable
from nutchpy.reports import Report

_LISTED_NAMES = 3


def as_json(report: Report) -> str:
    return json.dumps(msgspec.to_builtins(report, enc_hook=str))


def as_lines(report: Report) -> str:
    rows = _rows(report)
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

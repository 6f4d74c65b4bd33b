"""The commands that answer an operator's questions."""

import sys
from functools import partial
from typing import Annotated, Any, Literal

import typer

from nutchpy.cli.command import Call
from nutchpy.cli.reading import Format, Output, show_as_object, show_rows
from nutchpy.cli.terminal import StderrProgress, printable
from nutchpy.errors import require_extra

_SHOWN_LINKS = 5
_CASES_ON_A_TERMINAL, _CASES = 10, 100


def sql(
    call: Call,
    query: Annotated[str, typer.Argument(help="DuckDB's SQL, or - for standard input.")],
    format: Format = None,
    output: Output = None,
) -> None:
    """Query the views crawldb, linkdb, hostdb, fetches and pages.

    \b
    Examples:
      nutchpy sql "SELECT status, count(*) FROM crawldb GROUP BY 1"
      nutchpy sql "SELECT url, title FROM pages" -o titles.csv
      nutchpy sql "DESCRIBE fetches"
    """
    from nutchpy.textfiles import open_typed_file

    text = open_typed_file(sys.stdin.buffer, "replace").read() if query == "-" else query
    rows = call.open().sql(text)
    if call.as_json and not (format or output):
        show_as_object("rows", rows)
    else:
        show_rows(rows, format, output, default="jsonl" if output else "table")


def why(call: Call, url: Annotated[str, typer.Argument(help="Any address.")]) -> None:
    """Tell the whole story of one address, known or not.

    \b
    Example:
      nutchpy why https://example.com/about
    """
    from nutchpy.cli.rows import print_record

    report = call.open().why(url)
    if call.as_json:
        call.show(report)
        return
    record: dict[str, Any] = {
        name: value
        for name, value in vars(report).items()
        if name not in ("verdict", "next_step", "remedy", "notes")
    }
    record["attempts"] = [
        f"{item.at:%Y-%m-%d %H:%M:%S} {item.status} {item.http_status or ''} {item.reason or ''}"
        + (f" ({item.requests} requests)" if (item.requests or 0) > 1 else "")
        for item in report.attempts
    ]
    record["inlinks"] = [
        f'{link.url} "{link.anchor}"{" nofollow" if link.nofollow else ""}'
        for link in report.inlinks[:_SHOWN_LINKS]
    ]
    lines = filter(None, [report.verdict, call.advise(report.next_step or "")])
    print(*map(printable, lines), sep="\n", end="\n\n")
    print_record(record, as_json=False)
    for note in report.notes:
        call.progress.note(note)


def audit(
    call: Call,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="Write an HTML report.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Cases to list for each finding.")
    ] = None,
) -> None:
    """Find what is broken on the sites, and what swells the queue.

    \b
    Examples:
      nutchpy audit
      nutchpy audit -o report.html
    """
    default = _CASES if output or call.as_json else _CASES_ON_A_TERMINAL
    report = call.open().audit(output, limit=limit or default)
    if call.as_json:
        call.show(report)
        return
    call.progress.stop()
    for finding in report.findings.values() if not (output and call.quiet) else ():
        print(f"{finding.title}: {finding.count:,}")
        if finding.count and not output:
            print(
                f"  {finding.advice}",
                *(_case(row, limit or default) for row in finding.rows),
                sep="\n",
            )
            unlisted = finding.count - len(finding.rows)
            print(f"  and {unlisted:,} more (see --limit)\n" if unlisted else "")
    for note in report.notes:
        call.progress.note(note)


def serve(
    call: Call,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any.")] = 8642,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a token.")
    ] = "127.0.0.1",
) -> None:
    """Open a web console on the crawl, with a JSON API.

    \b
    Example:
      nutchpy serve --port 8642
    """
    require_extra("web", "fastapi", "serve")
    from nutchpy.web.server import serve as run

    call.progress = StderrProgress(quiet=True)
    run(call.open(), call.overrides or [], host, port, partial(print, flush=True))


def _case(row: dict[str, Any], limit: int) -> str:
    first, *rest = row.items()
    plain = [
        f"{name.replace('_', ' ')}: {value}"
        for name, value in rest
        if value and not isinstance(value, list)
    ]
    lines = [f"  {first[1]}" + (f"  ({', '.join(plain)})" if plain else "")]
    for name, value in rest:
        if isinstance(value, list):
            lines += [f"      {name.replace('_', ' ')}: {item}" for item in value[:limit]]
            lines += [f"      and {len(value) - limit:,} more"] if len(value) > limit else []
    return printable("\n".join(lines))


def status(
    call: Call,
    format: Annotated[
        Literal["text", "prometheus"], typer.Option(help="How to print it.")
    ] = "text",
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="Runs to show.")] = 10,
) -> None:
    """Show the last runs, what needs attention, and what is due.

    As text or JSON, it exits with status 4 when something needs a person.

    \b
    Examples:
      nutchpy status
      nutchpy status --format prometheus > nutchpy.prom
    """
    from nutchpy.cli.summary import as_json, as_status
    from nutchpy.tools.status import as_metrics

    report = call.open().status(limit=limit)
    if format == "prometheus":
        print(as_metrics(report), end="")
    else:
        print(as_json(report) if call.as_json else call.advise(as_status(report)), flush=True)
        call.raise_alarm(report.attention)


COMMANDS = (status, sql, why, audit, serve)

"""The commands that rank, index and search."""

import sys
import unicodedata
from typing import TYPE_CHECKING, Annotated

import typer

from nutchpy.cli.command import Call
from nutchpy.cli.pipeline import To
from nutchpy.cli.terminal import printable

if TYPE_CHECKING:
    from nutchpy.reports import Hit


def index(
    call: Call,
    segments: Annotated[
        list[str] | None, typer.Argument(help="Only the URLs of these; by default all.")
    ] = None,
    to: To = None,
    full: Annotated[bool, typer.Option("--full", help="Rebuild it from the crawl.")] = False,
) -> None:
    """Send new and changed pages, and deletions, to an index.

    \b
    Examples:
      nutchpy index
      nutchpy index --to opensearch+http://localhost:9200/pages
      nutchpy index --to mongodb://localhost/crawl.pages --full
    """
    report = call.open().index(segments or None, to=to, full=full)
    call.show(report)
    call.raise_alarm(report.attention)


def search(
    call: Call,
    query: Annotated[
        list[str], typer.Argument(help='Words, "phrases", -word, site:, lang:, after:, before:.')
    ],
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="Hits on a page.")] = 10,
    page: Annotated[int, typer.Option(min=1, metavar="N", help="Which page of hits.")] = 1,
) -> None:
    """Search the embedded index.

    \b
    Examples:
      nutchpy search how do I restore a backup -windows
      nutchpy search '"foreign key" site:example.com lang:en' --page 2
    """
    report = call.open().search(" ".join(map(str.strip, query)), limit=limit, page=page)
    if call.as_json:
        call.show(report)
        return
    first = limit * (page - 1) + 1
    for number, hit in enumerate(report.hits, first):
        if number == report.complete + 1 > 1:
            print("These have only some of the words:\n")
        title = _in_order(printable(hit.title or hit.url))
        print(f"{number}. {title}\n   {hit.url}\n   {_in_order(_marked(hit))}\n")
    shown = f"Hits {first} to {first + len(report.hits) - 1}" if report.hits else "No hits"
    summary = f"{shown} {'' if report.hits else 'here '}of {report.total:,}."
    for note in [summary if report.total else "No page matches.", *report.notes]:
        call.progress.note(note)


def linkrank(
    call: Call,
    damping: Annotated[
        float, typer.Option(metavar="D", help="The chance of following a link.")
    ] = 0.85,
) -> None:
    """Compute PageRank over the LinkDB, for generate and the index.

    \b
    Example:
      nutchpy linkrank && nutchpy index
    """
    call.show(call.open().linkrank(damping=damping))


def _marked(hit: Hit) -> str:
    opening, closing = ("\x1b[1m", "\x1b[0m") if sys.stdout.isatty() else ("*", "*")
    pieces, done = [], 0
    for start, end in hit.highlights:
        before, match = printable(hit.snippet[done:start]), printable(hit.snippet[start:end])
        pieces += [before, opening, match, closing]
        done = end
    return "".join([*pieces, printable(hit.snippet[done:])])


def _in_order(line: str) -> str:
    """Right-to-left text is isolated, or a terminal would lay its line out from the left."""
    is_right_to_left = any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in line)
    return f"\u2068{line}\u2069" if is_right_to_left else line


COMMANDS = (index, search, linkrank)

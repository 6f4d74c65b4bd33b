"""`focus train` and `focus report`."""

from typing import Annotated

import typer

from nutchpy.cli.command import Call, add_commands
from nutchpy.cli.reading import show_as_object

_BAR_WIDTH = 40


def _examples(kind: str) -> object:
    return typer.Option(
        metavar="PATH", help=f"{kind}: a folder of files, or a list of crawled URLs."
    )


def train(
    call: Call,
    relevant: Annotated[list[str] | None, _examples("On the topic")] = None,
    irrelevant: Annotated[list[str] | None, _examples("Off it")] = None,
    keywords: Annotated[
        list[str] | None, typer.Option(metavar="WORDS", help="A start without examples.")
    ] = None,
) -> None:
    """Learn the topic, and store it in the crawl.

    \b
    Examples:
      nutchpy focus train --relevant good/ --irrelevant bad/
      nutchpy focus train --keywords 'oak, acorn, tree bark'
    """
    call.show(call.open().focus_train(relevant or (), irrelevant or (), keywords=keywords or ()))


def report(
    call: Call,
    plot: Annotated[
        str | None,
        typer.Option("--plot", "--output", "-o", metavar="FILE", help="A PNG, SVG or PDF to draw."),
    ] = None,
) -> None:
    """Show the share of pages on the topic in each cycle.

    \b
    Example:
      nutchpy focus report -o harvest.png
    """
    cycles = call.open().focus_report(plot)
    if call.as_json:
        show_as_object("cycles", cycles.to_reader())
    elif not len(cycles):
        call.progress.note("No page has been judged yet. Run: nutchpy crawl SEEDS --focus")
    else:
        print("cycle  fetched  relevant  harvest  so far")
        for row in cycles.to_pylist():
            cycle, fetched, relevant, rate, overall = row.values()
            bar = "#" * round(rate * _BAR_WIDTH)
            print(
                f"{cycle:5} {fetched:8,} {relevant:9,} {rate:8.0%} {overall:7.0%}  {bar}".rstrip()
            )


app = typer.Typer(
    help="Set the topic of a focused crawl, and see its harvest.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
add_commands(app, (train, report))

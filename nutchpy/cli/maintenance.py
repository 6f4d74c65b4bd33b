"""The commands that keep a crawl fresh, small and sound."""

from typing import Annotated

import typer

from nutchpy.arguments import StatusName
from nutchpy.cli.command import Call
from nutchpy.cli.pipeline import DryRun, Expand, Seeds
from nutchpy.errors import FAILED

_SHOWN_LINKS = 20
_PATTERN_HELP = "A regular expression, found anywhere in a URL."
Status = Annotated[
    StatusName | None, typer.Option(metavar="WORD", help="Only URLs of this status.")
]


def sitemap(
    call: Call,
    urls: Annotated[
        list[str] | None,
        typer.Argument(help="Sitemaps, feeds or sites; by default the sites of the seeds."),
    ] = None,
) -> None:
    """Queue the URLs that sitemaps and feeds list.

    \b
    Examples:
      nutchpy sitemap
      nutchpy sitemap https://example.com/feed.xml
    """
    call.show(call.open().sitemap(urls or ()))


def freegen(call: Call, urls: Seeds, expand: Expand = False) -> None:
    """Fetch a list of URLs now, and print the segment's path.

    \b
    Example:
      nutchpy freegen urgent.txt
    """
    report = call.open().freegen(urls, expand=expand)
    call.show(report, beside_data=not call.as_json)
    if not call.as_json:
        print(report.segment)


def check(call: Call, url: Annotated[str, typer.Argument(help="The address to try.")]) -> None:
    """Fetch one address as a crawl would, and show each step.

    Exits with status 3 if no answer comes.

    \b
    Example:
      nutchpy check https://example.com/ -D fetch.proxy=socks5://localhost:1080
    """
    from dataclasses import asdict

    from nutchpy.cli.rows import print_record

    report = call.open().check(url)
    if call.as_json:
        call.show(report)
    else:
        call.progress.stop()
        steps = asdict(report)
        links = steps["links"] or []
        if len(links) > _SHOWN_LINKS:
            links[_SHOWN_LINKS:] = [f"and {len(links) - _SHOWN_LINKS:,} more (--json lists all)"]
        print_record(steps, as_json=False)
    if not report.answered:
        raise typer.Exit(FAILED)


def dedup(call: Call) -> None:
    """Mark the pages that are copies of another.

    \b
    Example:
      nutchpy dedup && nutchpy readdb --status duplicate
    """
    call.show(call.open().dedup())


def forget(
    call: Call,
    pattern: Annotated[str, typer.Argument(help=_PATTERN_HELP)],
    status: Status = None,
    dry_run: DryRun = False,
) -> None:
    """Remove URLs from the crawl, and so from its indexes.

    \b
    Example:
      nutchpy forget '/calendar/' --dry-run
    """
    call.show(call.open().forget(pattern, status=status, dry_run=dry_run))


def retry(
    call: Call,
    pattern: Annotated[str | None, typer.Argument(help=_PATTERN_HELP)] = None,
    status: Status = None,
    dry_run: DryRun = False,
) -> None:
    """Make the failed URLs, or those that match, due now.

    \b
    Examples:
      nutchpy retry
      nutchpy retry '^https://example.com/news/' --status gone
    """
    call.show(call.open().retry(pattern, status=status, dry_run=dry_run))


def accept(
    call: Call,
    host: Annotated[str, typer.Argument(help="A host whose pages are held.")],
    dry_run: DryRun = False,
) -> None:
    """End a host's hold, and apply what it answered.

    \b
    Example:
      nutchpy accept example.com && nutchpy index
    """
    call.show(call.open().accept(host, dry_run=dry_run))


def mergesegs(
    call: Call,
    segments: Annotated[
        list[str] | None, typer.Argument(help="Paths or names; by default all finished ones.")
    ] = None,
) -> None:
    """Replace segments by one with only the newest content.

    \b
    Example:
      nutchpy mergesegs
    """
    call.show(call.open().mergesegs(segments or None))


def prune(
    call: Call,
    older_than: Annotated[
        str, typer.Option(metavar="DURATION", help="Leave more recent segments alone.")
    ] = "0",
    dry_run: DryRun = False,
) -> None:
    """Remove outdated content that no page needs.

    \b
    Example:
      nutchpy prune --older-than 30d
    """
    call.show(call.open().prune(older_than=older_than, dry_run=dry_run))


def verify(
    call: Call,
    repair: Annotated[bool, typer.Option("--repair", help="Make again what is damaged.")] = False,
) -> None:
    """Check every file, and name the damaged ones.

    Exits with status 3 if there are any.

    \b
    Example:
      nutchpy verify || nutchpy verify --repair
    """
    report = call.open().verify(repair=repair)
    call.show(report)
    if report.damaged:
        raise typer.Exit(FAILED)


COMMANDS = (sitemap, freegen, check, dedup, forget, retry, accept, mergesegs, prune, verify)

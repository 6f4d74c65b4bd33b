"""The six stages, and `crawl`, which runs them all."""

from typing import Annotated

import typer

from nutchpy.cli.command import Call
from nutchpy.errors import UsageError

NOTHING_DUE = 1

SEEDS_HELP = "URLs, files, folders, or - for standard input."
Seeds = Annotated[list[str], typer.Argument(help=SEEDS_HELP)]
Expand = Annotated[bool, typer.Option("--expand", help="Expand {1..50} and {a,b} in the URLs.")]
Collect = Annotated[str | None, typer.Option(metavar="TYPES", help="File types, such as pdf,zip.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")]
To = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A server; by default the embedded index.")
]
Segments = Annotated[
    list[str] | None,
    typer.Argument(help="Paths or names; by default all that wait, oldest first."),
]
TopN = Annotated[int | None, typer.Option(min=1, metavar="N", help="At most N URLs in a cycle.")]
MaxPerHost = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="At most N URLs of one host in a cycle.")
]


def inject(call: Call, seeds: Seeds, expand: Expand = False) -> None:
    """Add seed URLs to the CrawlDB.

    \b
    Examples:
      nutchpy inject seeds.txt
      nutchpy inject https://example.com/ example.org
      nutchpy inject --expand 'https://example.com/list?page={1..50}'
    """
    call.show(call.open().inject(seeds, expand=expand))


def generate(
    call: Call,
    top_n: TopN = None,
    max_per_host: MaxPerHost = None,
    add_days: Annotated[float, typer.Option(metavar="D", help="Pretend it is D days later.")] = 0,
) -> None:
    """Write the due URLs to a new segment, and print its path.

    Exits with status 1 when nothing is due.

    \b
    Example:
      s=$(nutchpy generate --top-n 1000)
    """
    report = call.open().generate(top_n=top_n, max_per_host=max_per_host, add_days=add_days)
    call.show(report, beside_data=not call.as_json)
    if report.segment is None:
        raise typer.Exit(NOTHING_DUE)
    if not call.as_json:
        print(report.segment)


def fetch(call: Call, segments: Segments = None) -> None:
    """Download a segment; a rerun resumes.

    \b
    Examples:
      nutchpy fetch "$s"
      nutchpy fetch -D fetch.time_limit=10m
    """
    call.show(call.open().fetch(segments or None))


def parse(
    call: Call,
    segments: Segments = None,
    force: Annotated[bool, typer.Option("--force", help="Redo parsed segments too.")] = False,
) -> None:
    """Extract text, metadata and links from a fetched segment.

    \b
    Examples:
      nutchpy parse "$s"
      nutchpy parse --force -D scope.mode=domain
    """
    call.show(call.open().parse(segments or None, force=force))


def updatedb(
    call: Call,
    segments: Segments = None,
    refilter: Annotated[
        bool, typer.Option("--refilter", help="Apply today's rules to the stored URLs.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Fold results and new links into the CrawlDB (also: update).

    \b
    Examples:
      nutchpy updatedb "$s"
      nutchpy updatedb --refilter --dry-run
    """
    if (dry_run and not refilter) or (refilter and segments):
        raise UsageError("--dry-run goes with --refilter, which takes no segments.")
    crawl = call.open()
    call.show(crawl.refilter(dry_run=dry_run) if refilter else crawl.updatedb(segments or None))


def invertlinks(call: Call, segments: Segments = None) -> None:
    """Fold links into the LinkDB.

    \b
    Example:
      nutchpy invertlinks
    """
    call.show(call.open().invertlinks(segments or None))


def crawl(
    call: Call,
    seeds: Annotated[list[str] | None, typer.Argument(help=SEEDS_HELP)] = None,
    depth: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Cycles to run, by default 5; 1 fetches the seeds."),
    ] = None,
    top_n: TopN = None,
    max_per_host: MaxPerHost = None,
    max_pages: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Stop after N URLs in this run.")
    ] = None,
    expand: Expand = False,
    sitemaps: Annotated[bool, typer.Option("--sitemaps", help="Read the sitemaps first.")] = False,
    collect: Collect = None,
    dedup: Annotated[bool, typer.Option("--dedup", help="Mark copies across hosts.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Reclaim space at the end.")] = False,
    focus: Annotated[bool, typer.Option("--focus", help="Keep to the trained topic.")] = False,
    render: Annotated[bool, typer.Option("--render", help="Use a browser where needed.")] = False,
    index: Annotated[bool, typer.Option("--index", help="Update the index at the end.")] = False,
    to: To = None,
    every: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Keep running, and recrawl this often.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Stop at this time, or after this long.")
    ] = None,
    afresh: Annotated[
        bool, typer.Option("--afresh", help="Do not go on with an unfinished crawl's options.")
    ] = False,
) -> None:
    """Run all the stages: inject, some cycles, invertlinks.

    Run it again to finish an interrupted crawl, or to take a finished one further. Exits
    with status 4 when something needs a person, such as a host whose pages are held.

    \b
    Examples:
      nutchpy crawl seeds.txt --depth 3
      nutchpy crawl https://example.com/ --max-pages 100 --dir example
      nutchpy crawl seeds.txt --sitemaps --every 6h --prune
    """
    report = call.open().crawl(
        seeds or (),
        depth=depth,
        top_n=top_n,
        max_per_host=max_per_host,
        max_pages=max_pages,
        expand=expand,
        sitemaps=sitemaps,
        collect=collect,
        dedup=dedup,
        prune=prune,
        focus=focus,
        render=render,
        index=index,
        to=to,
        every=every,
        until=until,
        afresh=afresh,
    )
    shorthands = {
        f"scope.collect={collect}": collect,
        "focus.enabled=true": focus,
        "render.mode=auto": render,
    }
    call.overrides = [text for text, is_on in shorthands.items() if is_on] + (call.overrides or [])
    call.show(report)
    call.raise_alarm(report.attention)


def login(
    call: Call,
    url: Annotated[str, typer.Argument(help="A page of the site.")],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="Where to save the session."),
    ] = None,
) -> None:
    """Sign in to a site in a browser, and save the session.

    \b
    Example:
      nutchpy login https://intranet.example.com/
    """
    call.show(call.open().login(url, output=output))


COMMANDS = (inject, generate, fetch, parse, updatedb, invertlinks, crawl, login)

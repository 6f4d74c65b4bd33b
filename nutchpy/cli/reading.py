"""The commands that only read a crawl."""

import json
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from nutchpy.arguments import ExportFormat, Part, StatusName, TableName
from nutchpy.cli.command import Call
from nutchpy.cli.pipeline import Collect
from nutchpy.cli.terminal import data_output
from nutchpy.errors import UsageError

if TYPE_CHECKING:
    import pyarrow as pa

Url = Annotated[str | None, typer.Option("--url", metavar="URL", help="Just this address.")]
Dump = Annotated[bool, typer.Option("--dump", help="Every row, as JSON Lines by default.")]
Regex = Annotated[str | None, typer.Option(metavar="PATTERN", help="Dump the URLs that match.")]
Format = Annotated[
    Literal["table", "jsonl", "json", "csv", "parquet"] | None, typer.Option(help="How rows look.")
]
Output = Annotated[
    str | None, typer.Option("--output", "-o", metavar="FILE", help="Write here, not to stdout.")
]


def readdb(
    call: Call,
    url: Url = None,
    dump: Dump = False,
    status: Annotated[
        StatusName | None, typer.Option(metavar="WORD", help="Dump one status.")
    ] = None,
    regex: Regex = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """Show the CrawlDB: statistics, one URL, or a dump.

    \b
    Examples:
      nutchpy readdb
      nutchpy readdb --url https://example.com/about
      nutchpy readdb --status failed --format table
    """
    crawl = call.open()
    if not (url or dump or status or regex or format or output):
        call.show(crawl.stats(), is_answer=True)
    elif url and not (format or output):
        show_record(call, url, [crawl.scan("crawldb", url=url)], "the CrawlDB")
    else:
        rows = crawl.scan("crawldb", url=url, status=status, regex=regex)
        columns = ["status", "reason", "http_status", "depth", "score", "url"]
        show_rows(rows, format, output, columns)


def readlinkdb(
    call: Call,
    url: Url = None,
    dump: Dump = False,
    regex: Regex = None,
    graph: Annotated[
        Literal["page", "host"] | None, typer.Option(help="Dump this graph as an edge list.")
    ] = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """Show the LinkDB: statistics, the links to one URL, or a dump.

    \b
    Examples:
      nutchpy readlinkdb --url https://example.com/about
      nutchpy readlinkdb --dump --format csv -o links.csv
      nutchpy readlinkdb --graph host -o hosts.csv
    """
    crawl = call.open()
    if graph and (url or regex):
        raise UsageError("--graph dumps the whole graph. Leave out --url and --regex.")
    if graph:
        show_rows(crawl.graph(graph), format, output, default="edges")
    elif not (url or dump or regex or format or output):
        call.show(crawl.link_stats(), is_answer=True)
    elif url and call.as_json and not (format or output):
        show_as_object("inlinks", crawl.scan("linkdb", url=url))
    else:
        columns = ["source", "anchor", "nofollow", "tag"] if url else None
        default = "table" if url and not output else "jsonl"
        show_rows(crawl.scan("linkdb", url=url, regex=regex), format, output, columns, default)


def readseg(
    call: Call,
    segment: Annotated[str | None, typer.Argument(help="A path or name; by default all.")] = None,
    url: Url = None,
    dump: Dump = False,
    part: Annotated[Part | None, typer.Option(help="What to dump; by default crawl_fetch.")] = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """Show segments: a list, all about one URL, or a dump.

    \b
    Examples:
      nutchpy readseg
      nutchpy readseg --url https://example.com/about
      nutchpy readseg "$s" --dump --part parse_text
    """
    crawl = call.open()
    if dump or part or (url and (format or output)):
        rows = crawl.scan(part or "crawl_fetch", segment=segment, url=url)
        show_rows(rows, format, output)
    elif url:
        parts: list[Part] = ["crawl_generate", "crawl_fetch", "content", "parse_data", "parse_text"]
        found = [crawl.scan(name, segment=segment, url=url) for name in parts]
        show_record(call, url, found, "that segment" if segment else "a segment")
    elif call.as_json:
        show_as_object("segments", crawl.segments(segment).to_reader())
    else:
        show_rows(crawl.segments(segment).to_reader(), format, output, default="table")


def readhostdb(
    call: Call,
    host: Annotated[
        str | None, typer.Option("--host", "--url", metavar="HOST", help="Just this host.")
    ] = None,
    dump: Dump = False,
    format: Format = None,
    output: Output = None,
) -> None:
    """Show the HostDB: statistics, one host, or a dump.

    \b
    Examples:
      nutchpy readhostdb --host example.com
      nutchpy readhostdb --format table
    """
    crawl = call.open()
    if not (host or dump or format or output):
        call.show(crawl.host_stats(), is_answer=True)
    elif host and not (format or output):
        show_record(call, host, [crawl.hosts(host)], "the HostDB")
    else:
        columns = ["host", "urls", "unfetched", "requests", "failures", "postponed_reason"]
        show_rows(crawl.hosts(host), format, output, columns)


def changes(
    call: Call,
    since: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="A segment, date or duration; by default the last run."),
    ] = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """List the pages that are new, changed or gone.

    \b
    Examples:
      nutchpy changes
      nutchpy changes --since 7d --format csv -o week.csv
    """
    rows = call.open().changes(since)
    if call.as_json and not (format or output):
        show_as_object("changes", rows)
    else:
        default = "jsonl" if output else "table"
        show_rows(rows, format, output, ["change", "changed_at", "url"], default)


def export(
    call: Call,
    format: Annotated[
        ExportFormat | None,
        typer.Option(
            help="By default as the file's name asks, or jsonl. files and markdown fill a folder."
        ),
    ] = None,
    output: Output = None,
    collect: Collect = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Add each page's Markdown.")] = False,
    chunks: Annotated[
        int | None, typer.Option(metavar="N", help="Pieces of Markdown, of at most N characters.")
    ] = None,
    records: Annotated[
        str | None,
        typer.Option(metavar="FIELD", help="A row for each record of an extracted list."),
    ] = None,
) -> None:
    """Write out the pages.

    The newest version of each live, canonical, indexable one.

    \b
    Examples:
      nutchpy export > pages.jsonl
      nutchpy export -o pages.csv
      nutchpy export --chunks 2000 -o chunks.jsonl
      nutchpy export --records products -o products.csv
      nutchpy export --format markdown -o pages
      nutchpy export -o pages.warc.gz
      nutchpy export --format files -o downloads
    """
    to_stdout = output in (None, "-")
    target = data_output(is_binary=format in ("parquet", "warc")) if to_stdout else str(output)
    report = call.open().export(
        target, format=format, collect=collect, markdown=markdown, chunks=chunks, records=records
    )
    call.show(report, beside_data=to_stdout)


def path(
    call: Call,
    table: Annotated[
        TableName,
        typer.Argument(metavar="TABLE", help="crawldb, linkdb, hostdb, or a segment's part."),
    ],
    segment: Annotated[str | None, typer.Argument(help="A path or name; by default all.")] = None,
) -> None:
    """Print the files of a table's current version, one a line.

    \b
    Example:
      nutchpy path crawldb --dir s3://bucket/crawl
    """
    files = call.open().path(table, segment)
    print(json.dumps({"files": files}) if call.as_json else "\n".join(files))


def show_rows(
    rows: pa.RecordBatchReader,
    format: str | None,
    output: str | None,
    columns: list[str] | None = None,
    default: str = "jsonl",
) -> None:
    from nutchpy.cli.rows import print_rows
    from nutchpy.export.formats import format_of

    output = None if output == "-" else output
    format = format or format_of(output, ("jsonl", "json", "csv", "parquet"), default)
    if not print_rows(rows, format, output, columns) and format == "table":
        typer.echo("There are none.", err=True)


def show_as_object(name: str, rows: pa.RecordBatchReader) -> None:
    from nutchpy.cli.rows import print_record
    from nutchpy.export.formats import python_rows

    print_record({name: [row for some in python_rows(rows) for row in some]}, as_json=True)


def show_record(call: Call, url: str, tables: list[pa.RecordBatchReader], place: str) -> None:
    from nutchpy.cli.rows import print_record
    from nutchpy.export.formats import python_rows

    record: dict[str, Any] = {}
    for row in [row for rows in tables for some in python_rows(rows) for row in some]:
        record |= {name: value for name, value in row.items() if record.get(name) is None}
    if not record:
        raise UsageError(f"{url} is not in {place}. To add it as a seed: nutchpy inject URL")
    record.pop("body", None)  # `--part content` gives it
    print_record(record, call.as_json)


COMMANDS = (readdb, readlinkdb, readseg, readhostdb, changes, export, path)

"""export: the newest version of each live, canonical, indexable page."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import IO

import pyarrow as pa

from nutchpy.db.crawldb.schedule import unfinished_segments
from nutchpy.db.crawldb.status import CRAWLDB, EXPORTED, HAS_FILE, WHY_NOT_EXPORTED
from nutchpy.db.pages import CHANGE, documents, exported_pages
from nutchpy.errors import UsageError
from nutchpy.export.formats import WRITERS, output_file, write_file
from nutchpy.reports import Counts, ExportReport, add_counts
from nutchpy.schemas import CHUNKS, MARKDOWN_FIELD, PAGES, subset
from nutchpy.storage.versions import Snapshot
from nutchpy.urls.scope import file_types


def page_stream(
    snapshot: Snapshot, schema: pa.Schema, since: int | None = None, url: str | None = None
) -> Iterator[pa.RecordBatch]:
    """The exported pages, or their changes `since` a version. `schema` may name `markdown`."""

    def read(columns: pa.Schema) -> Iterator[pa.RecordBatch]:
        return (
            exported_pages(snapshot, columns, url)
            if since is None
            else documents(snapshot, since, columns)
        )

    if MARKDOWN_FIELD.name not in schema.names:
        return read(schema)
    from nutchpy.export.markdown import add_markdown, source_schema

    return add_markdown(snapshot, read(source_schema(schema)), schema)


def chunk_stream(
    snapshot: Snapshot, size: int, since: int | None = None
) -> Iterator[pa.RecordBatch]:
    from nutchpy.export.chunks import SMALLEST_CHUNK, chunk_pages

    if size < SMALLEST_CHUNK:
        raise UsageError(f"a chunk's size is in characters, and must be at least {SMALLEST_CHUNK}.")
    change = [] if since is None else list(CHANGE)
    pages = pa.schema([*subset(PAGES, ["url", "title"]), MARKDOWN_FIELD, *change])
    return chunk_pages(page_stream(snapshot, pages, since), size, pa.schema([*CHUNKS, *change]))


def export(
    snapshot: Snapshot,
    out: str | IO[bytes],
    format: str,
    *,
    markdown: bool,
    chunks: int | None,
    records: str | None,
) -> ExportReport:
    """Write rows: the pages, their chunks, or the records in one of their fields."""
    if records is not None:
        from nutchpy.export.records import read_records

        rows = read_records(snapshot, records)
    elif chunks is not None:
        rows = pa.RecordBatchReader.from_batches(CHUNKS, chunk_stream(snapshot, chunks))
    else:
        schema = PAGES.append(MARKDOWN_FIELD) if markdown else PAGES
        rows = pa.RecordBatchReader.from_batches(schema, page_stream(snapshot, schema))
    count = write_file(rows, format, out) if isinstance(out, str) else WRITERS[format](rows, out)
    return _report(snapshot, count, EXPORTED, {})


def export_markdown(snapshot: Snapshot, folder: str) -> ExportReport:
    from nutchpy.export.files import save_markdown

    schema = subset(PAGES, "url title author published modified language".split()).append(
        MARKDOWN_FIELD
    )
    return _report(snapshot, save_markdown(page_stream(snapshot, schema), folder), EXPORTED, {})


def export_warc(snapshot: Snapshot, out: str | IO[bytes]) -> ExportReport:
    from nutchpy.export.warc import write_warc

    is_compressed = isinstance(out, str) and out.lower().endswith(".gz")
    with output_file(out) if isinstance(out, str) else nullcontext(out) as file:
        return _report(snapshot, write_warc(snapshot, file, is_compressed), HAS_FILE, {})


def export_files(snapshot: Snapshot, folder: str) -> ExportReport:
    from nutchpy.export.files import save_files

    types = file_types(snapshot.settings.scope.collect or snapshot.state.collected)
    counts = save_files(snapshot, folder, types)
    return _report(snapshot, counts.pop("saved", 0), HAS_FILE, counts)


def _report(snapshot: Snapshot, exported: int, chosen: str, passed_over: Counts) -> ExportReport:
    with snapshot.sql() as sql:
        left_out = sql.counts(f"""
            SELECT {WHY_NOT_EXPORTED}, count(*) FROM {snapshot.table(CRAWLDB).scan(sql)}
            WHERE NOT {chosen} GROUP BY 1""")
    notes = [
        f"The pages of segment {segment.name} are left out until updatedb has taken it in."
        for segment in unfinished_segments(snapshot)
        if segment.state.stage != "generated"
    ]
    return ExportReport(exported=exported, left_out=add_counts(left_out, passed_over), notes=notes)

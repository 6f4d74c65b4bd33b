"""export: the newest version of each live, canonical, indexable page."""

from contextlib import nullcontext
from typing import IO

import pyarrow as pa

from nutchpy.db.crawldb.schedule import unfinished_segments
from nutchpy.db.crawldb.status import CRAWLDB, EXPORTED, HAS_FILE, WHY_NOT_EXPORTED
from nutchpy.db.pages import exported_pages
from nutchpy.export.formats import WRITERS, output_file, write_file
from nutchpy.reports import Counts, ExportReport, add_counts
from nutchpy.schemas import PAGES
from nutchpy.storage.versions import Snapshot
from nutchpy.urls.scope import file_types


def export(snapshot: Snapshot, out: str | IO[bytes], format: str) -> ExportReport:
    pages = pa.RecordBatchReader.from_batches(PAGES, exported_pages(snapshot))
    count = write_file(pages, format, out) if isinstance(out, str) else WRITERS[format](pages, out)
    return _report(snapshot, count, EXPORTED, {})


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

"""export: the newest version of each live, canonical, indexable page."""

from typing import IO

import pyarrow as pa

from nutchpy.exporting.formats import WRITERS
from nutchpy.exporting.pages import PAGES, exported_pages
from nutchpy.reports import Counts, ExportReport, add_counts
from nutchpy.storage.crawldb import EXPORTED, WHY_NOT_EXPORTED
from nutchpy.storage.due import unfinished_segments
from nutchpy.storage.tables import CRAWLDB
from nutchpy.storage.versions import Snapshot
from nutchpy.urls.scope import file_types


def export(snapshot: Snapshot, out: IO[bytes], format: str) -> ExportReport:
    pages = pa.RecordBatchReader.from_batches(PAGES, exported_pages(snapshot))
    return _report(snapshot, WRITERS[format](pages, out), EXPORTED, {})


def export_files(snapshot: Snapshot, folder: str) -> ExportReport:
    from nutchpy.exporting.files import HAS_FILE, save_files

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

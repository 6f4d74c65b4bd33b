"""export: the newest version of each live, canonical, indexable page."""

from typing import IO

import pyarrow as pa

from nutchpy.exporting.formats import WRITERS
from nutchpy.exporting.pages import PAGES, exported_pages
from nutchpy.reports import ExportReport
from nutchpy.storage.crawldb import EXPORTED, WHY_NOT_EXPORTED
from nutchpy.storage.due import unfinished_segments
from nutchpy.storage.tables import CRAWLDB
from nutchpy.storage.versions import Snapshot


def export(snapshot: Snapshot, out: IO[bytes], format: str) -> ExportReport:
    pages = pa.RecordBatchReader.from_batches(PAGES, exported_pages(snapshot))
    exported = WRITERS[format](pages, out)
    with snapshot.sql() as sql:
        left_out = sql.counts(f"""
            SELECT {WHY_NOT_EXPORTED}, count(*) FROM {snapshot.table(CRAWLDB).scan(sql)}
            WHERE NOT {EXPORTED} GROUP BY 1""")
    notes = [
        f"The pages of segment {segment.name} are left out until updatedb has taken it in."
        for segment in unfinished_segments(snapshot)
        if segment.state.stage != "generated"
    ]
    return ExportReport(exported=exported, left_out=left_out, notes=notes)

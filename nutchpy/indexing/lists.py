"""What a destination lacks, as files that tasks can work from."""

from collections.abc import Iterable

import pyarrow as pa

from nutchpy.exporting.pages import locate_pages, versioned_rows
from nutchpy.indexing.ledger import Ledger, Standing
from nutchpy.storage.parquet import write_parquet
from nutchpy.storage.segment import Segment, scan_segments
from nutchpy.storage.store import unique_name
from nutchpy.storage.versions import Snapshot

LIST_ROWS = 4096


def write_lists(
    snapshot: Snapshot,
    ledger: Ledger,
    standing: Standing,
    segments: list[Segment] | None,
    is_empty: bool,
) -> tuple[list[str], int]:
    """The files that tasks work from, and the number of their rows."""
    paths: list[str] = []
    counts: list[int] = []

    def write(batches: Iterable[pa.RecordBatch]) -> None:
        for batch in batches:
            for start in range(0, len(batch), LIST_ROWS):
                rows = pa.Table.from_batches([batch.slice(start, LIST_ROWS)])
                paths.append(ledger.path("lists", f"{unique_name()}.parquet"))
                counts.append(len(rows))
                write_parquet(ledger.store, paths[-1], rows)

    ledger.store.remove(ledger.path("lists"))
    with snapshot.sql() as sql:
        rows = ledger.unsent(sql, standing, versioned_rows(snapshot, sql))
        if segments:
            fetched = scan_segments(sql, segments, "crawl_fetch")
            rows = f"(FROM {rows} SEMI JOIN {fetched} USING (url))"
        if not is_empty:
            write(sql.stream(f"SELECT url FROM {rows} WHERE deleted"))
        write(locate_pages(snapshot, sql, rows))
    return paths, sum(counts)

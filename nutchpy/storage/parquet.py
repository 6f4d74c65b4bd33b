"""Parquet files in a store."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nutchpy.storage.store import Store

ROW_GROUP_ROWS = 32_768

# Dictionaries only slow down columns whose values hardly repeat.
_REPEATING = """
    host status reason source anchor tag content_type language content_segment aside_segment
    http_status depth retries fetch_interval next_fetch parent sitemap changed_version share
    outlinks.list.element.tag headers.key_value.key
""".split()
_NEVER_FILTERED = {"body", "text", "title", "description", "anchor", "etag", "last_modified"}
_NEVER_FILTERED |= {
    "parent",
    "signature",
    "details_digest",
    "body_digest",
    "text_digest",
    "gist",
    "fields",
}


@contextmanager
def parquet_writer(store: Store, path: str, schema: pa.Schema) -> Iterator[pq.ParquetWriter]:
    with (
        store.create(path) as file,
        pq.ParquetWriter(
            file,
            schema,
            compression="zstd",
            compression_level=1,
            use_dictionary=_REPEATING,
            write_statistics=[name for name in schema.names if name not in _NEVER_FILTERED],
            write_page_checksum=True,
        ) as writer,
    ):
        yield writer


def write_parquet(store: Store, path: str, table: pa.Table) -> None:
    with parquet_writer(store, path, table.schema) as writer:
        writer.write_table(table, ROW_GROUP_ROWS)


def in_groups(batches: Iterable[pa.RecordBatch | pa.Table], size: int) -> Iterator[pa.Table]:
    """Small batches joined into tables of about `size` bytes."""
    pending, pending_size = [], 0
    for batch in batches:
        pending.append(pa.table(batch))
        pending_size += batch.nbytes
        if pending_size >= size:
            yield pa.concat_tables(pending)
            pending, pending_size = [], 0
    if pending:
        yield pa.concat_tables(pending)


@contextmanager
def open_parquet(store: Store, path: str) -> Iterator[pq.ParquetFile]:
    with store.open(path) as file:
        yield pq.ParquetFile(file, page_checksum_verification=True, pre_buffer=False)


def parquet_paths(store: Store, folder: str) -> list[str]:
    """The finished files in a folder, and none that is still being written."""
    return [f"{folder}/{name}" for name in store.names(folder) if name.endswith(".parquet")]


def count_rows(store: Store, path: str) -> int:
    with open_parquet(store, path) as file:
        return int(file.metadata.num_rows)


def read_parquet(store: Store, path: str, columns: Sequence[str] | None = None) -> pa.Table:
    with open_parquet(store, path) as file:
        return read_groups(file, range(file.num_row_groups), columns)


def read_groups(
    file: pq.ParquetFile, groups: Iterable[int], columns: Sequence[str] | None = None
) -> pa.Table:
    """Read some row groups. A column that was added after the file was written is null."""
    rows = file.read_row_groups(list(groups), columns, use_threads=False)
    if columns is None or rows.num_columns == len(columns):
        return rows
    present = set(rows.schema.names)
    return pa.table(
        {name: rows[name] if name in present else pa.nulls(len(rows)) for name in columns}
    )


def read_row_groups(
    store: Store, paths: Iterable[str], columns: Sequence[str] | None = None
) -> Iterator[pa.Table]:
    for path in paths:
        with open_parquet(store, path) as file:
            for index in range(file.num_row_groups):
                yield read_groups(file, [index], columns)


def rows_where(store: Store, paths: Iterable[str], column: str, value: str) -> Iterator[pa.Table]:
    """The rows with one value, reading other columns only where it occurs."""
    for path in paths:
        with open_parquet(store, path) as file:
            found = pc.equal(file.read([column], use_threads=False)[0], value)
            start = 0
            for index in range(file.num_row_groups if pc.any(found).as_py() else 0):
                within = found.slice(start, file.metadata.row_group(index).num_rows)
                start += len(within)
                if pc.any(within).as_py():
                    yield file.read_row_group(index, use_threads=False).filter(within)

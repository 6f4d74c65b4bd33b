"""Folds a sorted stream of changes into a database, one file's range at a time.

Memory is bounded by the size of a file, and files that no change touches are not read.
"""

import math
import time
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy.schemas import conformed
from nutchpy.storage.parquet import read_parquet, write_parquet
from nutchpy.storage.sql import Sql
from nutchpy.storage.state import TableFile
from nutchpy.storage.store import unique_name
from nutchpy.storage.tables import Change, Key, Table, TableKind, write_table_file
from nutchpy.storage.versions import SCRATCH, Writer


def rows_with_keys(rows: pa.Table, key: str, wanted: pa.ChunkedArray) -> pa.Table:
    return _take(rows, _locate(rows[key], wanted)[1])


def sorted_as(rows: pa.Table, key: str, keys: pa.ChunkedArray) -> pa.Table:
    """Put rows in the order of the sorted `keys`, which hold all of theirs. DuckDB would carry
    every column through a sort.
    """
    return _take(rows, pc.sort_indices(pc.index_in(rows[key], keys)))


def replace_rows(kind: TableKind, old: pa.Table, rows: pa.Table) -> pa.Table | None:
    """Put sorted `rows` into `old`, replacing those of the same key. Omitted columns are null."""
    if not len(rows):
        return None
    rows = conformed(rows, kind.schema)
    if not len(old):
        return rows
    # Both are sorted, so integer places give the merged order, with no sorting of strings.
    places, replaced = _locate(old[kind.key[0]], rows[kind.key[0]])
    old_places = pa.arange(0, len(old))
    order = pc.sort_indices(pa.concat_arrays([places, old_places]))
    order = order.filter(pc.invert(pc.is_in(order, pc.add(replaced, len(rows)))))
    return _take(pa.concat_tables([rows, old]), order)


def drop_rows(old: pa.Table, changes: pa.Table) -> pa.Table:
    """A merge that removes the `url`s in `changes`."""
    return old.filter(pc.invert(is_among(old["url"], changes["url"].combine_chunks())))


def set_columns(old: pa.Table, changes: pa.Table) -> pa.Table:
    """A merge that gives rows of `old` the values in `changes`, whose first column is the key."""
    old_places = pa.arange(0, len(old))
    _, found = _locate(old[changes.schema.names[0]], changes[0])
    assert len(found) == len(changes)
    in_changes = pc.index_in(old_places, found)
    places = pc.coalesce(pc.add(in_changes.cast(pa.int64()), len(old)), old_places)
    for name in changes.schema.names[1:]:
        values = old[name].chunks + changes[name].cast(old[name].type).chunks
        column = pa.chunked_array(values, old[name].type).take(places)
        old = old.set_column(old.schema.get_field_index(name), name, column)
    return old


def is_among(values: pa.ChunkedArray, sorted_keys: pa.Array) -> pa.Array:
    """Which values are among the keys. Unlike `is_in`, it does not hash the keys each time."""
    values = values.combine_chunks()
    if not len(sorted_keys):
        return pa.repeat(False, len(values))
    places = pc.search_sorted(sorted_keys, values).cast(pa.int64())
    return pc.equal(sorted_keys.take(pc.min_element_wise(places, len(sorted_keys) - 1)), values)


def _locate(keys: pa.ChunkedArray, wanted: pa.ChunkedArray) -> tuple[pa.Array, pa.Array]:
    """Where each wanted key belongs among the sorted `keys`, and where those that exist are."""
    keys, wanted = keys.combine_chunks(), wanted.combine_chunks()
    places = pc.search_sorted(keys, wanted).cast(pa.int64())
    if not len(keys):
        return places, places[:0]
    nearest = keys.take(pc.min_element_wise(places, len(keys) - 1))
    return places, places.filter(pc.equal(nearest, wanted))


def _take(rows: pa.Table, indices: pa.Array) -> pa.Table:
    """Take rows without copying empty columns, which most of an unfetched URL's are."""
    columns = [
        pa.nulls(len(indices), column.type)
        if column.null_count == len(column)
        else column.take(indices)
        for column in rows.columns
    ]
    return pa.table(columns, schema=rows.schema)


def first_of_each(key: str, rows: pa.RecordBatchReader) -> pa.RecordBatchReader:
    """Keep the first row for each value of `key`, from a stream that is sorted by it."""

    def batches() -> Iterator[pa.RecordBatch]:
        previous = pa.array([""])
        for batch in rows:
            if len(batch):
                keys = batch[key]
                yield batch.filter(pc.not_equal(keys, pa.concat_arrays([previous, keys[:-1]])))
                previous = keys[-1:]

    return pa.RecordBatchReader.from_batches(rows.schema, batches())


# From a range's old rows and its changes to its new rows, in key order. None means "as before".
Merge = Callable[[pa.Table, pa.Table], pa.Table | None]


@dataclass(frozen=True, slots=True)
class _Piece:
    """The part of one file from `start` up to `end`; None is the file's own edge."""

    file: TableFile
    changes: pa.Table
    start: Key | None
    end: Key | None


@dataclass(frozen=True, slots=True)
class Upsert:
    """A merge in SQL. The query makes whole rows from its two arguments, `old` and `changes`.

    `old` has the stored rows of the keys in `changes`. The results replace or join them.

    Rows that need few columns are cheaper with a query of their own, each for other keys: `added`
    for new rows, and `updated` for the `url` and some columns of stored ones.
    """

    query: str
    added: str | None = None
    updated: str | None = None


class _Job(NamedTuple):
    kind: TableKind
    merge: Merge | Upsert
    change: Change


def rewrite(
    writer: Writer,
    kind: TableKind,
    changes: pa.RecordBatchReader,
    merge: Merge | Upsert,
    *,
    also: Collection[str] = (),
    at: float | None = None,
) -> None:
    """Merge `changes`, sorted by the table's key, into the writer's next version of a table.

    `merge` must be picklable. It also sees the files named in `also`, changed or not. `at` is the
    time from which the change counts, by default now.
    """
    table = writer.table(kind)
    pieces = (
        piece if len(piece.changes) or piece.start or piece.file.name in also else piece.file
        for piece in _pieces(table, changes)
    )
    job = _Job(kind, merge, Change(writer.next_version, at or time.time()))
    run = _merge_elsewhere if writer.executor else _merge_here
    writer.set_files(kind, run(writer, job, pieces))


def _merge_here(writer: Writer, job: _Job, pieces: Iterable[_Piece | TableFile]) -> list[TableFile]:
    threads = writer.settings.run.worker_count
    merge = _merge_function(writer, job)
    files: list[TableFile] = []
    running: deque[Future[list[TableFile]]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for piece in pieces:
            if isinstance(piece, _Piece):
                running.append(pool.submit(_merge_piece, writer.table(job.kind), piece, merge))
            else:
                running.append(pool.submit(list, [piece]))
            while len(running) > threads:
                files += running.popleft().result()
        return files + [file for future in running for file in future.result()]
    finally:
        pool.shutdown(cancel_futures=True)


def _merge_elsewhere(
    writer: Writer, job: _Job, pieces: Iterable[_Piece | TableFile]
) -> list[TableFile]:
    """Have the executor merge the pieces. Their changes reach its workers through the store."""
    layout: list[TableFile | None] = []
    parts = []
    for piece in pieces:
        layout.append(None if isinstance(piece, _Piece) else piece)
        if isinstance(piece, _Piece):
            path = f"{SCRATCH}/{unique_name()}.parquet"
            write_parquet(writer.store, path, piece.changes)
            parts.append(partial(_merge_stored, job, replace(piece, changes=None), path))
    assert writer.executor
    merged = iter(writer.executor.spread(writer, parts))
    return [file for kept in layout for file in ([kept] if kept else next(merged))]


def _merge_stored(job: _Job, piece: _Piece, path: str, writer: Writer) -> list[TableFile]:
    return _merge_here(writer, job, [replace(piece, changes=read_parquet(writer.store, path))])


def _merge_function(writer: Writer, job: _Job) -> Merge:
    """The job's merge, followed by the step in which the table derives its own columns."""
    kind, merge = job.kind, job.merge
    if isinstance(merge, Upsert):
        merge = partial(_upsert, writer.merge_engine(), kind, merge)
    if not (derive := kind.derive):
        return merge
    engine, committed = writer.merge_engine(), writer.committed(kind)

    def merge_and_derive(old: pa.Table, changes: pa.Table) -> pa.Table | None:
        if (rows := merge(old, changes)) is None:
            return None
        with engine.session() as sql:
            return derive(sql, committed, job.change, old, rows)

    return merge_and_derive


def _upsert(
    engine: Sql, kind: TableKind, upsert: Upsert, old: pa.Table, changes: pa.Table
) -> pa.Table | None:
    key = kind.key[0]
    with engine.session() as sql:
        sql.bind(rows_with_keys(old, key, changes[key]), "old")
        sql.bind(changes, "changes")
        queries = filter(None, [upsert.query, upsert.added])
        rows = pa.concat_tables(conformed(sql.table(query), kind.schema) for query in queries)
        if upsert.updated and len(updated := sql.table(upsert.updated)):
            old = set_columns(old, updated)
            if not len(rows):
                return old
    return replace_rows(kind, old, sorted_as(rows, key, changes[key]))


def _pieces(table: Table, changes: pa.RecordBatchReader) -> Iterator[_Piece]:
    kind = table.kind
    stream = iter(changes)
    pending = changes.schema.empty_table()
    for index, file in enumerate(table.files):
        next_file = table.files[index + 1].first if index + 1 < len(table.files) else None
        start = None
        while True:
            while len(pending) <= kind.file_rows and (batch := next(stream, None)) is not None:
                pending = pa.concat_tables([pending, pa.Table.from_batches([batch])])
            count = _position(kind, pending, next_file, default=len(pending))
            end = kind.key_at(pending, kind.file_rows) if count > kind.file_rows else None
            count = min(count, kind.file_rows)
            yield _Piece(file, pending.slice(0, count), start, end)
            pending, start = pending.slice(count), end
            if end is None:
                break


def _position(kind: TableKind, rows: pa.Table, key: Key | None, default: int) -> int:
    if key is None:
        return default
    return bisect_left(range(len(rows)), key, key=lambda index: kind.key_at(rows, index))


def _merge_piece(table: Table, piece: _Piece, merge: Merge) -> list[TableFile]:
    kind = table.kind
    old = read_parquet(table.store, table.path(piece.file))
    first = _position(kind, old, piece.start, default=0)
    old = old.slice(first, _position(kind, old, piece.end, default=len(old)) - first)
    rows = merge(old, piece.changes)
    if rows is None or rows.equals(old):
        if piece.start is None and piece.end is None:
            return [piece.file]
        rows = old
    if not len(rows):
        return []
    files = math.ceil(max(len(rows) / kind.file_rows, rows.nbytes / kind.file_bytes))
    size = math.ceil(len(rows) / files)
    return [
        write_table_file(table.store, kind, rows.slice(offset, size))
        for offset in range(0, len(rows), size)
    ]

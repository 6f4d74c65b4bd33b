"""Folds a sorted stream of changes into a database, one file's range at a time.

Memory is bounded by the size of a file, and files that no change touches are not read.
"""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy.storage.parquet import read_parquet
from nutchpy.storage.state import TableFile
from nutchpy.storage.tables import Key, Table, TableKind, write_table_file
from nutchpy.storage.versions import Writer

# From a range's old rows and its changes to its new rows, in key order. None means "as before".
Merge = Callable[[pa.Table, pa.Table], pa.Table | None]


@dataclass(frozen=True, slots=True)
class _Piece:
    """The part of one file from `start` up to `end`; None is the file's own edge."""

    file: TableFile
    changes: pa.Table
    start: Key | None
    end: Key | None


def rewrite(
    writer: Writer,
    kind: TableKind,
    changes: pa.RecordBatchReader,
    merge: Merge,
    *,
    also: Collection[str] = (),
) -> None:
    """Put a table's next version in the writer's state. Files named in `also` count as touched."""
    table = writer.table(kind)
    threads = writer.settings.run.worker_count
    files: list[TableFile] = []
    running: deque[Future[list[TableFile]]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for piece in _pieces(table, changes):
            if len(piece.changes) or piece.start or piece.file.name in also:
                running.append(pool.submit(_merge_piece, table, piece, merge))
            else:
                running.append(pool.submit(list, [piece.file]))
            while len(running) > threads:
                files += running.popleft().result()
        for future in running:
            files += future.result()
    finally:
        pool.shutdown(cancel_futures=True)
    empty = [] if files else [write_table_file(table.store, kind, kind.schema.empty_table())]
    writer.state.tables[kind.name] = files or empty


def upsert(writer: Writer, kind: TableKind, query: str) -> Merge:
    """A merge whose query makes whole rows from `old` and `changes`; they replace or join `old`."""
    engine = writer.merge_engine()
    key = kind.key[0]

    def merge(old: pa.Table, changes: pa.Table) -> pa.Table | None:
        with engine.session() as sql:
            sql.bind("old", _take(old, _locate(old[key], changes[key])[1]))
            sql.bind("changes", changes)
            rows = sql.table(f"FROM ({query}) ORDER BY {key}")
        return replace_rows(kind, old, rows)

    return merge


def replace_rows(kind: TableKind, old: pa.Table, rows: pa.Table) -> pa.Table | None:
    """`old` with sorted `rows` in place of those of the same key. Columns left out are null."""
    if not len(rows):
        return None
    columns = [
        rows[field.name].cast(field.type)
        if field.name in rows.schema.names
        else pa.nulls(len(rows), field.type)
        for field in kind.schema
    ]
    rows = pa.table(columns, schema=kind.schema)
    if not len(old):
        return rows
    # Both are sorted, so integer places give the merged order, with no sorting of strings.
    places, replaced = _locate(old[kind.key[0]], rows[kind.key[0]])
    old_places = pa.arange(0, len(old))
    order = pc.sort_indices(pa.concat_arrays([places, old_places]))
    order = order.filter(pc.invert(pc.is_in(order, pc.add(replaced, len(rows)))))
    return _take(pa.concat_tables([rows, old]), order)


def set_columns(old: pa.Table, changes: pa.Table) -> pa.Table:
    """A merge that gives rows of `old` the values in `changes`, all of whose `url`s it has."""
    is_changed = is_among(old["url"], changes["url"].combine_chunks())
    new_places = pa.arange(len(old), len(old) + len(changes))
    places = pc.replace_with_mask(pa.arange(0, len(old)), is_changed, new_places)
    for name in changes.schema.names[1:]:
        values = old[name].chunks + changes[name].cast(old[name].type).chunks
        column = pa.chunked_array(values, old[name].type).take(places)
        old = old.set_column(old.schema.get_field_index(name), name, column)
    return old


def is_among(values: pa.ChunkedArray, sorted_keys: pa.Array) -> pa.Array:
    """As `is_in`, which would hash all the keys again with every call."""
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
    """Most columns of unfetched URLs hold nothing, and need no copying."""
    columns = [
        pa.nulls(len(indices), column.type)
        if column.null_count == len(column)
        else column.take(indices)
        for column in rows.columns
    ]
    return pa.table(columns, schema=rows.schema)


def first_of_each(key: str, rows: pa.RecordBatchReader) -> pa.RecordBatchReader:
    """Of a stream sorted by `key`, the first row for each value."""

    def batches() -> Iterator[pa.RecordBatch]:
        previous = pa.array([""])
        for batch in rows:
            if len(batch):
                keys = batch[key]
                yield batch.filter(pc.not_equal(keys, pa.concat_arrays([previous, keys[:-1]])))
                previous = keys[-1:]

    return pa.RecordBatchReader.from_batches(rows.schema, batches())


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
    size = math.ceil(len(rows) / math.ceil(len(rows) / kind.file_rows))
    return [
        write_table_file(table.store, kind, rows.slice(offset, size))
        for offset in range(0, len(rows), size)
    ]

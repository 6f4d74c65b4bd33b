"""Joining rows that are sorted by the same key, with no sorting of strings."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy.schemas import conformed
from nutchpy.storage.tables import TableKind


def rows_with_keys(rows: pa.Table, key: str, wanted: pa.ChunkedArray) -> pa.Table:
    return _take(rows, _locate(rows[key], wanted)[1])


def sorted_as(rows: pa.Table, key: str, keys: pa.ChunkedArray) -> pa.Table:
    """`keys` are sorted, and hold all of theirs. DuckDB would carry every column through a sort."""
    return _take(rows, pc.sort_indices(pc.index_in(rows[key], keys)))


def replace_rows(kind: TableKind, old: pa.Table, rows: pa.Table) -> pa.Table | None:
    """`old` with sorted `rows` in place of those of the same key. Columns left out are null."""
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

"""The records of an extracted list, one row each."""

from collections.abc import Iterator
from itertools import product
from types import NoneType

import msgspec
import pyarrow as pa

from nutchpy import schemas
from nutchpy.db.pages import exported_pages
from nutchpy.errors import UsageError
from nutchpy.schemas import IS_JSON, PAGES, TEXT, Row, to_table
from nutchpy.storage.versions import Snapshot

_PAGE_COLUMNS = schemas.subset(PAGES, ["url", "fields"])


def read_records(snapshot: Snapshot, field: str) -> pa.RecordBatchReader:
    """Rows of `url` and each record's own fields. A list of plain values has one column for them.

    The pages are read twice, since a table needs its columns before its first row.
    """
    kinds: dict[str, set[type]] = {"url": {str}}
    known: set[str] = set()
    for rows in _rows(snapshot, field, known):
        for name, value in (item for row in rows for item in row.items()):
            kinds.setdefault(name, set()).add(type(value))
    if field not in known:
        advice = (
            f"Choose from: {', '.join(sorted(known))}."
            if known
            else (
                "Add it to extract.rules, then run `nutchpy parse --force` and `nutchpy updatedb`."
            )
        )
        raise UsageError(f"no page has an extracted field {field!r}. {advice}")
    schema = pa.schema([_column(name, found - {NoneType}) for name, found in kinds.items()])
    nested = [column.name for column in schema if column.metadata]

    def batches() -> Iterator[pa.RecordBatch]:
        for rows in _rows(snapshot, field, known):
            for row, name in product(rows, nested):
                row[name] = msgspec.json.encode(row.get(name))
            yield from to_table(rows, schema).to_batches() if rows else ()

    return pa.RecordBatchReader.from_batches(schema, batches())


def _rows(snapshot: Snapshot, field: str, known: set[str]) -> Iterator[list[Row]]:
    """Each batch's records. `known` gains the name of every field that is seen."""
    for batch in exported_pages(snapshot, _PAGE_COLUMNS):
        rows = []
        for page in batch.to_pylist():
            fields = msgspec.json.decode(page["fields"] or "{}")
            known.update(fields)
            found = fields.get(field)
            for item in found if isinstance(found, list) else [] if found is None else [found]:
                record = item if isinstance(item, dict) else {field: item}
                # A record's own `url` must not hide its page's.
                renamed = {
                    f"{field}_url" if name == "url" else name: value
                    for name, value in record.items()
                }
                rows.append({"url": page["url"]} | renamed)
        yield rows


def _column(name: str, kinds: set[type]) -> pa.Field:
    simple = ({str}, TEXT), ({int}, pa.int64()), ({int, float}, pa.float64()), ({bool}, pa.bool_())
    for allowed, arrow_type in simple:
        if kinds <= allowed:
            return pa.field(name, arrow_type)
    return pa.field(name, TEXT, metadata=IS_JSON)

"""Writing any stream of rows as JSON Lines, CSV, Parquet or an edge list."""

import csv
import gzip
import io
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import product
from typing import IO, Any, cast

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from nutchpy import schemas
from nutchpy.errors import UsageError
from nutchpy.storage.parquet import in_groups
from nutchpy.storage.store import unique_name

JSON = msgspec.json.Encoder(decimal_format="number", enc_hook=str)

_ROWS_AT_ONCE = 1024
_ROW_GROUP_BYTES = 64 * 1024**2
_GZIP_LEVEL = 4
_KNOWN_EXTENSIONS = "csv html json jsonl ods parquet pdf tsv warc xls xlsx xml".split()
_FORMULA = r"^ *[-=+@\t\r\n＝＋－＠]"


def python_rows(rows: pa.RecordBatchReader) -> Iterator[list[dict[str, Any]]]:
    maps = [field.name for field in rows.schema if pa.types.is_map(field.type)]
    for batch in rows:
        for start in range(0, len(batch), _ROWS_AT_ONCE):
            # Arrow's own `maps_as_pydicts` would make every column several times slower.
            try:
                some = batch.slice(start, _ROWS_AT_ONCE).to_pylist()
            except OverflowError as error:
                raise UsageError(f"a value cannot be shown ({error}). Cast it to TEXT.") from None
            for name, row in product(maps, some):
                row[name] = None if row[name] is None else dict(row[name])
            yield some


def write_jsonl(rows: pa.RecordBatchReader, out: IO[bytes]) -> int:
    count = 0
    for some in _json_rows(rows):
        out.write(JSON.encode_lines(some))
        count += len(some)
    return count


def write_json(rows: pa.RecordBatchReader, out: IO[bytes]) -> int:
    """One array."""
    count = 0
    out.write(b"[")
    for some in _json_rows(rows):
        if count:
            out.write(b",")
        out.write(JSON.encode(some)[1:-1])
        count += len(some)
    out.write(b"]\n")
    return count


def _json_rows(rows: pa.RecordBatchReader) -> Iterator[list[dict[str, Any]]]:
    nested = [field.name for field in rows.schema if field.metadata == schemas.IS_JSON]
    for some in python_rows(rows):
        for name, row in product(nested, some):
            texts = row[name]
            is_list = isinstance(texts, list)
            row[name] = list(map(msgspec.Raw, texts)) if is_list else msgspec.Raw(texts or "{}")
        yield some


def write_csv(rows: pa.RecordBatchReader, out: IO[bytes]) -> int:
    header, count = io.StringIO(), 0
    csv.writer(header).writerow(rows.schema.names)
    out.write(header.getvalue().encode())
    options = pyarrow.csv.WriteOptions(include_header=False, eol="\r\n")
    for batch in rows:
        lines = pa.BufferOutputStream()
        cells = [_cells(batch.select([index])) for index in range(batch.num_columns)]
        pyarrow.csv.write_csv(pa.table(cells, names=rows.schema.names), lines, options)
        out.write(lines.getvalue())
        count += len(batch)
    return count


def _cells(column: pa.RecordBatch) -> pa.Array:
    """Numbers, or text that no spreadsheet would run as a formula."""
    values = column[0]
    if (
        pa.types.is_integer(kind := values.type)
        or pa.types.is_floating(kind)
        or pa.types.is_decimal(kind)
    ):
        return values
    if not pa.types.is_string(kind):
        rows = python_rows(pa.Table.from_batches([column]).to_reader())
        items = [item for some in rows for row in some for item in row.values()]
        values = pa.array([None if item is None else as_text(item) for item in items], pa.string())
    is_formula = pc.match_substring_regex(values, _FORMULA)
    if not is_formula.true_count:
        return values
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", values, ""), values)


def write_parquet(rows: pa.RecordBatchReader, out: IO[bytes]) -> int:
    count = 0
    with pq.ParquetWriter(out, rows.schema, compression="zstd") as writer:
        for group in in_groups(rows, _ROW_GROUP_BYTES):
            writer.write_table(group)
            count += len(group)
    return count


def write_edges(rows: pa.RecordBatchReader, out: IO[bytes]) -> int:
    """Normalised URLs and hosts hold no white space and no `#`, so nothing needs quoting."""
    count = 0
    for batch in rows:
        lines = pc.binary_join_element_wise(batch["source"], batch["target"], "\t").to_pylist()
        out.write("".join(f"{line}\n" for line in lines).encode())
        count += len(batch)
    return count


WRITERS: dict[str, Callable[[pa.RecordBatchReader, IO[bytes]], int]] = {
    "jsonl": write_jsonl,
    "json": write_json,
    "csv": write_csv,
    "parquet": write_parquet,
    "edges": write_edges,
}


def format_of(path: str | None, choices: Collection[str], default: str) -> str:
    """What a file's name asks for."""
    extension = (path or "").lower().removesuffix(".gz").rpartition(".")[2]
    if extension in _KNOWN_EXTENSIONS and extension not in choices:
        raise UsageError(f"cannot write {path}. End its name with one of: {', '.join(choices)}.")
    return extension if extension in choices else default


def write_file(rows: pa.RecordBatchReader, format: str, path: str) -> int:
    with output_file(path) as file:
        if not path.lower().endswith(".gz"):
            return WRITERS[format](rows, file)
        with gzip.GzipFile("", "wb", _GZIP_LEVEL, file) as packed:
            return WRITERS[format](rows, cast(IO[bytes], packed))


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    text = JSON.encode(value).decode()
    return text.strip('"') if not isinstance(value, list | dict) else text


@contextmanager
def output_file(path: str) -> Iterator[IO[bytes]]:
    """An earlier file of that name is replaced only by a complete one."""
    if path.lower().startswith("s3://"):
        raise UsageError(
            "`output=` writes to this machine only. Name a local file, and upload that."
        )
    is_special = os.path.exists(path) and not os.path.isfile(path)  # a pipe or a device
    target = path if is_special else os.path.realpath(path)
    staged = path if is_special else f"{target}.{unique_name()}.tmp"
    try:
        file = open(staged, "wb")  # noqa: SIM115
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}. Choose another file.") from None
    try:
        with file:
            yield file
        if not is_special:
            os.replace(staged, target)
    finally:
        if not is_special:
            with suppress(FileNotFoundError):
                os.remove(staged)

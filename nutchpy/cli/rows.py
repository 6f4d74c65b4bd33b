"""Printing rows: a table for people, JSON Lines or CSV for programs."""

import math
from contextlib import nullcontext
from typing import Any

import pyarrow as pa
from rich.cells import cell_len

from nutchpy.cli.terminal import data_output, printable
from nutchpy.export.formats import JSON, WRITERS, as_text, output_file, python_rows, write_file

_CELL_WIDTH = 100
_VALUE_WIDTH = 2000


def print_rows(
    rows: pa.RecordBatchReader, format: str, path: str | None, columns: list[str] | None = None
) -> int:
    """`columns` are those that a table shows. Returns the number of rows."""
    if format != "table" and path:
        return write_file(rows, format, path)
    if format != "table":
        return WRITERS[format](rows, data_output(is_binary=format == "parquet"))
    with output_file(path) if path else nullcontext(data_output()) as out:
        count, names = 0, columns or rows.schema.names
        widths = [len(name) for name in names]
        for some in python_rows(rows):
            lines = [[_cell(row[name], _CELL_WIDTH, name) for name in names] for row in some]
            lines = lines if count else [names, *lines]
            widths = [
                max(width, *map(cell_len, cells))
                for width, *cells in zip(widths, *lines, strict=True)
            ]
            for line in lines:
                padded = [
                    cell + " " * (width - cell_len(cell))
                    for cell, width in zip(line, widths, strict=True)
                ]
                out.write("  ".join(padded).rstrip().encode() + b"\n")
            count += len(some)
        return count


def print_record(record: dict[str, Any], as_json: bool, width: int | None = _VALUE_WIDTH) -> None:
    """One row, a field a line. Values are cut at `width`."""
    if as_json:
        data_output().write(JSON.encode(record) + b"\n")
        return
    indent = max(map(len, record))
    for name, value in record.items():
        lines = [value]
        if isinstance(value, dict):
            lines = [f"{key}: {as_text(item)}" for key, item in value.items()]
        elif isinstance(value, list) and all(isinstance(item, str) for item in value):
            lines = value
        for index, line in enumerate(lines if value is not None else []):
            print(f"{'' if index else name:<{indent}}  {_cell(line, width, name)}")


def _cell(value: object, width: int | None, column: str) -> str:
    if value is None:
        return ""
    is_short = isinstance(value, float) and not 1e5 <= abs(value) < math.inf
    text = f"{value:.6g}" if is_short else as_text(value)
    if width and len(text) > width and column not in ("url", "source"):
        text = text[: width - 1] + "…"
    return printable(" ".join(text.split()))

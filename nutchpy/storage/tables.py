"""The databases: bounded Parquet files that cover consecutive ranges of one sorted key."""

import math
import tempfile
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa

from nutchpy.config.settings import RunSettings
from nutchpy.schemas import conformed
from nutchpy.storage.parquet import rows_where, write_parquet
from nutchpy.storage.sql import Sql, connect, literal
from nutchpy.storage.state import TableFile
from nutchpy.storage.store import Store, unique_name

Key = tuple[str, ...]
_RANGE_FILES = 4


@dataclass(frozen=True, slots=True)
class TableKind:
    """What a database declares about itself. The declarations are in `nutchpy.db`."""

    name: str
    schema: pa.Schema = field(compare=False)
    key: tuple[str, ...]
    file_rows: int
    file_bytes: float = math.inf
    # SQL for a column's value in rows that were stored before it existed, if that is not null.
    backfills: Mapping[str, str] = field(default_factory=dict, compare=False)
    # Sets the columns that follow from a change, after any merge. It takes a connection, the
    # table as last committed, the change, and one file's rows before and after the merge.
    derive: Callable[[Sql, Table, Change, pa.Table, pa.Table], pa.Table] | None = None

    def key_at(self, rows: pa.Table, index: int) -> Key:
        return tuple(rows[column][index].as_py() for column in self.key)


class Change(NamedTuple):
    """The version of the crawl that is being written, and the time that it counts from."""

    version: int
    at: float


@dataclass(frozen=True, slots=True)
class Table:
    """One version of a database's files."""

    store: Store
    kind: TableKind
    files: tuple[TableFile, ...]
    missing: tuple[str, ...] = ()  # the columns that were added since its files were written

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)

    def path(self, file: TableFile) -> str:
        return f"{self.kind.name}/data/{file.name}"

    @property
    def paths(self) -> list[str]:
        return [self.path(file) for file in self.files]

    def scan(self, sql: Sql, paths: Iterable[str] | None = None) -> str:
        """A relation over all its files, or some of them, with today's columns."""
        paths = self.paths if paths is None else paths
        if not self.missing:
            return sql.scan(paths)
        return self._backfilled(sql.scan(paths, self.kind.schema))

    def completed(self, rows: pa.Table) -> pa.Table:
        """Rows that were read from its files, with today's columns."""
        if not self.missing:
            return rows
        schema, key = self.kind.schema, ", ".join(self.kind.key)
        with closing(connect(self.store, RunSettings(), tempfile.gettempdir(), 0.2, 1)) as sql:
            filled = self._backfilled(sql.bind(conformed(rows, schema)))
            return sql.table(f"FROM {filled} ORDER BY {key}").cast(schema)

    def _backfilled(self, rows: str) -> str:
        values = [
            f"{value} AS {name}"
            for name, value in self.kind.backfills.items()
            if name in self.missing
        ]
        return f"(SELECT * REPLACE ({', '.join(values)}) FROM {rows})" if values else rows

    def paths_holding(self, sorted_keys: list[str]) -> list[str]:
        """The files that may hold any of these values of the first key column."""
        paths = []
        for file in self.files:
            index = bisect_right(sorted_keys, file.last[0]) if file.rows else 0
            if index and sorted_keys[index - 1] >= file.first[0]:
                paths.append(self.path(file))
        return paths

    def paths_between(self, first: str, last: str) -> list[str]:
        """The files that may hold a value of the first key column in this range."""
        return [
            self.path(file)
            for file in self.files
            if file.rows and file.first[0] <= last and file.last[0] >= first
        ]

    def rows_of(self, key: str) -> Iterator[pa.Table]:
        """The rows that have this value in the first key column."""
        found = rows_where(self.store, self.paths_holding([key]), self.kind.key[0], key)
        return map(self.completed, found)

    def row(self, key: str) -> dict[str, Any] | None:
        return next((rows.slice(0, 1).to_pylist()[0] for rows in self.rows_of(key)), None)

    def ranges(self, sql: Sql, near: str | None = None) -> Iterator[str]:
        """Relations over a few files at a time, which never part the rows of one `url`.

        With `near`, only those in which the `url`s of that relation would lie.
        """
        starts = sorted({"", *(file.first[0] for file in self.files[_RANGE_FILES::_RANGE_FILES])})
        wanted = _ranges_holding(sql, near, starts) if near else range(len(starts))
        for index in wanted:
            start, end = starts[index], starts[index + 1] if index + 1 < len(starts) else None
            paths = [
                self.path(file)
                for file in self.files
                if not file.rows or (file.last[0] >= start and (not end or file.first[0] < end))
            ]
            below = f"AND url < {literal(end)}" if end else ""
            yield f"(FROM {self.scan(sql, paths)} WHERE url >= {literal(start)} {below})"

    def scan_near(self, sql: Sql, urls: str) -> str:
        """A relation over just the files in which the `url`s of a relation would lie."""
        starts = ["", *(file.first[0] for file in self.files[1:])]
        found = _ranges_holding(sql, urls, starts) or [0]
        return self.scan(sql, [self.path(self.files[index]) for index in found])


def _ranges_holding(sql: Sql, urls: str, starts: list[str]) -> list[int]:
    if len(starts) == 1:
        return [0]
    ranges = sql.bind(pa.table({"start": starts, "number": pa.arange(0, len(starts))}))
    found = sql.rows(f"SELECT DISTINCT number FROM {urls} u ASOF JOIN {ranges} ON u.url >= start")
    return sorted(number for (number,) in found)


def write_table_file(store: Store, kind: TableKind, rows: pa.Table) -> TableFile:
    name = f"{unique_name()}.parquet"
    write_parquet(store, f"{kind.name}/data/{name}", rows)
    if not len(rows):
        return TableFile(name, 0, (), ())
    return TableFile(name, len(rows), kind.key_at(rows, 0), kind.key_at(rows, len(rows) - 1))

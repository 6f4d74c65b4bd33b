"""The databases: bounded Parquet files that cover consecutive ranges of one sorted key."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from nutchpy import schemas
from nutchpy.storage.parquet import rows_where, write_parquet
from nutchpy.storage.sql import Sql, literal
from nutchpy.storage.state import TableFile
from nutchpy.storage.store import Store, unique_name

Key = tuple[str, ...]
_RANGE_FILES = 4


@dataclass(frozen=True, slots=True)
class TableKind:
    name: str
    schema: pa.Schema = field(compare=False)
    key: tuple[str, ...]
    file_rows: int

    def key_at(self, rows: pa.Table, index: int) -> Key:
        return tuple(rows[column][index].as_py() for column in self.key)


CRAWLDB = TableKind("crawldb", schemas.CRAWLDB, ("url",), file_rows=131_072)
LINKDB = TableKind("linkdb", schemas.LINKDB, ("url", "source"), file_rows=262_144)
HOSTDB = TableKind("hostdb", schemas.HOSTDB, ("host",), file_rows=4096)
FORGOTTEN = TableKind("crawldb/forgotten", schemas.FORGOTTEN, ("url",), file_rows=131_072)
GIVEN_SITEMAPS = TableKind("crawldb/sitemaps", schemas.GIVEN_SITEMAPS, ("url",), file_rows=131_072)
TABLES = (CRAWLDB, LINKDB, HOSTDB, FORGOTTEN, GIVEN_SITEMAPS)


@dataclass(frozen=True, slots=True)
class Table:
    store: Store
    kind: TableKind
    files: tuple[TableFile, ...]

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)

    def path(self, file: TableFile) -> str:
        return f"{self.kind.name}/data/{file.name}"

    @property
    def paths(self) -> list[str]:
        return [self.path(file) for file in self.files]

    def scan(self, sql: Sql) -> str:
        return sql.scan(self.paths)

    def paths_holding(self, sorted_keys: list[str]) -> list[str]:
        """The files that may hold any of these values of the first key column."""
        paths = []
        for file in self.files:
            index = bisect_right(sorted_keys, file.last[0]) if file.rows else 0
            if index and sorted_keys[index - 1] >= file.first[0]:
                paths.append(self.path(file))
        return paths

    def rows_of(self, key: str) -> Iterator[pa.Table]:
        """Those with this value in the first key column."""
        return rows_where(self.store, self.paths_holding([key]), self.kind.key[0], key)

    def row(self, key: str) -> dict[str, Any] | None:
        return next((rows.slice(0, 1).to_pylist()[0] for rows in self.rows_of(key)), None)

    def ranges(self, sql: Sql, near: str | None = None) -> Iterator[str]:
        """FROM clauses over a few files at a time, which never part the rows of one `url`.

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
            yield f"(FROM {sql.scan(paths)} WHERE url >= {literal(start)} {below})"

    def scan_near(self, sql: Sql, urls: str) -> str:
        """A FROM clause over just the files in which the `url`s of a relation would lie."""
        starts = ["", *(file.first[0] for file in self.files[1:])]
        found = _ranges_holding(sql, urls, starts) or [0]
        return sql.scan(self.path(self.files[index]) for index in found)


def _ranges_holding(sql: Sql, urls: str, starts: list[str]) -> list[int]:
    if len(starts) == 1:
        return [0]
    sql.bind("starts", pa.table({"start": starts, "number": pa.arange(0, len(starts))}))
    found = sql.rows(f"SELECT DISTINCT number FROM {urls} u ASOF JOIN starts ON u.url >= start")
    return sorted(number for (number,) in found)


def write_table_file(store: Store, kind: TableKind, rows: pa.Table) -> TableFile:
    name = f"{unique_name()}.parquet"
    write_parquet(store, f"{kind.name}/data/{name}", rows)
    if not len(rows):
        return TableFile(name, 0, (), ())
    return TableFile(name, len(rows), kind.key_at(rows, 0), kind.key_at(rows, len(rows) - 1))

"""sql: a user's query over views of the crawl."""

import re
from collections.abc import Iterator
from itertools import count

import duckdb
import pyarrow as pa

from nutchpy.db.catalog import TABLES
from nutchpy.db.pages import pages_view
from nutchpy.errors import UsageError
from nutchpy.storage.segment import scan_segments
from nutchpy.storage.sql import Sql
from nutchpy.storage.versions import Snapshot
from nutchpy.tools.runs import read_runs

VIEWS = ("crawldb", "linkdb", "hostdb", "fetches", "pages", "runs")

_EXPLAIN = re.compile(r"\A\s*explain\s+(analy[sz]e\s+)?", re.IGNORECASE)


def query(snapshot: Snapshot, text: str) -> Iterator[pa.RecordBatch]:
    """The first batch is empty, and tells the columns."""
    with snapshot.sql() as sql:
        try:
            _require_reading(sql, text)
            # Each view of segments costs a look at them all.
            for name in [name for name in VIEWS if name in text.lower()] or VIEWS:
                sql.run(f"CREATE TEMP VIEW {name} AS FROM {_view(snapshot, sql, name)}")
            rows = sql.stream(text) if _EXPLAIN.match(text) else sql.plain_stream(text)
            names = _distinct(rows.schema.names)
            yield pa.RecordBatch.from_pylist([], rows.schema).rename_columns(names)
            yield from (batch.rename_columns(names) for batch in rows)
        except duckdb.OutOfMemoryException, duckdb.InterruptException:
            raise
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            # DuckDB has the same types for a file that the query names and one of the crawl's.
            if snapshot.store.root in str(error):
                raise
            raise UsageError(f"fix the query. {error}\nThe views are {', '.join(VIEWS)}.") from None


def _require_reading(sql: Sql, text: str) -> None:
    kinds = sql.kinds_of(_EXPLAIN.sub("", text))
    is_pivot = kinds == ["MULTI"] and re.match(r"(?i)[\s(]*(pivot|select|from|with)\b", text)
    if kinds != ["SELECT"] and not is_pivot:
        raise UsageError(
            "sql takes one query that only reads, such as: SELECT status, count(*) FROM crawldb "
            "GROUP BY 1. To save its result use -o FILE; to change the crawl, forget or retry."
        )


def _view(snapshot: Snapshot, sql: Sql, name: str) -> str:
    if name == "fetches":
        return scan_segments(sql, snapshot.segments(), "crawl_fetch")
    if name == "runs":
        return sql.bind(read_runs(snapshot.store))
    if name == "pages":
        return pages_view(snapshot, sql)
    return snapshot.table(next(kind for kind in TABLES if kind.name == name)).scan(sql)


def _distinct(names: list[str]) -> list[str]:
    """A row of JSON cannot have the same name twice."""
    distinct: list[str] = []
    for name in names:
        numbered = (f"{name}_{number}" for number in count(1))
        free = (other for other in numbered if other not in names + distinct)
        distinct.append(next(free) if name in distinct else name)
    return distinct

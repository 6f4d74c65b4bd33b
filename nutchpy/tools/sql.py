"""sql: a user's query over views of the crawl."""

import re
from collections.abc import Iterator
from itertools import count

import duckdb
import pyarrow as pa

from nutchpy import schemas
from nutchpy.db.crawldb.status import EXPORTED
from nutchpy.errors import UsageError
from nutchpy.storage.segment import scan_segments
from nutchpy.storage.sql import Sql
from nutchpy.storage.tables import CRAWLDB, HOSTDB, LINKDB
from nutchpy.storage.versions import Snapshot

VIEWS = ("crawldb", "linkdb", "hostdb", "fetches", "pages")

_EXPLAIN = re.compile(r"\A\s*explain\s+(analy[sz]e\s+)?", re.IGNORECASE)


def query(snapshot: Snapshot, text: str) -> Iterator[pa.RecordBatch]:
    """The first batch is empty, and tells the columns."""
    with snapshot.sql() as sql:
        try:
            _require_reading(sql, text)
            # Each view of segments costs a look at them all.
            for name in [name for name in VIEWS if name in text.lower()] or VIEWS:
                sql.run(f"CREATE TEMP VIEW {name} AS {_view(snapshot, sql, name)}")
            rows = sql.stream(text) if _EXPLAIN.match(text) else sql.plain_stream(text)
            names = _distinct(rows.schema.names)
            yield pa.RecordBatch.from_pylist([], rows.schema).rename_columns(names)
            yield from (batch.rename_columns(names) for batch in rows)
        except (duckdb.OutOfMemoryException, duckdb.InterruptException):
            raise
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            if snapshot.store.root in str(error):  # about the crawl's files, not about the query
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
    def part(name: str) -> str:
        if segments := [segment for segment in snapshot.segments() if segment.files(name)]:
            return scan_segments(sql, segments, name)
        sql.bind(f"no_{name}", schemas.SEGMENT_PARTS[name].empty_table())
        return f"(SELECT *, '' AS segment FROM no_{name})"

    if name == "fetches":
        return f"FROM {part('crawl_fetch')}"
    if name != "pages":
        kind = next(kind for kind in (CRAWLDB, LINKDB, HOSTDB) if kind.name == name)
        return f"FROM {snapshot.table(kind).scan(sql)}"
    return f"""
        SELECT url, host, title, text, description, language, content_type, c.fetched_at, digest,
               score, link_rank, c.relevance, depth, metadata, headings, json_ld, fields, outlinks
        FROM (SELECT url, host, settled_at AS fetched_at, signature AS digest, score, link_rank,
                     relevance, depth, metadata, content_segment AS segment
              FROM {snapshot.table(CRAWLDB).scan(sql)} WHERE {EXPORTED}) c
        JOIN {part("parse_data")} USING (url, segment)
        JOIN {part("parse_text")} USING (url, segment)"""


def _distinct(names: list[str]) -> list[str]:
    """A row of JSON cannot have the same name twice."""
    distinct: list[str] = []
    for name in names:
        numbered = (f"{name}_{number}" for number in count(1))
        free = (other for other in numbered if other not in names + distinct)
        distinct.append(next(free) if name in distinct else name)
    return distinct

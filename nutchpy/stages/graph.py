"""readlinkdb --graph: the links between pages, or between hosts, as edges."""

from collections.abc import Iterator

import pyarrow as pa

from nutchpy import schemas
from nutchpy.errors import UsageError
from nutchpy.storage.linkdb import IS_EDGE
from nutchpy.storage.sql import Sql
from nutchpy.storage.tables import LINKDB
from nutchpy.storage.versions import Snapshot

EDGES = pa.schema({"source": schemas.TEXT, "target": schemas.TEXT, "weight": pa.int64()})
_MAY_LEAVE_HOST = "authority_of(source) <> authority_of(url)"


def graph(snapshot: Snapshot, level: str) -> Iterator[pa.RecordBatch]:
    """The weight of an edge between hosts counts the pairs of pages behind it."""
    if level not in ("page", "host"):
        raise UsageError(f"there is no graph {level!r}. Choose page or host.")
    with snapshot.sql() as sql:
        # Most links stay on their host, and are cheap to leave out early.
        counts = IS_EDGE if level == "page" else f"{IS_EDGE} AND {_MAY_LEAVE_HOST}"
        ranges = snapshot.table(LINKDB).ranges(sql)
        pairs = [f"(SELECT DISTINCT source, url FROM {links} WHERE {counts})" for links in ranges]
        queries = [
            f"SELECT source, url AS target, 1 AS weight FROM {some} ORDER BY 2, 1" for some in pairs
        ]
        for query in queries if level == "page" else [_between_hosts(sql, pairs)]:
            for batch in sql.stream(query):
                yield batch.cast(EDGES)


def _between_hosts(sql: Sql, pairs: list[str]) -> str:
    sql.run("CREATE TEMP TABLE edges (source TEXT, target TEXT, weight BIGINT)")
    for some in pairs:
        sql.run(f"""
            INSERT INTO edges SELECT site(source), site(target), weight FROM (
                SELECT host_of(source) AS source, host_of(url) AS target, count(*) AS weight
                FROM {some} GROUP BY 1, 2)""")
    return """
        SELECT source, target, sum(weight) AS weight FROM edges WHERE source <> target
        GROUP BY ALL ORDER BY ALL"""

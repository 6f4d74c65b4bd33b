"""readlinkdb --graph: the links between pages, or between hosts, as edges."""

from collections.abc import Iterator

import pyarrow as pa

from nutchpy import schemas
from nutchpy.errors import UsageError
from nutchpy.storage.linkdb import IS_EDGE
from nutchpy.storage.tables import LINKDB
from nutchpy.storage.versions import Snapshot

EDGES = pa.schema({"source": schemas.TEXT, "target": schemas.TEXT, "weight": pa.int64()})


def graph(snapshot: Snapshot, level: str) -> Iterator[pa.RecordBatch]:
    """The weight of an edge between hosts counts the pairs of pages behind it."""
    if level not in ("page", "host"):
        raise UsageError(f"there is no graph {level!r}. Choose page or host.")
    with snapshot.sql() as sql:
        pairs = [
            f"SELECT DISTINCT source, url AS target, 1 AS weight FROM {links} WHERE {IS_EDGE}"
            for links in snapshot.table(LINKDB).ranges(sql)
        ]
        queries = [f"{query} ORDER BY target, source" for query in pairs]
        if level == "host":
            sql.run("CREATE TEMP TABLE edges (source TEXT, target TEXT, weight BIGINT)")
            for query in pairs:
                sql.run(f"""
                    INSERT INTO edges
                    SELECT site(host_of(source)) AS a, site(host_of(target)) AS b, count(*)
                    FROM ({query}) GROUP BY a, b HAVING a <> b""")
            summed = "SELECT source, target, sum(weight) AS weight FROM edges GROUP BY ALL"
            queries = [f"{summed} ORDER BY ALL"]
        for query in queries:
            for batch in sql.stream(query):
                yield batch.cast(EDGES)

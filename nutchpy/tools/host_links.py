"""A readable part of the links between hosts: the most linked ones, or one with its neighbours."""

from nutchpy.db.linkdb import IS_EDGE, LINKDB
from nutchpy.reports import HostLinks
from nutchpy.storage.sql import Sql, literal
from nutchpy.storage.versions import Snapshot
from nutchpy.urls.normalize import site_named


def host_links(
    snapshot: Snapshot, host: str | None, containing: str, limit: int, offset: int
) -> HostLinks:
    own = literal(site_named(host) if host else "")
    with snapshot.sql() as sql:
        names, links = _between_hosts(snapshot, sql)
        if host:
            links = sql.temp(f"""
                SELECT l.* FROM {links} l, (SELECT min(id) AS id FROM {names} WHERE host = {own})
                WHERE id IN (source, target)""")
        hosts = sql.temp(f"""
            SELECT id, host, coalesce(inlinks, 0) AS inlinks, coalesce(outlinks, 0) AS outlinks
            FROM (SELECT target AS id, count(*) AS inlinks FROM {links} GROUP BY 1)
            FULL JOIN (SELECT source AS id, count(*) AS outlinks FROM {links} GROUP BY 1) USING (id)
            JOIN (SELECT DISTINCT id, host FROM {names}) USING (id)""")
        others = f"""(
            FROM {hosts} WHERE host <> {own} AND contains(host, lower({literal(containing)})))"""
        order = f"ORDER BY host <> {own}, inlinks + outlinks DESC, host"
        shown = sql.temp(f"""
            FROM {hosts} WHERE host = {own}
            UNION ALL (FROM {others} {order} LIMIT {limit} OFFSET {offset})""")
        return HostLinks(
            total=sql.count(others),
            rows=sql.table(f"SELECT host, inlinks, outlinks FROM {shown} {order}").to_pylist(),
            edges=sql.rows(f"""
                SELECT s.host, t.host, count(*) FROM {links}
                JOIN {shown} s ON s.id = source JOIN {shown} t ON t.id = target
                GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2"""),
        )


def _between_hosts(snapshot: Snapshot, sql: Sql) -> tuple[str, str]:
    """Relations of each `host` with an `id`, and of the ids of each link that leaves its host."""
    # The unnest keeps DuckDB from splitting each address once for the test and once for the result.
    ends = sql.temp(f"""
        FROM (SELECT unnest([{{source: string_split(source, '/')[3],
                               target: string_split(url, '/')[3]}}], recursive := true)
              FROM {snapshot.table(LINKDB).scan(sql)} WHERE {IS_EDGE})
        WHERE source <> target""")
    authorities = sql.temp(f"""
        SELECT name, host_of('x://' || name) AS host
        FROM (SELECT source AS name FROM {ends} UNION SELECT target FROM {ends})""")
    names = sql.temp(f"SELECT name, site(host) AS host, hash(site(host)) AS id FROM {authorities}")
    return names, sql.temp(f"""
        SELECT s.id AS source, t.id AS target FROM {ends} e
        JOIN {names} s ON s.name = e.source JOIN {names} t ON t.name = e.target
        WHERE s.id <> t.id""")

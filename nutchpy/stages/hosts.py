"""readhostdb: what the crawl knows of each host."""

import time
from collections.abc import Iterator

import pyarrow as pa

from nutchpy import schemas
from nutchpy.reports import HostDbStats
from nutchpy.seeds.lines import typed_url
from nutchpy.storage.crawldb import STATUSES
from nutchpy.storage.sql import literal
from nutchpy.storage.tables import CRAWLDB, HOSTDB
from nutchpy.storage.versions import Snapshot
from nutchpy.urls.hosts import host_of, site_of

_OWN = [field for field in schemas.HOSTDB if field.name not in ("robots", "revision")]
HOSTS = pa.schema([*_OWN, *((name, pa.int64()) for name in ("urls", *STATUSES))])


def hosts(snapshot: Snapshot, name: str | None) -> Iterator[pa.RecordBatch]:
    """Hosts that are only queued so far are listed too."""
    wanted = "true"
    if name is not None:
        site = site_of(host_of(typed_url(snapshot.settings, name)))
        wanted = f"host IN ({literal(site)}, {literal(f'www.{site}')})"
    counts = ", ".join(f"count_if(status = '{status}') AS {status}" for status in STATUSES)
    with snapshot.sql() as sql:
        for batch in sql.stream(f"""
            SELECT {", ".join(HOSTS.names)} FROM (
                FROM {snapshot.table(HOSTDB).scan(sql)} WHERE {wanted}
            ) FULL JOIN (
                SELECT site(host) AS host, count(*) AS urls, {counts}
                FROM {snapshot.table(CRAWLDB).scan(sql)} WHERE {wanted} GROUP BY 1
            ) USING (host) ORDER BY host"""):
            yield batch.cast(HOSTS)


def hostdb_stats(snapshot: Snapshot) -> HostDbStats:
    hostdb = snapshot.table(HOSTDB)
    with snapshot.sql() as sql:
        ((in_scope, delayed, requests, failures),) = sql.rows(f"""
            SELECT count(scope), count(crawl_delay), sum(requests), sum(failures)
            FROM {hostdb.scan(sql)}""")
        postponed = sql.counts(f"""
            SELECT postponed_reason, count(*) FROM {hostdb.scan(sql)}
            WHERE postponed_until > moment({time.time()}) GROUP BY 1""")
    return HostDbStats(
        hosts=hostdb.rows,
        in_scope=in_scope,
        with_crawl_delay=delayed,
        requests=requests or 0,
        failures=failures or 0,
        postponed=postponed,
    )

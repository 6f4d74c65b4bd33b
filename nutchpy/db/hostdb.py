"""The HostDB: which hosts are in scope, and what politeness must remember of each."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy import schemas
from nutchpy.clock import DAY, latest_plausible
from nutchpy.config.settings import MB, Settings
from nutchpy.reasons import TLS_FAILURES, Reason
from nutchpy.storage.journal import journals_in, read_journal
from nutchpy.storage.parquet import in_groups, read_parquet
from nutchpy.storage.rewrite import Upsert, first_of_each, replace_rows, rewrite
from nutchpy.storage.sql import Sql, one_of
from nutchpy.storage.tables import Table, TableKind
from nutchpy.storage.versions import Writer
from nutchpy.urls.scope import Scope

# Beside the HostDB rather than in a segment, so that a fetch of any segment finds them.
HOST_JOURNALS = "hostdb/journals"

MAX_PAUSE = 7 * DAY  # for an absurd Retry-After or Crawl-delay
_FILE_BYTES = 8 * MB  # a row may hold a robots.txt of half a megabyte

HOSTDB = TableKind(
    "hostdb",
    schemas.HOSTDB,
    ("host",),
    file_rows=4096,
    file_bytes=_FILE_BYTES,
    backfills={"updated_at": f"later(next_request, -{MAX_PAUSE})"},  # the earliest it can have been
)

# A new seed may be the cure for a host that could not be reached. A pause that it asked for stays.
_WAS_UNREACHED = (
    f"postponed_reason IN {one_of(Reason.DNS, Reason.REFUSED, Reason.UNREACHABLE, *TLS_FAILURES)}"
)
_SEED_HOSTS = f"""
    SELECT o.* REPLACE (
        'seed' AS scope, if({_WAS_UNREACHED}, NULL, postponed_until) AS postponed_until)
    FROM old o WHERE scope IS DISTINCT FROM 'seed' OR {_WAS_UNREACHED}
    UNION ALL BY NAME
    SELECT host, 'seed' AS scope, 0 AS revision, 0 AS requests, 0 AS failures, 0 AS postponements
    FROM changes ANTI JOIN old USING (host)"""


def seed_hosts(writer: Writer, sql: Sql, rows: str) -> None:
    """Bring the `host`s of a relation into scope."""
    hosts = sql.stream(f"SELECT DISTINCT site(host) AS host FROM {rows} ORDER BY 1")
    rewrite(writer, HOSTDB, hosts, Upsert(_SEED_HOSTS))


def is_postponed(now: float) -> str:
    """SQL for whether a host waits. A pause set by a clock that ran ahead does not count."""
    return f"(postponed_until > moment({now}) AND updated_at <= moment({latest_plausible()}))"


def load_scope(hostdb: Table, settings: Settings) -> Scope:
    sites = () if settings.scope.mode == "web" else sites_in_scope(hostdb)
    return Scope(settings, sites, folders_in_scope(hostdb, settings))


def folders_in_scope(hostdb: Table, settings: Settings) -> dict[str, tuple[str, ...]]:
    folders: dict[str, tuple[str, ...]] = {}
    for path in hostdb.paths if settings.scope.mode == "path" else ():
        for row in read_parquet(hostdb.store, path, ["host", "folders"]).drop_null().to_pylist():
            folders[row["host"]] = tuple(row["folders"])
    return folders


@lru_cache(maxsize=1)
def sites_in_scope(hostdb: Table) -> dict[str, str]:
    """The hosts in scope, each with how it got there: `seed` or `redirect`."""
    sites: dict[str, str] = {}
    for path in hostdb.paths:
        rows = read_parquet(hostdb.store, path, ["host", "scope"]).drop_null()
        sites.update(zip(rows["host"].to_pylist(), rows["scope"].to_pylist(), strict=True))
    return sites


def read_hosts(hostdb: Table, sites: list[str]) -> Iterator[dict[str, Any]]:
    wanted = pa.array(sites, schemas.TEXT)
    for path in hostdb.paths_holding(sorted(sites)):
        rows = hostdb.completed(read_parquet(hostdb.store, path))
        yield from rows.filter(pc.is_in(rows["host"], wanted)).to_pylist()


def absorb_host_journals(writer: Writer) -> list[str]:
    """Fold the journals into the writer's state. Remove the returned files after the commit."""
    paths = journals_in(writer.store, HOST_JOURNALS)
    for path in paths:
        for rows in in_groups(read_journal(writer.store, path, schemas.HOSTDB), _FILE_BYTES):
            rewrite(writer, HOSTDB, _newest_rows(rows).to_reader(), _merge_hosts)
    return paths


def _newest_rows(rows: pa.Table) -> pa.Table:
    """One row a host, sorted: its highest revision."""
    rows = rows.sort_by([("host", "ascending"), ("revision", "descending")])
    return first_of_each("host", rows.to_reader()).read_all()


def _merge_hosts(old: pa.Table, changes: pa.Table) -> pa.Table | None:
    # A host may have been seeded since a killed fetch wrote its row.
    known = old.filter(pc.is_in(old["host"], changes["host"]))
    places = pc.index_in(changes["host"], known["host"])
    changes = changes.set_column(
        1, "scope", pc.coalesce(known["scope"].take(places), changes["scope"])
    )
    changes = changes.drop_columns("folders").append_column(
        "folders", known["folders"].take(places)
    )
    return replace_rows(HOSTDB, old, _newest_rows(pa.concat_tables([known, changes])))

"""When a destination must get every page again, and clearing away what it should not have."""

import time
from functools import partial

from nutchpy.clock import as_datetime
from nutchpy.indexing.addresses import Address
from nutchpy.indexing.census import Census
from nutchpy.indexing.delivery import patiently
from nutchpy.indexing.destination import Destination
from nutchpy.indexing.ledger import Ledger, Standing
from nutchpy.storage.state import State
from nutchpy.storage.tables import CRAWLDB
from nutchpy.storage.versions import Snapshot

_HOSTS_AT_ONCE = 500  # Solr allows 1,024 clauses


def begin(
    address: Address,
    ledger: Ledger,
    destination: Destination,
    census: Census,
    state: State,
    full: bool,
) -> tuple[Standing, bool, list[str]]:
    """Where the destination stands, whether it is empty and so lacks everything, and notes."""
    standing = ledger.read()
    if standing and standing.crawl != state.id:
        standing, full = None, True  # the crawl was replaced, and its ledger was not
    if not standing or (full and not standing.clears_hosts):
        standing = _start_over(address, ledger, state, rebuilds=full, clears_hosts=full)
    if not destination.prepare():
        ledger.write(standing := Standing(address.name, state.id))
        return standing, True, []
    if standing.rebuild_began or (standing.synced <= state.version and census.agrees()):
        return standing, False, []
    standing = _start_over(address, ledger, state, rebuilds=True)
    note = (
        f"{address.name} was not as this crawl left it, so it was rebuilt: every page was "
        "sent again, and this crawl's other documents there are deleted."
    )
    return standing, not destination.prepare(), [note]


def _start_over(
    address: Address, ledger: Ledger, state: State, *, rebuilds: bool, clears_hosts: bool = False
) -> Standing:
    standing = Standing(address.name, state.id)
    if address.is_embedded:
        from nutchpy.indexing.embedded import empty_folder

        empty_folder(address.name)
    elif rebuilds:
        standing.rebuild_began, standing.clears_hosts = round(time.time(), 3), clears_hosts
    ledger.write(standing)
    return standing


def finish(
    snapshot: Snapshot, destination: Destination, standing: Standing, owed: list[str]
) -> tuple[Standing, int]:
    """Delete and count what a rebuild did not send. A refused page keeps its older copy."""
    done = Standing(standing.destination, standing.crawl, snapshot.state.version, owed)
    if not (rebuilt_at := standing.rebuild_began or standing.strays_before):
        return done, 0
    began, done.strays_before = as_datetime(rebuilt_at), rebuilt_at if owed else None

    def delete(field: str, values: list[str]) -> int:
        snapshot.store.require_lock()
        deleted = patiently(
            snapshot.settings.index, partial(destination.delete_older, field, values, began)
        )
        patiently(snapshot.settings.index, destination.commit)
        return deleted

    deleted = 0 if owed else delete("crawl_id", [standing.crawl])
    if standing.clears_hosts:
        with snapshot.sql() as sql:
            refused = f"EXCEPT SELECT host_of(url) FROM {sql.scan(owed)}" if owed else ""
            hosts = f"""
                SELECT DISTINCT host FROM {snapshot.table(CRAWLDB).scan(sql)}
                WHERE fetched_at IS NOT NULL {refused}"""
            for batch in sql.stream(hosts, _HOSTS_AT_ONCE):
                deleted += delete("host", batch["host"].to_pylist())
    return done, deleted

"""The record of runs: a row for each command that wrote, apart from all versions of the crawl.

A run writes a file of its own when it begins, and again when it ends. So one that was killed leaves
a row with no exit status, and `index` can run beside a crawl.
"""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy import schemas
from nutchpy.clock import DAY, micros
from nutchpy.db.crawldb.status import CRAWLDB, EXPORTED, WHY_NOT_EXPORTED
from nutchpy.errors import FAILED, INTERRUPTED, NEEDS_ATTENTION, NutchpyError
from nutchpy.reports import Counts
from nutchpy.schemas import PAGE_COUNTS, RUNS, Row
from nutchpy.storage.parquet import parquet_paths, read_parquet, write_parquet
from nutchpy.storage.state import latest_version
from nutchpy.storage.store import Store, unique_name
from nutchpy.storage.versions import Snapshot, Writer
from nutchpy.tools.attention import IS_FAILING

log = logging.getLogger(__name__)

_FOLDER = "crawldb/runs"
_MOST_FILES, _MOST_RUNS, _MOST_HOST_ROWS = 20, 20_000, 100


class Run:
    """`status` and `message` are for the command to set, if it ends otherwise than well."""

    def __init__(self, snapshot: Snapshot, command: str) -> None:
        self.status = 0
        self.message: str | None = None
        self._snapshot = snapshot
        self._began = time.time()
        self._row: Row = {"id": unique_name(), "command": command, "began": micros(self._began)}
        self._version = snapshot.state.version
        self._paths = set(snapshot.table(CRAWLDB).paths)
        # An updatedb applies what an earlier command fetched.
        fetches = [
            item.fetched_from for item in snapshot.state.segments.values() if not item.updated
        ]
        self._since = min([self._row["began"], *filter(None, fetches)]) / 1e6

    def alert(self, attention: list[str]) -> None:
        if attention:
            self.status, self.message = NEEDS_ATTENTION, "\n".join(attention)

    def count_pages(self) -> Counts:
        """What has become of pages since the run began. Only rewritten files can hold any."""
        if "hosts" in self._row:
            return {name: self._row[name] for name in PAGE_COUNTS}
        crawldb, since = self._snapshot.table(CRAWLDB), f"moment({self._since})"
        totals, hosts = Counter[str](), list[Row]()
        if paths := [path for path in crawldb.paths if path not in self._paths]:
            with self._snapshot.sql() as sql:
                for row in sql.each(f"""
                    SELECT host, outcome, reason, count(*) AS pages FROM (
                        SELECT host, coalesce(reason, {WHY_NOT_EXPORTED}) AS reason, CASE
                            WHEN changed_version > {self._version} THEN CASE
                                WHEN NOT {EXPORTED} THEN 'gone'
                                WHEN export_since >= {since} THEN 'new' ELSE 'changed' END
                            WHEN coalesce(fetched_at, next_fetch) < {since} THEN NULL
                            WHEN held_runs IS NOT NULL THEN 'held'
                            WHEN {IS_FAILING} THEN 'failed' END AS outcome
                        FROM {crawldb.scan(sql, paths)})
                    WHERE outcome IS NOT NULL GROUP BY ALL ORDER BY pages DESC, 1, 2, 3"""):
                    totals[row["outcome"]] += row["pages"]
                    hosts += [row] if len(hosts) < _MOST_HOST_ROWS else []
        self._row |= {"hosts": hosts} | {name: totals[name] for name in PAGE_COUNTS}
        return self.count_pages()

    def save(self, *, has_ended: bool) -> None:
        store, row = self._snapshot.store, self._row
        if has_ended:
            seconds = time.time() - self._began
            row = row | {"seconds": seconds, "exit_status": self.status, "message": self.message}
        if self._version or (has_ended and latest_version(store)):  # or there is no crawl
            write_parquet(store, f"{_FOLDER}/{row['id']}.parquet", schemas.to_table([row], RUNS))


@contextmanager
def recorded(snapshot: Snapshot, command: str) -> Iterator[Run]:
    run = Run(snapshot, command)
    if isinstance(snapshot, Writer):
        _compact(snapshot.store)
    # A full disk must not stop `prune`, nor a read-only crawl `index`.
    with suppress(OSError, NutchpyError):
        run.save(has_ended=False)
    try:
        yield run
        run.count_pages()
    except NutchpyError as error:
        run.status, run.message = error.exit_status, str(error)
        raise
    except BaseException as error:
        run.status = INTERRUPTED if isinstance(error, KeyboardInterrupt) else FAILED
        raise
    finally:
        with suppress(OSError, NutchpyError):
            run.save(has_ended=True)


def run_names(store: Store) -> list[str]:
    """They change with each new run, and are cheap to ask for."""
    return store.names(_FOLDER)


def read_runs(store: Store) -> pa.Table:
    """All runs, the newest first."""
    while True:
        with suppress(FileNotFoundError):  # a writer has just joined the files
            return _read(store, parquet_paths(store, _FOLDER))


def _read(store: Store, paths: list[str]) -> pa.Table:
    tables = [RUNS.empty_table()]
    for path in paths:
        try:
            tables.append(schemas.conformed(read_parquet(store, path), RUNS))
        except (OSError, pa.ArrowException) as error:
            if getattr(error, "errno", None):  # the system's trouble, which may pass
                raise
            log.warning("A record of runs is damaged, and is left out: %s", path)
    rows = pa.concat_tables(tables).sort_by([("began", "descending"), ("seconds", "ascending")])
    # A kill while files were joined leaves a run twice. One that has ended sorts first.
    firsts = {name: place for place, name in reversed(list(enumerate(rows["id"].to_pylist())))}
    return rows.take(pa.array(sorted(firsts.values()), pa.int64()))


def _compact(store: Store) -> None:
    """Join the files, but for those of runs that may still be going on."""
    names = store.names(_FOLDER)
    with suppress(OSError):
        for name in names:
            if name.endswith(".tmp"):  # of a run that was killed while it wrote
                store.remove(f"{_FOLDER}/{name}")
        if len(names) > _MOST_FILES:
            rows = read_runs(store)[:_MOST_RUNS]
            recent = rows.filter(pc.greater(rows["began"].cast("int64"), micros(time.time() - DAY)))
            open_ids = recent["id"].filter(recent["exit_status"].is_null()).to_pylist()
            write_parquet(store, f"{_FOLDER}/{unique_name()}.parquet", rows)
            for name in set(names) - {f"{name}.parquet" for name in open_ids[: _MOST_FILES // 2]}:
                store.remove(f"{_FOLDER}/{name}")

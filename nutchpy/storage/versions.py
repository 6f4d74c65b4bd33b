"""Reading one version of a crawl, and publishing the next."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any, Protocol

from nutchpy.config.settings import Settings
from nutchpy.errors import NutchpyError, StorageError, UsageError
from nutchpy.storage.formats import FORMAT
from nutchpy.storage.parquet import read_parquet
from nutchpy.storage.segment import Segment, SegmentFolder, next_segment_name
from nutchpy.storage.sql import Sql, connect
from nutchpy.storage.state import State, TableFile, latest_version, publish, read_state
from nutchpy.storage.store import WRITER_LOCK, Store, unique_name
from nutchpy.storage.sweep import mark_untidy, sweep, views_are_current
from nutchpy.storage.tables import Table, TableKind, write_table_file

log = logging.getLogger(__name__)

SCRATCH = "crawldb/scratch"

_REMEMBERED_SEGMENTS = 1000


class Executor(Protocol):
    """Runs work on tables in other processes, which see the same store."""

    @property
    def workers(self) -> int: ...

    def lead[T](self, snapshot: Snapshot, work: Callable[[Snapshot], T]) -> T:
        """Run a whole stage on one worker, which may `spread` its parts."""

    def spread[T](self, snapshot: Snapshot, parts: Sequence[Callable[[Any], T]]) -> list[T]:
        """Call each part with a copy of the snapshot."""


class Snapshot:
    """One version of a crawl, whose files stay while it is open."""

    def __init__(self, store: Store, state: State, settings: Settings) -> None:
        self.executor: Executor | None = None  # None does all work on tables here
        self.store = store
        self.state = state
        self.settings = settings
        self._engines: dict[str, Sql] = {}

    def table(self, kind: TableKind) -> Table:
        return _table(self.store, self.state, kind)

    def segments(self) -> list[Segment]:
        return [Segment(self.store, *item) for item in sorted(self.state.segments.items())]

    def waiting_for(self, stage: str) -> list[Segment]:
        return [segment for segment in self.segments() if stage in segment.state.waits_for()]

    def segment(self, reference: str) -> Segment:
        """Find a segment by its name, or by a path that ends in it."""
        name = os.path.basename(os.path.normpath(reference))
        if name not in self.state.segments:
            raise UsageError(
                f"{reference!r} is not a segment of the crawl in {self.store.root}. "
                "Check `directory=`, or list the segments with: nutchpy readseg"
            )
        return Segment(self.store, name, self.state.segments[name])

    def sql(self) -> AbstractContextManager[Sql]:
        return self._engine("tables", 0.35, self.settings.run.worker_count).session()

    def close(self) -> None:
        for engine in self._engines.values():
            engine.close()

    def _engine(self, purpose: str, memory_share: float, threads: int) -> Sql:
        if purpose not in self._engines:
            folder = self._spill_folder()
            self._engines[purpose] = connect(
                self.store, self.settings.run, folder, memory_share, threads
            )
        return self._engines[purpose]

    def _spill_folder(self) -> str:
        return tempfile.gettempdir()


class Writer(Snapshot):
    """The only writer of a crawl. Changes to `state` count once `commit` returns."""

    @property
    def next_version(self) -> int:
        return self.state.version + 1

    def committed(self, kind: TableKind) -> Table:
        """A table without the changes that the next commit will publish."""
        return _table(self.store, read_state(self.store, self.state.version), kind)

    def set_files(self, kind: TableKind, files: list[TableFile]) -> None:
        """A table always has a file, so that `current/*.parquet` matches something."""
        empty = kind.schema.empty_table()
        self.state.tables[kind.name] = files or [write_table_file(self.store, kind, empty)]

    def upgrade(self, kinds: Sequence[TableKind]) -> bool:
        """Give every table today's columns, in new files. Returns whether any lacked some.

        Segments stay as they are, since their columns are read by name.
        """
        columns = {kind.name: kind.schema.names for kind in kinds}
        if (self.state.format, self.state.columns) == (FORMAT, columns):
            return False
        for kind in kinds:
            if set(self.state.columns.get(kind.name, [])) - set(kind.schema.names):
                raise StorageError(
                    f"the crawl in {self.store.root} has columns that this nutchpy would lose. "
                    "Upgrade nutchpy."
                )
            if kind.name not in self.state.tables:
                self.set_files(kind, [])
            elif (table := self.table(kind)).missing:
                log.info("Adding %s to %s", ", ".join(table.missing), kind.name)
                stored = (read_parquet(self.store, path) for path in table.paths)
                files = [
                    write_table_file(self.store, kind, table.completed(rows)) for rows in stored
                ]
                self.set_files(kind, files)
        self.state.format, self.state.columns = FORMAT, columns
        return True

    def commit(self) -> None:
        self.state.version += 1
        publish(self.store, self.state)
        sweep(self.store, self.state)

    def new_segment(self) -> SegmentFolder:
        """Name a new segment. Its folder is swept away unless the next commit lists it."""
        self.state.last_segment = next_segment_name(self.store, self.state.last_segment)
        segment = SegmentFolder(self.store, self.state.last_segment)
        mark_untidy(segment)
        return segment

    def remove_segment(self, segment: Segment) -> None:
        mark_untidy(segment)
        del self.state.segments[segment.name]
        self.state.pruned_until = max(self.state.pruned_until, segment.state.fetched_until)
        self.state.removed[segment.name] = segment.state.fetched_until
        if len(self.state.removed) > _REMEMBERED_SEGMENTS:
            del self.state.removed[min(self.state.removed)]

    def merge_engine(self) -> Sql:
        """A connection for merging single files. The main one may be using all its memory for a
        sort.
        """
        return self._engine("files", memory_share=0.2, threads=1)  # its callers are many

    def _spill_folder(self) -> str:
        folder = self.store.local.location(SCRATCH)  # the temporary folder is often held in memory
        os.makedirs(folder, exist_ok=True)
        return folder


@contextmanager
def reading(store: Store, settings: Settings) -> Iterator[Snapshot]:
    """Open the newest version. Its files are pinned, so a writer may go on beside it."""
    with ExitStack() as stack:
        while True:
            version = _existing_version(store)
            stack.enter_context(store.pin(f"{version}-{unique_name()}"))
            if latest_version(store) == version:  # so the next sweep is sure to see the pin
                break
            stack.close()
        snapshot = Snapshot(store, read_state(store, version), settings)
        if not snapshot.state.tables:
            raise _no_crawl(store)
        stack.callback(snapshot.close)
        if not views_are_current(store, snapshot.state):
            with suppress(NutchpyError, OSError), writing(store, settings, ()):
                pass  # opening it for writing repairs what a crash left
        yield snapshot


@contextmanager
def writing(
    store: Store, settings: Settings, kinds: Sequence[TableKind], *, create: bool = False
) -> Iterator[Writer]:
    """Lock the crawl and tidy up after a crash. With `kinds`, first upgrade it to those tables."""
    if not create:
        _existing_version(store)
    with store.lock(
        WRITER_LOCK, f"the crawl in {store.root}", settings.run.lease
    ) as was_taken_over:
        version = latest_version(store)
        state = _start(store, kinds) if version is None else read_state(store, version)
        if was_taken_over:  # or its holder might yet commit the files that are now swept
            state.version += 1
            publish(store, state)
        _clear_scratch(store)
        for name in state.tables:
            store.drop_copied_view(f"{name}/current")
        sweep(store, state)
        _forget_removed_fetch_lists(store, state)
        writer = Writer(store, state, settings)
        try:
            if kinds and writer.upgrade(kinds):
                writer.commit()
            yield writer
        finally:
            writer.close()
            with suppress(OSError, NutchpyError):
                _clear_scratch(store)


def _table(store: Store, state: State, kind: TableKind) -> Table:
    stored = state.columns.get(kind.name, [])
    missing = tuple(name for name in kind.schema.names if name not in stored)
    return Table(store, kind, tuple(state.tables[kind.name]), missing)


def _clear_scratch(store: Store) -> None:
    for place in {store, store.local}:
        place.remove(SCRATCH)


def _existing_version(store: Store) -> int:
    if not (version := latest_version(store)):
        raise _no_crawl(store)
    return version


def _no_crawl(store: Store) -> UsageError:
    return UsageError(
        f"there is no crawl in {store.root}. Start one with `nutchpy crawl SEEDS` or "
        "`nutchpy inject SEEDS`, or name another with `directory=`."
    )


def _start(store: Store, kinds: Sequence[TableKind]) -> State:
    """Publish an empty version 0, which shows that the files beside it are ours to sweep."""
    for kind in kinds:
        if store.names(f"{kind.name}/data") or store.names(f"{kind.name}/current"):
            raise StorageError(
                f"{store.location(kind.name)} holds data, but {store.location('crawldb/commits')} "
                "is missing. Restore it, or use another --dir, or remove crawldb, linkdb, hostdb "
                "and segments to start afresh."
            )
    state = State(FORMAT, unique_name(), columns={})
    publish(store, state)
    return state


def _forget_removed_fetch_lists(store: Store, state: State) -> None:
    """Deleting a segment that nothing has absorbed abandons it: its URLs are due again."""
    for name, segment in list(state.segments.items()):
        if not (segment.updated or segment.inverted or store.exists(f"segments/{name}")):
            del state.segments[name]

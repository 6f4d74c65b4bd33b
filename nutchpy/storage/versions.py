"""Reading one version of a crawl, and publishing the next."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from nutchpy.config.settings import Settings
from nutchpy.errors import NutchpyError, StorageError, UsageError
from nutchpy.runtime.runner import Runner
from nutchpy.storage.locks import reader_pin, writer_lock
from nutchpy.storage.segment import Segment, SegmentFolder, next_segment_name
from nutchpy.storage.sql import Sql, connect
from nutchpy.storage.state import FORMAT, State, latest_version, publish, read_state
from nutchpy.storage.store import Store, unique_name
from nutchpy.storage.sweep import mark_untidy, sweep, views_are_current
from nutchpy.storage.tables import TABLES, Table, TableKind, write_table_file

SCRATCH = "crawldb/scratch"

_REMEMBERED_SEGMENTS = 1000


class Snapshot:
    """One version of a crawl, whose files stay while it is open."""

    def __init__(self, store: Store, state: State, settings: Settings) -> None:
        self.cluster: Runner | None = None  # which then does the work on tables
        self.store = store
        self.state = state
        self.settings = settings
        self._engines: dict[str, Sql] = {}

    def table(self, kind: TableKind) -> Table:
        return Table(self.store, kind, tuple(self.state.tables[kind.name]))

    def segments(self) -> list[Segment]:
        return [Segment(self.store, *item) for item in sorted(self.state.segments.items())]

    def waiting_for(self, stage: str) -> list[Segment]:
        return [segment for segment in self.segments() if stage in segment.state.waits_for()]

    def segment(self, reference: str) -> Segment:
        """By name, or by a path that ends in it."""
        name = os.path.basename(os.path.normpath(reference))
        if name not in self.state.segments:
            raise UsageError(
                f"{reference!r} is not a segment of the crawl in {self.store.root}. "
                "Check --dir, or list the segments with: nutchpy readseg"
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

    def commit(self) -> None:
        self.state.version += 1
        publish(self.store, self.state)
        sweep(self.store, self.state)

    def new_segment(self) -> SegmentFolder:
        """Its folder is swept away unless the next commit lists it."""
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
        """For single files, apart from `sql`, whose sort may be holding all of its memory."""
        return self._engine("files", memory_share=0.2, threads=1)  # its callers are many

    def _spill_folder(self) -> str:
        folder = self.store.local.location(SCRATCH)  # the temporary folder is often held in memory
        os.makedirs(folder, exist_ok=True)
        return folder


@contextmanager
def reading(store: Store, settings: Settings) -> Iterator[Snapshot]:
    with ExitStack() as stack:
        while True:
            version = _existing_version(store)
            stack.enter_context(reader_pin(store, version))
            if latest_version(store) == version:  # so the next sweep is sure to see the pin
                break
            stack.close()
        snapshot = Snapshot(store, read_state(store, version), settings)
        if not snapshot.state.tables:
            raise _no_crawl(store)
        stack.callback(snapshot.close)
        if not views_are_current(store, snapshot.state):
            with suppress(NutchpyError, OSError), writing(store, settings):
                pass  # opening it for writing repairs what a crash left
        yield snapshot


@contextmanager
def writing(store: Store, settings: Settings, *, create: bool = False) -> Iterator[Writer]:
    if not create:
        _existing_version(store)
    with writer_lock(store, settings.run.lease) as was_taken_over:
        version = latest_version(store)
        state = _start(store) if version is None else read_state(store, version)
        if was_taken_over:  # or its holder might yet commit the files that are now swept
            state.version += 1
            publish(store, state)
        _clear_scratch(store)
        if store.is_remote:  # views that came with a copy, and that S3 cannot keep current
            for kind in TABLES:
                store.remove(f"{kind.name}/current")
        sweep(store, state)
        _forget_removed_fetch_lists(store, state)
        writer = Writer(store, state, settings)
        try:
            if not state.tables:
                for kind in TABLES:
                    empty = kind.schema.empty_table()
                    state.tables[kind.name] = [write_table_file(store, kind, empty)]
                writer.commit()
            yield writer
        finally:
            writer.close()
            with suppress(OSError, NutchpyError):
                _clear_scratch(store)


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
        "`nutchpy inject SEEDS`, or name another with --dir."
    )


def _start(store: Store) -> State:
    """Version 0 holds nothing. It shows that the files beside it are ours to sweep."""
    for kind in TABLES:
        if store.names(f"{kind.name}/data") or store.names(f"{kind.name}/current"):
            raise StorageError(
                f"{store.location(kind.name)} holds data, but {store.location('crawldb/commits')} "
                "is missing. Restore it, or use another --dir, or remove crawldb, linkdb, hostdb "
                "and segments to start afresh."
            )
    state = State(FORMAT, unique_name())
    publish(store, state)
    return state


def _forget_removed_fetch_lists(store: Store, state: State) -> None:
    """Deleting a segment that nothing has absorbed abandons it: its URLs are due again."""
    for name, segment in list(state.segments.items()):
        if not (segment.updated or segment.inverted or store.exists(f"segments/{name}")):
            del state.segments[name]

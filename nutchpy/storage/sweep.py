"""Brings the directory in line with the newest commit. Safe to interrupt and to repeat."""

from contextlib import suppress

from nutchpy.errors import StorageError
from nutchpy.storage.segment import Segment, SegmentFolder, tidy_segment
from nutchpy.storage.state import COMMITS, State, read_state, record_path
from nutchpy.storage.store import Store

_UNTIDY = "crawldb/untidy"


def mark_untidy(segment: SegmentFolder) -> None:
    """Have the next sweep look at a segment. Call it before writing to one, since the sweep looks
    at no others.
    """
    segment.store.touch(f"{_UNTIDY}/{segment.name}")


def views_are_current(store: Store, state: State) -> bool:
    return all(
        store.shows(f"{table}/current", [file.name for file in files])
        for table, files in state.tables.items()
    )


def sweep(store: Store, state: State) -> None:
    """Remove the files that neither this version nor a pinned one needs, and refresh the views.

    Only the holder of the writer's lock may call this, and never while its tasks run.
    """
    older = []
    pinned = {int(name.partition("-")[0]) for name in store.pins()}
    for version in sorted(pinned - {state.version}):
        with suppress(StorageError):  # pinned too late: its reader will notice and move on
            older.append(read_state(store, version))
    for table, files in state.tables.items():
        store.show(f"{table}/current", f"{table}/data", [file.name for file in files])
        needed = {file.name for live in (*older, state) for file in live.tables.get(table, [])}
        for name in set(store.names(f"{table}/data")) - needed:
            store.remove(f"{table}/data/{name}")
    for name in store.names(_UNTIDY):
        _tidy(store, name, older, state)
    _blank_old_records(store, state.version, {live.version for live in older})


def _tidy(store: Store, name: str, older: list[State], state: State) -> None:
    versions = [
        Segment(store, name, live.segments[name])
        for live in (*older, state)
        if name in live.segments
    ]
    if not versions:
        store.remove(SegmentFolder(store, name).path())
    elif name in state.segments:
        with suppress(StorageError):  # never delete on the word of a damaged manifest
            tidy_segment(versions)
    if not older:
        store.remove(f"{_UNTIDY}/{name}")


def _blank_old_records(store: Store, newest: int, pinned: set[int]) -> None:
    """Old records keep their names, or a stale writer could publish under one."""
    for name in (names := set(store.names(COMMITS))):
        if name.endswith(".tmp"):
            store.remove(f"{COMMITS}/{name}")
    oldest_needed = min(pinned, default=newest)
    for version in range(oldest_needed - 1, 0, -1):
        if f"{version:012d}.json" not in names or not store.size(record_path(version)):
            break
        store.blank(record_path(version))

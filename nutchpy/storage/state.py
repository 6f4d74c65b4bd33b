"""Commit records: each says which files make up one version of the whole crawl."""

from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from nutchpy.errors import CrawlBusyError, StorageError
from nutchpy.storage.formats import FORMAT, FORMAT_1_COLUMNS
from nutchpy.storage.store import Store

COMMITS = "crawldb/commits"


class TableFile(Struct, frozen=True):
    """One sorted file of a database, and the keys of its first and last rows."""

    name: str
    rows: int
    first: tuple[str, ...]
    last: tuple[str, ...]


class SegmentState(Struct, omit_defaults=True):
    """How far a segment has got, and which manifest lists its files."""

    manifest: str
    stage: Literal["generated", "fetched", "parsed"]
    urls: int
    fetched_from: int = 0  # microseconds since 1970
    fetched_until: int = 0
    run_began: int = 0  # of the `crawl`, or the loop of commands, that generated it
    revision: int = 0  # of its parse; the next two are the revisions that each database absorbed
    updated: int = 0
    inverted: int = 0
    has_withheld: bool = False  # the CrawlDB did not take some of its results, so their links wait

    def waits_for(self) -> list[str]:
        if self.stage != "parsed":
            return ["fetch" if self.stage == "generated" else "parse"]
        absorbed = {"updatedb": self.updated, "invertlinks": self.inverted}
        return [stage for stage, revision in absorbed.items() if revision < self.revision]


class Request(Struct):
    """The arguments and settings that a `crawl` was given. Secret settings have only their keys."""

    arguments: dict[str, Any]
    settings: dict[str, Any]
    secret_keys: list[str]
    start_url: str | None = None  # its seed, if it had just one and that was an address


class State(Struct):
    """One version of the whole crawl, as its commit record stores it."""

    format: int
    id: str  # tells a crawl from an earlier one in the same place
    version: int = 0
    tables: dict[str, list[TableFile]] = field(default_factory=dict)
    columns: dict[str, list[str]] = field(default_factory=FORMAT_1_COLUMNS.copy)  # of each table
    segments: dict[str, SegmentState] = field(default_factory=dict)
    last_segment: str = ""
    cycles_done: int | None = None  # set only while a `crawl` is unfinished
    cycles_planned: int = 0
    pages_tried: int = 0  # by that `crawl`
    request: Request | None = None  # what it was asked to do
    next_round: float | None = None  # when a `crawl` that repeats means to go on
    sampled_at: float | None = None  # set while the rest of a cycle waits for what a sample shows
    run_began: int = 0  # microseconds: the last `crawl`, or the last `generate` on its own
    loop_began: int = 0  # the same, but the first `generate` of a loop of commands
    pruned_until: int = 0  # the latest fetch of any segment that was removed
    removed: dict[str, int] = field(default_factory=dict)  # recent ones, and their latest fetches
    relinked_version: int = 0  # as the CrawlDB's column, but for every page at once
    ranked_pages: int = 0  # in the graph of the last linkrank
    focus_cycles: int = 0
    has_duplicates: bool = False
    collected: list[str] = field(default_factory=list)  # the file types that crawls asked for


class _FormatOnly(Struct):
    format: int


def record_path(version: int) -> str:
    return f"{COMMITS}/{version:012d}.json"


def latest_version(store: Store) -> int | None:
    names = [
        name[:12] for name in store.names(COMMITS) if name.endswith(".json") and name[:12].isdigit()
    ]
    return int(names[-1]) if names else None


def read_state(store: Store, version: int) -> State:
    path = record_path(version)
    data = store.read(path)
    try:
        if (found := msgspec.json.decode(data, type=_FormatOnly).format) > FORMAT:
            raise StorageError(
                f"the crawl in {store.root} has format {found}, and this nutchpy reads up to "
                f"{FORMAT}. Upgrade nutchpy."
            )
        return msgspec.json.decode(data, type=State)
    except msgspec.DecodeError as error:
        raise StorageError(
            f"the commit record {store.location(path)} is damaged ({error}). "
            "Restore the crawl from a backup."
        ) from None


def publish(store: Store, state: State) -> None:
    """Commit a version. Of two writers that try the same number, only one succeeds."""
    store.require_lock()
    if not store.write_if_absent(record_path(state.version), msgspec.json.encode(state)):
        raise CrawlBusyError(
            f"another command changed the crawl in {store.root} first. Run this one again."
        )

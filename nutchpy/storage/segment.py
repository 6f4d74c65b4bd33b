"""One cycle's files. A manifest lists those that count; anything else is a task's leftover."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Literal

import msgspec
import pyarrow as pa
from msgspec import Struct, field

from nutchpy.errors import StageOrderError, StorageError
from nutchpy.schemas import SEGMENT_PARTS, conformed
from nutchpy.storage.parquet import count_rows, parquet_paths, parquet_writer, write_parquet
from nutchpy.storage.sql import Sql, literal
from nutchpy.storage.state import SegmentState
from nutchpy.storage.store import Store, unique_name

_URLS_AT_ONCE = 1_000_000
_NAME_FORMAT = "%Y%m%d%H%M%S"
_PARTS_BY_STAGE = {
    "generated": ("crawl_generate",),
    "fetched": ("crawl_generate", "crawl_fetch", "content"),
    "parsed": tuple(SEGMENT_PARTS),
}


class Manifest(Struct):
    files: dict[str, list[str]] = field(default_factory=dict)
    scope_digest: str = ""  # of the settings that its fetch excluded URLs by


@dataclass(frozen=True)
class SegmentFolder:
    """Where a segment's tasks read and write."""

    store: Store
    name: str
    _: KW_ONLY
    parent: str = "segments"

    def path(self, *parts: str) -> str:
        return "/".join((self.parent, self.name, *parts))

    @property
    def location(self) -> str:
        return self.store.location(self.path())

    def work(self, *parts: str) -> str:
        """Journals and checkpoints of the stage under way."""
        return self.path(".work", *parts)

    def written(self, part: str) -> list[str]:
        return [path.rpartition("/")[2] for path in self.written_paths(part)]

    def written_paths(self, part: str) -> list[str]:
        return parquet_paths(self.store, self.path(part))

    def save_manifest(self, manifest: Manifest) -> str:
        for part, names in manifest.files.items():
            if not names:  # so that `part/*.parquet` always matches
                names.append(f"{unique_name()}.parquet")
                empty = SEGMENT_PARTS[part].empty_table()
                write_parquet(self.store, self.path(part, names[0]), empty)
        name = f"{unique_name()}.json"
        self.store.write(self.path(".manifests", name), msgspec.json.encode(manifest))
        return name

    def write_fetch_list(self, batches: Iterable[pa.RecordBatch]) -> SegmentState:
        name, schema, urls = f"{unique_name()}.parquet", SEGMENT_PARTS["crawl_generate"], 0
        with parquet_writer(self.store, self.path("crawl_generate", name), schema) as out:
            for batch in batches:
                out.write_table(conformed(pa.table(batch), schema))
                urls += len(batch)
        return SegmentState(
            self.save_manifest(Manifest({"crawl_generate": [name]})), "generated", urls
        )


@dataclass(frozen=True)
class Segment(SegmentFolder):
    """A segment as one version of the crawl has it."""

    state: SegmentState

    @cached_property
    def manifest(self) -> Manifest:
        path = self.path(".manifests", self.state.manifest)
        try:
            return msgspec.json.decode(self.store.read(path), type=Manifest)
        except FileNotFoundError, msgspec.DecodeError:
            raise StorageError(
                f"segment {self.location} was removed or damaged, and the crawl still needs it. "
                "Run: nutchpy verify"
            ) from None

    @property
    def folder(self) -> SegmentFolder:
        return SegmentFolder(self.store, self.name, parent=self.parent)

    def require(self, stage: Literal["fetched", "parsed", "updated"]) -> None:
        if self.state.stage == "generated":
            raise StageOrderError(
                f"segment {self.name} is not fetched yet. Run: nutchpy fetch {self.location}"
            )
        if stage != "fetched" and self.state.stage != "parsed":
            raise StageOrderError(
                f"segment {self.name} is not parsed yet. Run: nutchpy parse {self.location}"
            )
        if stage == "updated" and "updatedb" in self.state.waits_for():
            raise StageOrderError(
                f"the CrawlDB lacks segment {self.name}. Run: nutchpy updatedb {self.location}"
            )

    def files(self, part: str) -> list[str]:
        return [self.path(part, name) for name in self.manifest.files.get(part, [])]

    def row_count(self, part: str) -> int:
        return sum(count_rows(self.store, path) for path in self.files(part))

    def with_files(self, files: dict[str, list[str]]) -> Manifest:
        return msgspec.structs.replace(self.manifest, files=self.manifest.files | files)


def scan_segments(sql: Sql, segments: list[Segment], part: str) -> str:
    """A relation over one part of several segments, with a column `segment`."""
    files = [(segment.name, path) for segment in segments for path in segment.files(part)]
    if not files:
        return f"(SELECT *, '' AS segment FROM {sql.bind(SEGMENT_PARTS[part].empty_table())})"
    names = ", ".join(literal(name) for name, _ in files)
    source = sql.scan((path for _, path in files), SEGMENT_PARTS[part])
    return f"(SELECT *, [{names}][file_index::BIGINT + 1] AS segment FROM {source})"


def in_batches(segments: list[Segment], sizes: Mapping[str, int]) -> Iterator[list[Segment]]:
    """Runs of segments whose URLs can be held in memory together."""
    batch: list[Segment] = []
    total = 0
    for segment in segments:
        if batch and total + sizes[segment.name] > _URLS_AT_ONCE:
            yield batch
            batch, total = [], 0
        batch.append(segment)
        total += sizes[segment.name]
    if batch:
        yield batch


def time_in_name(name: str) -> datetime:
    return datetime.strptime(name, _NAME_FORMAT).replace(tzinfo=UTC)


def next_segment_name(store: Store, last: str) -> str:
    """Now, or a second after the newest name if the clock has not got past it."""
    taken = [name for name in (last, *store.names("segments")) if is_segment_name(name)]
    moment = datetime.now(UTC)
    if taken and moment.strftime(_NAME_FORMAT) <= max(taken):
        moment = time_in_name(max(taken)) + timedelta(seconds=1)
    return moment.strftime(_NAME_FORMAT)


def is_segment_name(name: str) -> bool:
    return len(name) == 14 and name.isdigit()


def tidy_segment(versions: list[Segment]) -> None:
    """Remove what none of these versions of a segment needs. The current one comes last.

    Files of a stage that is still unfinished stay, because a rerun builds on them.
    """
    current = versions[-1]
    store = current.store
    for part in SEGMENT_PARTS:
        finished = part in _PARTS_BY_STAGE[current.state.stage]
        needed = {path for version in versions for path in version.files(part)}
        for name in store.names(current.path(part)):
            if current.path(part, name) not in needed and (finished or name.endswith(".tmp")):
                store.remove(current.path(part, name))
    manifests = {version.state.manifest for version in versions}
    for name in set(store.names(current.path(".manifests"))) - manifests:
        store.remove(current.path(".manifests", name))
    if current.state.stage == "parsed":
        store.remove(current.work())

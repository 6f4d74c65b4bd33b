"""parse: text, metadata and links from a segment's stored content."""

import hashlib
import time
from collections.abc import Iterator

import msgspec

from nutchpy.config.settings import MB
from nutchpy.db.hostdb import sites_in_scope
from nutchpy.parsing.readers import close_sandbox
from nutchpy.parsing.task import PARSE_PARTS, ChunkResult, ParseTask
from nutchpy.progress import Step
from nutchpy.reports import ParseReport, add_counts
from nutchpy.runtime.runner import Runner, SpareWork
from nutchpy.storage.parquet import open_parquet
from nutchpy.storage.segment import Segment
from nutchpy.storage.sweep import mark_untidy
from nutchpy.storage.tables import HOSTDB
from nutchpy.storage.versions import Writer

_UNFOCUSED = (
    "This crawl was focused, and these pages were not judged, so all will be exported. To judge "
    "them, set focus.enabled, then run `nutchpy parse --force` and `nutchpy updatedb`."
)
_SMALL_JOB = 8 * MB
_PAGE_OVERHEAD = 2000  # a page costs about as much as this many more bytes would


def parse(writer: Writer, runner: Runner, segment: Segment, force: bool = False) -> ParseReport:
    segment.require("fetched")
    if segment.state.stage == "parsed" and not force:
        return ParseReport(notes=[f"Segment {segment.name} is parsed already (--force redoes it)."])
    mark_untidy(segment)
    planner = _Planner(writer, segment)
    tasks = [task for path in segment.files("content") for task in planner.tasks(path)]
    runner.progress.start("parse", planner.pages)
    checkpoints = set(map(segment.work, segment.store.names(segment.work())))
    saved = [_saved_result(task) if task.checkpoint in checkpoints else None for task in tasks]
    results = [result for result in saved if result]
    runner.progress.advance(Step(sum(result.pages for result in results)))
    unfinished = [task for task, result in zip(tasks, saved, strict=True) if not result]
    try:
        results += runner.run(unfinished, small=planner.work < _SMALL_JOB)
    finally:
        close_sandbox()
    files = {part: sorted(result.name for result in results) for part in PARSE_PARTS}
    state = segment.state
    state.manifest = segment.save_manifest(segment.with_files(files))
    state.stage, state.revision = "parsed", state.revision + 1
    writer.commit()
    was_focused = bool(writer.state.focus_cycles) and not writer.settings.focus.enabled
    failed = add_counts(*(result.failed for result in results))
    return ParseReport(
        segments=[segment.name],
        parsed=planner.pages - sum(failed.values()),
        off_topic=sum(item.off_topic for item in results)
        if writer.settings.focus.enabled
        else None,
        links=sum(result.links for result in results),
        failed=failed,
        notes=[line for result in results for line in result.warnings][:3]
        + [_UNFOCUSED] * was_focused,
        dropped=add_counts(*(result.dropped for result in results)),
    )


def parse_ahead(writer: Writer, segment: Segment) -> SpareWork:
    """Chunks of what a running fetch has sealed. `parse` will find their checkpoints."""
    planned: set[str] = set()
    waiting: list[ParseTask] = []
    looked_at = 0.0

    def next_task() -> ParseTask | None:
        nonlocal looked_at
        if not waiting and time.monotonic() > looked_at + 2 * segment.store.is_remote:
            looked_at = time.monotonic()
            for name in set(segment.written("content")) - planned:
                planned.add(name)
                tasks = _Planner(writer, segment).tasks(segment.path("content", name))
                waiting.extend(task for task in tasks if not segment.store.exists(task.checkpoint))
        return waiting.pop() if waiting else None

    return next_task


class _Planner:
    """Cuts content files into chunks, in the same way whenever it is asked."""

    def __init__(self, writer: Writer, segment: Segment) -> None:
        self.pages = self.work = 0
        self._segment = segment
        self._settings = settings = writer.settings
        self._hostdb = writer.table(HOSTDB)
        self._chunk = min(max(segment.state.urls * 600, 3 * MB), 64 * MB)
        sites = len(sites_in_scope(self._hostdb))  # the scope only ever grows
        self._topic = ""
        if settings.focus.enabled:
            from nutchpy.focus.model import stored_topic

            self._topic = hashlib.sha256(stored_topic(writer.store)).hexdigest()
        self._recipe = (
            self._topic,
            settings.focus.threshold,
            segment.state.revision,
            sites,
            settings.agent,
            settings.scope,
            settings.urls,
            settings.parse,
            settings.extract,
            settings.plugins,
        )

    def tasks(self, path: str) -> Iterator[ParseTask]:
        with open_parquet(self._segment.store, path) as file:
            groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        start = size = 0
        for end, group in enumerate(groups, start=1):
            self.pages += group.num_rows
            size += group.total_byte_size + group.num_rows * _PAGE_OVERHEAD
            if size >= self._chunk or end == len(groups):
                yield self._task(path, range(start, end))
                self.work, start, size = self.work + size, end, 0

    def _task(self, path: str, groups: range) -> ParseTask:
        key = hashlib.sha256(msgspec.json.encode((self._recipe, path, groups.start, groups.stop)))
        checkpoint = self._segment.work(f"{key.hexdigest()[:32]}.json")
        folder = self._segment.folder
        return ParseTask(
            folder, self._hostdb, self._settings, self._topic, path, groups, checkpoint
        )


def _saved_result(task: ParseTask) -> ChunkResult:
    """What an earlier run finished of the very same task."""
    return msgspec.json.decode(task.segment.store.read(task.checkpoint), type=ChunkResult)

"""parse: text, metadata and links from a segment's stored content."""

import hashlib
from collections.abc import Iterator

import msgspec

from nutchpy.config.settings import MB
from nutchpy.parsing.task import PARSE_PARTS, ChunkResult, ParseTask
from nutchpy.progress import Step
from nutchpy.reports import ParseReport, add_counts
from nutchpy.runner import Runner
from nutchpy.storage.parquet import open_parquet
from nutchpy.storage.segment import Segment
from nutchpy.storage.sweep import mark_untidy
from nutchpy.storage.tables import HOSTDB
from nutchpy.storage.versions import Writer

_SMALL_JOB = 8 * MB
_LARGEST_CHUNK = 64 * MB
_PAGE_OVERHEAD = 2000  # a page costs about as much as this many more bytes would


def parse(writer: Writer, runner: Runner, segment: Segment, force: bool = False) -> ParseReport:
    segment.require("fetched")
    if segment.state.stage == "parsed" and not force:
        return ParseReport(notes=[f"Segment {segment.name} is parsed already (--force redoes it)."])
    mark_untidy(segment)
    groups, pages = _row_groups(writer, segment)
    work = sum(sum(sizes) for sizes in groups.values())
    runner.progress.start("parse", pages)
    tasks = list(_tasks(writer, segment, groups, work, runner.workers))
    saved = [_saved_result(task) for task in tasks]
    results = [result for result in saved if result]
    runner.progress.advance(Step(sum(result.pages for result in results)))
    unfinished = [task for task, result in zip(tasks, saved, strict=True) if not result]
    results += runner.run(unfinished, small=work < _SMALL_JOB)
    files = {part: sorted(result.name for result in results) for part in PARSE_PARTS}
    state = segment.state
    state.manifest = segment.save_manifest(segment.with_files(files))
    state.stage, state.revision = "parsed", state.revision + 1
    writer.commit()
    failed = add_counts(*(result.failed for result in results))
    return ParseReport(
        segments=[segment.name],
        parsed=pages - sum(failed.values()),
        links=sum(result.links for result in results),
        failed=failed,
        dropped=add_counts(*(result.dropped for result in results)),
    )


def _row_groups(writer: Writer, segment: Segment) -> tuple[dict[str, list[int]], int]:
    """The work in each row group of each content file, in bytes, and the number of pages."""
    sizes, pages = {}, 0
    for path in segment.files("content"):
        with open_parquet(writer.store, path) as file:
            groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
            pages += file.metadata.num_rows
        sizes[path] = [group.total_byte_size + group.num_rows * _PAGE_OVERHEAD for group in groups]
    return sizes, pages


def _tasks(
    writer: Writer, segment: Segment, groups: dict[str, list[int]], work: int, workers: int
) -> Iterator[ParseTask]:
    """Chunks shrink towards the end, so that all workers finish together."""
    settings, hostdb = writer.settings, writer.table(HOSTDB)
    recipe = (segment.state.revision, hostdb.files, settings.agent, settings.scope, settings.urls)
    for path, sizes in groups.items():
        start = size = 0
        for end, group_size in enumerate(sizes, start=1):
            size += group_size
            if size >= min(work / (2 * workers), _LARGEST_CHUNK) or end == len(sizes):
                key = hashlib.sha256(msgspec.json.encode((recipe, path, start, end))).hexdigest()
                checkpoint = segment.work(f"{key[:32]}.json")
                yield ParseTask(
                    segment.folder, hostdb, settings, path, range(start, end), checkpoint
                )
                start, size, work = end, 0, work - size


def _saved_result(task: ParseTask) -> ChunkResult | None:
    """What a stopped run finished of the very same task."""
    store = task.segment.store
    if not store.exists(task.checkpoint):
        return None
    return msgspec.json.decode(store.read(task.checkpoint), type=ChunkResult)

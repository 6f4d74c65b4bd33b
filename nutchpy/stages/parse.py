"""parse: text, metadata and links from a segment's stored content."""

import hashlib
import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from nutchpy import plugins, schemas
from nutchpy.config.settings import MB, Settings
from nutchpy.db.hostdb import HOSTDB, folders_in_scope, load_scope, sites_in_scope
from nutchpy.db.pages import pages_in
from nutchpy.db.sections import note_folders
from nutchpy.document import Page
from nutchpy.parsing.page import PageParser, ParsedPage
from nutchpy.progress import Step
from nutchpy.reasons import NOT_CONTENT, Reason
from nutchpy.reports import ParseReport, add_counts
from nutchpy.runtime.processes import TaskLink, TaskStoppedError
from nutchpy.runtime.runner import Runner, SpareWork
from nutchpy.schemas import Row
from nutchpy.storage.formats import FORMAT
from nutchpy.storage.parquet import open_parquet, parquet_writer, read_groups
from nutchpy.storage.segment import Segment, SegmentFolder
from nutchpy.storage.store import Store, unique_name
from nutchpy.storage.sweep import mark_untidy
from nutchpy.storage.tables import Table
from nutchpy.storage.versions import Writer
from nutchpy.urls.scope import Scope

log = logging.getLogger(__name__)


PARSE_PARTS = ("crawl_parse", "parse_data", "parse_text")
_COLUMNS = [*Page._fields, "score", "depth"]
_UNFOCUSED = (
    "This crawl was focused, and these pages were not judged, so all will be exported. To judge "
    "them, set focus.enabled, then run `nutchpy parse --force` and `nutchpy updatedb`."
)
_SMALL_JOB = 8 * MB
_PAGE_OVERHEAD = 2000  # a page costs about as much as this many more bytes would


class ChunkResult(msgspec.Struct):
    """A chunk's three files share one name, and its pages stand in the same order in two."""

    name: str
    pages: int = 0
    links: int = 0
    off_topic: int = 0
    failed: dict[str, int] = {}
    dropped: dict[str, int] = {}
    warnings: list[str] = []


@dataclass(frozen=True, slots=True)
class ParseTask:
    segment: SegmentFolder
    hostdb: Table
    settings: Settings
    topic: str  # a digest of the model, if the crawl is focused
    content: str
    row_groups: range
    checkpoint: str

    def __call__(self, link: TaskLink) -> ChunkResult:
        store = self.segment.store
        parser = _parser(msgspec.json.encode(self.settings), self.hostdb, self.topic)
        parser.resolver.dropped.clear()
        result = ChunkResult(f"{unique_name()}.parquet")
        failed: Counter[str] = Counter()
        with ExitStack() as stack:
            content = stack.enter_context(open_parquet(store, self.content))
            writers = [
                stack.enter_context(
                    parquet_writer(
                        store, self.segment.path(part, result.name), schemas.SEGMENT_PARTS[part]
                    )
                )
                for part in PARSE_PARTS
            ]
            for index in self.row_groups:
                tables = _parse_pages(parser, read_groups(content, [index], _COLUMNS), link)
                for writer, table in zip(writers, tables, strict=True):
                    writer.write_table(table)
                queued, data = tables[:2]
                reasons = data["reason"].drop_null().to_pylist()
                failed.update(reasons)
                result.pages += len(data)
                result.off_topic += data["off_topic"].combine_chunks().true_count
                result.links += len(queued)
                link.advance(Step(len(data), sum(word not in NOT_CONTENT for word in reasons)))
        result.failed, result.dropped = dict(failed), dict(parser.resolver.dropped)
        result.warnings = parser.take_warnings()
        store.write(self.checkpoint, msgspec.json.encode(result))
        return result


def parse(writer: Writer, runner: Runner, segment: Segment, force: bool = False) -> ParseReport:
    segment.require("fetched")
    if segment.state.stage == "parsed" and not force:
        return ParseReport(notes=[f"Segment {segment.name} is parsed already (--force redoes it)."])
    mark_untidy(segment)
    if force:
        note_folders(writer)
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
        _parser.cache_clear()  # which ends its sandbox
    files = {part: sorted(result.name for result in results) for part in PARSE_PARTS}
    state = segment.state
    state.manifest = segment.save_manifest(segment.with_files(files))
    state.stage, state.revision = "parsed", state.revision + 1
    writer.commit()
    log.info("Parsed %d pages of segment %s", planner.pages, segment.name)
    notes = [line for result in results for line in result.warnings][: plugins.SHOWN_WARNINGS]
    if writer.state.focus_cycles and not writer.settings.focus.enabled:
        notes.append(_UNFOCUSED)
    reasons = add_counts(*(result.failed for result in results))
    if shells := reasons.get(Reason.NEEDS_JAVASCRIPT):
        log.info("%d pages are only shells for scripts", shells)
        notes.append("Some pages are built by scripts. To get them, run `nutchpy crawl --render`")
    failed = {reason: count for reason, count in reasons.items() if reason not in NOT_CONTENT}
    return ParseReport(
        segments=[segment.name],
        parsed=planner.pages - sum(failed.values()),
        off_topic=sum(item.off_topic for item in results)
        if writer.settings.focus.enabled
        else None,
        links=sum(result.links for result in results),
        failed=failed,
        not_content={reason: count for reason, count in reasons.items() if reason not in failed},
        notes=notes,
        dropped=add_counts(*(result.dropped for result in results)),
    )


def parse_ahead(writer: Writer, segment: Segment) -> SpareWork:
    """Chunks of what a running fetch has sealed. `parse` will find their checkpoints."""
    planned: set[str] = set()
    waiting: list[ParseTask] = []
    looked_at = 0.0

    def next_task() -> ParseTask | None:
        nonlocal looked_at
        if not waiting and time.monotonic() > looked_at + segment.store.poll_seconds:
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
            FORMAT,
            self._topic,
            settings.focus.threshold,
            segment.state.revision,
            sites,
            folders_in_scope(self._hostdb, settings),
            [(site.origin, site.ignore) for site in settings.access.sites],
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


@lru_cache(maxsize=1)
def _parser(settings_json: bytes, hostdb: Table, topic: str) -> PageParser:
    """Kept from task to task for the links that it has resolved."""
    settings = msgspec.json.decode(settings_json, type=Settings)
    return open_parser(settings, load_scope(hostdb, settings), hostdb.store)


def _until_stopped[T](link: TaskLink, items: Iterator[T]) -> Iterator[T]:
    for item in items:
        if link.stop.is_set():
            raise TaskStoppedError
        yield item


def _parse_pages(parser: PageParser, pages: pa.Table, link: TaskLink) -> list[pa.Table]:
    queued = _QueuedLinks()
    data: list[Row] = []
    texts: list[Row] = []
    sources = pages.select(["url", "score", "depth"])
    stored = _until_stopped(link, iter(list(pages_in(pages))))
    del pages  # so that a huge body is held only once
    results = _until_stopped(link, parser.parse_all(stored))
    for url, parsed in zip(sources["url"].to_pylist(), results, strict=True):
        document = parsed.document
        queued.add(parsed)
        data.append(
            {
                "url": url,
                "reason": parsed.failure,
                "content_type": parsed.media_type,
                "title": document.title,
                "description": document.description,
                "canonical": parsed.canonical,
                "language": document.language,
                "noindex": parsed.noindex,
                "nofollow": parsed.nofollow,
                "signature": parsed.signature,
                "details_digest": parsed.details_digest,
                "body_digest": parsed.body_digest,
                "text_digest": parsed.text_digest,
                "gist": parsed.gist,
                "headings": document.headings,
                "json_ld": document.json_ld,
                "fields": document.fields,
                "outlinks": parsed.links.outlinks,
                "relevance": parsed.relevance,
                "off_topic": parsed.off_topic,
                "author": document.author,
                "published": document.published,
                "modified": document.modified,
                "text_settings": parser.recipe,
            }
        )
        texts.append({"url": url, "text": parsed.text})
    return [
        queued.table(sources),
        schemas.to_table(data, schemas.PARSE_DATA),
        schemas.to_table(texts, schemas.PARSE_TEXT),
    ]


class _QueuedLinks:
    """Rows of crawl_parse, gathered as columns. Arrow adds what they take from their page."""

    def __init__(self) -> None:
        self._pages = 0
        self._sources: list[int] = []
        self._urls: list[str] = []
        self._details: list[tuple[str, str]] = []
        self._shares: list[float] = []
        self._leads: list[tuple[float, list[int]]] = []

    def add(self, page: ParsedPage) -> None:
        queued = page.links.queued
        self._sources += [self._pages] * len(queued)
        self._pages += 1
        self._urls += queued
        self._details += queued.values()
        self._shares += page.shares
        if page.leads:
            self._leads += [page.leads[url] for url in queued]

    def table(self, pages: pa.Table) -> pa.Table:
        sources = pages.take(pa.array(self._sources, pa.int32()))
        shares = pa.array(self._shares, pa.float64())
        columns = {
            "url": pa.array(self._urls, schemas.TEXT),
            "source": sources["url"],
            "share": shares,
            "score": pc.multiply(sources["score"], shares),
            "depth": pc.add(sources["depth"], 1),
        }
        for names, pairs in (
            (("host", "anchor"), self._details),
            (("promise", "clues"), self._leads),
        ):
            for name, values in zip(names, zip(*pairs, strict=True), strict=False):
                columns[name] = pa.array(values, schemas.CRAWL_PARSE.field(name).type)
        return schemas.conformed(pa.table(columns), schemas.CRAWL_PARSE)


def open_parser(settings: Settings, scope: Scope, store: Store) -> PageParser:
    """A parser that also judges pages by the crawl's topic, if the crawl is focused."""
    if not settings.focus.enabled:
        return PageParser(settings, scope)
    from nutchpy.focus.classifier import Classifier
    from nutchpy.focus.model import load_topic

    return PageParser(settings, scope, Classifier(load_topic(store)))

"""The Python API: each command as a method of `Crawl`."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, islice
from typing import IO, TypeVar

import pyarrow as pa

from nutchpy import reports
from nutchpy.config.load import SETTINGS_FILE, load_settings
from nutchpy.config.settings import Settings
from nutchpy.errors import UsageError
from nutchpy.progress import NoProgress, Progress
from nutchpy.runner import Runner
from nutchpy.storage.failures import explained_failures
from nutchpy.storage.segment import Segment
from nutchpy.storage.store import Store
from nutchpy.storage.versions import Snapshot, Writer, reading, writing

# Stages are imported by the methods that run them, so that a command loads only what it uses.

T = TypeVar("T")
PathLike = str | os.PathLike[str]
OneOrMany = PathLike | Iterable[PathLike]


class Crawl:
    """A crawl directory. `settings` override its nutchpy.toml, with the keys that `-D` takes."""

    def __init__(
        self,
        directory: PathLike = ".",
        settings: Mapping[str, object] | None = None,
        *,
        progress: Progress | None = None,
    ) -> None:
        self._store = Store.at(os.fspath(directory))
        self._overrides = dict(settings or {})
        self._progress = progress or NoProgress()
        with explained_failures():
            has_file = self._store.exists(SETTINGS_FILE)
            self._settings_file = self._store.read(SETTINGS_FILE) if has_file else None
        self.settings = self._settings_with({})

    @property
    def directory(self) -> str:
        return self._store.root

    def inject(self, seeds: OneOrMany) -> reports.InjectReport:
        """Add seeds: URLs, files, folders, or "-" for standard input."""
        from nutchpy.seeds.sources import read_seed_chunks
        from nutchpy.stages.inject import inject

        chunks = _started(read_seed_chunks(_listed(seeds)))
        with self._writing(create=True) as (writer, runner):
            return inject(writer, runner, chunks)

    def generate(
        self, *, top_n: int | None = None, max_per_host: int | None = None, add_days: float = 0
    ) -> reports.GenerateReport:
        """Write a fetch list to a new segment. The report's `segment` is None if nothing is due."""
        from nutchpy.stages.generate import generate

        if not abs(add_days) <= 36_500:
            raise UsageError("--add-days must be a number of days, up to 36500.")
        limits = {"generate.top_n": top_n, "generate.max_per_host": max_per_host}
        with self._writing(limits, stage="generate") as (writer, _):
            return generate(writer, writer.settings.generate, add_days)

    def fetch(self, segments: OneOrMany | None = None) -> reports.FetchReport:
        """Download segments, by default all that wait for it. A rerun resumes."""
        from nutchpy.stages.fetch import fetch

        with self._writing() as (writer, runner):
            chosen = _choose(writer, segments, "fetch")
            done = (fetch(writer, runner, segment) for segment in chosen)
            return sum(done, reports.FetchReport(notes=_idle(chosen, "fetch")))

    def parse(
        self, segments: OneOrMany | None = None, *, force: bool = False
    ) -> reports.ParseReport:
        """Extract text, metadata and links. With `force`, parsed segments are done again."""
        from nutchpy.stages.parse import parse

        with self._writing() as (writer, runner):
            chosen = _choose(writer, segments, "parse")
            if force and segments is None:
                chosen = [item for item in writer.segments() if item.state.stage != "generated"]
            done = (parse(writer, runner, segment, force) for segment in chosen)
            return sum(done, reports.ParseReport(notes=_idle(chosen, "parse")))

    def updatedb(self, segments: OneOrMany | None = None) -> reports.UpdateReport:
        """Fold results and new links into the CrawlDB."""
        from nutchpy.stages.updatedb import updatedb

        with self._writing(stage="updatedb") as (writer, _):
            chosen = _choose(writer, segments, "updatedb")
            for segment in chosen:
                segment.require("parsed")
            done = (updatedb(writer, segment) for segment in chosen)
            return sum(done, reports.UpdateReport(notes=_idle(chosen, "updatedb")))

    def invertlinks(self, segments: OneOrMany | None = None) -> reports.InvertReport:
        """Fold links into the LinkDB."""
        from nutchpy.stages.invertlinks import invertlinks

        with self._writing(stage="invertlinks") as (writer, _):
            chosen = _choose(writer, segments, "invertlinks")
            idle = reports.InvertReport(notes=_idle(chosen, "invertlinks"))
            return invertlinks(writer, chosen) + idle

    def crawl(
        self,
        seeds: OneOrMany = (),
        *,
        depth: int = 5,
        top_n: int | None = None,
        max_per_host: int | None = None,
        max_pages: int | None = None,
    ) -> reports.CrawlReport:
        """Inject, run up to `depth` cycles, and invert the links."""
        from nutchpy.cycle import crawl
        from nutchpy.seeds.sources import read_seed_chunks

        if depth < 1 or (max_pages is not None and max_pages < 1):
            raise UsageError("--depth and --max-pages must be at least 1.")
        sources = _listed(seeds)
        chunks = _started(read_seed_chunks(sources)) if sources else None
        limits = {"generate.top_n": top_n, "generate.max_per_host": max_per_host}
        with self._writing(limits, create=bool(sources)) as (writer, runner):
            return crawl(writer, runner, chunks, depth, max_pages)

    def export(
        self, output: PathLike | IO[bytes], *, format: str = "jsonl"
    ) -> reports.ExportReport:
        """Write the pages that `pages` gives to a file."""
        from nutchpy.exporting.formats import WRITERS, output_file
        from nutchpy.stages.export import export

        if format not in WRITERS:
            raise UsageError(f"there is no format {format!r}. Choose one of {tuple(WRITERS)}.")
        with self._reading() as snapshot, ExitStack() as stack:
            if isinstance(output, str | os.PathLike):
                output = stack.enter_context(output_file(os.fspath(output)))
            return export(snapshot, output, format)

    def pages(self) -> pa.RecordBatchReader:
        """The newest version of each live, canonical, indexable page, as a stream."""
        from nutchpy.exporting.pages import PAGES, exported_pages

        return self._stream(PAGES, exported_pages)

    def stats(self) -> reports.CrawlDbStats:
        from nutchpy.stages.read import crawldb_stats

        with self._reading() as snapshot:
            return crawldb_stats(snapshot)

    def link_stats(self) -> reports.LinkDbStats:
        from nutchpy.stages.read import linkdb_stats

        with self._reading() as snapshot:
            return linkdb_stats(snapshot)

    def segments(self, segment: PathLike | None = None) -> pa.Table:
        """Each segment's size, and the stage that it waits for."""
        from nutchpy.stages.read import list_segments

        with self._reading() as snapshot:
            return list_segments(snapshot, None if segment is None else os.fspath(segment))

    def readdb(
        self, url: str | None = None, *, status: str | None = None, regex: str | None = None
    ) -> pa.Table:
        return self.scan("crawldb", url=url, status=status, regex=regex).read_all()

    def readlinkdb(self, url: str | None = None, *, regex: str | None = None) -> pa.Table:
        """All links, or those that point to `url`."""
        return self.scan("linkdb", url=url, regex=regex).read_all()

    def readseg(
        self, segment: PathLike | None = None, part: str = "crawl_fetch", *, url: str | None = None
    ) -> pa.Table:
        return self.scan(part, segment=segment, url=url).read_all()

    def scan(
        self,
        table: str,
        *,
        segment: PathLike | None = None,
        url: str | None = None,
        status: str | None = None,
        regex: str | None = None,
    ) -> pa.RecordBatchReader:
        """A database or a part of segments as a stream, for what is too large to be one table."""
        from nutchpy.stages.read import Selection, select

        wanted = Selection(
            table, None if segment is None else os.fspath(segment), url, status, regex
        )
        return self._stream(wanted.schema, lambda snapshot: select(snapshot, wanted))

    def _settings_with(self, options: Mapping[str, object]) -> Settings:
        given = {key: value for key, value in options.items() if value is not None}
        return load_settings(self._settings_file, self._overrides | given)

    @contextmanager
    def _writing(
        self, options: Mapping[str, object] | None = None, *, create: bool = False, stage: str = ""
    ) -> Iterator[tuple[Writer, Runner]]:
        settings = self._settings_with(options) if options else self.settings
        with (
            explained_failures(),
            writing(self._store, settings, create=create) as writer,
            closing(Runner(settings.run.worker_count, self._progress)) as runner,
        ):
            if stage:
                self._progress.start(stage, None)
            yield writer, runner

    @contextmanager
    def _reading(self) -> Iterator[Snapshot]:
        with explained_failures(), reading(self._store, self.settings) as snapshot:
            yield snapshot

    def _stream(
        self, schema: pa.Schema, read: Callable[[Snapshot], Iterator[pa.RecordBatch]]
    ) -> pa.RecordBatchReader:
        """The version that is current now stays readable until the stream ends or is dropped."""

        def batches() -> Iterator[pa.RecordBatch]:
            with self._reading() as snapshot:
                yield from read(snapshot)

        return pa.RecordBatchReader.from_batches(schema, _started(batches()))


def _started(items: Iterator[T]) -> Iterator[T]:
    """Take the first item now, so that bad arguments fail before anything else happens."""
    return chain(list(islice(items, 1)), items)


def _listed(items: OneOrMany) -> list[str]:
    return [
        os.fspath(item) for item in ([items] if isinstance(items, str | os.PathLike) else items)
    ]


def _choose(writer: Writer, references: OneOrMany | None, stage: str) -> list[Segment]:
    if references is None:
        return writer.waiting_for(stage)
    named = {segment.name: segment for segment in map(writer.segment, _listed(references))}
    return [named[name] for name in sorted(named)]


def _idle(chosen: list[Segment], stage: str) -> list[str]:
    return [] if chosen else [f"No segment waits for {stage}."]

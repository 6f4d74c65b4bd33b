"""The Python API: each command as a method of `Crawl`.

A method imports its stage when it is called, so that a command loads only what it uses.
"""

import math
import os
import shlex
import tempfile
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Literal

import pyarrow as pa

from nutchpy import reports, schemas
from nutchpy.arguments import (
    ExportFormat,
    ListName,
    Part,
    StatusName,
    TableName,
    with_checked_arguments,
)
from nutchpy.config.load import SETTINGS_FILE, checked_overrides, load_settings
from nutchpy.config.settings import GenerateSettings, Settings
from nutchpy.config.units import duration_option, parse_moment
from nutchpy.db.catalog import TABLES
from nutchpy.db.crawldb.schedule import Round
from nutchpy.errors import NoAnswerError, UsageError, require_extra
from nutchpy.plugins import check_plugins
from nutchpy.progress import NoProgress, Progress
from nutchpy.runtime.delegation import RunnerExecutor
from nutchpy.runtime.runner import LocalRunner, Runner
from nutchpy.storage import open_store
from nutchpy.storage.failures import explained_failures
from nutchpy.storage.segment import Segment
from nutchpy.storage.state import latest_version
from nutchpy.storage.store import ROUNDS_LOCK, WRITER_LOCK, Store
from nutchpy.storage.versions import Snapshot, Writer, reading, writing
from nutchpy.stream import Stream
from nutchpy.tools.runs import recorded
from nutchpy.urls.hosts import host_of

if TYPE_CHECKING:
    from nutchpy.fetching.driver import Fetcher
    from nutchpy.fetching.task import Cookies
    from nutchpy.seeds.sources import Chunk
    from nutchpy.tools.activity import Watcher

PathLike = str | os.PathLike[str]
OneOrMany = PathLike | Iterable[PathLike]

_CYCLES, _PACED_CYCLES = 5, 30
_STAGED_COMMANDS = ("inject", "fetch", "parse", "sitemap", "check", "crawl", "freegen")


@with_checked_arguments
class Crawl:
    """A crawl in a folder or on S3. `settings` override its nutchpy.toml, by keys like
    `fetch.delay`.

    Each method opens the crawl for that call alone. Those that only read work while another process
    writes. All raise `NutchpyError` when they fail.
    """

    def __init__(
        self,
        directory: PathLike = ".",
        settings: Mapping[str, object] | None = None,
        *,
        progress: Progress | None = None,
    ) -> None:
        self._store = open_store(os.fspath(directory))
        self._overrides = dict(settings or {})
        self._progress = progress or NoProgress()
        self._cookies: Cookies = {}
        with explained_failures():
            has_file = self._store.exists(SETTINGS_FILE)
            self._settings_file = self._store.read(SETTINGS_FILE) if has_file else None
        self.settings = self._settings_with({})
        """The checked settings: the defaults, then nutchpy.toml, then those given here."""
        check_plugins(self.settings)

    @property
    def directory(self) -> str:
        """The crawl's absolute path, or its address on S3."""
        return self._store.root

    def inject(self, seeds: OneOrMany, *, expand: bool = False) -> reports.InjectReport:
        """Add seeds: URLs, files, folders, or "-" for standard input."""
        from nutchpy.seeds.check import check_seeds
        from nutchpy.stages.inject import inject

        chunks = _seed_chunks(seeds, expand) or ()
        with self._writing("inject", create=True) as (writer, runner):
            return inject(writer, check_seeds(self._store, self.settings, runner, chunks))

    def generate(
        self, *, top_n: int | None = None, max_per_host: int | None = None, add_days: float = 0
    ) -> reports.GenerateReport:
        """Write a fetch list to a new segment. The report's `segment` is None if nothing is due."""
        from nutchpy.stages.generate import generate

        if not abs(add_days) <= 36_500:
            raise UsageError("`add_days=` must be a number of days, up to 36500.")
        _require_positive(top_n=top_n, max_per_host=max_per_host)
        limits = {"generate.top_n": top_n, "generate.max_per_host": max_per_host}
        with self._writing("generate", self._settings_with(limits)) as (writer, _):
            report = generate(writer, writer.settings.generate, add_days)
            self._run.status = 0 if report.segment else 1
            return report

    def fetch(self, segments: OneOrMany | None = None) -> reports.FetchReport:
        """Download segments, by default all that wait for it. A rerun resumes."""
        from nutchpy.stages.fetch import fetch, is_proxy_down

        with self._fetching("fetch") as fetcher:
            chosen = _choose(fetcher.writer, segments, "fetch")
            done = (fetch(fetcher, segment) for segment in chosen)
            report = sum(done, reports.FetchReport(notes=_idle(chosen, "fetch")))
            if is_proxy_down(report):  # every URL stays due, so a shell loop would never end
                raise NoAnswerError(report.requests, report.left_due, report.notes)
        return report

    def parse(
        self, segments: OneOrMany | None = None, *, force: bool = False
    ) -> reports.ParseReport:
        """Extract text, metadata and links. With `force`, parsed segments are done again."""
        from nutchpy.stages.parse import parse

        with self._writing("parse") as (writer, runner):
            chosen = _choose(writer, segments, "parse")
            if force and segments is None:
                chosen = [item for item in writer.segments() if item.state.stage != "generated"]
            done = (parse(writer, runner, segment, force) for segment in chosen)
            return sum(done, reports.ParseReport(notes=_idle(chosen, "parse")))

    def updatedb(self, segments: OneOrMany | None = None) -> reports.UpdateReport:
        """Fold results and new links into the CrawlDB."""
        from nutchpy.stages.updatedb import updatedb

        with self._writing("updatedb") as (writer, _):
            chosen = _choose(writer, segments, "updatedb")
            for segment in chosen:
                segment.require("parsed")
            done = (updatedb(writer, segment) for segment in chosen)
            return sum(done, reports.UpdateReport(notes=_idle(chosen, "updatedb")))

    def invertlinks(self, segments: OneOrMany | None = None) -> reports.InvertReport:
        """Fold links into the LinkDB."""
        from nutchpy.stages.invertlinks import invertlinks

        with self._writing("invertlinks") as (writer, _):
            chosen = _choose(writer, segments, "invertlinks")
            idle = reports.InvertReport(notes=_idle(chosen, "invertlinks"))
            return invertlinks(writer, chosen) + idle

    def sitemap(self, urls: OneOrMany = ()) -> reports.SitemapReport:
        """Queue what sitemaps and feeds list: those given, or else the seeds' and earlier ones."""
        from nutchpy.seeds.check import check_seeds
        from nutchpy.seeds.sitemaps import sitemap, sitemap_settings

        chunks = _seed_chunks(urls)
        with self._fetching("sitemap", create=bool(chunks)) as fetcher:
            lenient = sitemap_settings(self.settings)
            given = check_seeds(self._store, lenient, fetcher.runner, chunks) if chunks else None
            report = sitemap(fetcher, given)
            if report.requests and not report.answers:
                raise NoAnswerError(report.requests, report.failed, report.notes)
        return report

    def dedup(self) -> reports.DedupReport:
        """Mark the copies of one body, and record which page survives."""
        from nutchpy.db.crawldb.duplicates import dedup

        with self._writing("dedup") as (writer, _):
            return dedup(writer)

    def check(self, url: str) -> reports.CheckReport:
        """Fetch one address by the crawl's own route, and say what each step made of it."""
        from nutchpy.seeds.lines import typed_url
        from nutchpy.tools.check import check

        url = typed_url(self.settings, url)
        with ExitStack() as stack:
            store, settings = self._store, self.settings
            if not latest_version(store):  # trying a proxy should leave no crawl behind
                store = open_store(stack.enter_context(tempfile.TemporaryDirectory()))
                settings = settings.changed("run", scheduler=None)
            fetcher = stack.enter_context(
                self._fetching("check", settings, create=True, store=store)
            )
            return check(fetcher, url, self._store)

    def login(self, url: str, *, output: PathLike | None = None) -> reports.LoginReport:
        """Open a browser's window to sign in. When it is closed, the site's cookies are saved."""
        require_extra("render", "playwright", "login")
        from nutchpy.fetching.rendering.session import save_session
        from nutchpy.seeds.lines import typed_url

        url = typed_url(self.settings, url)
        home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        path = Path(output or home / "nutchpy" / f"{host_of(url)}.cookies.txt").absolute()
        self._progress.note("Sign in, and then close the browser's window.")
        with explained_failures():
            count = save_session(self.settings, url, path)
        advice = f"To crawl with it, add: -D {shlex.quote(f'access.cookies_file={path}')}"
        return reports.LoginReport(path=str(path), cookies=count, notes=[advice])

    def mergesegs(self, segments: OneOrMany | None = None) -> reports.ReclaimReport:
        """Replace finished segments by one that holds only what is still needed."""
        from nutchpy.tools.merge import mergesegs

        with self._writing("mergesegs") as (writer, _):
            return mergesegs(writer, None if segments is None else _choose(writer, segments, ""))

    def prune(self, *, older_than: str | float = 0, dry_run: bool = False) -> reports.ReclaimReport:
        """Remove the segments that no page needs, and shrink those that are mostly outdated."""
        from nutchpy.tools.merge import prune

        age = duration_option(older_than, "older_than")
        with self._writing("prune") as (writer, _):
            return prune(writer, age, dry_run)

    def crawl(
        self,
        seeds: OneOrMany = (),
        *,
        depth: int | None = None,
        top_n: int | None = None,
        max_per_host: int | None = None,
        max_pages: int | None = None,
        expand: bool = False,
        sitemaps: bool = False,
        collect: str | None = None,
        dedup: bool = False,
        prune: bool = False,
        focus: bool = False,
        render: bool = False,
        index: bool = False,
        to: str | None = None,
        every: str | float | None = None,
        until: str | float | datetime | None = None,
        afresh: bool = False,
    ) -> reports.CrawlReport:
        """Inject, run up to `depth` cycles, and invert the links; with `every`, again and again."""
        from nutchpy.cycle import Plan, crawl, repeat
        from nutchpy.resuming import resumed, unfinished_request
        from nutchpy.seeds.check import check_seeds

        _require_positive(depth=depth, max_pages=max_pages, top_n=top_n, max_per_host=max_per_host)
        period = None if every is None else duration_option(every, "every")
        if period is not None and period < 1:
            raise UsageError("`every=` must be at least a second.")
        end = math.inf if until is None else parse_moment(until, "until", +1)
        if end <= time.time():
            raise UsageError(f"`until={until!r}` is past. Give a later time, or a duration.")
        options = {
            "generate.top_n": top_n,
            "generate.max_per_host": max_per_host,
            "scope.collect": collect,
            "index.to": to,
            "focus.enabled": focus or None,
            "render.mode": "auto" if render and self.settings.render.mode == "off" else None,
        }
        flags = {"sitemaps": sitemaps, "dedup": dedup, "prune": prune, "index": index or bool(to)}
        seeds = _listed(seeds)
        request, overrides = resumed(
            None if afresh else unfinished_request(self._store),
            seeds,
            {**flags, "depth": depth, "max_pages": max_pages},
            checked_overrides(self._overrides)
            | {key: value for key, value in options.items() if value is not None},
        )
        settings = self._settings_with(overrides, {"schedule.interval": period} if period else None)
        depth, max_pages = request.arguments.get("depth"), request.arguments.get("max_pages")
        if settings.focus.enabled:
            from nutchpy.focus.model import load_topic

            load_topic(self._store)
        # A focused crawl must choose, and learn, many times before its budget is spent.
        is_paced = settings.focus.enabled and max_pages is not None
        depth = depth or (_PACED_CYCLES if is_paced else _CYCLES)
        is_paced &= settings.generate.top_n == GenerateSettings().top_n
        flags = {name: name in request.arguments for name in flags}
        plan = Plan(depth, max_pages, is_paced, afresh=afresh, request=request, round=None, **flags)
        if plan.index and settings.index.to:  # a slip should show before the crawl, not after
            from nutchpy.indexing.addresses import address_of

            address_of(self._store, settings).open(settings).close()
        unread = _seed_chunks(seeds, expand)

        def run(round: Round | None) -> reports.CrawlReport:
            nonlocal unread
            chunks, unread = unread, None
            with self._fetching("crawl", settings, create=bool(chunks), until=end) as fetcher:
                given = (
                    check_seeds(self._store, settings, fetcher.runner, chunks) if chunks else None
                )
                return crawl(fetcher, given, replace(plan, round=round), self._run)

        if not period:
            return run(None)
        waiting = partial(self._store.lock, ROUNDS_LOCK, self.directory, settings.run.lease)
        return repeat(
            run, period, end, self._progress, lambda: self.stats().exportable > 0, waiting
        )

    def freegen(self, urls: OneOrMany, *, expand: bool = False) -> reports.FreegenReport:
        """Take these URLs through one whole cycle now, whether they are due or not."""
        from nutchpy.cycle import freegen
        from nutchpy.seeds.check import check_seeds

        chunks = _seed_chunks(urls, expand) or ()
        with self._fetching("freegen", create=True) as fetcher:
            return freegen(fetcher, check_seeds(self._store, self.settings, fetcher.runner, chunks))

    def verify(self, *, repair: bool = False) -> reports.VerifyReport:
        """Read every file that the crawl needs. With `repair`, make again what was damaged."""
        from nutchpy.tools import verify

        if not repair:
            self._progress.start("verify", None)
            with self._reading() as snapshot:
                return verify.verify(snapshot)
        from nutchpy.cycle import catch_up

        with self._writing("verify", upgrade=False) as (writer, runner):
            report = verify.repair(writer)
            catch_up(writer, runner, unfinished_too=True)
            return report

    def export(
        self,
        output: PathLike | IO[bytes],
        *,
        format: ExportFormat | None = None,
        collect: str | None = None,
        markdown: bool = False,
        chunks: int | None = None,
        records: str | None = None,
    ) -> reports.ExportReport:
        """Write out the pages: in the format that a file's name asks for, or else as JSON Lines.

        `markdown` adds that field. In place of pages, `chunks` gives pieces of at most that many
        characters, and `records` the items of an extracted list.
        """
        from nutchpy.export import run
        from nutchpy.export.formats import format_of

        out = os.fspath(output) if isinstance(output, str | os.PathLike) else output
        name = out if isinstance(out, str) else None
        chosen = format or format_of(name, ("jsonl", "json", "csv", "parquet", "warc"), "jsonl")
        if collect and chosen != "files":
            raise UsageError("`collect=` chooses among files. Add `format='files'`.")
        if records is not None and (markdown or chunks is not None):
            raise UsageError("`records=` goes with neither `markdown=True` nor `chunks=`.")
        has_rows = chunks is not None or records is not None or (markdown and chosen != "markdown")
        if has_rows and chosen in ("warc", "files", "markdown"):
            raise UsageError(
                f"`format={chosen!r}` has no rows. Choose jsonl, json, csv or parquet."
            )
        if chosen in ("files", "markdown") and name is None:
            raise UsageError(f"`format={chosen!r}` writes a folder. Name it with `output=`.")
        with self._reading(self._settings_with({"scope.collect": collect})) as snapshot:
            match chosen:
                case "files":
                    return run.export_files(snapshot, str(name))
                case "markdown":
                    return run.export_markdown(snapshot, str(name))
                case "warc":
                    return run.export_warc(snapshot, out)
            return run.export(
                snapshot, out, chosen, markdown=markdown, chunks=chunks, records=records
            )

    def pages(
        self,
        columns: Sequence[str] | None = None,
        *,
        markdown: bool = False,
        url: str | None = None,
    ) -> Stream:
        """The newest version of each exported page. Naming `columns` spares reading the others.

        The column `markdown` is made only if it is named, or with `markdown=True`.
        """
        from nutchpy.export.run import page_stream

        known = schemas.PAGES.append(schemas.MARKDOWN_FIELD)
        names = schemas.PAGES.names if columns is None else _listed(columns)
        if not names or set(names) - set(known.names):
            raise UsageError(f"`columns=` takes some of: {', '.join(known.names)}.")
        schema = schemas.subset(known, dict.fromkeys([*names, "markdown"] if markdown else names))
        return self._stream(schema, lambda snapshot: page_stream(snapshot, schema, url=url))

    def files(self, url: str | None = None, *, site: str | None = None) -> Generator[reports.File]:
        """The stored downloads that are not HTML: one, those of a site, or all."""
        from nutchpy.export.files import read_files
        from nutchpy.tools.lists import stored_files

        with self._reading() as snapshot, snapshot.sql() as sql:
            yield from read_files(snapshot, sql, stored_files(snapshot, sql, site, url))

    def listing(
        self,
        name: ListName,
        of: str | None = None,
        *,
        containing: str = "",
        limit: int = 50,
        offset: int = 0,
    ) -> reports.Listing:
        """A part of a list, and its length. `of` is a site, or for links the page."""
        from nutchpy.tools.lists import listing

        _require_a_page(limit, offset)
        with self._reading() as snapshot:
            return listing(snapshot, name, of, containing, limit, offset)

    def path(self, table: TableName = "crawldb", segment: PathLike | None = None) -> list[str]:
        """The current files of a database, or of one part of the segments."""
        from nutchpy.tools.read import Selection, files_of

        wanted = Selection(table, None if segment is None else os.fspath(segment))
        with self._reading() as snapshot:
            return files_of(snapshot, wanted)

    def stats(self, site: str | None = None) -> reports.CrawlDbStats:
        """Counts of the CrawlDB, or of one site: by status, reason and depth, due and exported."""
        from nutchpy.tools.read import crawldb_stats

        with self._reading() as snapshot:
            return crawldb_stats(snapshot, site)

    def link_stats(self) -> reports.LinkDbStats:
        """Counts of the LinkDB."""
        from nutchpy.tools.read import linkdb_stats

        with self._reading() as snapshot:
            return linkdb_stats(snapshot)

    def segments(self, segment: PathLike | None = None) -> pa.Table:
        """Each segment's size, and the stage that it waits for."""
        from nutchpy.tools.read import list_segments

        with self._reading() as snapshot:
            return list_segments(snapshot, None if segment is None else os.fspath(segment))

    def readdb(
        self, url: str | None = None, *, status: StatusName | None = None, regex: str | None = None
    ) -> pa.Table:
        """Rows of the CrawlDB as one table: all, one URL, or by status or RE2 pattern."""
        return self.scan("crawldb", url=url, status=status, regex=regex).read_all()

    def readlinkdb(self, url: str | None = None, *, regex: str | None = None) -> pa.Table:
        """Rows of the LinkDB as one table: all, those that point to `url`, or to matching URLs."""
        return self.scan("linkdb", url=url, regex=regex).read_all()

    def readseg(
        self, segment: PathLike | None = None, part: Part = "crawl_fetch", *, url: str | None = None
    ) -> pa.Table:
        """One part of a segment, or of all segments, as one table."""
        return self.scan(part, segment=segment, url=url).read_all()

    def scan(
        self,
        table: TableName,
        *,
        segment: PathLike | None = None,
        url: str | None = None,
        status: StatusName | None = None,
        regex: str | None = None,
    ) -> Stream:
        """A database or a part of segments as a stream, for what is too large to be one table."""
        from nutchpy.tools.read import Selection, select

        wanted = Selection(
            table, None if segment is None else os.fspath(segment), url, status, regex
        )
        return self._stream(wanted.schema, lambda snapshot: select(snapshot, wanted))

    def host_stats(self) -> reports.HostDbStats:
        """Counts of the HostDB."""
        from nutchpy.tools.read import hostdb_stats

        with self._reading() as snapshot:
            return hostdb_stats(snapshot)

    def readhostdb(self, host: str | None = None) -> pa.Table:
        """Each host's row, or one host's, as one table with its URLs counted by status."""
        return self.hosts(host).read_all()

    def hosts(self, host: str | None = None) -> Stream:
        """Each host's row, or one's, with its URLs counted by status, as a stream."""
        from nutchpy.tools.read import HOSTS, hosts

        return self._stream(HOSTS, lambda snapshot: hosts(snapshot, host))

    def changes(self, since: PathLike | datetime | None = None) -> Stream:
        """Pages new, changed and gone after a segment or a moment; by default in the last run."""
        from nutchpy.tools.read import CHANGES, changes

        start = os.fspath(since) if isinstance(since, os.PathLike) else since
        return self._stream(CHANGES, lambda snapshot: changes(snapshot, start))

    def documents(self, since: int = 0, *, markdown: bool = False) -> Stream:
        """What changed after a version: `pages` with the columns `deleted` and `version`.

        Pass the highest `version` of the last stream that was read to its end.
        """
        from nutchpy.db.pages import DOCUMENTS
        from nutchpy.export.run import page_stream

        schema = DOCUMENTS.append(schemas.MARKDOWN_FIELD) if markdown else DOCUMENTS
        return self._stream(schema, lambda snapshot: page_stream(snapshot, schema, int(since)))

    def chunks(self, size: int = 2000, since: int = 0) -> Stream:
        """The Markdown chunks of the pages that changed after a version, as `documents` has it.

        A page's chunks come in one batch, and replace all that it had. A page that has none any
        more gives one row in which `deleted` is true.
        """
        from nutchpy.db.pages import CHANGE
        from nutchpy.export.run import chunk_stream

        schema = pa.schema([*schemas.CHUNKS, *CHANGE])
        return self._stream(schema, lambda snapshot: chunk_stream(snapshot, int(size), int(since)))

    def index(
        self, segments: OneOrMany | None = None, *, to: str | None = None, full: bool = False
    ) -> reports.IndexReport:
        """Send a destination, by default the embedded index, what it lacks."""
        from nutchpy.indexing.run import index
        from nutchpy.tools.attention import needs_attention

        if full and segments is not None:
            raise UsageError("`full=True` rebuilds from the whole crawl. Name no segments with it.")
        settings = self._settings_with({"index.to": to})
        self._progress.start("index", None)
        with (
            self._reading(settings) as snapshot,
            recorded(snapshot, "index") as run,
            self._running(snapshot) as runner,
        ):
            chosen = None if segments is None else list(map(snapshot.segment, _listed(segments)))
            report = index(snapshot, runner, chosen, full)
            run.alert(attention := needs_attention(snapshot) + report.attention)
            return replace(report, attention=attention)

    def status(self, *, limit: int = 10) -> reports.StatusReport:
        """The last runs, what needs attention, and what is due when."""
        from nutchpy.tools.status import status

        _require_positive(limit=limit)
        with self._reading() as snapshot:
            return status(snapshot, limit)

    def search(self, query: str, *, limit: int = 10, page: int = 1) -> reports.SearchReport:
        """Ask the embedded index, with words, "phrases", -word and filters like site:HOST."""
        from nutchpy.search.index import index_folder
        from nutchpy.search.query import search

        if self._store.local != self._store:
            from nutchpy.indexing.run import require_own_index

            with self._reading() as snapshot:
                require_own_index(snapshot)
        return search(index_folder(self._store), query, limit, page)

    def linkrank(self, *, damping: float = 0.85) -> reports.LinkRankReport:
        """PageRank over the LinkDB, written to the CrawlDB's `link_rank`."""
        require_extra("linkrank", "scipy", "linkrank")
        from nutchpy.tools.linkrank import linkrank

        if not 0 < damping <= 0.99:
            raise UsageError("`damping=` must be above 0, and at most 0.99.")
        with self._writing("linkrank") as (writer, _):
            return linkrank(writer, damping)

    def graph(self, level: Literal["page", "host"] = "page") -> Stream:
        """The edges between pages or hosts: `source`, `target` and `weight`."""
        from nutchpy.tools.read import EDGES, graph

        return self._stream(EDGES, lambda snapshot: graph(snapshot, level))

    def host_links(
        self, host: str | None = None, *, containing: str = "", limit: int = 20, offset: int = 0
    ) -> reports.HostLinks:
        """The most linked hosts, or one and then its neighbours, with the links between them."""
        from nutchpy.tools.host_links import host_links

        _require_a_page(limit, offset)
        with self._reading() as snapshot:
            return host_links(snapshot, host, containing, limit, offset)

    def focus_train(
        self, relevant: OneOrMany = (), irrelevant: OneOrMany = (), *, keywords: OneOrMany = ()
    ) -> reports.TrainReport:
        """Set the topic, from folders of files and lists of crawled URLs, or from keywords."""
        require_extra("focus", "underthesea", "focus train")
        from nutchpy.focus.commands import train_on_examples, train_on_keywords

        sources, words = (_listed(relevant), _listed(irrelevant)), _listed(keywords)
        if any(sources) if words else not all(sources):
            raise UsageError("give both `relevant=` and `irrelevant=`, or else only `keywords=`.")
        self._progress.start("train", None)
        with explained_failures():
            if words:
                return train_on_keywords(self._store, words)
            return train_on_examples(self._store, self.settings, self._reading, sources)

    def focus_report(self, plot: PathLike | None = None) -> pa.Table:
        """The harvest rate per cycle. `plot` names a PNG, SVG or PDF file to draw it in."""
        from nutchpy.focus.commands import harvest

        with self._reading() as snapshot:
            cycles = harvest(snapshot)
        if plot:
            require_extra("focus", "matplotlib", "a plot")
            from nutchpy.focus.plot import save_plot

            save_plot(cycles, os.fspath(plot))
        return cycles

    def sql(self, query: str) -> Stream:
        """A query over the views crawldb, linkdb, hostdb, fetches and pages, as a stream."""
        from nutchpy.tools.sql import query as run

        return self._stream(None, lambda snapshot: run(snapshot, query))

    def why(self, url: str) -> reports.WhyReport:
        """The story of any address, known or not."""
        from nutchpy.tools.why import why

        with self._reading() as snapshot:
            return why(snapshot, url)

    @property
    def version(self) -> int:
        """The number of the crawl's last commit. It is 0 where there is no crawl yet."""
        return latest_version(self._store) or 0

    @property
    def is_running(self) -> bool:
        """Whether any command is writing to it."""
        return bool(self.version) and self._store.is_locked(WRITER_LOCK)

    def activity(self) -> reports.Activity:
        """What the crawl is doing just now, whoever started it. Calling it again is cheap."""
        with self._reading() as snapshot:
            return self._watcher.look(snapshot)

    def audit(self, output: PathLike | None = None, *, limit: int = 100) -> reports.AuditReport:
        """Find what is broken, with up to `limit` cases of each finding. `output` names an HTML
        file.
        """
        from nutchpy.export.formats import format_of, output_file
        from nutchpy.tools.audit.page import as_html
        from nutchpy.tools.audit.run import audit

        _require_positive(limit=limit)
        format_of(os.fspath(output or ""), ["html"], "html")
        self._progress.start("audit", None)
        with self._reading() as snapshot:
            report = audit(snapshot, limit)
        if output:
            page = as_html(report, os.path.basename(self.directory))
            with output_file(os.fspath(output)) as file:
                file.write(page.encode(errors="replace"))
        return report

    def forget(
        self, pattern: str, *, status: StatusName | None = None, dry_run: bool = False
    ) -> reports.EditReport:
        """Remove the URLs that a regular expression matches."""
        from nutchpy.tools.edit import forget

        with self._writing("forget") as (writer, runner):
            trial = forget(writer, pattern, status, True)  # first, so that a slip changes nothing
            if dry_run:
                return trial
            return _end_unfinished(writer, runner) + forget(writer, pattern, status, False)

    def retry(
        self, pattern: str | None = None, *, status: StatusName | None = None, dry_run: bool = False
    ) -> reports.EditReport:
        """Make URLs due now: those that match, or else those that failed."""
        from nutchpy.tools.edit import retry

        with self._writing("retry") as (writer, _):
            return retry(writer, pattern, status, dry_run)

    def accept(self, host: str, *, dry_run: bool = False) -> reports.EditReport:
        """End a host's hold: apply the answers that were kept back, with no new request."""
        from nutchpy.seeds.lines import typed_url
        from nutchpy.tools.edit import accept

        name = host_of(typed_url(self.settings, host if "://" in host else f"http://{host}"))
        with self._writing("accept") as (writer, _):
            return accept(writer, name, dry_run)

    def refilter(self, *, dry_run: bool = False) -> reports.EditReport:
        """Apply today's rules to the stored URLs, and merge those that now normalise alike."""
        from nutchpy.cycle import catch_up
        from nutchpy.tools.refilter import refilter

        with self._writing("refilter") as (writer, runner):
            if dry_run:
                return refilter(writer, runner, dry_run)
            report = _end_unfinished(writer, runner) + refilter(writer, runner, dry_run)
            catch_up(writer, runner, unfinished_too=True)
            return report

    def _settings_with(
        self, options: Mapping[str, object], defaults: Mapping[str, object] | None = None
    ) -> Settings:
        given = {key: value for key, value in options.items() if value is not None}
        folder = self._store.settings_folder
        return load_settings(self._settings_file, self._overrides | given, folder, defaults)

    @contextmanager
    def _writing(
        self,
        command: str,
        settings: Settings | None = None,
        *,
        create: bool = False,
        upgrade: bool = True,
        store: Store | None = None,
    ) -> Iterator[tuple[Writer, Runner]]:
        settings = settings or self.settings
        with (
            explained_failures(),
            writing(
                store or self._store, settings, TABLES if upgrade else (), create=create
            ) as writer,
            recorded(writer, command) as self._run,
            self._running(writer) as runner,
        ):
            if command not in _STAGED_COMMANDS:
                self._progress.start(command, None)
            yield writer, runner

    @contextmanager
    def _running(self, snapshot: Snapshot) -> Iterator[Runner]:
        run = snapshot.settings.run
        runner: Runner
        if run.scheduler:
            from nutchpy.runtime.dask import ClusterRunner

            runner = ClusterRunner(snapshot.store, snapshot.settings, self._progress)
            snapshot.executor = RunnerExecutor(runner)
        else:
            runner = LocalRunner(run.worker_count, self._progress)
        with closing(runner):
            yield runner

    @contextmanager
    def _fetching(
        self,
        command: str,
        settings: Settings | None = None,
        *,
        create: bool = False,
        until: float = math.inf,
        store: Store | None = None,
    ) -> Iterator[Fetcher]:
        from nutchpy.fetching.driver import Fetcher
        from nutchpy.fetching.routes import check_access

        check_access(settings or self.settings)
        if (path := self.settings.access.cookies_file) and not self._cookies:
            from nutchpy.fetching.cookies import read_cookie_file

            self._cookies = read_cookie_file(path)
        with self._writing(command, settings, create=create, store=store) as (writer, runner):
            yield Fetcher(writer, runner, self._cookies, until)

    @contextmanager
    def _reading(self, settings: Settings | None = None) -> Iterator[Snapshot]:
        with explained_failures(), reading(self._store, settings or self.settings) as snapshot:
            yield snapshot

    def _stream(
        self, schema: pa.Schema | None, read: Callable[[Snapshot], Iterator[pa.RecordBatch]]
    ) -> Stream:
        """Start reading now. The current version stays readable until the stream ends or is
        dropped.
        """

        def batches() -> Generator[pa.RecordBatch]:
            with self._reading() as snapshot:
                yield from read(snapshot)

        stream = batches()
        first = list(islice(stream, 1))  # now, so that bad arguments fail now
        return Stream(schema or first[0].schema, chain(first, stream), stream.close)

    @cached_property
    def _watcher(self) -> Watcher:
        from nutchpy.tools.activity import Watcher

        return Watcher()


def _started[T](items: Iterator[T]) -> Iterator[T]:
    """Take the first item now, so that bad arguments fail before anything else happens."""
    return chain(list(islice(items, 1)), items)


def _listed(items: OneOrMany) -> list[str]:
    many = [items] if isinstance(items, str | os.PathLike) else list(items)
    if wrong := [item for item in many if not isinstance(item, str | os.PathLike)]:
        raise UsageError(f"expected text or paths, and got {type(wrong[0]).__name__}.")
    return [os.fspath(item) for item in many]


def _seed_chunks(seeds: OneOrMany, expand: bool = False) -> Iterator[Chunk] | None:
    from nutchpy.seeds.sources import read_seed_chunks

    sources = _listed(seeds)
    return _started(read_seed_chunks(sources, expand)) if sources else None


def _choose(writer: Writer, references: OneOrMany | None, stage: str) -> list[Segment]:
    if references is None:
        return writer.waiting_for(stage)
    named = {segment.name: segment for segment in map(writer.segment, _listed(references))}
    return [named[name] for name in sorted(named)]


def _require_positive(**limits: int | None) -> None:
    for name, limit in limits.items():
        if limit is not None and limit < 1:
            raise UsageError(f"`{name}=` must be at least 1.")


def _require_a_page(limit: int, offset: int) -> None:
    if not (1 <= limit < 2**31 and 0 <= offset < 2**40):
        raise UsageError("`limit=` starts at 1, and `offset=` at 0. Choose a part of the list.")


def _idle(chosen: list[Segment], stage: str) -> list[str]:
    return [] if chosen else [f"No segment waits for {stage}."]


def _end_unfinished(writer: Writer, runner: Runner) -> reports.EditReport:
    from nutchpy.cycle import end_unfinished
    from nutchpy.fetching.driver import Fetcher

    return reports.EditReport(notes=end_unfinished(Fetcher(writer, runner, {})))

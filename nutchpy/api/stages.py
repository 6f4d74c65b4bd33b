"""The methods that each run one stage."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

from nutchpy import reports
from nutchpy.api.base import CrawlBase, OneOrMany, listed, started
from nutchpy.config.units import duration_option
from nutchpy.errors import NoAnswerError, UsageError
from nutchpy.storage.segment import Segment
from nutchpy.storage.state import latest_version
from nutchpy.storage.store import open_store
from nutchpy.storage.versions import Writer

if TYPE_CHECKING:
    from nutchpy.seeds.sources import Chunk


class StageMethods(CrawlBase):
    def inject(self, seeds: OneOrMany, *, expand: bool = False) -> reports.InjectReport:
        """Add seeds: URLs, files, folders, or "-" for standard input."""
        from nutchpy.seeds.check import check_seeds
        from nutchpy.stages.inject import inject

        chunks = seed_chunks(seeds, expand) or ()
        with self._writing(create=True) as (writer, runner):
            return inject(writer, check_seeds(self._store, self.settings, runner, chunks))

    def generate(
        self, *, top_n: int | None = None, max_per_host: int | None = None, add_days: float = 0
    ) -> reports.GenerateReport:
        """Write a fetch list to a new segment. The report's `segment` is None if nothing is due."""
        from nutchpy.stages.generate import generate

        if not abs(add_days) <= 36_500:
            raise UsageError("--add-days must be a number of days, up to 36500.")
        limits = {"generate.top_n": top_n, "generate.max_per_host": max_per_host}
        with self._writing(self._settings_with(limits), stage="generate") as (writer, _):
            return generate(writer, writer.settings.generate, add_days)

    def fetch(self, segments: OneOrMany | None = None) -> reports.FetchReport:
        """Download segments, by default all that wait for it. A rerun resumes."""
        from nutchpy.stages.fetch import fetch, is_proxy_down

        with self._fetching() as fetcher:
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

    def sitemap(self, urls: OneOrMany = ()) -> reports.SitemapReport:
        """Queue what sitemaps and feeds list: those given, or else the seeds' and earlier ones."""
        from nutchpy.seeds.check import check_seeds
        from nutchpy.seeds.sitemaps import sitemap, sitemap_settings

        chunks = seed_chunks(urls)
        with self._fetching(create=bool(chunks)) as fetcher:
            lenient = sitemap_settings(self.settings)
            given = check_seeds(self._store, lenient, fetcher.runner, chunks) if chunks else None
            report = sitemap(fetcher, given)
        if report.requests and not report.answers:
            raise NoAnswerError(report.requests, report.failed, report.notes)
        return report

    def dedup(self) -> reports.DedupReport:
        """Mark the copies of one body, and record which page survives."""
        from nutchpy.db.crawldb.duplicates import dedup

        with self._writing(stage="dedup") as (writer, _):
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
            fetcher = stack.enter_context(self._fetching(settings, create=True, store=store))
            return check(fetcher, url, self._store)

    def mergesegs(self, segments: OneOrMany | None = None) -> reports.ReclaimReport:
        """Replace finished segments by one that holds only what is still needed."""
        from nutchpy.tools.merge import mergesegs

        with self._writing(stage="mergesegs") as (writer, _):
            return mergesegs(writer, _choose(writer, segments, "") if segments else None)

    def prune(self, *, older_than: str | float = 0, dry_run: bool = False) -> reports.ReclaimReport:
        """Remove the segments that no page needs, and shrink those that are mostly outdated."""
        from nutchpy.tools.merge import prune

        age = duration_option(older_than, "--older-than")
        with self._writing(stage="prune") as (writer, _):
            return prune(writer, age, dry_run)


def seed_chunks(seeds: OneOrMany, expand: bool = False) -> "Iterator[Chunk] | None":
    from nutchpy.seeds.sources import read_seed_chunks

    sources = listed(seeds)
    return started(read_seed_chunks(sources, expand)) if sources else None


def _choose(writer: Writer, references: OneOrMany | None, stage: str) -> list[Segment]:
    if references is None:
        return writer.waiting_for(stage)
    named = {segment.name: segment for segment in map(writer.segment, listed(references))}
    return [named[name] for name in sorted(named)]


def _idle(chosen: list[Segment], stage: str) -> list[str]:
    return [] if chosen else [f"No segment waits for {stage}."]

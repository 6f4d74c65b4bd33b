"""`Crawl`, and its methods that run several stages."""

import math
import time
from dataclasses import replace
from datetime import datetime

from nutchpy import reports
from nutchpy.api.base import OneOrMany
from nutchpy.api.focusing import FocusMethods
from nutchpy.api.indexing import IndexMethods
from nutchpy.api.reading import ReadingMethods
from nutchpy.api.stages import StageMethods, seed_chunks
from nutchpy.api.steering import SteeringMethods
from nutchpy.config.settings import GenerateSettings
from nutchpy.config.units import duration_option, parse_moment
from nutchpy.db.crawldb.schedule import Round
from nutchpy.errors import UsageError

_CYCLES, _PACED_CYCLES = 5, 30


class Crawl(StageMethods, ReadingMethods, IndexMethods, FocusMethods, SteeringMethods):
    """A crawl directory. `settings` override its nutchpy.toml, with the keys that `-D` takes."""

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
        index: bool = False,
        to: str | None = None,
        every: str | float | None = None,
        until: str | float | datetime | None = None,
    ) -> reports.CrawlReport:
        """Inject, run up to `depth` cycles, and invert the links; with `every`, again and again."""
        from nutchpy.cycle import Plan, crawl, repeat
        from nutchpy.seeds.check import check_seeds

        if any(limit is not None and limit < 1 for limit in (depth, max_pages)):
            raise UsageError("--depth and --max-pages must be at least 1.")
        period = None if every is None else duration_option(every, "--every")
        if period is not None and period < 1:
            raise UsageError("--every must be at least a second.")
        end = math.inf if until is None else parse_moment(until, "--until", +1)
        if end <= time.time():
            raise UsageError(f"--until {until} is past. Give a later time, or a duration.")
        settings = self._settings_with(
            {
                "generate.top_n": top_n,
                "generate.max_per_host": max_per_host,
                "scope.collect": collect,
                "index.to": to,
                "focus.enabled": focus or None,
            },
            defaults={"schedule.interval": period} if period else None,
        )
        if settings.focus.enabled:
            from nutchpy.focus.model import load_topic

            load_topic(self._store)
        # A focused crawl must choose, and learn, many times before its budget is spent.
        is_paced = settings.focus.enabled and max_pages is not None
        depth = depth or (_PACED_CYCLES if is_paced else _CYCLES)
        is_paced &= settings.generate.top_n == GenerateSettings().top_n
        plan = Plan(depth, max_pages, is_paced, sitemaps, dedup, prune, index or bool(to))
        if plan.index and settings.index.to:  # a slip should show before the crawl, not after
            from nutchpy.indexing.addresses import address_of

            address_of(self._store, settings).open(settings).close()
        unread = seed_chunks(seeds, expand)

        def run(round: Round | None) -> reports.CrawlReport:
            nonlocal unread
            chunks, unread = unread, None
            with self._fetching(settings, create=bool(chunks), until=end) as fetcher:
                given = (
                    check_seeds(self._store, settings, fetcher.runner, chunks) if chunks else None
                )
                return crawl(fetcher, given, replace(plan, round=round))

        if not period:
            return run(None)
        return repeat(run, period, end, self._progress, lambda: self.stats().exportable > 0)

    def freegen(self, urls: OneOrMany, *, expand: bool = False) -> reports.FreegenReport:
        """Take these URLs through one whole cycle now, whether they are due or not."""
        from nutchpy.cycle import freegen
        from nutchpy.seeds.check import check_seeds

        chunks = seed_chunks(urls, expand) or ()
        with self._fetching(create=True) as fetcher:
            return freegen(fetcher, check_seeds(self._store, self.settings, fetcher.runner, chunks))

    def verify(self, *, repair: bool = False) -> reports.VerifyReport:
        """Read every file that the crawl needs. With `repair`, make again what was damaged."""
        from nutchpy.tools import verify

        if not repair:
            self._progress.start("verify", None)
            with self._reading() as snapshot:
                return verify.verify(snapshot)
        from nutchpy.cycle import catch_up

        with self._writing(stage="verify") as (writer, runner):
            report = verify.repair(writer)
            catch_up(writer, runner, unfinished_too=True)
            return report

"""The methods that explain a crawl, and that edit it between runs."""

import os
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa

from nutchpy import reports
from nutchpy.api.base import CrawlBase, PathLike
from nutchpy.errors import UsageError
from nutchpy.runtime.runner import Runner
from nutchpy.storage.locks import is_being_written
from nutchpy.storage.state import latest_version
from nutchpy.storage.versions import Writer

if TYPE_CHECKING:
    from nutchpy.tools.activity import Watcher


class SteeringMethods(CrawlBase):
    def sql(self, query: str) -> pa.RecordBatchReader:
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
        """It rises with every change, and is 0 where there is no crawl yet."""
        return latest_version(self._store) or 0

    @property
    def is_running(self) -> bool:
        """Whether any command is writing to it."""
        return bool(self.version) and is_being_written(self._store)

    def activity(self) -> reports.Activity:
        """What the crawl is doing just now, whoever started it. Calling it again is cheap."""
        with self._reading() as snapshot:
            return self._watcher.look(snapshot)

    @cached_property
    def _watcher(self) -> "Watcher":
        from nutchpy.tools.activity import Watcher

        return Watcher()

    def audit(self, output: PathLike | None = None, *, limit: int = 100) -> reports.AuditReport:
        """With up to `limit` cases of each finding. `output` names an HTML file to write."""
        from nutchpy.export.formats import format_of, output_file
        from nutchpy.tools.audit import as_html, audit

        if limit < 1:
            raise UsageError("--limit must be at least 1.")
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
        self, pattern: str, *, status: str | None = None, dry_run: bool = False
    ) -> reports.EditReport:
        """Remove the URLs that a regular expression matches."""
        from nutchpy.tools.edit import forget

        with self._writing(stage="forget") as (writer, runner):
            trial = forget(writer, pattern, status, True)  # first, so that a slip changes nothing
            if dry_run:
                return trial
            return _end_unfinished(writer, runner) + forget(writer, pattern, status, False)

    def retry(
        self, pattern: str | None = None, *, status: str | None = None, dry_run: bool = False
    ) -> reports.EditReport:
        """Make URLs due now: those that match, or else those that failed."""
        from nutchpy.tools.edit import retry

        with self._writing(stage="retry") as (writer, _):
            return retry(writer, pattern, status, dry_run)

    def refilter(self, *, dry_run: bool = False) -> reports.EditReport:
        """Apply today's rules to the stored URLs, and merge those that now normalise alike."""
        from nutchpy.cycle import catch_up
        from nutchpy.tools.refilter import refilter

        with self._writing(stage="refilter") as (writer, runner):
            if dry_run:
                return refilter(writer, runner, dry_run)
            report = _end_unfinished(writer, runner) + refilter(writer, runner, dry_run)
            catch_up(writer, runner, unfinished_too=True)
            return report


def _end_unfinished(writer: Writer, runner: Runner) -> reports.EditReport:
    from nutchpy.cycle import end_unfinished
    from nutchpy.fetching.driver import Fetcher

    return reports.EditReport(notes=end_unfinished(Fetcher(writer, runner, {})))

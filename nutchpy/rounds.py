"""crawl --every: one crawl after another. The crawl is not locked while it waits."""

import time
from collections.abc import Callable
from dataclasses import replace

from nutchpy.clock import as_datetime
from nutchpy.errors import CrawlBusyError, NoAnswerError
from nutchpy.progress import Progress
from nutchpy.reports import CrawlReport
from nutchpy.schedule import Round

_BUSY_WAIT = 30


def repeat(
    run: Callable[[Round], CrawlReport], period: float, until: float, progress: Progress
) -> CrawlReport:
    """The sum of all rounds. Only the first may fail for want of an answer or of the lock."""
    total = CrawlReport(rounds=0)
    while True:
        began = time.time()
        next_round = began + period
        try:
            report = run(Round(began, period))
            total = replace(
                total + report + CrawlReport(rounds=1), due=report.due, notes=report.notes
            )
            outcome = f"{report.fetch.tried:,} URLs tried, {report.updatedb.added:,} found."
        except (NoAnswerError, CrawlBusyError) as error:
            if not total.rounds:
                raise
            outcome = str(error)
            if isinstance(error, CrawlBusyError):
                next_round = min(next_round, time.time() + _BUSY_WAIT)
        progress.note(f"Round of {as_datetime(began):%Y-%m-%d %H:%M:%S} UTC: {outcome}")
        if max(next_round, time.time()) >= until:
            return total
        progress.start(f"waiting until {as_datetime(next_round):%Y-%m-%d %H:%M:%S} UTC", None)
        while (wait := next_round - time.time()) > 0:
            time.sleep(min(wait, 60))  # a machine's own sleep does not count in a long one

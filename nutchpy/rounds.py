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
    run: Callable[[Round], CrawlReport],
    period: float,
    until: float,
    progress: Progress,
    has_pages: Callable[[], bool],
) -> CrawlReport:
    """The sum of all rounds. The first fails if the crawl is locked, or has never had a page."""
    total, is_first = CrawlReport(rounds=0), True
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
            if is_first and (isinstance(error, CrawlBusyError) or not has_pages()):
                raise
            outcome = str(error)
            if isinstance(error, CrawlBusyError):
                next_round = min(next_round, time.time() + _BUSY_WAIT)
        is_first = False
        progress.note(f"Round of {as_datetime(began):%Y-%m-%d %H:%M:%S} UTC: {outcome}")
        if max(next_round, time.time()) >= until:
            return total
        progress.start(f"waiting until {as_datetime(next_round):%Y-%m-%d %H:%M:%S} UTC", None)
        while (wait := next_round - time.time()) > 0:
            time.sleep(min(wait, 60))  # a machine's own sleep does not count in a long one

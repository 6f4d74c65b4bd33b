"""One worker's part of a fetch."""

from dataclasses import dataclass

from nutchpy.config.settings import Settings
from nutchpy.processes import TaskLink
from nutchpy.reports import FetchReport
from nutchpy.storage.segment import Segment
from nutchpy.storage.tables import Table


@dataclass(frozen=True, slots=True)
class FetchTask:
    segment: Segment
    hostdb: Table
    settings: Settings
    hosts: list[str]
    limit: int | None
    deadline: float
    was_cut_short: bool

    def __call__(self, link: TaskLink) -> FetchReport:
        from nutchpy.fetching.queues import fetch_hosts, run_loop  # a driver needs no HTTP client

        return run_loop(fetch_hosts(self, link))

"""One worker's part of a fetch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from nutchpy.config.settings import Settings
from nutchpy.processes import TaskLink
from nutchpy.reports import FetchReport
from nutchpy.storage.segment import Segment
from nutchpy.storage.tables import Table

if TYPE_CHECKING:
    from http.cookiejar import Cookie

Cookies = dict[str, list["Cookie"]]  # by registered domain; only ever in memory


@dataclass(frozen=True, slots=True)
class Errand:
    """A fetch for nutchpy's own needs, whose listed URLs have passed the scope already."""

    only_robots: bool = False  # store each URL's robots.txt in its place
    typed_site: str | None = None  # counts as a seed's, for this fetch only


@dataclass(frozen=True, slots=True)
class FetchTask:
    segment: Segment
    hostdb: Table
    settings: Settings
    hosts: list[str]
    limit: int | None
    deadline: float
    was_cut_short: bool
    cookies: Cookies
    errand: Errand | None

    def __call__(self, link: TaskLink) -> tuple[FetchReport, Cookies]:
        """Its traffic, and the cookies of the domains that set any."""
        from nutchpy.fetching.queues import fetch_hosts, run_loop  # a driver needs no HTTP client

        return run_loop(fetch_hosts(self, link))

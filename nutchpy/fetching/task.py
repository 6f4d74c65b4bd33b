"""One worker's part of a fetch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from nutchpy.config.settings import Settings
from nutchpy.fetching.assignments import Assignment
from nutchpy.reports import FetchReport
from nutchpy.storage.segment import Segment
from nutchpy.storage.tables import Table

if TYPE_CHECKING:
    from http.cookiejar import Cookie

Cookies = dict[str, list["Cookie"]]  # by registered domain; only ever in memory


@dataclass(frozen=True, slots=True)
class AuxiliaryFetch:
    """A fetch for nutchpy's own needs, whose listed URLs have passed the scope already."""

    only_robots: bool = False  # store each URL's robots.txt in its place
    typed_site: str | None = None  # counts as a seed's, for this fetch only


class Session(NamedTuple):
    """A login that worked. Its cookies are kept with the others."""

    landing: str  # the page that it led to
    at_landing: frozenset[str]  # the signs of being signed out that this shows all the same
    usual: frozenset[str]  # and those that other pages do


class Outcome(NamedTuple):
    traffic: FetchReport
    cookies: Cookies  # of the domains that set any
    is_finished: bool
    sessions: tuple[tuple[str, Session], ...] = ()


@dataclass(frozen=True, slots=True)
class FetchTask:
    segment: Segment
    hostdb: Table
    settings: Settings
    hosts: list[str]
    limit: int | None
    deadline: float
    command_began: float
    was_cut_short: bool
    cookies: Cookies
    sessions: dict[str, Session]  # by origin
    auxiliary: AuxiliaryFetch | None
    sealed: list[str]  # the segment's files of crawl_fetch so far
    assignment: Assignment | None
    part: int

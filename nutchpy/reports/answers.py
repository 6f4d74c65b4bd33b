"""Of the commands that answer a question."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from nutchpy.reports.base import Counts, Report


@dataclass(frozen=True, kw_only=True)
class Hit:
    """`snippet` is plain text, and `highlights` are the start and end of each match in it."""

    url: str
    title: str
    snippet: str
    highlights: list[tuple[int, int]]
    score: float


@dataclass(frozen=True, kw_only=True)
class SearchReport(Report):
    total: int
    hits: list[Hit]


@dataclass(frozen=True, kw_only=True)
class CheckReport(Report):
    """The steps in their order. Those after `reason` are None if no page came."""

    url: str
    scope: str
    robots: str
    proxy: str
    user_agent: str
    redirects: list[str]
    answered: bool
    status: str
    http_status: int | None
    reason: str | None
    content_type: str | None = None
    bytes: int | None = None
    headers: dict[str, str] | None = None
    title: str | None = None
    description: str | None = None
    language: str | None = None
    canonical: str | None = None
    noindex: bool | None = None
    text: str | None = None
    relevance: float | None = None
    fields: dict[str, Any] | None = None
    links: list[str] | None = None
    queued: int | None = None
    dropped: Counts | None = None


@dataclass(frozen=True)
class Link:
    """`url` is its other end."""

    url: str
    anchor: str
    nofollow: bool
    tag: str


@dataclass(frozen=True)
class Attempt:
    """One URL's turn in one fetch, with the number of `requests` that it took."""

    at: datetime
    segment: str
    status: str
    http_status: int | None
    reason: str | None
    requests: int | None


@dataclass(frozen=True, kw_only=True)
class WhyReport(Report):
    """`chain` leads from a seed or a sitemap to `url`. `left_out` says why it is not exported."""

    url: str
    verdict: str
    known: bool = False
    status: str | None = None
    reason: str | None = None
    scope: str | None = None
    rule: str | None = None
    robots: str | None = None
    depth: int | None = None
    chain: list[str] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    due: bool = False
    next_fetch: datetime | None = None
    postponed: str | None = None
    exported: bool = False
    left_out: str | None = None
    inlink_count: int = 0
    inlinks: list[Link] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Activity(Report):
    """`cycle_*` are of a fetch under way, and `rates` count each recent second's URLs."""

    running: bool = False
    version: int = 0
    cycle_urls: int = 0
    cycle_statuses: Counts = field(default_factory=dict)
    rates: list[int] = field(default_factory=list)
    frontier: list[str] = field(default_factory=list)
    visited: list[dict[str, Any]] = field(default_factory=list)
    failures: list[dict[str, Any]] = field(default_factory=list)
    files: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One check of an audit: how many cases there are, and the worst of them."""

    title: str
    advice: str
    count: int
    rows: list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class AuditReport(Report):
    urls: int
    statuses: Counts
    depths: Counts
    findings: dict[str, Finding]


@dataclass(frozen=True, kw_only=True)
class HostDbStats(Report):
    hosts: int
    in_scope: int
    with_crawl_delay: int
    requests: int
    failures: int
    postponed: Counts


@dataclass(frozen=True, kw_only=True)
class CrawlDbStats(Report):
    version: int = 0
    urls: int = 0
    hosts: int = 0
    due: int = 0
    exportable: int = 0
    min_score: float | None = None
    max_score: float | None = None
    statuses: Counts = field(default_factory=dict)
    reasons: Counts = field(default_factory=dict)
    depths: Counts = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class LinkDbStats(Report):
    links: int
    nofollow: int
    tags: Counts

"""What each stage returns. A `dict` field counts URLs or links by reason."""

from collections import Counter
from dataclasses import dataclass, field, fields
from typing import Any, Self

Counts = dict[str, int]


def add_counts(*counts: Counts) -> Counts:
    total: Counter[str] = Counter()
    for some in counts:
        total.update(some)
    return {name: count for name, count in total.most_common() if count}


@dataclass(frozen=True, kw_only=True)
class Report:
    notes: list[str] = field(default_factory=list)

    def __add__(self, other: Self) -> Self:
        """The report of both runs together."""
        totals: dict[str, Any] = {}
        for name in (item.name for item in fields(self)):
            ours, theirs = getattr(self, name), getattr(other, name)
            totals[name] = add_counts(ours, theirs) if isinstance(ours, dict) else ours + theirs
        return type(self)(**totals)


@dataclass(frozen=True, kw_only=True)
class InjectReport(Report):
    added: int = 0
    known: int = 0
    dropped: Counts = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class GenerateReport(Report):
    """`segment` is a path, or None when nothing is due."""

    segment: str | None
    urls: int = 0
    hosts: int = 0
    politeness_seconds: float = 0
    left_due: Counts = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class FetchReport(Report):
    """`tried`, `requests` and `answers` count this run; the rest count whole segments."""

    segments: list[str] = field(default_factory=list)
    tried: int = 0
    requests: int = 0
    answers: int = 0
    fetched: int = 0
    bytes: int = 0
    statuses: Counts = field(default_factory=dict)
    reasons: Counts = field(default_factory=dict)
    left_due: Counts = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ParseReport(Report):
    segments: list[str] = field(default_factory=list)
    parsed: int = 0
    links: int = 0
    failed: Counts = field(default_factory=dict)
    dropped: Counts = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class UpdateReport(Report):
    segments: list[str] = field(default_factory=list)
    updated: int = 0
    added: int = 0
    dropped: Counts = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class InvertReport(Report):
    segments: list[str] = field(default_factory=list)
    pages: int = 0
    links: int = 0


@dataclass(frozen=True, kw_only=True)
class CrawlReport(Report):
    cycles: int
    inject: InjectReport
    fetch: FetchReport
    parse: ParseReport
    updatedb: UpdateReport
    invertlinks: InvertReport
    urls: int
    due: int


@dataclass(frozen=True, kw_only=True)
class ExportReport(Report):
    exported: int
    left_out: Counts


@dataclass(frozen=True, kw_only=True)
class CrawlDbStats(Report):
    version: int
    urls: int
    hosts: int
    due: int
    exportable: int
    min_score: float | None
    max_score: float | None
    statuses: Counts
    reasons: Counts
    depths: Counts


@dataclass(frozen=True, kw_only=True)
class LinkDbStats(Report):
    links: int
    nofollow: int
    tags: Counts

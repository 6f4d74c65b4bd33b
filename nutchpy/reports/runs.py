"""Of the commands that do something."""

from dataclasses import dataclass, field

from nutchpy.reports.base import LATEST, Counts, Report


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
    off_topic: int | None = None  # only when focused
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
    links: int = field(default=0, metadata=LATEST)


@dataclass(frozen=True, kw_only=True)
class SitemapReport(Report):
    """`failed` counts sitemaps, and `dropped` the URLs that they list."""

    requests: int = 0
    answers: int = 0
    sitemaps: int = 0
    urls: int = 0
    added: int = 0
    made_due: int = 0
    failed: Counts = field(default_factory=dict)
    dropped: Counts = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class DedupReport(Report):
    duplicates: int = field(default=0, metadata=LATEST)
    marked: int = 0
    released: int = 0


@dataclass(frozen=True, kw_only=True)
class ReclaimReport(Report):
    """Segments by name; `kept` counts the others by reason."""

    removed: list[str] = field(default_factory=list)
    merged: list[str] = field(default_factory=list)
    into: list[str] = field(default_factory=list)
    bytes_freed: int = 0
    kept: Counts = field(default_factory=dict, metadata=LATEST)


@dataclass(frozen=True, kw_only=True)
class LinkRankReport(Report):
    pages: int = field(default=0, metadata=LATEST)
    links: int = field(default=0, metadata=LATEST)
    iterations: int = field(default=0, metadata=LATEST)


@dataclass(frozen=True, kw_only=True)
class IndexReport(Report):
    """`cut` counts the indexed pages that were shortened to fit. The `refused` stay owed."""

    destination: str | None = field(default=None, metadata=LATEST)
    indexed: int = 0
    deleted: int = 0
    cut: int = 0
    refused: Counts = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class TrainReport(Report):
    """Precision and recall are cross-validated. Keywords have neither, nor any examples."""

    relevant: int | None = None
    irrelevant: int | None = None
    precision: float | None = None
    recall: float | None = None
    words_for: tuple[str, ...] = ()
    words_against: tuple[str, ...] = ()
    skipped: Counts = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class CrawlReport(Report):
    rounds: int | None = None  # only with `every`
    cycles: int = 0
    inject: InjectReport = field(default_factory=InjectReport)
    sitemap: SitemapReport = field(default_factory=SitemapReport)
    fetch: FetchReport = field(default_factory=FetchReport)
    parse: ParseReport = field(default_factory=ParseReport)
    updatedb: UpdateReport = field(default_factory=UpdateReport)
    invertlinks: InvertReport = field(default_factory=InvertReport)
    dedup: DedupReport = field(default_factory=DedupReport)
    index: IndexReport = field(default_factory=IndexReport)
    prune: ReclaimReport = field(default_factory=ReclaimReport)
    urls: int = field(default=0, metadata=LATEST)
    due: int = 0


@dataclass(frozen=True, kw_only=True)
class FreegenReport(Report):
    segment: str
    inject: InjectReport
    fetch: FetchReport
    parse: ParseReport
    updatedb: UpdateReport


@dataclass(frozen=True, kw_only=True)
class VerifyReport(Report):
    files: int
    damaged: list[str] = field(default_factory=list)
    repaired: int = 0


@dataclass(frozen=True, kw_only=True)
class EditReport(Report):
    """`urls` counts those that were changed, and `unexported` the pages among them that left."""

    urls: int = 0
    removed: Counts = field(default_factory=dict)
    merged: int | None = None
    unexported: int | None = None
    examples: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ImportReport(Report):
    file: str
    settings: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class ExportReport(Report):
    exported: int
    left_out: Counts

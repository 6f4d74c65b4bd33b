"""What each command returns. A `dict` field counts URLs or links by reason."""

from collections import Counter
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, Self

Standing = Literal["empty", "ready", "running", "waiting", "stopped", "failed", "finished"]
Counts = dict[str, int]

LATEST = {"sum": "latest"}  # a size, which two runs do not add to


DRY_RUN_NOTE = "Nothing was changed (--dry-run)."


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
        for item in fields(self):
            ours, theirs = getattr(self, item.name), getattr(other, item.name)
            if item.metadata == LATEST or ours is None or theirs is None:
                totals[item.name] = theirs if ours is None else theirs or ours
            elif item.name == "notes":
                totals[item.name] = list(dict.fromkeys(ours + theirs))
            else:
                totals[item.name] = (
                    add_counts(ours, theirs) if isinstance(ours, dict) else ours + theirs
                )
        return type(self)(**totals)


@dataclass(frozen=True, kw_only=True)
class InjectReport(Report):
    added: int = 0
    known: int = 0
    dropped: Counts = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class GenerateReport(Report):
    """The new fetch list. `segment` is its path, or None when nothing is due."""

    segment: str | None
    urls: int = 0
    hosts: int = 0
    politeness_seconds: float = 0
    left_due: Counts = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class FetchReport(Report):
    """What a fetch did.

    `tried`, `requests` and `answers` count this run; the rest count whole segments.
    """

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
    not_content: Counts = field(default_factory=dict)  # parsed, but not to be exported
    dropped: Counts = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class UpdateReport(Report):
    segments: list[str] = field(default_factory=list)
    updated: int = 0
    added: int = 0
    held: int = 0
    dropped: Counts = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class InvertReport(Report):
    segments: list[str] = field(default_factory=list)
    pages: int = 0
    links: int = field(default=0, metadata=LATEST)


@dataclass(frozen=True, kw_only=True)
class LoginReport(Report):
    path: str
    cookies: int


@dataclass(frozen=True, kw_only=True)
class SitemapReport(Report):
    """What sitemaps gave. `failed` counts sitemaps, and `dropped` the URLs that they list."""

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
    """What was sent. `cut` counts shortened pages; `refused` ones are sent again next time."""

    destination: str | None = field(default=None, metadata=LATEST)
    indexed: int = 0
    deleted: int = 0
    cut: int = 0
    refused: Counts = field(default_factory=dict)
    attention: list[str] = field(default_factory=list, metadata=LATEST)  # what needs a person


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
    exported: int = field(default=0, metadata=LATEST)  # by the whole crawl, as are the next
    left_out: Counts = field(default_factory=dict, metadata=LATEST)
    changes: Counts = field(default_factory=dict)  # pages that are new, changed, gone, held, failed
    due: int = 0
    attention: list[str] = field(default_factory=list, metadata=LATEST)  # what needs a person


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """One command that wrote. It has no `exit_status` while it runs, or if it was killed."""

    command: str
    began: datetime
    seconds: float | None
    exit_status: int | None
    message: str | None
    new: int | None
    changed: int | None
    gone: int | None
    held: int | None
    failed: int | None


@dataclass(frozen=True, kw_only=True)
class StatusReport(Report):
    running: bool = False
    unfinished: bool = False
    urls: int = 0
    exported: int = 0
    due: int = 0
    next_due: datetime | None = None
    attention: list[str] = field(default_factory=list)
    runs: list[RunRecord] = field(default_factory=list)  # the newest first
    latest: list[RunRecord] = field(default_factory=list)  # the last run of each command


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
    format: int | None = None  # in which the crawl is stored
    damaged: list[str] = field(default_factory=list)
    repaired: int = 0


@dataclass(frozen=True, kw_only=True)
class EditReport(Report):
    """What an edit changed: `urls` in all, of which `unexported` pages left the export."""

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


@dataclass(frozen=True, kw_only=True)
class Hit:
    """One search result. `highlights` has the start and end of each match in `snippet`."""

    url: str
    title: str
    snippet: str
    highlights: list[tuple[int, int]]
    score: float
    is_partial: bool  # it lacks some of the words


@dataclass(frozen=True, kw_only=True)
class SearchReport(Report):
    """Of the `total` hits, the first `complete` have all the words."""

    total: int
    complete: int
    did_you_mean: str | None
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
    """A link to or from a page. `url` is its other end."""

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
    """The story of one URL.

    `chain` leads from a seed or a sitemap to it. `left_out` says why it is not exported. `remedy`
    names the kind of `next_step`, where that is a command. `see` is the page that stands in its
    place, and `similar` has known URLs that are spelt almost like an unknown one.
    """

    url: str
    verdict: str
    next_step: str | None = None
    remedy: Literal["crawl", "fetch", "retry", "index", "accept", "render", "save"] | None = None
    see: str | None = None
    similar: list[str] = field(default_factory=list)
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
    searchable: bool = False  # in the embedded index
    inlink_count: int = 0
    inlinks: list[Link] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Listing(Report):
    """Some `rows` of a list that has `total`."""

    total: int
    rows: list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class HostLinks(Listing):
    """Hosts with their `inlinks` and `outlinks`, and the `edges` between those in `rows`."""

    edges: list[tuple[str, str, int]]


@dataclass(frozen=True)
class File:
    """A stored download, with a relative `path` that is safe on any system."""

    url: str
    path: str
    body: bytes


@dataclass(frozen=True, kw_only=True)
class Asked:
    """The main options of a `crawl`."""

    url: str | None
    depth: int
    max_pages: int | None
    collect: str
    render: bool
    all_sites: bool


@dataclass(frozen=True, kw_only=True)
class Activity(Report):
    """What a crawl is doing.

    `cycle_*` are of a fetch under way, and `rates` count each recent second's URLs. `asked` is of
    an unfinished crawl, `error` of one that failed, and `next_round` of one that is waiting.
    """

    state: Standing = "empty"
    asked: Asked | None = None
    error: str | None = None
    next_round: datetime | None = None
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
    """Of the known `urls`, `checked` gave an answer that can be judged. `unchecked` counts the
    others by cause, and with them what is linked to but was never queued.
    """

    urls: int
    checked: int
    unchecked: Counts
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

"""The crawl loop: the stages in sequence, run once or round after round."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, replace

from nutchpy.clock import as_datetime, micros
from nutchpy.config.settings import GenerateSettings
from nutchpy.db.crawldb.duplicates import dedup
from nutchpy.db.crawldb.schedule import DueUrls, Round, advice_while_idle, unfinished_segments
from nutchpy.db.crawldb.status import CRAWLDB, EXPORTED, REDIRECTS, WHY_NOT_EXPORTED
from nutchpy.db.sections import advice_on_sections
from nutchpy.errors import CrawlBusyError, NoAnswerError
from nutchpy.fetching.driver import Fetcher
from nutchpy.progress import Progress
from nutchpy.reports import Counts, CrawlReport, FetchReport, FreegenReport, IndexReport, add_counts
from nutchpy.runtime.delegation import delegated
from nutchpy.runtime.runner import Runner
from nutchpy.seeds.check import CheckedSeeds
from nutchpy.stages.fetch import count_tried, fetch, is_proxy_down
from nutchpy.stages.generate import generate, generate_list
from nutchpy.stages.inject import inject
from nutchpy.stages.invertlinks import invertlinks
from nutchpy.stages.parse import parse, parse_ahead
from nutchpy.stages.updatedb import updatedb
from nutchpy.storage.state import Request
from nutchpy.storage.versions import Writer
from nutchpy.tools.attention import needs_attention
from nutchpy.tools.merge import prune
from nutchpy.tools.runs import Run
from nutchpy.urls.scope import file_types

log = logging.getLogger(__name__)

_LINKS_WORTH_WORKERS = 2000
_LINKS_A_SEED = 50  # a guess, before any page is seen


@dataclass(frozen=True, slots=True)
class Plan:
    depth: int
    max_pages: int | None
    is_paced: bool  # `max_pages` is spread evenly over the cycles
    sitemaps: bool
    dedup: bool
    prune: bool
    index: bool
    afresh: bool  # an unfinished crawl is ended where it stands
    request: Request
    round: Round | None


def crawl(fetcher: Fetcher, seeds: CheckedSeeds | None, plan: Plan, run: Run) -> CrawlReport:
    """Inject the seeds, run the cycles that the plan has left, and finish with the other stages."""
    writer, runner = fetcher.writer, fetcher.runner
    state = writer.state
    if plan.afresh and state.cycles_done is not None:
        end_unfinished(fetcher)
        state.cycles_done = None
    # Every commit carries this count, so a kill can neither add a cycle nor lose one.
    if state.cycles_done is None or (
        plan.depth <= state.cycles_done and plan.depth != state.cycles_planned
    ):
        state.cycles_done, state.run_began, state.sampled_at = 0, micros(time.time()), None
        state.pages_tried = 0
    state.cycles_planned, state.request = plan.depth, plan.request
    advice = _note_collected_types(writer)
    if seeds and plan.depth > 1:
        _warm_up_for(runner, seeds.count * _LINKS_A_SEED)
    report = CrawlReport(inject=inject(writer, seeds)) if seeds else CrawlReport()
    if plan.sitemaps and not state.cycles_done:
        from nutchpy.seeds.sitemaps import sitemap

        report += CrawlReport(sitemap=sitemap(fetcher, None))
    for segment in writer.waiting_for("updatedb"):
        if segment.state.updated:  # it was parsed again, and may have new links to follow
            report += CrawlReport(updatedb=updatedb(writer, segment))
    while state.cycles_done < plan.depth and time.time() < fetcher.until:
        pages_left = plan.max_pages and plan.max_pages - state.pages_tried
        if pages_left is not None and pages_left <= 0:
            break
        if pages_left and plan.is_paced:
            pages_left = math.ceil(pages_left / (plan.depth - state.cycles_done))
        was_sampled = state.sampled_at is not None
        if not (name := _next_segment(writer, runner, pages_left, plan)):
            if not was_sampled:
                break
            # The sample was all that was worth fetching.
            state.cycles_done, state.sampled_at = state.cycles_done + 1, None
            report += CrawlReport(cycles=1)
            continue
        if pages_left:  # a stopped fetch has spent some of them
            pages_left = max(pages_left - count_tried(writer.segment(name)), 0)
        report += _fetch_and_parse(fetcher, name, pages_left)
        state.pages_tried += count_tried(writer.segment(name))
        ended = int(state.sampled_at is None)
        state.cycles_done += ended
        if state.cycles_done < plan.depth:
            _warm_up_for(runner, report.parse.links)
        runner.progress.start("updatedb", None)
        report += CrawlReport(cycles=ended, updatedb=updatedb(writer, writer.segment(name)))
        if is_proxy_down(report.fetch):
            break
    report += catch_up(writer, runner)
    if plan.dedup:
        report += CrawlReport(dedup=dedup(writer))
    if plan.index:
        report += CrawlReport(index=_index(writer, runner, may_fail=bool(plan.round)))
    attention = needs_attention(writer) + report.index.attention
    if plan.prune:
        report += CrawlReport(prune=prune(writer, older_than=0, dry_run=False))
    due, notes = _still_due(writer, was_idle=not report.cycles)
    state.cycles_done = state.request = None
    state.next_round = plan.round.began + plan.round.period if plan.round else None
    writer.commit()
    changes, left_out = run.count_pages(), _left_out(writer)
    run.alert(attention)
    traffic = report.fetch + FetchReport(
        requests=report.sitemap.requests,
        answers=report.sitemap.answers,
        reasons=report.sitemap.failed,
    )
    _require_an_answer(traffic, notes + attention)
    return replace(
        report,
        urls=writer.table(CRAWLDB).rows,
        exported=left_out.pop("", 0),
        left_out=left_out,
        changes=add_counts(changes),
        due=due,
        notes=advice + notes,
        attention=attention,
    )


def _index(writer: Writer, runner: Runner, *, may_fail: bool) -> IndexReport:
    """A crawl that repeats outlives its server's bad hour. The next round sends what is owed."""
    from nutchpy.indexing.destination import DestinationError
    from nutchpy.indexing.run import index

    try:
        return index(writer, runner)
    except DestinationError as error:
        if not may_fail:
            raise
        return IndexReport(attention=[str(error)])


def freegen(fetcher: Fetcher, urls: CheckedSeeds) -> FreegenReport:
    writer = fetcher.writer
    injected = inject(writer, urls, only_new=True)
    name = generate_list(writer, urls.paths)
    report = _fetch_and_parse(fetcher, name, None)
    updated = updatedb(writer, writer.segment(name))
    invertlinks(writer, [writer.segment(name)])
    _require_an_answer(report.fetch, [])
    return FreegenReport(
        segment=writer.segment(name).location,
        inject=injected,
        fetch=report.fetch,
        parse=report.parse,
        updatedb=updated,
    )


def end_unfinished(fetcher: Fetcher) -> list[str]:
    """End unfinished segments where they stand, so that an edit misses no URL. Returns notes."""
    writer = fetcher.writer
    names = [segment.name for segment in unfinished_segments(writer)]
    for segment in writer.waiting_for("fetch"):
        fetch(fetcher, segment, limit=0)
    catch_up(writer, fetcher.runner, unfinished_too=True)
    return [f"Segment {name} was ended first. What it had not fetched stays due." for name in names]


def catch_up(writer: Writer, runner: Runner, *, unfinished_too: bool = False) -> CrawlReport:
    """Bring both databases level with the segments, such as those that were parsed again."""
    report = CrawlReport()
    for segment in writer.waiting_for("parse"):
        if segment.state.updated or unfinished_too:
            report += CrawlReport(parse=parse(writer, runner, segment))
    for segment in writer.waiting_for("updatedb"):
        report += CrawlReport(updatedb=updatedb(writer, segment))
    runner.rest()
    runner.progress.start("invertlinks", None)
    return report + CrawlReport(invertlinks=invertlinks(writer, writer.waiting_for("invertlinks")))


def _note_collected_types(writer: Writer) -> list[str]:
    """Remember the file types to collect. Returns advice if pages were parsed before some were
    wanted.
    """
    state, wanted = writer.state, file_types(writer.settings.scope.collect)
    is_late = not wanted.issubset(state.collected) and any(
        segment.stage == "parsed" for segment in state.segments.values()
    )
    state.collected = sorted(wanted.union(state.collected))
    advice = (
        "To collect the files that earlier pages link to, run `nutchpy parse --force`, then this "
        "command again."
    )
    return [advice] if is_late else []


def _warm_up_for(runner: Runner, links: int) -> None:
    if links >= _LINKS_WORTH_WORKERS:
        runner.warm_up("nutchpy.fetching.queues", "nutchpy.stages.parse")


def _require_an_answer(traffic: FetchReport, notes: list[str]) -> None:
    if traffic.requests and not traffic.answers:
        reasons = traffic.left_due | traffic.reasons
        raise NoAnswerError(traffic.requests, reasons, traffic.notes + notes)


def _fetch_and_parse(fetcher: Fetcher, name: str, limit: int | None) -> CrawlReport:
    writer, report = fetcher.writer, CrawlReport()
    if writer.segment(name).state.stage == "generated":
        ahead = parse_ahead(writer, writer.segment(name))
        report += CrawlReport(fetch=fetch(fetcher, writer.segment(name), limit, ahead))
    if writer.segment(name).state.stage == "fetched":
        report += CrawlReport(parse=parse(writer, fetcher.runner, writer.segment(name)))
    return report


def _next_segment(writer: Writer, runner: Runner, pages_left: int | None, plan: Plan) -> str | None:
    for segment in unfinished_segments(writer):
        return segment.name
    settings = writer.settings
    # A cycle with a size of its own is not made of two lists.
    is_bounded = plan.is_paced or settings.generate != GenerateSettings(
        order=settings.generate.order, sites=settings.generate.sites
    )
    if pages_left:
        settings = settings.changed("generate", top_n=min(settings.generate.top_n, pages_left))
    runner.progress.start("generate", None)
    may_sample = settings.scope.low_yield and not is_bounded
    report = generate(writer, settings.generate, round=plan.round, may_sample=may_sample)
    for note in report.notes if report.segment else []:
        runner.progress.note(note)
    return report.segment


@delegated
def _left_out(writer: Writer) -> Counts:
    """Why the URLs that were looked at are not exported. Those that are have no reason."""
    with writer.sql() as sql:
        return add_counts(
            sql.counts(f"""
            SELECT CASE WHEN {EXPORTED} THEN '' WHEN duplicate_of IS NOT NULL THEN 'duplicate'
                        WHEN status IN {REDIRECTS} THEN 'redirect'
                        ELSE coalesce(reason, {WHY_NOT_EXPORTED}) END, count(*)
            FROM {writer.table(CRAWLDB).scan(sql)}
            WHERE first_fetched_at IS NOT NULL OR reason IS NOT NULL GROUP BY 1""")
        )


@delegated
def _still_due(writer: Writer, *, was_idle: bool) -> tuple[int, list[str]]:
    with writer.sql() as sql:
        due = DueUrls(writer, sql, time.time())
        counts = due.count(writer.table(CRAWLDB).paths)
        notes = due.postponement_notes() + advice_on_sections(writer, sql)
        if was_idle and not counts:
            notes += ["Nothing was due.", *advice_while_idle(writer, sql)]
    if available := counts.get("available"):
        notes.append(f"{available:,} URLs are still due. To go on, run `nutchpy crawl`")
    return sum(counts.values()), notes


_BUSY_WAIT = 30


def repeat(
    run: Callable[[Round], CrawlReport],
    period: float,
    until: float,
    progress: Progress,
    has_pages: Callable[[], bool],
    waiting: Callable[[], AbstractContextManager[object]],
) -> CrawlReport:
    """Run a crawl every `period` seconds, and add up the reports. The crawl is not locked in
    between.

    Only the first round can fail the run: if the crawl is locked, or if it has never had a page.
    """
    total, is_first = CrawlReport(rounds=0), True
    while True:
        began = time.time()
        next_round = began + period
        try:
            report = run(Round(began, period))
            total = replace(
                total + report + CrawlReport(rounds=1),
                due=report.due,
                notes=report.notes,
                attention=report.attention,
            )
            for message in report.attention:
                log.warning("%s", message)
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
        with ExitStack() as stack:
            with suppress(CrawlBusyError):  # it only tells watchers that another round will come
                stack.enter_context(waiting())
            while (wait := next_round - time.time()) > 0:
                time.sleep(min(wait, 60))  # a machine's own sleep does not count in a long one

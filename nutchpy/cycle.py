"""crawl: the stages in a loop, picking up where a stopped crawl left off."""

import time
from collections.abc import Iterable

import msgspec

from nutchpy.errors import NoAnswerError
from nutchpy.reports import CrawlReport, FetchReport, InjectReport, ParseReport, UpdateReport
from nutchpy.runner import Runner
from nutchpy.seeds.sources import Chunk
from nutchpy.stages.fetch import fetch
from nutchpy.stages.generate import generate
from nutchpy.stages.inject import inject
from nutchpy.stages.invertlinks import invertlinks
from nutchpy.stages.parse import parse, parse_ahead
from nutchpy.stages.updatedb import updatedb
from nutchpy.storage.due import DueUrls, unfinished_segments
from nutchpy.storage.tables import CRAWLDB
from nutchpy.storage.versions import Writer

_LINKS_WORTH_WORKERS = 2000


def crawl(
    writer: Writer, runner: Runner, seeds: Iterable[Chunk] | None, depth: int, max_pages: int | None
) -> CrawlReport:
    state = writer.state
    # Every commit carries this count, so a kill can neither add a cycle nor lose one.
    state.cycles_done = first_cycle = state.cycles_done or 0
    injected = InjectReport() if seeds is None else inject(writer, runner, seeds)
    fetched, parsed, updated = FetchReport(), ParseReport(), UpdateReport()
    while state.cycles_done < depth and (max_pages is None or fetched.tried < max_pages):
        pages_left = max_pages and max_pages - fetched.tried
        if not (name := _next_segment(writer, runner, pages_left)):
            break
        if writer.segment(name).state.stage == "generated":
            ahead = parse_ahead(writer, writer.segment(name))
            fetched += fetch(writer, runner, writer.segment(name), pages_left, ahead)
        if writer.segment(name).state.stage == "fetched":
            parsed += parse(writer, runner, writer.segment(name))
        state.cycles_done += 1
        if parsed.links >= _LINKS_WORTH_WORKERS and state.cycles_done < depth:
            runner.warm_up("nutchpy.fetching.queues", "nutchpy.parsing.task")
        runner.progress.start("updatedb", None)
        updated += updatedb(writer, writer.segment(name))
        if not fetched.answers and any(key.startswith("proxy_") for key in fetched.left_due):
            break
    cycles = state.cycles_done - first_cycle
    for segment in writer.waiting_for("updatedb"):  # parsed again since
        updated += updatedb(writer, segment)
    runner.progress.start("invertlinks", None)
    inverted = invertlinks(writer, writer.waiting_for("invertlinks"))
    due, notes = _still_due(writer)
    state.cycles_done = None
    writer.commit()
    if fetched.requests and not fetched.answers:
        raise _no_answer(fetched, notes)
    return CrawlReport(
        cycles=cycles,
        inject=injected,
        fetch=fetched,
        parse=parsed,
        updatedb=updated,
        invertlinks=inverted,
        urls=writer.table(CRAWLDB).rows,
        due=due,
        notes=notes,
    )


def _next_segment(writer: Writer, runner: Runner, pages_left: int | None) -> str | None:
    for segment in unfinished_segments(writer):
        return segment.name
    settings = writer.settings.generate
    if pages_left:
        settings = msgspec.structs.replace(settings, top_n=min(settings.top_n, pages_left))
    runner.progress.start("generate", None)
    report = generate(writer, settings)
    for note in report.notes if report.segment else []:
        runner.progress.note(note)
    return report.segment


def _still_due(writer: Writer) -> tuple[int, list[str]]:
    with writer.sql() as sql:
        due = DueUrls(writer, sql, time.time())
        counts = due.count()
        notes = due.postponement_notes()
    if available := counts.get("available"):
        notes.append(f"{available:,} URLs are still due. Run `nutchpy crawl` again to go on.")
    return sum(counts.values()), notes


def _no_answer(fetched: FetchReport, notes: list[str]) -> NoAnswerError:
    reasons = ", ".join(fetched.left_due | fetched.reasons)
    message = (
        f"none of {fetched.requests} requests got an answer ({reasons}). "
        "Check the addresses, the network and any proxy."
    )
    return NoAnswerError("\n".join([message, *dict.fromkeys(fetched.notes), *notes]))

"""generate: writes the best due URLs to a new segment."""

import logging
import math
import time
from collections.abc import Iterable
from functools import partial

from nutchpy.clock import DAY, micros
from nutchpy.config.settings import GenerateSettings
from nutchpy.config.units import describe_duration
from nutchpy.db.crawldb.schedule import (
    DueUrls,
    Round,
    advice_while_idle,
    starts_a_run,
    turn_in,
    unfinished_segments,
    validators,
)
from nutchpy.db.crawldb.scoring import rank_columns
from nutchpy.db.crawldb.status import CRAWLDB
from nutchpy.db.crawldb.yields import SAMPLE, beyond_the_sample
from nutchpy.db.hostdb import HOSTDB
from nutchpy.reports import Counts, GenerateReport, add_counts
from nutchpy.runtime.delegation import delegated
from nutchpy.storage.parquet import write_parquet
from nutchpy.storage.segment import SegmentFolder
from nutchpy.storage.sql import Sql
from nutchpy.storage.store import unique_name
from nutchpy.storage.versions import SCRATCH, Writer

log = logging.getLogger(__name__)

_RANK = "rank1, rank2, rank3, url"
_PLAIN_COLUMNS = "url, host, score, depth"
_LONG_CYCLE = 60.0


@delegated
def generate(
    writer: Writer,
    settings: GenerateSettings,
    add_days: float = 0,
    round: Round | None = None,
    *,
    may_sample: bool = False,
) -> GenerateReport:
    """With `may_sample`, a list may leave URLs of untried shapes for a second one."""
    sampled_at, writer.state.sampled_at = writer.state.sampled_at if may_sample else None, None
    with writer.sql() as sql:
        due = DueUrls(writer, sql, sampled_at or time.time() + add_days * DAY, round)
        left, best = _choose_among_workers(writer, sql, due, settings, writer.table(CRAWLDB).paths)
        available = left.pop("available", 0)
        notes = due.postponement_notes() if "host_postponed" in left else []
        if not best:
            return _nothing_new(writer, left, notes + advice_while_idle(writer, sql))
        if may_sample and not sampled_at and _keep_only_samples(writer, sql, best):
            writer.state.sampled_at = due.now
        urls = sql.count(best)
        segment = _write_segment(writer, sql, best)
        hosts, seconds, advice = _politeness(writer, sql, best)
    limit = "top_n" if urls == settings.top_n else "max_per_host"
    return GenerateReport(
        segment=segment.location,
        urls=urls,
        hosts=hosts,
        politeness_seconds=seconds,
        left_due=add_counts(left, {limit: available - urls}),
        notes=notes + advice,
    )


@delegated
def generate_list(writer: Writer, paths: list[str]) -> str:
    """Make a segment that asks afresh for the known URLs in these files, due or not. Returns its
    name.
    """
    with writer.sql() as sql:
        listed = f"(SELECT url FROM {sql.scan(paths)})"
        ranks = rank_columns(writer.settings, writer.state.ranked_pages)
        best = sql.temp(f"""
            SELECT {_PLAIN_COLUMNS}, {ranks}
            FROM {writer.table(CRAWLDB).scan_near(sql, listed)} SEMI JOIN {listed} USING (url)""")
        return _write_segment(writer, sql, best).name


def _keep_only_samples(writer: Writer, sql: Sql, best: str) -> bool:
    if not sql.count(f"(FROM {best} WHERE contains(url, '?') LIMIT {SAMPLE + 1})") > SAMPLE:
        return False
    later = sql.temp(beyond_the_sample(writer.table(CRAWLDB).scan(sql), best))
    sql.run(f"DELETE FROM {best} WHERE url IN (FROM {later})")
    return sql.count(later) > 0


def _nothing_new(writer: Writer, left: dict[str, int], notes: list[str]) -> GenerateReport:
    for segment in unfinished_segments(writer):
        notes.append(f"Nothing new is due, but segment {segment.name} is unfinished.")
        return GenerateReport(
            segment=segment.location, urls=segment.state.urls, left_due=left, notes=notes
        )
    return GenerateReport(segment=None, left_due=left, notes=["Nothing is due.", *notes])


def _choose(
    writer: Writer, sql: Sql, due: DueUrls, settings: GenerateSettings, paths: list[str]
) -> tuple[Counts, str | None]:
    """Count what is due in these files of the CrawlDB, and give the best of it as a relation."""
    counts = due.count(paths)
    if not counts.get("available"):
        return counts, None
    step = max(4, math.ceil(4 * settings.top_n / CRAWLDB.file_rows))
    turn = turn_in(due.round, writer.settings) if due.round else None
    ranks = rank_columns(writer.settings, writer.state.ranked_pages, turn)
    groups = (due.available(paths[start : start + step]) for start in range(0, len(paths), step))
    ranked = (
        f"(SELECT {_PLAIN_COLUMNS}, {validators()}, {ranks} FROM ({rows}))" for rows in groups
    )
    return counts, _keep_best(sql, settings, ranked)


def _choose_among_workers(
    writer: Writer, sql: Sql, due: DueUrls, settings: GenerateSettings, paths: list[str]
) -> tuple[Counts, str | None]:
    """Choose the best due URLs. On a cluster, take the best of each worker's best."""
    if len(paths) == 1 or not writer.executor:
        return _choose(writer, sql, due, settings, paths)
    count = min(writer.executor.workers, len(paths))
    parts = [
        partial(_nominate, due.now, due.round, settings, paths[part::count])
        for part in range(count)
    ]
    results = writer.executor.spread(writer, parts)
    best = _keep_best(sql, settings, (sql.scan([path]) for _, path in results if path))
    return add_counts(*(counts for counts, _ in results)), best


def _nominate(
    now: float, round: Round | None, settings: GenerateSettings, paths: list[str], writer: Writer
) -> tuple[Counts, str | None]:
    """One worker's part of `_choose_among_workers`, with its best URLs in a file."""
    with writer.sql() as sql:
        counts, best = _choose(writer, sql, DueUrls(writer, sql, now, round), settings, paths)
        if not best:
            return counts, None
        write_parquet(writer.store, path := f"{SCRATCH}/{unique_name()}", sql.table(f"FROM {best}"))
    return counts, path


def _keep_best(sql: Sql, settings: GenerateSettings, groups: Iterable[str]) -> str | None:
    """A relation of the best rows of all the groups, which are read one at a time.

    A URL that loses to the best so far can never win later. So memory follows `top_n` and not the
    CrawlDB, and once that many are kept, most rows fail one comparison.
    """
    cap = settings.max_per_host
    within_cap = f"QUALIFY row_number() OVER (PARTITION BY site(host) ORDER BY {_RANK}) <= {cap}"
    best, beats_worst = None, "true"
    for rows in groups:
        earlier, best = (
            best,
            sql.temp(f"""
            FROM (FROM {rows} WHERE {beats_worst} {f"UNION ALL FROM {best}" if best else ""})
            {within_cap if cap else ""} ORDER BY {_RANK} LIMIT {settings.top_n}"""),
        )
        if earlier:
            sql.run(f"DROP TABLE {earlier}")
        ((count, worst),) = sql.rows(f"SELECT count(*), max((rank1, rank2, rank3)) FROM {best}")
        if count == settings.top_n:
            first, second = (f"'{value!r}'::DOUBLE" for value in worst[:2])
            beats_worst = f"""rank1 <= {first} AND (rank1 < {first} OR rank2 < {second}
                OR (rank2 = {second} AND rank3 <= {worst[2]}))"""
    return best


def _write_segment(writer: Writer, sql: Sql, best: str) -> SegmentFolder:
    segment = writer.new_segment()
    rows = sql.stream(f"SELECT * EXCLUDE (rank1, rank2, rank3) FROM {best} ORDER BY host, {_RANK}")
    state = writer.state
    if state.cycles_done is None:
        is_first, state.run_began = starts_a_run(writer), micros(time.time())
        state.loop_began = state.run_began if is_first else state.loop_began
    else:
        state.loop_began = state.run_began
    state.segments[segment.name] = segment.write_fetch_list(rows)
    state.segments[segment.name].run_began = state.loop_began
    writer.commit()
    log.info("Generated segment %s", segment.name)
    return segment


def _politeness(writer: Writer, sql: Sql, best: str) -> tuple[int, float, list[str]]:
    """How many hosts there are, and how long the slowest must take."""
    fetch = writer.settings.fetch
    ((hosts, host, urls, delay, seconds),) = sql.rows(f"""
        SELECT count(*) OVER (), host, urls, greatest(crawl_delay, {fetch.delay})::DOUBLE AS delay,
               if(crawl_delay > greatest({fetch.max_wait}, {fetch.delay}), 0, (urls - 1) * delay)
        FROM (SELECT site(host) AS host, count(*) AS urls FROM {best} GROUP BY 1)
        LEFT JOIN {writer.table(HOSTDB).scan(sql)} USING (host) ORDER BY 5 DESC, 2 LIMIT 1""")
    if seconds < _LONG_CYCLE:
        return hosts, seconds, []
    note = (
        f"Politeness alone will take {describe_duration(seconds)}: {host} has {urls:,} URLs, "
        f"{delay:g} s apart. Bound it with --max-per-host N or -D fetch.time_limit=SECONDS."
    )
    return hosts, seconds, [note]

"""generate: writes the best due URLs to a new segment."""

import math
import time

from nutchpy import schemas
from nutchpy.clock import DAY, micros
from nutchpy.config.settings import GenerateSettings
from nutchpy.config.units import describe_duration
from nutchpy.reports import GenerateReport, add_counts
from nutchpy.schedule import Round
from nutchpy.scoring import rank_columns
from nutchpy.storage.due import DueUrls, unfinished_segments
from nutchpy.storage.segment import SegmentFolder
from nutchpy.storage.sql import Sql
from nutchpy.storage.tables import CRAWLDB, HOSTDB
from nutchpy.storage.versions import Writer

_RANK = "rank1, rank2, rank3, url"
_COLUMNS = ", ".join(schemas.CRAWL_GENERATE.names)
_LONG_CYCLE = 60.0


def generate(
    writer: Writer, settings: GenerateSettings, add_days: float = 0, round: Round | None = None
) -> GenerateReport:
    with writer.sql() as sql:
        due = DueUrls(writer, sql, time.time() + add_days * DAY, round)
        left = due.count()
        available = left.pop("available", 0)
        notes = due.postponement_notes() if "host_postponed" in left else []
        if not available:
            return _nothing_new(writer, left, notes)
        urls = _choose(writer, sql, due, settings)
        segment = _write_segment(writer, sql)
        hosts, seconds, advice = _politeness(writer, sql)
    limit = "top_n" if urls == settings.top_n else "max_per_host"
    return GenerateReport(
        segment=segment.location,
        urls=urls,
        hosts=hosts,
        politeness_seconds=seconds,
        left_due=add_counts(left, {limit: available - urls}),
        notes=notes + advice,
    )


def generate_list(writer: Writer, paths: list[str]) -> str:
    """A segment of the known URLs in these files, due or not. Returns its name."""
    with writer.sql() as sql:
        listed = f"(SELECT url FROM {sql.scan(paths)})"
        ranks = rank_columns(writer.settings, writer.state.ranked_pages)
        sql.run(f"""
            CREATE TEMP TABLE best AS SELECT {_COLUMNS}, {ranks}
            FROM {writer.table(CRAWLDB).scan_near(sql, listed)} SEMI JOIN {listed} USING (url)""")
        return _write_segment(writer, sql).name


def _nothing_new(writer: Writer, left: dict[str, int], notes: list[str]) -> GenerateReport:
    for segment in unfinished_segments(writer):
        notes.append(f"Nothing new is due, but segment {segment.name} is unfinished.")
        return GenerateReport(
            segment=segment.location, urls=segment.state.urls, left_due=left, notes=notes
        )
    return GenerateReport(segment=None, left_due=left, notes=["Nothing is due.", *notes])


def _choose(writer: Writer, sql: Sql, due: DueUrls, settings: GenerateSettings) -> int:
    """Fill the table `best`, from a few files at a time.

    A URL that loses to the best so far can never win later, so memory follows `top_n` and not
    the CrawlDB, and once `best` is full most rows fail one comparison.
    """
    paths = writer.table(CRAWLDB).paths
    step = max(4, math.ceil(4 * settings.top_n / CRAWLDB.file_rows))
    cap = settings.max_per_host
    within_cap = f"QUALIFY row_number() OVER (PARTITION BY site(host) ORDER BY {_RANK}) <= {cap}"
    ranks = rank_columns(writer.settings, writer.state.ranked_pages)
    count, beats_worst = 0, "true"
    for start in range(0, len(paths), step):
        rows = due.available(paths[start : start + step])
        sql.run(f"""
            CREATE OR REPLACE TEMP TABLE best AS
            FROM (FROM (SELECT {_COLUMNS}, {ranks} FROM ({rows}))
                  WHERE {beats_worst} {"UNION ALL FROM best" if start else ""})
            {within_cap if cap else ""} ORDER BY {_RANK} LIMIT {settings.top_n}""")
        count, worst = sql.rows("SELECT count(*), max((rank1, rank2, rank3)) FROM best")[0]
        if count == settings.top_n:
            first, second = (f"'{value!r}'::DOUBLE" for value in worst[:2])
            beats_worst = f"""rank1 <= {first} AND (rank1 < {first} OR rank2 < {second}
                OR (rank2 = {second} AND rank3 <= {worst[2]}))"""
    return count


def _write_segment(writer: Writer, sql: Sql) -> SegmentFolder:
    segment = writer.new_segment()
    rows = sql.stream(f"SELECT {_COLUMNS} FROM best ORDER BY host, {_RANK}")
    writer.state.segments[segment.name] = segment.write_fetch_list(rows)
    if writer.state.cycles_done is None:
        writer.state.run_began = micros(time.time())
    writer.commit()
    return segment


def _politeness(writer: Writer, sql: Sql) -> tuple[int, float, list[str]]:
    """How many hosts there are, and how long the slowest must take."""
    fetch = writer.settings.fetch
    ((hosts, host, urls, delay, seconds),) = sql.rows(f"""
        SELECT count(*) OVER (), host, urls, greatest(crawl_delay, {fetch.delay})::DOUBLE AS delay,
               if(crawl_delay > greatest({fetch.max_wait}, {fetch.delay}), 0, (urls - 1) * delay)
        FROM (SELECT site(host) AS host, count(*) AS urls FROM best GROUP BY 1)
        LEFT JOIN {writer.table(HOSTDB).scan(sql)} USING (host) ORDER BY 5 DESC, 2 LIMIT 1""")
    if seconds < _LONG_CYCLE:
        return hosts, seconds, []
    note = (
        f"Politeness alone will take {describe_duration(seconds)}: {host} has {urls:,} URLs, "
        f"{delay:g} s apart. Bound it with --max-per-host N or -D fetch.time_limit=SECONDS."
    )
    return hosts, seconds, [note]

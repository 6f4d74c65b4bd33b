"""inject: adds seeds to the CrawlDB, and their hosts to the scope."""

import time
from collections.abc import Iterable

from nutchpy.errors import UsageError
from nutchpy.reports import InjectReport, add_counts
from nutchpy.runner import Runner
from nutchpy.seeds.sources import Chunk
from nutchpy.seeds.task import MAX_COMPLAINTS, SeedResult, SeedTask
from nutchpy.storage.crawldb import unfetched_columns
from nutchpy.storage.parquet import write_parquet
from nutchpy.storage.rewrite import first_of_each, rewrite, upsert
from nutchpy.storage.store import unique_name
from nutchpy.storage.tables import CRAWLDB, HOSTDB
from nutchpy.storage.versions import SCRATCH, Writer

_FEW_LINES = 50_000

_SEED_HOSTS = """
    SELECT o.* REPLACE ('seed' AS scope) FROM old o WHERE scope IS DISTINCT FROM 'seed'
    UNION ALL BY NAME
    SELECT host, 'seed' AS scope, 0 AS revision, 0 AS requests, 0 AS failures, 0 AS postponements
    FROM changes ANTI JOIN old USING (host)"""


def inject(writer: Writer, runner: Runner, chunks: Iterable[Chunk]) -> InjectReport:
    results = _check_lines(writer, runner, chunks)
    seeds = sum(result.seeds for result in results)
    dropped = add_counts(*(result.dropped for result in results))
    notes = [line for result in results for line in result.complaints][:MAX_COMPLAINTS]
    if (unlisted := sum(dropped.values()) - len(notes)) > 0:
        notes.append(f"{unlisted:,} more bad lines are not listed.")
    if not seeds:
        advice = "no usable seed. Give one URL a line, such as https://example.com/"
        raise UsageError("\n".join([advice, *notes]))
    rows_before = writer.table(CRAWLDB).rows
    with writer.sql() as sql:
        rows = sql.scan(result.path for result in results)
        hosts = sql.stream(f"SELECT DISTINCT site(host) AS host FROM {rows} ORDER BY 1")
        rewrite(writer, HOSTDB, hosts, upsert(writer, HOSTDB, _SEED_HOSTS))
        urls = sql.stream(f"SELECT * EXCLUDE line FROM {rows} ORDER BY url, file_index, line")
        rewrite(
            writer, CRAWLDB, first_of_each("url", urls), upsert(writer, CRAWLDB, _merge(writer))
        )
    writer.commit()
    added = writer.table(CRAWLDB).rows - rows_before
    return InjectReport(added=added, known=seeds - added, dropped=dropped, notes=notes)


def _check_lines(writer: Writer, runner: Runner, chunks: Iterable[Chunk]) -> list[SeedResult]:
    tasks, total = [], 0
    for source, lines in chunks:
        tasks.append(SeedTask(writer.store, writer.settings, source, f"{SCRATCH}/{unique_name()}"))
        write_parquet(writer.store, tasks[-1].path, lines)
        total += len(lines)
    runner.progress.start("inject", total)
    return runner.run(tasks, small=total < _FEW_LINES)


def _merge(writer: Writer) -> str:
    """A URL that was only linked to becomes a seed, and keeps its status, score and schedule."""
    now = time.time()
    return f"""
        SELECT url, host, score, interval_from, metadata, 0 AS depth, {unfetched_columns(now)},
               coalesce(fetch_interval, {writer.settings.schedule.interval}) AS fetch_interval
        FROM changes ANTI JOIN old USING (url)
        UNION ALL BY NAME
        SELECT o.* REPLACE (
            0 AS depth, coalesce(c.metadata, o.metadata) AS metadata, NULL AS excluded_by,
            if(o.excluded_by IS NOT NULL OR o.reason = 'private_address',
               moment({now}), o.next_fetch) AS next_fetch)
        FROM old o JOIN changes c USING (url) WHERE o.depth > 0"""

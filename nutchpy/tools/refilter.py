"""updatedb --refilter: today's rules applied to the stored URLs, in one commit."""

import time
from contextlib import ExitStack
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy import schemas
from nutchpy.config.settings import Settings
from nutchpy.db.crawldb.duplicates import update_copies
from nutchpy.db.crawldb.status import CRAWLDB, EXPORTED, unfetched_columns
from nutchpy.db.crawldb.tombstones import FORGOTTEN, remove_urls
from nutchpy.db.hostdb import HOSTDB, load_scope, seed_hosts
from nutchpy.db.pages import with_stored_columns
from nutchpy.progress import Step
from nutchpy.reasons import Reason, Status
from nutchpy.reports import DRY_RUN_NOTE, EditReport
from nutchpy.runtime.processes import TaskLink
from nutchpy.runtime.runner import Runner
from nutchpy.schemas import Row
from nutchpy.storage.parquet import parquet_writer, read_parquet, write_parquet
from nutchpy.storage.rewrite import Upsert, rewrite, set_columns
from nutchpy.storage.segment import Manifest
from nutchpy.storage.sql import Sql
from nutchpy.storage.state import SegmentState
from nutchpy.storage.store import unique_name
from nutchpy.storage.tables import Table
from nutchpy.storage.versions import SCRATCH, Writer
from nutchpy.urls.hosts import host_of
from nutchpy.urls.normalize import Normalizer, RejectedUrlError

_VERDICTS = pa.schema(dict.fromkeys(("url", "new_url", "new_host", "rejection"), schemas.TEXT))
_CONTENT = {"content": ["content_type", "headers", "body", "truncated", "served_from"]}
_FETCHED_PARTS = ("crawl_generate", "crawl_fetch", "content")


@dataclass(frozen=True, slots=True)
class RefilterTask:
    """Writes a verdict for each URL of one CrawlDB file that would not be queued as it is."""

    hostdb: Table
    settings: Settings
    path: str

    def __call__(self, link: TaskLink) -> str:
        normalize, limits = Normalizer(self.settings), self.settings.scope
        scope = load_scope(self.hostdb, self.settings)
        rows = read_parquet(self.hostdb.store, self.path, ["url", "depth"])
        verdicts: list[Row] = []
        for url, depth in zip(rows["url"].to_pylist(), rows["depth"].to_pylist(), strict=True):
            try:
                new_url = normalize(url)
                host = host_of(new_url)
                if (
                    rejection := scope.reject(new_url, host)
                    if depth
                    else scope.reject_seed(new_url)
                ):
                    raise RejectedUrlError(rejection)
                if limits.max_hops is not None and depth > limits.max_hops:
                    raise RejectedUrlError(Reason.MAX_HOPS)
                if new_url != url:
                    verdicts.append({"url": url, "new_url": new_url, "new_host": host})
            except RejectedUrlError as error:
                if error.reason != Reason.PLUGIN_ERROR:
                    verdicts.append({"url": url, "rejection": error.reason})
        path = f"{SCRATCH}/{unique_name()}.parquet"
        write_parquet(self.hostdb.store, path, schemas.to_table(verdicts, _VERDICTS))
        link.advance(Step(len(rows)))
        return path


def refilter(writer: Writer, runner: Runner, dry_run: bool) -> EditReport:
    crawldb = writer.table(CRAWLDB)
    # What a `crawl --collect` fetched was wanted, though no settings file says so.
    collected = (*writer.settings.scope.collect, *writer.state.collected)
    settings = writer.settings.changed("scope", collect=collected)
    runner.progress.start("refilter", crawldb.rows)
    tasks = [RefilterTask(writer.table(HOSTDB), settings, path) for path in crawldb.paths]
    verdicts = runner.run(tasks, small=len(tasks) == 1)
    with writer.sql() as sql:
        leaving = sql.temp(f"""
            SELECT *, {EXPORTED} AS is_exported
            FROM {sql.scan(verdicts)} v JOIN {crawldb.scan(sql)} c USING (url)""")
        ((urls, merged, pages, examples),) = sql.rows(f"""
            SELECT count(*), count(new_url), count(*) FILTER (is_exported), min(url, 5)
            FROM {leaving}""")
        removed = sql.counts(
            f"SELECT rejection, count(*) FROM {leaving} WHERE rejection <> '' GROUP BY 1"
        )
        if urls and not dry_run:
            remove_urls(writer, sql, leaving)
            if merged:
                _merge_renamed(writer, sql, leaving)
                _carry_content_over(writer, sql, leaving)
            update_copies(writer)
            writer.commit()
    return EditReport(
        urls=urls,
        removed=removed,
        merged=merged,
        unexported=pages,
        examples=tuple(examples or ()),
        notes=[DRY_RUN_NOTE] if dry_run else [],
    )


def _merge_renamed(writer: Writer, sql: Sql, leaving: str) -> None:
    """The one URL gets the least depth and the highest score of those that became it."""
    renamed = sql.temp(f"""
        SELECT new_url AS url, new_host AS host, depth, parent, metadata, fetch_interval,
               interval_from, max(score) OVER (PARTITION BY new_url) AS score
        FROM {leaving} WHERE new_url IS NOT NULL
        QUALIFY row_number() OVER (PARTITION BY new_url ORDER BY depth, {leaving}.url) = 1""")
    seed_hosts(writer, sql, f"(FROM {renamed} WHERE depth = 0)")
    query = f"""
        SELECT *, {unfetched_columns(time.time())} FROM changes ANTI JOIN old USING (url)
        UNION ALL BY NAME
        SELECT o.* REPLACE (greatest(o.score, c.score) AS score, least(o.depth, c.depth) AS depth,
                            if(c.depth < o.depth, c.parent, o.parent) AS parent)
        FROM old o JOIN changes c USING (url)"""
    rewrite(writer, CRAWLDB, sql.stream(f"FROM {renamed} ORDER BY url"), Upsert(query))


def _carry_content_over(writer: Writer, sql: Sql, leaving: str) -> None:
    """A new segment holds a stored page under its new URL, if that has none of its own."""
    carried = sql.temp(f"""
        SELECT l.url, l.content_segment, new_url, new_host AS host, '{Status.FETCHED}' AS status,
               200 AS http_status, l.settled_at AS fetched_at, true AS listed, 0 AS attempts,
               l.etag, l.last_modified, c.score, c.depth
        FROM {leaving} l JOIN {writer.table(CRAWLDB).scan(sql)} c ON c.url = new_url
        WHERE l.content_segment IS NOT NULL AND c.content_segment IS NULL
              AND coalesce(c.fetched_at < l.settled_at, true)
        QUALIFY row_number() OVER (PARTITION BY new_url ORDER BY l.settled_at DESC, l.url) = 1""")
    ((count, first, last),) = sql.rows(
        f"SELECT count(*), epoch_us(min(fetched_at)), epoch_us(max(fetched_at)) FROM {carried}"
    )
    if not count:
        return
    traces = sql.stream(f"""
        SELECT f.url, least(forgotten_at, fetched_at) AS forgotten_at FROM {carried}
        JOIN {writer.table(FORGOTTEN).scan(sql)} f ON f.url = new_url ORDER BY 1""")
    rewrite(writer, FORGOTTEN, traces, set_columns)  # a URL may be coming back
    segment, name = writer.new_segment(), f"{unique_name()}.parquet"
    parts = {part: schemas.SEGMENT_PARTS[part] for part in _FETCHED_PARTS}
    with ExitStack() as stack:
        outs = [
            stack.enter_context(parquet_writer(writer.store, segment.path(part, name), schema))
            for part, schema in parts.items()
        ]
        for rows in with_stored_columns(writer, sql, f"FROM {carried}", _CONTENT):
            origins = pc.coalesce(rows["served_from"], rows["url"])
            rows = rows.drop_columns(["url", "served_from"]).rename_columns({"new_url": "url"})
            rows = rows.append_column("served_from", origins)
            for out, schema in zip(outs, parts.values(), strict=True):
                out.write_table(schemas.conformed(rows, schema))
    manifest = segment.save_manifest(Manifest({part: [name] for part in parts}))
    writer.state.segments[segment.name] = SegmentState(manifest, "fetched", count, first, last)

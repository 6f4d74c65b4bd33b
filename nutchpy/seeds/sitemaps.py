"""The sitemap command: queues what sitemaps and feeds list, and makes changed pages due."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import pyarrow as pa

from nutchpy import schemas
from nutchpy.config.settings import Settings
from nutchpy.db.catalog import GIVEN_SITEMAPS
from nutchpy.db.crawldb.status import CRAWLDB, unfetched_columns
from nutchpy.db.hostdb import HOSTDB, load_scope, seed_hosts
from nutchpy.db.sections import note_folders
from nutchpy.fetching.driver import PROXY_ADVICE, Fetcher
from nutchpy.fetching.fetchlist import finished_rows
from nutchpy.fetching.robots import parse_robots
from nutchpy.fetching.task import AuxiliaryFetch
from nutchpy.parsing.sitemap import MAX_SITEMAP_BYTES, BadSitemapError, Sitemap, SitemapEntry
from nutchpy.reasons import Reason, Status
from nutchpy.reports import SitemapReport, add_counts
from nutchpy.runtime.processes import TaskLink, TaskStoppedError
from nutchpy.schemas import Row
from nutchpy.seeds.check import CheckedSeeds
from nutchpy.storage.parquet import ROW_GROUP_ROWS, parquet_writer, read_row_groups
from nutchpy.storage.rewrite import Upsert, rewrite
from nutchpy.storage.segment import SegmentFolder
from nutchpy.storage.sql import Sql
from nutchpy.storage.store import unique_name
from nutchpy.storage.tables import Table
from nutchpy.urls.hosts import host_of
from nutchpy.urls.normalize import Normalizer, RejectedUrlError

LISTED = pa.schema(
    {
        "url": schemas.TEXT,
        "host": schemas.TEXT,
        "is_sitemap": pa.bool_(),
        "sitemap": schemas.TEXT,
        "lastmod": schemas.TIME,
        "priority": pa.float64(),
    }
)


def sitemap_settings(settings: Settings) -> Settings:
    """Settings for fetching sitemaps, without the rules that are written for pages."""
    mode = "host" if settings.scope.mode == "path" else settings.scope.mode
    return (
        settings.changed("scope", mode=mode, rules=(), collect=("gz",))
        .changed("urls", rewrites=())
        .changed("render", mode="off", patterns=())
        .changed("plugins", url_filters=(), url_normalizers=())
        .changed("fetch", max_bytes=max(settings.fetch.max_bytes, MAX_SITEMAP_BYTES))
    )


@dataclass(slots=True)
class SitemapResult:
    path: str
    sitemaps: int = 0
    failed: list[tuple[str, str]] = field(default_factory=list)  # URL and reason
    dropped: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True, slots=True)
class SitemapTask:
    hostdb: Table
    settings: Settings
    content: str
    is_robots: bool

    def __call__(self, link: TaskLink) -> SitemapResult:
        result = SitemapResult(f"{self.content}.{unique_name()}")
        rows = self._rows(result)
        with parquet_writer(self.hostdb.store, result.path, LISTED) as out:
            while some := list(islice(rows, ROW_GROUP_ROWS)):
                if link.stop.is_set():
                    raise TaskStoppedError
                out.write_table(schemas.to_table(some, LISTED))
        return result

    def _rows(self, result: SitemapResult) -> Iterator[Row]:
        rules = {
            is_sitemap: (Normalizer(settings), load_scope(self.hostdb, settings))
            for is_sitemap, settings in enumerate([self.settings, sitemap_settings(self.settings)])
        }
        for rows in read_row_groups(self.hostdb.store, [self.content], ["url", "body"]):
            for source, body in zip(rows["url"].to_pylist(), rows["body"], strict=True):
                for is_sitemap, entry in self._entries(source, body.as_py(), result):
                    normalize, scope = rules[is_sitemap]
                    try:
                        url = normalize(entry.reference, source)
                        host = host_of(url)
                        # A site may keep its sitemaps on another host, and say so in robots.txt.
                        if is_sitemap and (self.is_robots or host == host_of(source)):
                            reason = scope.reject_seed(url)
                        else:
                            reason = scope.reject(url, host)
                        if reason:
                            raise RejectedUrlError(reason)
                    except RejectedUrlError as error:
                        if is_sitemap:
                            result.failed.append((entry.reference[:200], error.reason))
                        else:
                            result.dropped[error.reason] += 1
                        continue
                    yield {
                        "url": url,
                        "host": host,
                        "is_sitemap": is_sitemap,
                        "sitemap": source,
                        "lastmod": entry.lastmod,
                        "priority": entry.priority,
                    }

    def _entries(
        self, url: str, body: bytes, result: SitemapResult
    ) -> Iterator[tuple[bool, SitemapEntry]]:
        if self.is_robots:
            named = parse_robots(body, self.settings.agent.name).sitemaps
            yield from ((True, SitemapEntry(name)) for name in named or ["/sitemap.xml"])
            return
        sitemap = Sitemap(body)
        try:
            for entry in sitemap.entries():
                yield sitemap.kind == "index", entry
            result.sitemaps += 1
        except BadSitemapError as error:
            result.failed.append((url, str(error)))


_MAX_LEVELS = 6
_MAX_NOTES = 10
_DEFAULT_PRIORITY = 0.5
_ROOT = "regexp_extract(url, '^https?://[^/]+/')"
_IS_NEWER = "c.lastmod IS DISTINCT FROM o.lastmod AND c.lastmod > least(o.lastmod, o.fetched_at)"


def sitemap(fetcher: Fetcher, given: CheckedSeeds | None) -> SitemapReport:
    """Queue what sitemaps list.

    `given` are sitemaps, or sites to find them on. The default is those given earlier, and the
    seeds' sites.
    """
    writer = fetcher.writer
    note_folders(writer)
    with writer.sql() as sql:
        if given:
            seed_hosts(writer, sql, start := sql.scan(given.paths))
        else:
            start = f"""(
                SELECT {_ROOT} AS url, host FROM {writer.table(CRAWLDB).scan(sql)} WHERE depth = 0
                UNION ALL FROM {writer.table(GIVEN_SITEMAPS).scan(sql)})"""
        sitemaps = sql.temp(f"""
            SELECT DISTINCT url, host, if(url = {_ROOT}, 0, 1) AS level FROM {start}""")
        reading = _Reading(fetcher, sql, sitemaps)
        for level in range(_MAX_LEVELS + 1):
            reading.read_level(level)
        unread = sql.rows(f"SELECT url, 'too_deep' FROM {sitemaps} WHERE level > {_MAX_LEVELS}")
        reading.note_failures(unread)
        if given:  # one that is missing when it is first named is taken for a slip
            missing = sql.bind(pa.table({"url": pa.array(reading.missing, pa.string())}))
            rows = sql.stream(
                f"""SELECT DISTINCT url, host FROM {start} ANTI JOIN {missing} USING (url)
                ORDER BY url"""
            )
            rewrite(writer, GIVEN_SITEMAPS, rows, Upsert("FROM changes"))
        report = reading.report + _queue(fetcher, sql, reading.listings)
    writer.commit()
    notes = [*(given.notes if given else []), *reading.notes]
    notes += [advice for reason, advice in PROXY_ADVICE.items() if reason in reading.failed]
    if report.dropped.get(Reason.OUT_OF_SCOPE):
        notes.append("Some listed URLs are on other hosts. Inject a seed there to take them in.")
    return report + SitemapReport(failed=reading.failed, notes=notes)


class _Reading:
    """Level 0 is robots.txt, level 1 what that names, and each further one what an index names."""

    def __init__(self, fetcher: Fetcher, sql: Sql, sitemaps: str) -> None:
        self.report = SitemapReport()
        self.listings: list[str] = []
        self.failed: Counter[str] = Counter()
        self.missing: set[str] = set()
        self.notes: list[str] = []
        self._fetcher = fetcher
        self._sql = sql
        self._sitemaps = sitemaps

    def read_level(self, level: int) -> None:
        sql, writer = self._sql, self._fetcher.writer
        if not (count := sql.value(f"SELECT count(*) FROM {self._sitemaps} WHERE level = {level}")):
            return
        urls = sql.stream(f"""
            SELECT url, host, 1 AS score, {int(level > 1)} AS depth
            FROM {self._sitemaps} WHERE level = {level} ORDER BY host, url""")
        auxiliary = AuxiliaryFetch(only_robots=level == 0)
        folder, traffic = self._fetcher.fetch_auxiliary(
            urls, auxiliary, sitemap_settings(writer.settings)
        )
        self.report += SitemapReport(requests=traffic.requests, answers=traffic.answers)
        self._account_for(folder, level, count)
        paths = folder.written_paths("content")
        tasks = [
            SitemapTask(writer.table(HOSTDB), writer.settings, path, not level) for path in paths
        ]
        self._fetcher.runner.progress.start("sitemap", None)
        for result in self._fetcher.runner.run(tasks, small=len(tasks) < 2):
            self.report += SitemapReport(sitemaps=result.sitemaps, dropped=result.dropped)
            self.note_failures(result.failed)
            self.listings.append(result.path)
            self._add(f"(FROM {sql.scan([result.path])} WHERE is_sitemap)", level + 1)
        writer.store.remove(folder.path("crawl_fetch"))
        for path in paths:
            writer.store.remove(path)

    def note_failures(self, failures: list[tuple[str, str]]) -> None:
        self.failed.update(reason for _, reason in failures)
        self.missing.update(url for url, reason in failures if reason == Reason.NOT_FOUND)
        room = _MAX_NOTES - len(self.notes)
        self.notes += [f"Cannot use {url}: {reason}." for url, reason in failures[:room]]

    def _account_for(self, folder: SegmentFolder, level: int, count: int) -> None:
        followed = set()
        moves = []
        for rows in finished_rows(folder):
            for row in rows.to_pylist():
                count -= row["listed"]
                followed.add(row["url"])
                if row["redirect_host"]:
                    moves.append(row)
                elif row["status"] != Status.FETCHED:
                    self.note_failures([(row["url"], row["reason"] or row["status"])])
        self.failed += Counter({"time_limit": count})
        if further := [row for row in moves if row["redirect_to"] not in followed]:
            targets = [{"url": row["redirect_to"], "host": row["redirect_host"]} for row in further]
            self._add(self._sql.bind(pa.Table.from_pylist(targets)), level + 1)

    def _add(self, rows: str, level: int) -> None:
        self._sql.run(f"""
            INSERT INTO {self._sitemaps} SELECT DISTINCT url, host, {level}
            FROM {rows} ANTI JOIN (FROM {self._sitemaps} WHERE level > 0) USING (url)""")


def _queue(fetcher: Fetcher, sql: Sql, listings: list[str]) -> SitemapReport:
    writer, now = fetcher.writer, time.time()
    if not listings:
        return SitemapReport()
    crawldb = writer.table(CRAWLDB)
    listed = sql.temp(f"""
        SELECT url, host, min(sitemap) AS sitemap, max(lastmod) AS lastmod,
               coalesce(max(priority), {_DEFAULT_PRIORITY}) AS score
        FROM {sql.scan(listings)} WHERE NOT is_sitemap GROUP BY url, host""")
    urls = sql.count(listed)
    if writer.settings.scope.max_hops == 0:
        return SitemapReport(urls=urls, dropped=add_counts({Reason.MAX_HOPS: urls}))
    made_due = sql.value(f"""
        SELECT count(*) FROM {listed} c JOIN {crawldb.scan_near(sql, listed)} o USING (url)
        WHERE {_IS_NEWER} AND o.fetched_at IS NOT NULL AND o.next_fetch > moment({now})""")
    changes = sql.stream(f"""
        SELECT l.*, metadata FROM {listed} l LEFT JOIN (
            SELECT site(host) AS site, arg_min(metadata, url) AS metadata FROM {crawldb.scan(sql)}
            WHERE depth = 0 AND metadata IS NOT NULL GROUP BY 1) ON site(host) = site
        ORDER BY url""")
    query = f"""
        SELECT *, 1 AS depth, {unfetched_columns(now)},
               {writer.settings.schedule.interval}::DOUBLE AS fetch_interval
        FROM changes ANTI JOIN old USING (url)
        UNION ALL BY NAME
        SELECT o.* REPLACE (
            c.sitemap AS sitemap, coalesce(c.lastmod, o.lastmod) AS lastmod,
            least(o.depth, 1) AS depth,
            if({_IS_NEWER}, least(o.next_fetch, moment({now})), o.next_fetch) AS next_fetch)
        FROM old o JOIN changes c USING (url)"""
    rewrite(writer, CRAWLDB, changes, Upsert(query))
    added = writer.table(CRAWLDB).rows - crawldb.rows
    return SitemapReport(urls=urls, added=added, made_due=made_due)

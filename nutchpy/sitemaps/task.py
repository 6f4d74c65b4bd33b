"""Turning one file of fetched sitemaps into rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import pyarrow as pa

from nutchpy import schemas
from nutchpy.config.settings import Settings
from nutchpy.fetching.robots import parse_robots
from nutchpy.processes import TaskLink, TaskStoppedError
from nutchpy.sitemaps.reader import MAX_SITEMAP_BYTES, BadSitemapError, Sitemap, SitemapEntry
from nutchpy.storage.hostdb import load_scope
from nutchpy.storage.parquet import ROW_GROUP_ROWS, parquet_writer, read_row_groups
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
    """For the sitemaps themselves. Rules are written for pages, and would shut most of them out."""
    return (
        settings.changed("scope", rules=(), collect=("gz",))
        .changed("urls", rewrites=())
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

    def _rows(self, result: SitemapResult) -> Iterator[tuple[object, ...]]:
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
                        if reason := scope.reject(url, host := host_of(url)):
                            raise RejectedUrlError(reason)
                    except RejectedUrlError as error:
                        if is_sitemap:
                            result.failed.append((entry.reference[:200], error.reason))
                        else:
                            result.dropped[error.reason] += 1
                        continue
                    yield url, host, is_sitemap, source, entry.lastmod, entry.priority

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

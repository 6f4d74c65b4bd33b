"""Shares a fetch list out among tasks. Every request of every command starts here."""

import math
import time
from collections import Counter
from collections.abc import Iterable

import pyarrow as pa

from nutchpy.config.settings import Settings
from nutchpy.fetching.fetchlist import finished_rows, tally
from nutchpy.fetching.task import Cookies, Errand, FetchTask
from nutchpy.reports import FetchReport
from nutchpy.runner import Runner, SpareWork
from nutchpy.storage.hostdb import HOST_JOURNALS, absorb_host_journals
from nutchpy.storage.parquet import read_row_groups
from nutchpy.storage.segment import Segment, SegmentFolder
from nutchpy.storage.store import unique_name
from nutchpy.storage.tables import HOSTDB
from nutchpy.storage.versions import SCRATCH, Writer
from nutchpy.urls.hosts import bucket_of

_FEW_URLS = 500
_MAX_COOKIE_DOMAINS = 20_000
PROXY_ADVICE = {
    "proxy_auth": "The proxy refused the login. Check fetch.proxy or HTTP_PROXY and HTTPS_PROXY.",
    "proxy_unreachable": "The proxy cannot be reached. Check fetch.proxy or HTTP_PROXY and "
    "HTTPS_PROXY.",
}


class Fetcher:
    """`cookies` gains what sites set, for later fetches. No fetch runs past `until`."""

    def __init__(
        self, writer: Writer, runner: Runner, cookies: Cookies, until: float = math.inf
    ) -> None:
        self.writer = writer
        self.runner = runner
        self.until = until
        self._cookies = cookies

    def deadline(self) -> float:
        return min(time.time() + (self.writer.settings.fetch.time_limit or math.inf), self.until)

    def download(
        self,
        segment: Segment,
        deadline: float,
        *,
        limit: int | None = None,
        meanwhile: SpareWork | None = None,
        errand: Errand | None = None,
        settings: Settings | None = None,
    ) -> FetchReport:
        """Request what the segment has not sealed yet. Call `commit` afterwards."""
        writer, runner = self.writer, self.runner
        if was_cut_short := bool(absorb_host_journals(writer)):
            writer.commit()  # its journals stay until this fetch ends, as a sign of the stop
        was_cut_short |= writer.store.exists(segment.work())
        waiting = _waiting_by_host(segment)
        runner.progress.start("fetch", min(waiting.total(), limit or waiting.total()))
        is_small = waiting.total() < _FEW_URLS
        shared = (segment, writer.table(HOSTDB), settings or writer.settings)
        tasks = [
            FetchTask(*shared, hosts, share, deadline, was_cut_short, self._cookies, errand)
            for hosts, share in _divide(waiting, 1 if is_small else runner.workers, limit)
        ]
        results = runner.run(
            tasks, small=is_small or len(tasks) == 1, meanwhile=None if is_small else meanwhile
        )
        for _, cookies in results:
            for domain, jar in cookies.items():
                if domain in self._cookies or len(self._cookies) < _MAX_COOKIE_DOMAINS:
                    self._cookies[domain] = jar
        return sum((traffic for traffic, _ in results), FetchReport())

    def commit(self) -> None:
        absorb_host_journals(self.writer)
        self.writer.commit()
        self.writer.store.remove(HOST_JOURNALS)

    def run_errand(
        self, urls: Iterable[pa.RecordBatch], errand: Errand, settings: Settings | None = None
    ) -> tuple[SegmentFolder, FetchReport]:
        """Fetch a list, sorted by host, into a segment that lasts only as long as the writer."""
        folder = SegmentFolder(self.writer.store, unique_name(), parent=SCRATCH)
        segment = Segment(folder.store, folder.name, folder.write_fetch_list(urls), parent=SCRATCH)
        traffic = self.download(segment, self.deadline(), errand=errand, settings=settings)
        self.commit()
        return folder, traffic


def _waiting_by_host(segment: Segment) -> Counter[str]:
    waiting: Counter[str] = Counter()
    for rows in read_row_groups(segment.store, segment.files("crawl_generate"), ["host"]):
        waiting.update(tally(rows["host"]))
    for rows in finished_rows(segment, ["host", "listed"]):
        waiting.subtract(tally(rows["host"].filter(rows["listed"])))
    return waiting


def _divide(
    waiting: Counter[str], parts: int, limit: int | None
) -> list[tuple[list[str], int | None]]:
    """Whole buckets of domains for each task, evenly by URLs, and its share of the limit."""
    buckets: dict[int, list[str]] = {}
    for host in waiting:
        buckets.setdefault(bucket_of(host) if parts > 1 else 0, []).append(host)
    sized = [(sum(waiting[host] for host in hosts), hosts) for hosts in buckets.values()]
    loads, groups = [0] * parts, [list[str]() for _ in range(parts)]
    for size, hosts in sorted(sized, reverse=True):
        lightest = loads.index(min(loads))
        loads[lightest] += size
        groups[lightest] += hosts
    shares: list[tuple[list[str], int | None]] = []
    left = waiting.total() if limit is None else limit
    for load, hosts in zip(loads, groups, strict=True):
        if share := min(load, left):
            shares.append((hosts, None if share == load else share))
            left -= share
    return shares

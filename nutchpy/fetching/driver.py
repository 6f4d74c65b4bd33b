"""Shares a fetch list out among tasks. Every request of every command starts here."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

import pyarrow as pa

from nutchpy.config.settings import Settings
from nutchpy.db.hostdb import HOST_JOURNALS, HOSTDB, absorb_host_journals
from nutchpy.errors import WorkerDiedError
from nutchpy.fetching.assignments import Assignment, close_assignments
from nutchpy.fetching.fetchlist import finished_rows, tally
from nutchpy.fetching.results import recover
from nutchpy.fetching.task import AuxiliaryFetch, Cookies, FetchTask, Outcome, Session
from nutchpy.reasons import Reason
from nutchpy.reports import FetchReport
from nutchpy.runtime.processes import TaskLink
from nutchpy.runtime.runner import Runner, SpareWork
from nutchpy.storage.journal import journals_in
from nutchpy.storage.parquet import read_row_groups
from nutchpy.storage.segment import Segment, SegmentFolder
from nutchpy.storage.store import unique_name
from nutchpy.storage.versions import SCRATCH, Writer
from nutchpy.urls.hosts import partition_of

_FEW_URLS = 500
_SHORTEST_ASSIGNMENT = 3.0  # workers often join one after the other
_MAX_STALLS = 5
_MAX_COOKIE_DOMAINS = 20_000
_PROXY_SETTINGS = "fetch.proxy or HTTP_PROXY and HTTPS_PROXY"
PROXY_ADVICE = {
    Reason.PROXY_AUTH: f"The proxy refused the login. Check {_PROXY_SETTINGS}.",
    Reason.PROXY_UNREACHABLE: "The proxy cannot be reached, or is of another kind. "
    f"Check {_PROXY_SETTINGS}, and whether it needs http:// or socks5://.",
}


class Fetcher:
    """Runs the fetches of one command, none of them past `until`.

    `cookies` gains what sites set, so that a session lasts from one fetch to the next.
    """

    def __init__(
        self, writer: Writer, runner: Runner, cookies: Cookies, until: float = math.inf
    ) -> None:
        self.writer = writer
        self.runner = runner
        self.until = until
        self._cookies = cookies
        self._sessions: dict[str, Session] = {}
        self._began = time.time()
        self._was_cut_short = False  # so any host may have just been asked

    def deadline(self) -> float:
        return min(time.time() + (self.writer.settings.fetch.time_limit or math.inf), self.until)

    def recover(self, segment: Segment) -> None:
        """Make sure that no earlier task is still at work, and seal what such tasks left."""
        self._was_cut_short |= close_assignments(self.writer.store)
        if journals_in(segment.store, segment.work()):
            self.runner.run([partial(recover, segment.folder)], small=True)

    def download(
        self,
        segment: Segment,
        deadline: float,
        *,
        limit: int | None = None,
        meanwhile: SpareWork | None = None,
        auxiliary: AuxiliaryFetch | None = None,
        settings: Settings | None = None,
    ) -> FetchReport:
        """Request what the segment has not sealed yet. Call `recover` before, `commit` after."""
        writer, traffic, stalls = self.writer, FetchReport(), 0
        waiting = _waiting_by_host(segment)
        may_stay = 0 if limit is None else max(waiting.total() - limit, 0)
        while True:
            if absorb_host_journals(writer):
                self._was_cut_short = True
                writer.commit()  # its journals stay until this fetch ends, as a sign of the stop
            self._was_cut_short |= writer.store.exists(segment.work())
            task = partial(
                FetchTask,
                segment=segment,
                hostdb=writer.table(HOSTDB),
                settings=settings or writer.settings,
                deadline=deadline,
                command_began=self._began,
                was_cut_short=self._was_cut_short,
                cookies=self._cookies,
                sessions=self._sessions,
                auxiliary=auxiliary,
                sealed=segment.written_paths("crawl_fetch"),
            )
            outcomes = self._run_assignment(task, waiting, waiting.total() - may_stay, meanwhile)
            traffic = sum((outcome.traffic for outcome in outcomes), traffic)
            self._keep_cookies(outcomes)
            if all(outcome.is_finished for outcome in outcomes):
                close_assignments(writer.store)
                self._was_cut_short = False
                return traffic
            self.recover(segment)
            before, waiting = waiting.total(), _waiting_by_host(segment)
            if (stalls := stalls + 1 if waiting.total() == before else 0) == _MAX_STALLS:
                raise WorkerDiedError(
                    "the workers keep dying, or losing sight of the crawl's storage. Saved work "
                    "is kept: look at their logs, or raise run.lease, and run the command again."
                )

    def _run_assignment(
        self,
        task: Callable[..., FetchTask],
        waiting: Counter[str],
        limit: int,
        meanwhile: SpareWork | None,
    ) -> list[Outcome]:
        runner, store = self.runner, self.writer.store
        runner.progress.start("fetch", limit)
        is_small = waiting.total() < _FEW_URLS and not runner.is_cluster
        workers = 1 if is_small else runner.workers
        shares = _divide(waiting, workers, limit)
        is_far = runner.is_cluster or store.locks_expire
        assignment = Assignment.open(store, self.writer.settings.run.lease) if is_far else None
        tasks = [
            partial(
                _run_fetch_task, task(hosts=hosts, limit=share, assignment=assignment, part=part)
            )
            for part, (hosts, share) in enumerate(shares)
        ]
        began, is_open = time.monotonic(), runner.is_cluster
        can_grow = is_open and len({partition_of(host) for host in +waiting}) > workers

        def divide_again_if_workers_change() -> None:
            nonlocal is_open
            if assignment and is_open:
                has_grown = can_grow and runner.workers >= 1.25 * workers
                if runner.workers < len(tasks) or (
                    has_grown and time.monotonic() > began + _SHORTEST_ASSIGNMENT
                ):
                    is_open = False
                    assignment.recall()

        return runner.run(
            tasks,
            small=is_small or len(tasks) == 1,
            meanwhile=None if is_small else meanwhile,
            watch=divide_again_if_workers_change,
        )

    def _keep_cookies(self, outcomes: list[Outcome]) -> None:
        for outcome in outcomes:
            self._sessions.update(outcome.sessions)
            for domain, jar in outcome.cookies.items():
                if domain in self._cookies or len(self._cookies) < _MAX_COOKIE_DOMAINS:
                    self._cookies[domain] = jar

    def commit(self) -> None:
        absorb_host_journals(self.writer)
        self.writer.commit()
        self.writer.store.remove(HOST_JOURNALS)

    def fetch_auxiliary(
        self,
        urls: Iterable[pa.RecordBatch],
        auxiliary: AuxiliaryFetch,
        settings: Settings | None = None,
    ) -> tuple[SegmentFolder, FetchReport]:
        """Fetch a list, sorted by host, into a segment that lasts only as long as the writer."""
        folder = SegmentFolder(self.writer.store, unique_name(), parent=SCRATCH)
        segment = Segment(folder.store, folder.name, folder.write_fetch_list(urls), parent=SCRATCH)
        self.recover(segment)
        traffic = self.download(segment, self.deadline(), auxiliary=auxiliary, settings=settings)
        self.commit()
        return folder, traffic


def _waiting_by_host(segment: Segment) -> Counter[str]:
    waiting: Counter[str] = Counter()
    for rows in read_row_groups(segment.store, segment.files("crawl_generate"), ["host"]):
        waiting.update(tally(rows["host"]))
    for rows in finished_rows(segment, ["host", "listed"]):
        waiting.subtract(tally(rows["host"].filter(rows["listed"])))
    return waiting


def _divide(waiting: Counter[str], parts: int, limit: int) -> list[tuple[list[str], int | None]]:
    """Whole partitions of domains for each task, evenly by URLs, and its share of the limit."""
    partitions: dict[int, list[str]] = {}
    for host in waiting:
        partitions.setdefault(partition_of(host) if parts > 1 else 0, []).append(host)
    sized = [(sum(waiting[host] for host in hosts), hosts) for hosts in partitions.values()]
    loads, groups = [0] * parts, [list[str]() for _ in range(parts)]
    for size, hosts in sorted(sized, reverse=True):
        lightest = loads.index(min(loads))
        loads[lightest] += size
        groups[lightest] += hosts
    shares: list[tuple[list[str], int | None]] = []
    left = limit
    for load, hosts in zip(loads, groups, strict=True):
        if share := min(load, left):
            shares.append((hosts, None if share == load else share))
            left -= share
    return shares


def _run_fetch_task(task: FetchTask, link: TaskLink) -> Outcome:
    from nutchpy.fetching.queues import run_task  # only a worker needs the HTTP client

    return run_task(task, link)

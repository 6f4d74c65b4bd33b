"""Works through every host of a task at once, each at its own pace."""

import asyncio
import heapq
import sys
import time
from collections.abc import Coroutine, Iterator
from contextlib import nullcontext
from itertools import count, islice
from typing import Any

from nutchpy.config.settings import Settings
from nutchpy.errors import LoginError
from nutchpy.fetching.assignments import Lease, LeaseLostError
from nutchpy.fetching.fetchlist import Entry, FetchList
from nutchpy.fetching.results import ResultLog
from nutchpy.fetching.scheduler import HostScheduler
from nutchpy.fetching.task import FetchTask, Outcome
from nutchpy.fetching.visit import Visit, Visitor
from nutchpy.progress import Step
from nutchpy.reasons import Status
from nutchpy.reports import FetchReport
from nutchpy.runtime.processes import TaskLink, TaskStoppedError

_SAVE_EVERY = 0.2
_ACTIVE_DOMAINS = 10_000
_ADOPT_AT_ONCE = 1000


def run_task(task: FetchTask, link: TaskLink) -> Outcome:
    assignment = task.assignment
    try:
        with assignment.holding(task.part) if assignment else nullcontext(Lease()) as lease:
            return _run_loop(_fetch_hosts(task, link, lease))
    except LeaseLostError:
        assert assignment
        assignment.recall()  # or its hosts would wait until all the others are done
        return Outcome(FetchReport(), {}, is_finished=False)


async def _fetch_hosts(task: FetchTask, link: TaskLink, lease: Lease) -> Outcome:
    urls = FetchList(task.segment, task.hosts, task.limit, task.sealed)
    scheduler = HostScheduler(task, lease)
    log = ResultLog(task.segment.folder, lease)
    visitor = Visitor(task, scheduler, urls)
    queues = _Queues(task.settings, scheduler, visitor, urls, log)
    work = asyncio.create_task(queues.run())
    try:
        try:
            while not (work.done() or link.stop.is_set() or lease.is_recalled):
                if time.time() >= task.deadline:
                    break
                await asyncio.wait([work], timeout=_SAVE_EVERY)
                lease.require()
                scheduler.save()  # first: a saved redirect may count on a host having joined
                log.save()
                link.advance(queues.take_step())
        finally:
            work.cancel()
            await asyncio.wait([work])
            await visitor.close()
            await scheduler.close()
        error = None if work.cancelled() else work.exception()
        if error and not isinstance(error := _first_cause(error), LoginError):
            raise error
        lease.require()
        log.save()
        if error:
            raise error
        if link.stop.is_set():
            raise TaskStoppedError
        log.finish()
        traffic = FetchReport(requests=scheduler.requests, answers=scheduler.answers)
        is_finished = not (lease.is_recalled and work.cancelled())
        return Outcome(traffic, scheduler.cookies.changed(), is_finished, visitor.sessions())
    finally:
        log.close()


class _Queues:
    def __init__(
        self,
        settings: Settings,
        scheduler: HostScheduler,
        visitor: Visitor,
        urls: FetchList,
        log: ResultLog,
    ) -> None:
        self._lanes = min(settings.fetch.per_host, settings.fetch.per_domain)
        self._scheduler = scheduler
        self._visitor = visitor
        self._urls = urls
        self._log = log
        self._done = self._errors = 0
        self._serial = count()

    def take_step(self) -> Step:
        step = Step(self._done, self._errors)
        self._done = self._errors = 0
        return step

    async def run(self) -> None:
        room = asyncio.Semaphore(_ACTIVE_DOMAINS)
        # The longest first, since politeness makes it the last to finish.
        domains = iter(sorted(self._urls.by_domain().items(), key=lambda item: -_longest(item[1])))
        async with asyncio.TaskGroup() as group:
            while batch := list(islice(domains, _ADOPT_AT_ONCE)):
                self._scheduler.adopt([site for _, sites in batch for site in sites])
                for domain, sites in batch:
                    await room.acquire()
                    task = group.create_task(self._run_domain(domain, sites))
                    task.add_done_callback(lambda _: room.release())

    async def _run_domain(self, domain: str, sites: dict[str, list[range]]) -> None:
        async with asyncio.TaskGroup() as group:
            for runs in sites.values():
                entries = self._urls.entries(runs)
                retries: list[tuple[float, int, Visit]] = []
                for _ in range(min(self._lanes, sum(map(len, runs)))):
                    group.create_task(self._run_lane(entries, retries))
        self._scheduler.release(domain, list(sites))

    async def _run_lane(
        self, entries: Iterator[Entry], retries: list[tuple[float, int, Visit]]
    ) -> None:
        """One request at a time. A URL that waits for its retry lets the others go ahead."""
        for turn in count(1):
            if retries and self._is_due(*retries[0]):
                visit = heapq.heappop(retries)[2]
            elif entry := next(entries, None):
                visit = Visit.of(entry)
            elif retries:
                due, _, visit = heapq.heappop(retries)
                if not self._scheduler.host(visit.host).closed_because:
                    await asyncio.sleep(due - time.time() + 0.002)
            else:
                return
            if (wait := await self._visitor.advance(visit)) is not None:
                heapq.heappush(retries, (time.time() + wait, next(self._serial), visit))
                continue
            results = list(visit.results.values())
            self._log.add(results)
            self._done += 1
            if any(result["status"] == Status.FAILED for result in results):
                self._errors += 1
            del visit, results  # a waiting lane must not hold on to a body
            if turn % 64 == 0:  # URLs that need no request would never let others run
                await asyncio.sleep(0)

    def _is_due(self, moment: float, _: int, visit: Visit) -> bool:
        """After a timeout other URLs go first, which shows soonest whether the host is down."""
        return moment <= time.time() and not self._scheduler.host(visit.host).is_stalling


def _run_loop[T](main: Coroutine[Any, Any, T]) -> T:
    if sys.platform == "win32":
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:  # as libcurl needs
            return runner.run(main)
    import uvloop

    return uvloop.run(main)


def _longest(sites: dict[str, list[range]]) -> int:
    return max(sum(map(len, runs)) for runs in sites.values())


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error

"""Runs a stage's tasks, in this process or on workers."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from nutchpy.processes import Child, TaskLink
from nutchpy.progress import Progress

T = TypeVar("T")
Task = Callable[[TaskLink], T]
# Gives a task for a worker that would otherwise be idle, or None if there is none just now.
SpareWork = Callable[[], Task[object] | None]

_SECONDS_TO_SAVE = 1.0


class Runner:
    """An executor whose threads each drive one worker process, started when first needed.

    Tasks are picklable, write only files of their own, and may run twice.
    """

    def __init__(self, workers: int, progress: Progress) -> None:
        self.workers = workers
        self.progress = progress
        self._link = TaskLink(advance=progress.advance)
        self._executor = ThreadPoolExecutor(workers)
        self._one_at_a_time = threading.Lock()
        self._children: list[Child] = []
        self._idle: queue.SimpleQueue[Child] = queue.SimpleQueue()

    def run(
        self, tasks: Sequence[Task[T]], *, small: bool = False, meanwhile: SpareWork | None = None
    ) -> list[T]:
        """Results in the order of `tasks`. A small job is not worth starting workers for.

        On a failure or an interrupt the other tasks save and stop, and the runner is spent.
        """
        inline = self.workers == 1 or (small and not self._children)
        run = self._run_here if inline else self._run_in_child
        futures: list[Future[Any]] = []
        try:
            futures += [self._executor.submit(run, task, self._link) for task in tasks]
            if meanwhile and self.workers > 1:
                self._fill_idle_workers(futures, meanwhile)
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
            return [future.result() for future in futures[: len(tasks)]]
        except BaseException:
            self._stop(futures)
            raise

    def warm_up(self, *modules: str) -> None:
        """Start the workers now, so that they load their code while the driver is busy."""
        while 1 < self.workers > len(self._children):
            self._children.append(Child(modules))
            self._idle.put(self._children[-1])

    def close(self) -> None:
        for child in self._children:
            child.kill()
        self._executor.shutdown(wait=bool(self._children), cancel_futures=True)
        for child in self._children:
            child.close()

    def _fill_idle_workers(self, futures: list[Future[Any]], meanwhile: SpareWork) -> None:
        main, running = set(futures), set(futures)
        unreported = TaskLink(stop=self._link.stop)
        while main & running:
            while len(running) < self.workers and (task := meanwhile()):
                futures.append(self._executor.submit(self._run_in_child, task, unreported))
                running.add(futures[-1])
            done, running = wait(running, timeout=0.1, return_when=FIRST_COMPLETED)
            for future in done:
                future.result()

    def _run_here(self, task: Task[T], link: TaskLink) -> T:
        """On a thread, so that an interrupt reaches the driver and not the middle of a task."""
        with self._one_at_a_time:
            return task(link)

    def _run_in_child(self, task: Task[T], link: TaskLink) -> T:
        try:
            child = self._idle.get_nowait()
        except queue.Empty:
            child = Child()
            self._children.append(child)
        if link.stop.is_set():
            child.kill()
        result = child.call(task, link.advance)
        self._idle.put(child)
        return result

    def _stop(self, futures: list[Future[T]]) -> None:
        self._link.stop.set()
        running = [future for future in futures if not future.cancel()]
        for child in self._children:
            child.ask_to_stop()
        wait(running, timeout=_SECONDS_TO_SAVE)

"""Runs a stage's tasks, in this process or on workers."""

import queue
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import TypeVar

from nutchpy.processes import Child, TaskLink
from nutchpy.progress import Progress

T = TypeVar("T")
Task = Callable[[TaskLink], T]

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
        self._children: list[Child] = []
        self._idle: queue.SimpleQueue[Child] = queue.SimpleQueue()

    def run(self, tasks: Sequence[Task[T]], *, small: bool = False) -> list[T]:
        """Results in the order of `tasks`. A small job is not worth starting workers for.

        On a failure or an interrupt the other tasks save and stop, and the runner is spent.
        """
        inline = self.workers == 1 or (small and not self._children)
        futures: list[Future[T]] = []
        try:
            for task in tasks:
                futures.append(
                    self._executor.submit(task, self._link)
                    if inline
                    else self._executor.submit(self._run_in_child, task)
                )
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
            return [future.result() for future in futures]
        except BaseException:
            self._stop(futures)
            raise

    def close(self) -> None:
        for child in self._children:
            child.kill()
        self._executor.shutdown(wait=bool(self._children), cancel_futures=True)
        for child in self._children:
            child.close()

    def _run_in_child(self, task: Task[T]) -> T:
        try:
            child = self._idle.get_nowait()
        except queue.Empty:
            child = Child()
            self._children.append(child)
        if self._link.stop.is_set():
            child.kill()
        result = child.call(task, self._link.advance)
        self._idle.put(child)
        return result

    def _stop(self, futures: list[Future[T]]) -> None:
        self._link.stop.set()
        running = [future for future in futures if not future.cancel()]
        for child in self._children:
            child.ask_to_stop()
        wait(running, timeout=_SECONDS_TO_SAVE)

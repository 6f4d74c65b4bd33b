"""Runs a stage's tasks: in this process, on local workers, or on a cluster."""

import queue
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

from nutchpy.progress import Progress
from nutchpy.runtime.processes import Child, TaskLink

type Task[T] = Callable[[TaskLink], T]
# Gives a task for a worker that would otherwise be idle, or None if there is none just now.
SpareWork = Callable[[], Task[object] | None]

_SECONDS_TO_SAVE = 1.0


class Runner(ABC):
    """Tasks are picklable, write only files of their own, and may run twice."""

    is_cluster = False

    def __init__(self, progress: Progress) -> None:
        self.progress = progress

    @property
    @abstractmethod
    def workers(self) -> int:
        """How many tasks can run at once just now."""

    def run[T](
        self,
        tasks: Sequence[Task[T]],
        *,
        small: bool = False,
        meanwhile: SpareWork | None = None,
        watch: Callable[[], None] = lambda: None,
    ) -> list[T]:
        """Results in the order of `tasks`. A small job is not worth starting workers for.

        On a failure or an interrupt the other tasks save and stop, and the runner is spent.
        """
        futures: list[Future[Any]] = []
        try:
            futures += [self._submit(task, small=small, is_reported=True) for task in tasks]
            main, running = set(futures), set(futures)
            while running:
                workers = self.workers
                while (
                    meanwhile
                    and main & running
                    and len(running) < workers
                    and (task := meanwhile())
                ):
                    futures.append(self._submit(task, small=False, is_reported=False))
                    running.add(futures[-1])
                done, running = wait(running, timeout=0.1, return_when=FIRST_COMPLETED)
                for future in done:
                    self._result(future)
                watch()
            return [self._result(future) for future in futures[: len(tasks)]]
        except BaseException:
            running = {future for future in futures if not future.cancel()}
            self._ask_to_stop()
            wait(running, timeout=_SECONDS_TO_SAVE)
            raise

    def twin(self) -> Callable[[], Runner] | None:
        """What a task can call for a runner of its own on the same workers, if it can."""
        return None

    def warm_up(self, *modules: str) -> None:  # noqa: B027
        """Start the workers now, so that they load their code while the driver is busy."""

    def rest(self) -> None:  # noqa: B027
        """Free the workers' memory, ahead of work in the driver. They start again if needed."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _submit[T](self, task: Task[T], *, small: bool, is_reported: bool) -> Future[Any]: ...

    def _result(self, future: Future[Any]) -> Any:
        return future.result()

    @abstractmethod
    def _ask_to_stop(self) -> None: ...


class LocalRunner(Runner):
    """An executor whose threads each drive one worker process, started when first needed."""

    def __init__(self, workers: int, progress: Progress) -> None:
        super().__init__(progress)
        self._workers = workers
        self._link = TaskLink(advance=progress.advance)
        self._executor = ThreadPoolExecutor(workers)
        self._one_at_a_time = threading.Lock()
        self._children: list[Child] = []
        self._idle: queue.SimpleQueue[Child] = queue.SimpleQueue()

    @property
    def workers(self) -> int:
        return self._workers

    def warm_up(self, *modules: str) -> None:
        while 1 < self.workers > len(self._children):
            self._children.append(Child(modules))
            self._idle.put(self._children[-1])

    def rest(self) -> None:
        while not self._idle.empty():
            self._children.remove(child := self._idle.get())
            child.close()

    def close(self) -> None:
        for child in self._children:
            child.kill()
        self._executor.shutdown(wait=bool(self._children), cancel_futures=True)
        for child in self._children:
            child.close()

    def _submit[T](self, task: Task[T], *, small: bool, is_reported: bool) -> Future[T]:
        inline = self.workers == 1 or (small and not self._children)
        link = self._link if is_reported else TaskLink(stop=self._link.stop)
        return self._executor.submit(self._run_here if inline else self._run_in_child, task, link)

    def _run_here[T](self, task: Task[T], link: TaskLink) -> T:
        """Run a task on a thread, so that an interrupt reaches the driver and not the task."""
        with self._one_at_a_time:
            return task(link)

    def _run_in_child[T](self, task: Task[T], link: TaskLink) -> T:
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

    def _ask_to_stop(self) -> None:
        self._link.stop.set()
        for child in self._children:
            child.ask_to_stop()

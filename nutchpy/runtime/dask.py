"""Running tasks on a Dask cluster: the driver's runner, and what a worker does with a task.

So a task never holds up the worker's heartbeat, each of its threads gets a core of its own, and the
children end with it.
"""

import pickle
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

from distributed import get_worker, secede

from nutchpy import logs
from nutchpy.config.settings import Settings
from nutchpy.errors import NutchpyError, WorkerDiedError
from nutchpy.progress import NoProgress, Progress, Step
from nutchpy.runtime.payload import UnfitWorkerError, pack
from nutchpy.runtime.processes import Child
from nutchpy.runtime.runner import Runner, Task
from nutchpy.storage.store import Store, unique_name
from nutchpy.version import VERSION

_PROBES = "crawldb/probes"
_PROBE_DAYS = 30
_CONNECT_SECONDS = 10
_WAIT_FOR_WORKERS = 120


class ClusterRunner(Runner):
    """Runs tasks on the workers of a Dask scheduler. It connects when it is first needed."""

    is_cluster = True

    def __init__(self, store: Store, settings: Settings, progress: Progress) -> None:
        super().__init__(progress)
        self._store, self._address = store, settings.run.scheduler
        self._topic = f"nutchpy-{unique_name()}"
        probe = f"{_PROBES}/{int(time.time())}-{unique_name()}"
        self._payload = pack(store.root, probe, settings)
        self._threads: dict[str, int] = {}
        self._counted_at = 0.0

    @property
    def workers(self) -> int:
        """The cluster's threads. If there is no worker, this waits for one."""
        deadline = time.monotonic() + _WAIT_FOR_WORKERS
        if time.monotonic() > self._counted_at + 0.5 and not self._count_threads():
            self.progress.note(f"The scheduler at {self._address} has no workers. Waiting for one.")
            while not self._count_threads():
                if time.monotonic() > deadline:
                    raise NutchpyError(f"no worker came. Start one: dask worker {self._address}")
                time.sleep(0.25)
        return sum(self._threads.values())

    def twin(self) -> Callable[[], Runner]:
        return partial(ClusterRunner, self._store, self._payload.settings, NoProgress())

    def close(self) -> None:
        if "_client" in vars(self):
            with suppress(OSError, NutchpyError):
                self._client.close(timeout=1)
            with suppress(OSError, NutchpyError):
                self._store.remove(self._payload.probe)

    @cached_property
    def _client(self) -> Any:
        from distributed import Client

        try:
            client = Client(self._address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise NutchpyError(
                f"cannot reach the scheduler at {self._address} ({error}). Check run.scheduler, "
                "and that `dask scheduler` is running."
            ) from None
        client.subscribe_topic(self._topic, lambda event: self._hear(event[1]))
        for name in self._store.names(_PROBES):  # left by drivers that were killed
            if name < str(int(time.time()) - _PROBE_DAYS * 86_400):
                self._store.remove(f"{_PROBES}/{name}")
        self._store.touch(self._payload.probe)
        return client

    def _hear(self, news: dict[str, Any]) -> None:
        self.progress.advance(Step(news["done"], news["errors"]))
        for record in news["records"]:
            logs.replay(record)

    def _count_threads(self) -> int:
        client = self._client
        try:
            if client.status != "running":
                raise OSError
            self._threads, self._counted_at = client.nthreads(), time.monotonic()
        except OSError, CancelledError:
            raise self._lost() from None
        return sum(self._threads.values())

    def _submit[T](self, task: Task[T], *, small: bool, is_reported: bool) -> Future[Any]:
        payload = pickle.dumps(replace(self._payload, task=pickle.dumps(task)))
        name = _name_of(task)
        leads = bool(getattr(task, "leads", None))
        arguments = (payload, self._topic, is_reported, leads, logs.levels())
        if self._client.status != "running":
            raise self._lost()
        future: Future[Any] = self._client.get_executor(pure=False).submit(
            _entry(), VERSION, *arguments, key=f"nutchpy-{name}-{unique_name()}"
        )
        return future

    def _result(self, future: Future[Any]) -> Any:
        from distributed import KilledWorker

        try:
            succeeded, value = future.result()
        except KilledWorker:
            raise WorkerDiedError(
                "several workers died on the same task; they may be short of memory. Saved work "
                "is kept: run the command again."
            ) from None
        except CancelledError, OSError:
            raise self._lost() from None
        if succeeded is None:
            raise UnfitWorkerError(f"the worker {value}, and this is {VERSION}. Install the same.")
        if not succeeded:
            raise pickle.loads(value)
        return pickle.loads(value)

    def _ask_to_stop(self) -> None:
        """Cancelling their futures has done that."""

    def _lost(self) -> NutchpyError:
        return NutchpyError(
            f"the scheduler at {self._address} is gone. Saved work is kept: start it and its "
            "workers, then run the command again."
        )


def _name_of(task: object) -> str:
    """What Dask's dashboard and logs call a task."""
    work = getattr(task, "work", task)
    function = getattr(work, "func", type(work))
    return function.__name__.strip("_")


def _entry() -> Callable[..., Any]:
    """A local function travels by value, so it runs where nutchpy is another version or missing."""

    def enter(version: str, *arguments: Any) -> Any:
        from distributed import get_worker

        try:
            from nutchpy.version import VERSION as installed
        except ImportError:
            return None, f"{get_worker().address} has no nutchpy"
        if installed != version:
            return None, f"{get_worker().address} has nutchpy {installed}"
        from nutchpy.runtime.dask import run_payload

        return run_payload(*arguments)

    return enter


@cache
def _idle_children() -> queue.LifoQueue[tuple[str, Child]]:
    """A worker's children between tasks, each with the key of the code that it has loaded."""
    return queue.LifoQueue()


def run_payload(
    pickled: bytes, topic: str, is_reported: bool, leads: bool, levels: logs.Levels
) -> tuple[bool, bytes]:
    """Run a task in a child of this worker. Returns whether it succeeded, and its pickled result or
    error.
    """
    worker = get_worker()
    key = worker.get_current_task()
    if leads:
        secede()
    steps: queue.SimpleQueue[Step] = queue.SimpleQueue()
    records: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    ended = threading.Event()
    payload = pickle.loads(pickled)
    child = _take_child(payload.code_key)
    was_stopped = False

    def report() -> None:
        taken = [steps.get() for _ in range(steps.qsize())]
        news = {
            "done": sum(step.done for step in taken if is_reported),
            "errors": sum(step.errors for step in taken if is_reported),
            "records": [records.get() for _ in range(records.qsize())],
        }
        if any(news.values()):
            worker.log_event(topic, news)

    def watch() -> None:
        nonlocal was_stopped
        while not ended.wait(0.25):
            report()
            task = worker.state.tasks.get(key)
            if not was_stopped and (task is None or task.state == "cancelled"):
                was_stopped = True  # its driver was interrupted, or is gone
                stop = child.kill if leads else child.ask_to_stop
                stop()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    outcome: tuple[bool, Any]
    try:
        outcome = (True, child.call(payload, steps.put, records.put, levels))
    except UnfitWorkerError as error:
        outcome = (False, UnfitWorkerError(f"the worker {worker.address} {error}"))
    except Exception as error:
        outcome = (False, error)
    ended.set()
    watcher.join()
    report()
    if was_stopped or not outcome[0]:
        child.close()
    else:
        _idle_children().put((payload.code_key, child))
    if was_stopped and not outcome[0]:  # in case the scheduler has wanted it again since
        outcome = (False, WorkerDiedError("a task was cancelled. Run the command again."))
    return outcome[0], pickle.dumps(outcome[1])


def _take_child(code_key: str) -> Child:
    with suppress(queue.Empty):
        while (idle := _idle_children().get_nowait())[0] != code_key:
            idle[1].close()
        return idle[1]
    return Child()

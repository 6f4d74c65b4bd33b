"""Inside a Dask worker. Each task runs in a child process, as it does on one machine.

So a task never holds up the worker's heartbeat, each of its threads gets a core of its own, and the
children end with it.
"""

import pickle
import queue
import threading
from contextlib import suppress
from typing import Any

from distributed import get_worker, secede

from nutchpy.cluster.parcel import UnfitWorkerError
from nutchpy.errors import WorkerDiedError
from nutchpy.processes import Child
from nutchpy.progress import Step

_idle: queue.LifoQueue[tuple[str, Child]] = queue.LifoQueue()  # with the code that each has loaded


def run_parcel(pickled: bytes, topic: str | None, leads: bool) -> tuple[bool, bytes]:
    """Whether it succeeded, and its result or error, which Dask need not understand or log."""
    worker = get_worker()
    key = worker.get_current_task()
    if leads:
        secede()
    steps: queue.SimpleQueue[Step] = queue.SimpleQueue()
    ended = threading.Event()
    parcel = pickle.loads(pickled)
    child = _take_child(parcel.code_key)
    was_stopped = False

    def report() -> None:
        taken = [steps.get() for _ in range(steps.qsize())]
        if topic and any(step.done for step in taken):
            worker.log_event(topic, [sum(s.done for s in taken), sum(s.errors for s in taken)])

    def watch() -> None:
        nonlocal was_stopped
        while not ended.wait(0.25):
            report()
            task = worker.state.tasks.get(key)
            if not was_stopped and (task is None or task.state == "cancelled"):
                was_stopped = True  # its driver was interrupted, or is gone
                child.kill() if leads else child.ask_to_stop()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    outcome: tuple[bool, Any]
    try:
        outcome = (True, child.call(parcel, steps.put))
    except UnfitWorkerError as error:
        outcome = (False, UnfitWorkerError(f"the worker {worker.address} {error}"))
    except Exception as error:
        outcome = (False, error)
    ended.set()
    watcher.join()
    report()
    child.close() if was_stopped or not outcome[0] else _idle.put((parcel.code_key, child))
    if was_stopped and not outcome[0]:  # in case the scheduler has wanted it again since
        outcome = (False, WorkerDiedError("a task was cancelled. Run the command again."))
    return outcome[0], pickle.dumps(outcome[1])


def _take_child(code_key: str) -> Child:
    with suppress(queue.Empty):
        while (idle := _idle.get_nowait())[0] != code_key:
            idle[1].close()
        return idle[1]
    return Child()

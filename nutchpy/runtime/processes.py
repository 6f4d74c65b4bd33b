"""A child process that runs calls for its parent, and dies with it.

`multiprocessing` would import the caller's main script again, which breaks scripts without a
`__main__` guard, and one killed worker would take its whole pool along.
"""

import importlib
import logging
import os
import pickle
import queue
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from nutchpy import logs
from nutchpy.errors import WorkerDiedError
from nutchpy.progress import Step
from nutchpy.runtime.tuning import tune_process

# Signals are the parent's business: it asks its children to save and stop.
_BOOT = (
    "import signal as s, sys; s.signal(s.SIGINT, s.SIG_IGN); s.signal(s.SIGTERM, s.SIG_IGN); "
    "sys.path[:] = sys.argv[2:]; "
    "from nutchpy.runtime.processes import serve; serve(sys.argv[1].split())"
)


@dataclass(frozen=True, slots=True)
class TaskLink:
    """A running task's connection to its driver."""

    advance: Callable[[Step], None] = lambda step: None
    stop: threading.Event = field(default_factory=threading.Event)


class TaskStoppedError(Exception):
    """A task has saved its work and stopped, as it was asked to."""


class Child:
    def __init__(self, modules: Sequence[str] = (), *, quiet: bool = False) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOT, " ".join(modules), *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if quiet else None,
        )
        self._sending = threading.Lock()

    def call[T](
        self,
        task: Callable[[TaskLink], T],
        advance: Callable[[Step], None],
        log: Callable[[dict[str, Any]], None] = logs.replay,
        levels: logs.Levels | None = None,
    ) -> T:
        """Run a task in the child, passing on its progress and its log records."""
        assert self._process.stdout
        self._send(pickle.dumps((levels or logs.levels(), task)))
        while True:
            try:
                kind, value = pickle.load(self._process.stdout)
            except EOFError, pickle.UnpicklingError:
                raise WorkerDiedError(
                    f"a worker process died (status {self._process.wait()}); the machine may be "
                    "short of memory. Saved work is kept: run the command again."
                ) from None
            if kind == "step":
                advance(value)
            elif kind == "log":
                log(value)
            elif kind == "error":
                raise value
            else:
                result: T = value
                return result

    def ask_to_stop(self) -> None:
        self._send(None)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        """Kill the child and free its pipes. No call may be running."""
        self.kill()
        for pipe in (self._process.stdin, self._process.stdout):
            with suppress(OSError):
                assert pipe
                pipe.close()

    def _send(self, message: bytes | None) -> None:
        assert self._process.stdin
        with self._sending, suppress(OSError, ValueError):  # `call` reports a dead child
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()


def _run[T](link: TaskLink, levels: logs.Levels, task: Callable[[TaskLink], T]) -> T:
    logs.set_levels(levels)
    return task(link)


def serve(modules: list[str]) -> None:
    """The child's main loop."""
    tune_process()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not land in the pipe
    sending = threading.Lock()
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def reply(kind: str, value: Any) -> None:
        message = pickle.dumps((kind, value))
        try:
            with sending:
                replies.write(message)
                replies.flush()
        except OSError:
            os._exit(0)

    link = TaskLink(advance=lambda step: reply("step", step))

    logging.root.addHandler(logs.Forwarder(partial(reply, "log")))

    def listen() -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                if task := pickle.load(sys.stdin.buffer):
                    tasks.put(task)
                    del task  # which may be large, and would stay until the next one came
                else:
                    link.stop.set()
        os._exit(0)  # the pipe closes when the parent is gone, however it went

    threading.Thread(target=listen, daemon=True).start()
    for module in modules:
        importlib.import_module(module)
    while True:
        try:
            reply("result", _run(link, *pickle.loads(tasks.get())))
        except Exception as error:
            error.add_note("In a worker process:\n" + traceback.format_exc())
            reply("error", error)

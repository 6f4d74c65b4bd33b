"""The console's own job: some commands in turn, each in a process of its own."""

import signal
import subprocess
import sys
import threading
from collections import deque

from nutchpy.crawl import Crawl
from nutchpy.errors import INTERRUPTED, NEEDS_ATTENTION

type Command = list[str]

_DONE, _STOPPED = (0, NEEDS_ATTENTION), (INTERRUPTED, -signal.SIGTERM)


class Launcher:
    def __init__(self, crawl: Crawl, overrides: list[str]) -> None:
        self.request: tuple[str, object] | None = None
        self.failed_at: int | None = None  # the crawl's version when the job failed
        self._crawl = crawl
        self._shared = [f"--dir={crawl.directory}", *(f"-D{override}" for override in overrides)]
        self._thread: threading.Thread | None = None
        self._process: subprocess.Popen[str] | None = None
        self._is_stopping = False
        self._between_commands = threading.Lock()
        self._messages: deque[str] = deque(maxlen=20)

    @property
    def is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    @property
    def messages(self) -> list[str]:
        """The end of what the last command printed."""
        return list(self._messages)

    def start(self, request: tuple[str, object], commands: list[Command]) -> None:
        self.request, self.failed_at, self._is_stopping = request, None, False
        self._thread = threading.Thread(target=self._run, args=[commands], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Stop the job. A crawl saves its work, and a later start goes on from there."""
        with self._between_commands:
            self._is_stopping = True
            if self._process:
                self._process.terminate()
        if self._thread:
            self._thread.join(5)

    def _run(self, commands: list[Command]) -> None:
        for name, *arguments in commands:
            with self._between_commands:
                if self._is_stopping:
                    return
                self._messages.clear()
                self._process = process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "nutchpy", name, *self._shared, *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    encoding="utf-8",
                    errors="replace",
                )
            with process:
                for line in process.stderr or ():
                    self._messages.append(line.rstrip())
            if process.returncode not in _DONE:
                self.failed_at = None if process.returncode in _STOPPED else self._crawl.version
                return

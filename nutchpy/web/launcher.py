"""The console's own crawl: the `crawl` command, in a process of its own."""

import signal
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress

from nutchpy.errors import CrawlBusyError


class Launcher:
    def __init__(self, directory: str, overrides: list[str]) -> None:
        self._shared = [f"--dir={directory}", *(f"-D{override}" for override in overrides)]
        self._process: subprocess.Popen[str] | None = None
        self._starting = threading.Lock()
        self._messages: deque[str] = deque(maxlen=20)

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def has_failed(self) -> bool:
        return self._process is not None and self._process.poll() not in (
            None,
            0,
            130,
            -signal.SIGTERM,
        )

    @property
    def messages(self) -> list[str]:
        return list(self._messages)

    def start(self, url: str | None, options: dict[str, object]) -> None:
        """Start a crawl. `url` must be normalised, or it could be taken for a file or option."""
        given = [f"--{name}={value}" for name, value in options.items() if value]
        command = [
            sys.executable,
            "-P",
            "-m",
            "nutchpy",
            "crawl",
            "--to=embedded",
            *given,
            *self._shared,
        ]
        with self._starting:
            if self.is_running:
                raise CrawlBusyError("a crawl is running already. Stop it first.")
            self._messages = deque(maxlen=20)
            self._process = subprocess.Popen(
                [*command, url] if url else command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
            )
            threading.Thread(
                target=_collect, args=(self._process, self._messages), daemon=True
            ).start()

    def stop(self) -> None:
        """Stop the crawl. It saves its work, and a later start goes on from there."""
        if self._process:
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5)


def _collect(process: subprocess.Popen[str], messages: deque[str]) -> None:
    assert process.stderr
    with process.stderr as lines:
        for line in lines:
            if not line.startswith("Stopped."):  # its advice is for a shell
                messages.append(line.strip())

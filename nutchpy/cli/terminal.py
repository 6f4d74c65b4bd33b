"""Writing to a terminal: progress, notes, and crawled text that must not act as control codes."""

import io
import json
import logging
import re
import sys
import threading
import time
from typing import IO, TYPE_CHECKING, Any, cast

from nutchpy.clock import as_datetime
from nutchpy.errors import UsageError, without_login
from nutchpy.progress import Step

if TYPE_CHECKING:
    from rich.live import Live
    from rich.text import Text


_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


# These log, with a traceback, what they also raise.
_NOISY_LIBRARIES = {"asyncio", "distributed", "tornado", "urllib3"}


def printable(text: str) -> str:
    """Escape control characters. The escapes are JSON's, so JSON stays valid."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def data_output(*, is_binary: bool = False) -> IO[bytes]:
    if is_binary and sys.stdout.isatty():
        raise UsageError("this format is not for a terminal. Name a file with -o FILE.")
    return cast(IO[bytes], _TerminalOutput()) if sys.stdout.isatty() else sys.stdout.buffer


class _TerminalOutput(io.RawIOBase):
    def write(self, data: Any) -> int:
        sys.stdout.write(printable(bytes(data).decode(errors="replace").replace("\r\n", "\n")))
        return len(data)


class StderrProgress:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._live: Live | None = None
        self._counting = threading.Lock()
        self._reset("", None)

    def start(self, stage: str, total: int | None) -> None:
        self._reset(stage, total)
        if not (self._live or self._quiet) and sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live

            self._live = Live(
                console=Console(stderr=True),
                get_renderable=self._line,
                transient=True,
                redirect_stdout=False,
            )
            self._live.start()

    def advance(self, step: Step) -> None:
        with self._counting:
            self._done += step.done
            self._errors += step.errors

    def note(self, message: str) -> None:
        if not self._quiet:
            print(printable(message), file=sys.stderr)

    def stop(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _reset(self, stage: str, total: int | None) -> None:
        self._stage, self._total, self._began = stage, total, time.monotonic()
        self._done = self._errors = 0

    def _line(self) -> Text:
        from rich.text import Text

        seconds = time.monotonic() - self._began
        if not self._total:
            return Text.assemble((self._stage, "bold"), f"  {_clock(seconds)}")
        done, queued = self._done, max(self._total - self._done, 0)
        filled = min(round(12 * done / self._total), 12)
        left = _clock(queued * seconds / done) if done else "-:--"
        return Text.assemble(
            (f"{self._stage} ", "bold"),
            ("━" * filled, "green"),
            ("━" * (12 - filled), "dim"),
            f" {done:,} done, {done / max(seconds, 0.1):,.1f} pages/s, {queued:,} queued, ",
            (f"{self._errors:,} errors", "red" if self._errors else ""),
            f", {left} left",
        )


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    hours = f"{minutes // 60}:{minutes % 60:02d}" if minutes >= 60 else str(minutes)
    return f"{hours}:{seconds:02d}"


class _LogFormatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        moment = as_datetime(record.created).isoformat(timespec="milliseconds")
        message = without_login(super().format(record))
        if not self._as_json:
            return printable(f"{moment} {record.levelname} {record.name}: {message}")
        fields = {"time": moment, "level": record.levelname, "logger": record.name}
        return json.dumps(fields | {"process": record.process, "message": message})


def log_to_stderr(verbosity: int, as_json: bool) -> None:
    """Show warnings; with 1 also stages and holds, and with 2 each request."""
    handler = logging.StreamHandler()
    handler.setFormatter(_LogFormatter(as_json))
    handler.addFilter(lambda record: record.name.partition(".")[0] not in _NOISY_LIBRARIES)
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("nutchpy").setLevel(max(logging.WARNING - 10 * verbosity, logging.DEBUG))

"""Crawled text must never reach a terminal as control codes."""

import io
import re
import sys
from typing import IO, Any, cast

from nutchpy.errors import UsageError

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The escapes are JSON's, so JSON stays valid."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def data_output(*, is_binary: bool = False) -> IO[bytes]:
    if is_binary and sys.stdout.isatty():
        raise UsageError("this format is not for a terminal. Name a file with -o FILE.")
    return cast(IO[bytes], _TerminalOutput()) if sys.stdout.isatty() else sys.stdout.buffer


class _TerminalOutput(io.RawIOBase):
    def write(self, data: Any) -> int:
        sys.stdout.write(printable(bytes(data).decode(errors="replace").replace("\r\n", "\n")))
        return len(data)

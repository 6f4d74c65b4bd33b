"""Makes the commands that messages suggest run as they are printed."""

import re
import shlex
from collections.abc import Sequence

from nutchpy.config.load import read_overrides
from nutchpy.config.remembered import storable

_COMMAND = re.compile(r"`nutchpy ([a-z-]+)([^`]*)`")
# What these do depends on the settings with which the crawl was made.
_NEED_SETTINGS = ("crawl", "generate", "fetch", "parse", "updatedb", "check")


def with_context(message: str, directory: str | None, assignments: Sequence[str]) -> str:
    """Add this command's --dir to each, and its -D where they matter and hold no secret."""

    def complete(command: re.Match[str]) -> str:
        words = ["--dir", directory] if directory and "--dir" not in command[2] else []
        for assignment in assignments if command[1] in _NEED_SETTINGS else ():
            _, secret_keys = storable(read_overrides([assignment]))
            words += ["-D", f"{secret_keys[0]}=(as before)" if secret_keys else assignment]
        return f"`{' '.join(filter(None, [command[0].strip('`'), shlex.join(words)]))}`"

    return _COMMAND.sub(complete, message)

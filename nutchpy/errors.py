"""Everything nutchpy raises on purpose. Each message names the cause and the next step."""

import re
import shlex
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Self

from nutchpy.reasons import meaning

FAILED = 3
NEEDS_ATTENTION = 4
INTERRUPTED = 130

# From a scheme, or from the start of a word that goes on like `user:password`, to the last @.
_LOGIN = re.compile(r"""(?<=://)(?:[^/\s:@]+:\S*|[^/\s]*)@|(?<![^\s'"])[\w.+%-]+:(?!//|\$\{)\S+@""")


def without_login(text: str) -> str:
    """Hide the logins in a message, even those whose special characters were not escaped."""
    return _LOGIN.sub("***@", text[:100_000]) if "@" in text else text


def command_line(directory: str, *words: str) -> str:
    """A nutchpy command for a message, which runs as printed from any folder."""
    return shlex.join(["nutchpy", *words, "--dir", directory])


class NutchpyError(Exception):
    """The run failed."""

    exit_status = FAILED

    def __str__(self) -> str:
        return without_login(super().__str__())


class UsageError(NutchpyError):
    """An argument, input file or setting is wrong."""

    exit_status = 2


class SettingsError(UsageError):
    """A setting is unknown or has an impossible value."""


class StageOrderError(UsageError):
    """A segment's previous stage is unfinished."""


class CrawlBusyError(NutchpyError):
    """Another command is writing to the crawl."""

    @classmethod
    def at(cls, place: str) -> Self:
        return cls(
            f"another nutchpy command is writing to {place}. "
            "Wait for it to finish, or stop it, then run this one again."
        )


class StorageError(NutchpyError):
    """The crawl's files cannot be read or written."""


class WorkerDiedError(NutchpyError):
    """A worker process ended in the middle of a task."""


class LoginError(NutchpyError):
    """A site's sign-in form cannot be used, or did not accept the login."""


class NoAnswerError(NutchpyError):
    """A crawl sent requests and none got an answer."""

    def __init__(self, requests: int, reasons: Iterable[str], notes: Iterable[str]) -> None:
        causes = [f"  {meaning(reason)}" for reason in reasons]
        super().__init__(
            "\n".join([f"none of {requests} requests got an answer:", *causes, *notes])
        )


def require_extra(extra: str, module: str, feature: str) -> None:
    if find_spec(module) is None:
        raise UsageError(
            f"{feature} needs the {extra} extra. Install it with: pip install 'nutchpy[{extra}]' "
            f"(in a clone: pip install '.[{extra}]')"
        )

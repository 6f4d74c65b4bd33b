"""Everything nutchpy raises on purpose. Each message names the cause and the next step."""

from collections.abc import Iterable
from importlib.util import find_spec

FAILED = 3


class NutchpyError(Exception):
    """The run failed."""

    exit_status = FAILED


class UsageError(NutchpyError):
    """An argument, input file or setting is wrong."""

    exit_status = 2


class SettingsError(UsageError):
    """A setting is unknown or has an impossible value."""


class StageOrderError(UsageError):
    """A segment's previous stage is unfinished."""


class CrawlBusyError(NutchpyError):
    """Another command is writing to the crawl."""


class StorageError(NutchpyError):
    """The crawl's files cannot be read or written."""


class WorkerDiedError(NutchpyError):
    """A worker process ended in the middle of a task."""


class NoAnswerError(NutchpyError):
    """A crawl sent requests and none got an answer."""

    def __init__(self, requests: int, reasons: Iterable[str], notes: Iterable[str]) -> None:
        cause = f"none of {requests} requests got an answer ({', '.join(reasons)})."
        super().__init__(
            "\n".join([f"{cause} Check the addresses, the network and any proxy.", *notes])
        )


def require_extra(extra: str, module: str, feature: str) -> None:
    if find_spec(module) is None:
        raise UsageError(
            f"{feature} needs the {extra} extra. Install it with: pip install 'nutchpy[{extra}]' "
            f"(in a clone: pip install '.[{extra}]')"
        )

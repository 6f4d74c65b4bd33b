"""Brings a worker's log records to its driver, where the user's own handlers see them."""

import logging
from collections.abc import Callable
from typing import Any

ROOT = "nutchpy"
Levels = dict[str, int]  # by logger


def levels() -> Levels:
    """What this process would log, for a worker to log the same."""
    return {name: logging.getLogger(name).getEffectiveLevel() for name in ("", ROOT)}


def set_levels(wanted: Levels) -> None:
    """Libraries stay at warnings, since below that some log the credentials that they send."""
    for name, level in wanted.items():
        logging.getLogger(name).setLevel(level if name else max(level, logging.WARNING))


class Forwarder(logging.Handler):
    """Sends a worker's records on, as plain values that `replay` takes."""

    def __init__(self, send: Callable[[dict[str, Any]], None]) -> None:
        super().__init__()
        self._send = send

    def emit(self, record: logging.LogRecord) -> None:
        kept = "name levelno levelname created msecs process pathname lineno funcName".split()
        self._send({name: getattr(record, name) for name in kept} | {"msg": self.format(record)})


def replay(values: dict[str, Any]) -> None:
    """Log in this process what a worker has logged."""
    logger = logging.getLogger(values["name"])
    if logger.isEnabledFor(values["levelno"]):
        logger.handle(logging.makeLogRecord(values))

"""Time as UTC seconds since 1970."""

import time
from datetime import UTC, datetime

DAY = 86_400.0
_CLOCK_SKEW = 3600.0


def latest_plausible() -> float:
    """A stored time of something past that is later than this came from a wrong clock."""
    return time.time() + _CLOCK_SKEW


def micros(seconds: float) -> int:
    return int(seconds * 1_000_000)


def as_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)

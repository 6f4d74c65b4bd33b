"""Time as UTC seconds since 1970."""

from datetime import UTC, datetime

DAY = 86_400.0


def micros(seconds: float) -> int:
    return int(seconds * 1_000_000)


def as_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)

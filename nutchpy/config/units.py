"""Durations, moments and sizes as people write them."""

import re
import time
from datetime import datetime, timedelta

from nutchpy.errors import UsageError

_SECONDS = {
    name: seconds
    for names, seconds in {
        "ms": 0.001,
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hour hours": 3600,
        "d day days": 86_400,
        "w week weeks": 604_800,
    }.items()
    for name in names.split()
}
_BYTES = {"b": 1} | {
    letter + suffix: 1024**power
    for power, letter in enumerate("kmgt", start=1)
    for suffix in ("", "b", "ib")
}
_LONGEST_BARE_NUMBER = 1e7  # 20270131 is more likely a date than a number of seconds
_QUANTITY = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]*)\s*")


def parse_duration(text: str) -> float:
    """Seconds in `90`, `15m`, `6h` or `30 days`."""
    return _parse(text, _SECONDS, 'a duration such as 90, "15m", "6h" or "30d"')


def parse_size(text: str) -> int:
    """Bytes in `4096`, `512MB` or `2 GiB`. Units are powers of 1024."""
    return int(_parse(text, _BYTES, 'a size such as "512MB" or "2GB"'))


def _parse(text: str, units: dict[str, float] | dict[str, int], expected: str) -> float:
    match = _QUANTITY.fullmatch(text.lower())
    if not match or (match[2] and match[2] not in units):
        raise ValueError(f"expected {expected}")
    return float(match[1]) * units.get(match[2], 1)


def describe_duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.0f} seconds"


def parse_moment(value: str | float | datetime, option: str, direction: int) -> float:
    """A date, a time, or a duration before (-1) or after (+1) now, as seconds since 1970."""
    if isinstance(value, datetime):
        return value.timestamp()
    text = str(value).strip().upper()
    try:
        if re.match(r"\d{4}-\d\d-\d\d", text):
            return datetime.fromisoformat(text.replace(" UTC", "Z")).timestamp()
        if re.fullmatch(r"\d\d?:\d\d(:\d\d)?", text):
            hour, minute, second = map(int, f"{text}:0".split(":")[:3])
            moment = datetime.now().replace(hour=hour, minute=minute, second=second, microsecond=0)
            if (moment.timestamp() - time.time()) * direction < 0:
                moment += timedelta(days=direction)
            return moment.timestamp()
        if (seconds := parse_duration(text)) < _LONGEST_BARE_NUMBER or not text.isdigit():
            return time.time() + direction * min(seconds, time.time())
    except ValueError, OverflowError:
        pass
    raise UsageError(
        f"`{option}={value!r}`: write a date or time such as 2027-01-31, "
        "2027-01-31T06:00 or 06:00, "
        "or a duration such as 12h."
    )


def duration_option(value: str | float, option: str) -> float:
    try:
        return parse_duration(str(value))
    except ValueError as error:
        raise UsageError(f"`{option}={value!r}`: {error}.") from None

"""What all reports share."""

from collections import Counter
from dataclasses import dataclass, field, fields
from typing import Any, Self

Counts = dict[str, int]

LATEST = {"sum": "latest"}  # a size, which two runs do not add to


def add_counts(*counts: Counts) -> Counts:
    total: Counter[str] = Counter()
    for some in counts:
        total.update(some)
    return {name: count for name, count in total.most_common() if count}


@dataclass(frozen=True, kw_only=True)
class Report:
    notes: list[str] = field(default_factory=list)

    def __add__(self, other: Self) -> Self:
        """The report of both runs together."""
        totals: dict[str, Any] = {}
        for item in fields(self):
            ours, theirs = getattr(self, item.name), getattr(other, item.name)
            if item.metadata == LATEST or ours is None or theirs is None:
                totals[item.name] = theirs if ours is None else theirs or ours
            elif item.name == "notes":
                totals[item.name] = list(dict.fromkeys(ours + theirs))
            else:
                totals[item.name] = (
                    add_counts(ours, theirs) if isinstance(ours, dict) else ours + theirs
                )
        return type(self)(**totals)

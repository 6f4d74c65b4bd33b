"""Evaluates a sum of decision trees in a few microseconds, with no numerical library.

Each leaf is one bit of a large integer. A feature's value rules out the leaves whose conditions it
breaks, so after one AND for each feature the bits that are left are the leaves that were reached.
"""

from bisect import bisect_left
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from operator import and_, getitem, mul, xor

import msgspec

Condition = tuple[int, bool, float]  # a feature, whether it must be above a threshold, and that


class Trees(msgspec.Struct):
    """A score is `base`, plus `step` times the points of each leaf whose conditions all hold."""

    base: float
    step: float
    leaves: list[tuple[int, list[Condition]]]


class Forest:
    def __init__(self, trees: Trees, features: int) -> None:
        self._base = trees.base
        most = max(points for points, _ in trees.leaves)
        self._worths = [trees.step * 2**bit for bit in range(most.bit_length())]
        self._leaves_by_bit = [
            sum(1 << leaf for leaf, (points, _) in enumerate(trees.leaves) if points >> bit & 1)
            for bit in range(most.bit_length())
        ]
        # For each feature and threshold, the leaves that need a value up to it, and above it.
        needs: list[dict[float, list[int]]] = [{} for _ in range(features)]
        for leaf, (_, conditions) in enumerate(trees.leaves):
            for feature, is_above, threshold in conditions:
                needs[feature].setdefault(threshold, [0, 0])[is_above] |= 1 << leaf
        self._thresholds = [sorted(some) for some in needs]
        self._possible = [_possible_leaves(some, len(trees.leaves)) for some in needs]

    def score(self, values: Sequence[float]) -> float:
        ranges = map(bisect_left, self._thresholds, values, strict=True)
        reached = reduce(and_, map(getitem, self._possible, ranges, strict=True))
        counts = [(reached & leaves).bit_count() for leaves in self._leaves_by_bit]
        return self._base + sum(map(mul, counts, self._worths, strict=True))


def _possible_leaves(needs: dict[float, list[int]], leaves: int) -> list[int]:
    """For each range between a feature's thresholds, the leaves that a value in it may reach.

    A leaf has at most one lower and one upper bound for a feature, so passing one flips its bit.
    """
    bounds = [needs[threshold] for threshold in sorted(needs)]
    lowest = reduce(xor, (above for _, above in bounds), (1 << leaves) - 1)
    return list(accumulate((below | above for below, above in bounds), xor, initial=lowest))

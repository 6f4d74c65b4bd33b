"""Learns from the pages reached how far each clue of a link makes its promise too high or low.

The weights are fitted afresh from the CrawlDB after each cycle, so there is no model for a kill to
damage, and nothing depends on the order in which workers finished.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.linalg import lsqr

_DISCOUNT = 0.5
_CREDITED_STEPS = 3
_CAUTION = 4.0  # the ridge: a clue needs several outcomes to count for much


@dataclass(frozen=True, slots=True)
class LinkModel:
    clues: pa.Array
    weights: NDArray[np.float64]
    base: float

    def corrections(self, links: pa.ChunkedArray) -> NDArray[np.float64]:
        result: NDArray[np.float64] = _matrix(links, self.clues) @ self.weights + self.base
        return result


def learn(reached: pa.Table) -> LinkModel:
    """From `url`, `found_on`, `promise`, `clues` and `reward`."""
    surprise = _values(reached) - reached["promise"].to_numpy()
    clues = pc.unique(pc.list_flatten(reached["clues"]))
    base = float(surprise.mean())
    weights = lsqr(_matrix(reached["clues"], clues), surprise - base, _CAUTION, iter_lim=50)[0]
    return LinkModel(clues, weights, base)


def _values(reached: pa.Table) -> NDArray[np.float64]:
    """A link is worth its page, or the discounted worth of the best link found there."""
    values: NDArray[np.float64] = reached["reward"].to_numpy().copy()
    parents = pc.index_in(reached["found_on"], reached["url"]).fill_null(-1).to_numpy()
    has_parent = parents >= 0
    for _ in range(_CREDITED_STEPS):
        np.maximum.at(values, parents[has_parent], _DISCOUNT * values[has_parent])
    return values


def _matrix(links: pa.ChunkedArray, clues: pa.Array) -> csr_array:
    lists = links.combine_chunks()
    columns = pc.index_in(pc.list_flatten(lists), clues)
    rows = pc.list_parent_indices(lists).filter(columns.is_valid()).to_numpy()
    places = (rows, columns.drop_null().to_numpy())
    return csr_array((np.ones(len(rows)), places), shape=(len(links), len(clues)))

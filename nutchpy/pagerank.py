"""PageRank by power iteration on sparse matrices.

Only pages with links of their own take part. All others spread their rank evenly, so they act as
one, and in a crawl they are the great majority.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from operator import matmul
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

BLOCK_EDGES = 2**21

_TOLERANCE = 1e-9  # for the sum of all changes in one step
_MAX_STEPS = 3000


class Ranks(NamedTuple):
    """A page's rank is `base` plus the `shares` of the pages that link to it."""

    base: float
    shares: NDArray[np.float64]
    steps: int


class Block(NamedTuple):
    first_row: int
    matrix: csr_array


def in_blocks(edges: Iterable[pa.RecordBatch], sources: int) -> list[Block]:
    """From `target` and `source` numbers, sorted. An edge costs four bytes."""
    ones, blocks = np.ones(BLOCK_EDGES), []
    for batch in edges:
        targets, columns = (batch[name].to_numpy() for name in ("target", "source"))
        first, last = int(targets[0]), int(targets[-1])
        starts = np.searchsorted(targets, np.arange(first, last + 2)).astype(np.int32)
        shape = (last + 1 - first, sources)
        blocks.append(Block(first, csr_array((ones[: len(batch)], columns.copy(), starts), shape)))
    return blocks


def pagerank(
    blocks: list[Block], degrees: NDArray[np.int64], pages: int, damping: float, threads: int
) -> Ranks:
    """`degrees` counts each source's links, to any of the `pages`."""
    ranks, steps = np.full(len(degrees), 1 / pages), 0
    with ThreadPoolExecutor(threads) as pool:
        while True:
            steps += 1
            base = (1 - damping * float(ranks.sum())) / pages
            shares = damping * ranks / degrees
            previous, ranks = ranks, np.full(len(degrees), base)
            sums = pool.map(matmul, (block.matrix for block in blocks), repeat(shares))
            for block, received in zip(blocks, sums, strict=True):
                ranks[block.first_row : block.first_row + len(received)] += received
            if np.abs(ranks - previous).sum() < _TOLERANCE or steps == _MAX_STEPS:
                return Ranks(base, shares, steps)

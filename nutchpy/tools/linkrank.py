"""linkrank: PageRank over the LinkDB, written to the CrawlDB. Pages go by a 64-bit hash.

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

from nutchpy.db.crawldb.status import CRAWLDB
from nutchpy.db.linkdb import IS_EDGE, LINKDB
from nutchpy.reports import LinkRankReport
from nutchpy.runtime.delegation import delegated
from nutchpy.storage.rewrite import rewrite, set_columns
from nutchpy.storage.sql import Sql
from nutchpy.storage.versions import Writer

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
    """Sparse matrices of edges, from sorted `target` and `source` numbers. An edge costs four
    bytes.
    """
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
    """Compute PageRank. `degrees` counts each source's links to any of the `pages`."""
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


@delegated
def linkrank(writer: Writer, damping: float) -> LinkRankReport:
    notes = []
    if writer.waiting_for("invertlinks"):
        notes.append("Some segments are not in the LinkDB yet. Run invertlinks, then this again.")
    with writer.sql() as sql:
        edges, sources = _number_pages(writer, sql)
        links = sql.count(edges)
        pages = sql.count(f"(SELECT target FROM {edges} UNION SELECT page FROM {sources})")
        ranks, steps = "(SELECT 0::UBIGINT AS page, 0::DOUBLE AS link_rank LIMIT 0)", 0
        if links:
            ranks, steps = _rank(writer, sql, edges, sources, pages, damping)
        _write_back(writer, sql, ranks, pages)
    writer.state.ranked_pages = pages
    writer.commit()
    return LinkRankReport(pages=pages, links=links, iterations=steps, notes=notes)


def _number_pages(writer: Writer, sql: Sql) -> tuple[str, str]:
    """Relations of the edges, and of their sources with a `degree` and a `number` each."""
    edges = sql.temp("SELECT 0::UBIGINT AS target, 0::UBIGINT AS source LIMIT 0")
    for links in writer.table(LINKDB).ranges(sql):
        sql.run(f"""
            INSERT INTO {edges} SELECT DISTINCT hash(url), hash(source) FROM {links}
            WHERE {IS_EDGE}""")
    sources = sql.temp(f"""
        SELECT source AS page, count(*) AS degree,
               (row_number() OVER (ORDER BY source) - 1)::INTEGER AS number
        FROM {edges} GROUP BY source""")
    return edges, sources


def _rank(
    writer: Writer, sql: Sql, edges: str, sources: str, pages: int, damping: float
) -> tuple[str, int]:
    """A relation of each page's rank, and the number of iterations that it took."""
    degrees = sql.table(f"SELECT page, degree FROM {sources} ORDER BY number")
    between_sources = f"""
        SELECT t.number AS target, s.number AS source
        FROM {edges} JOIN {sources} t ON t.page = target JOIN {sources} s ON s.page = source
        ORDER BY 1, 2"""
    blocks = in_blocks(sql.stream(between_sources, BLOCK_EDGES), len(degrees))
    threads = writer.settings.run.worker_count
    base, shares, steps = pagerank(blocks, degrees["degree"].to_numpy(), pages, damping, threads)
    del blocks
    given = sql.bind(pa.table({"source": degrees["page"], "share": shares}))
    ranks = sql.temp(f"""
        SELECT target AS page, {base!r}::DOUBLE + exact_sum(share) AS link_rank FROM (
            SELECT target, share FROM {edges} JOIN {given} USING (source)
            UNION ALL SELECT page, 0 FROM {sources})
        GROUP BY target""")
    return ranks, steps


def _write_back(writer: Writer, sql: Sql, ranks: str, pages: int) -> None:
    """An index gets a page again only if its rank has crossed a step of about 40%."""

    def step(rank: str, among: int) -> str:
        return f"round(2 * log2({rank} * {max(among, 1)}))"

    before, after = step("c.link_rank", writer.state.ranked_pages), step("r.link_rank", pages)
    changes = sql.stream(f"""
        SELECT url, r.link_rank,
               if({before} IS DISTINCT FROM {after}, {writer.next_version}, relinked_version)
                   AS relinked_version
        FROM {writer.table(CRAWLDB).scan(sql)} c LEFT JOIN {ranks} r ON page = hash(url)
        WHERE c.link_rank IS DISTINCT FROM r.link_rank ORDER BY url""")
    rewrite(writer, CRAWLDB, changes, set_columns)

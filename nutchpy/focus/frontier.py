"""The focused part of updatedb: keeps each waiting URL's best link, and ranks them all again.

The weights are fitted afresh from the CrawlDB after each cycle, so there is no model for a kill to
damage, and nothing depends on the order in which workers finished.
"""

from dataclasses import dataclass
from functools import partial
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.linalg import lsqr

from nutchpy.config.settings import FocusSettings
from nutchpy.db.crawldb.schedule import is_too_far_off_topic
from nutchpy.db.crawldb.scoring import LONGEST_CHAIN
from nutchpy.db.crawldb.status import CRAWLDB
from nutchpy.focus.classifier import LANDMARK_CLUE
from nutchpy.reasons import Status
from nutchpy.storage.rewrite import rewrite, set_columns
from nutchpy.storage.segment import Segment, scan_segments
from nutchpy.storage.sql import Sql
from nutchpy.storage.versions import Writer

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
    """Fit a model to the pages reached, by `url`, `found_on`, `promise`, `clues` and `reward`."""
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


_PROMISING = 0.4  # such a link is no step off the topic, whatever its page
_REMEMBERED_PAGES = 50_000
_STRICTNESS = 3  # a look-alike, which is judged an even bet, must earn little
_HOME_BONUS = 0.2  # for the hosts where the examples lie


def refocus(writer: Writer, sql: Sql, segment: Segment, results: str) -> int:
    """Rank the waiting URLs again, after `results` were applied. Returns how many are newly
    skipped.
    """
    if not segment.state.updated:
        writer.state.focus_cycles += 1
    skipped = _keep_best_leads(writer, sql, results, _gather_leads(writer, sql, segment, results))
    settings, crawldb = writer.settings.focus, writer.table(CRAWLDB)
    reached = sql.table(f"""
        SELECT url, found_on, promise, clues, coalesce(relevance, 0) ** {_STRICTNESS} AS reward
        FROM {crawldb.scan(sql)}
        WHERE focus_cycle IS NOT NULL AND clues IS NOT NULL AND redirect_to IS NULL
        ORDER BY focus_cycle DESC, md5_number_lower(url) LIMIT {_REMEMBERED_PAGES}""")
    model = learn(reached) if settings.learn and len(reached) else None
    homes = sql.table(
        f"SELECT DISTINCT host FROM {crawldb.scan(sql)} WHERE list_contains(clues, {LANDMARK_CLUE})"
    )["host"].combine_chunks()
    merge = partial(_with_priorities, model, homes, settings, writer.state.focus_cycles)
    nothing = pa.table({"url": pa.array([], pa.string())}).to_reader()
    rewrite(writer, CRAWLDB, nothing, merge, also={file.name for file in crawldb.files})
    return skipped


def _gather_leads(writer: Writer, sql: Sql, segment: Segment, results: str) -> str:
    """A relation of the best link to each URL. A redirect hands on the link that led to it."""
    trail = sql.temp(f"""
        SELECT url, r.listed, r.off_topic, if(r.redirect_host IS NULL, NULL, r.redirect_to) AS next,
               if(c.depth = 0, 0, coalesce(off_topic_steps, 0)) AS steps,
               coalesce(promise, 0.5) AS promise, clues, found_on
        FROM {results} r JOIN {writer.table(CRAWLDB).scan_near(sql, results)} c USING (url)""")

    followed = sql.temp(f"""
        WITH RECURSIVE flow AS (
            SELECT url, next, steps, promise, clues, found_on, 0 AS hops FROM {trail} WHERE listed
            UNION ALL
            SELECT f.next, t.next, f.steps, f.promise, f.clues, f.found_on, hops + 1
            FROM flow f LEFT JOIN {trail} t ON t.url = f.next
            WHERE f.next IS NOT NULL AND hops < {LONGEST_CHAIN})
        FROM flow""")

    return sql.temp(f"""
        SELECT url, min(steps) OVER (PARTITION BY url) AS steps, promise, clues, found_on FROM (
            SELECT url, steps, promise, clues, found_on FROM {followed} WHERE hops > 0
            UNION ALL
            SELECT l.url, if(t.off_topic, s.steps + (l.promise < {_PROMISING})::INTEGER, 0),
                   l.promise, l.clues, source
            FROM {scan_segments(sql, [segment], "crawl_parse")} l
            JOIN {trail} t ON t.url = source
            JOIN (SELECT url, min(steps) AS steps FROM {followed} GROUP BY 1) s ON s.url = source
            WHERE l.promise IS NOT NULL)
        QUALIFY row_number() OVER (PARTITION BY url ORDER BY promise DESC, found_on, clues) = 1""")


def _keep_best_leads(writer: Writer, sql: Sql, results: str, leads: str) -> int:
    touched = f"(SELECT url FROM {leads} UNION SELECT url FROM {results})"
    refocused = sql.temp(f"""
        SELECT url, status, depth, reason AS old_reason,
               least(c.off_topic_steps, l.steps) AS off_topic_steps,
               c.focus_cycle IS NULL AND coalesce(
                   l.promise > c.promise OR l.found_on = c.found_on, c.promise IS NULL) AS takes,
               if(takes, l.promise, c.promise) AS promise, if(takes, l.clues, c.clues) AS clues,
               if(takes, l.found_on, c.found_on) AS found_on,
               status <> '{Status.UNFETCHED}' AND r.url IS NOT NULL AS is_reached,
               coalesce(c.focus_cycle, if(is_reached, {writer.state.focus_cycles}, NULL))
                   AS focus_cycle
        FROM {writer.table(CRAWLDB).scan_near(sql, touched)} c
        SEMI JOIN {touched} USING (url) LEFT JOIN {leads} l USING (url)
        LEFT JOIN (SELECT url FROM {results}) r USING (url)""")
    too_far = is_too_far_off_topic(writer.settings)
    changes = sql.stream(f"""
        SELECT url, off_topic_steps, promise, clues, found_on, focus_cycle,
               if({too_far}, 'off_topic', nullif(old_reason, 'off_topic')) AS reason
        FROM {refocused} ORDER BY url""")
    rewrite(writer, CRAWLDB, changes, set_columns)
    newly = f"{too_far} AND old_reason IS DISTINCT FROM 'off_topic'"
    return int(sql.value(f"SELECT count(*) FROM {refocused} WHERE {newly}"))


def _with_priorities(
    model: LinkModel | None,
    homes: pa.Array,
    settings: FocusSettings,
    cycle: int,
    old: pa.Table,
    _: pa.Table,
) -> pa.Table | None:
    is_waiting = pc.and_(old["promise"].is_valid(), pc.equal(old["status"], Status.UNFETCHED))
    waiting = old.select(["url", "host", "promise", "clues"]).filter(is_waiting)
    if not len(waiting):
        return None
    is_home = pc.is_in(waiting["host"], homes).to_numpy()
    priorities = waiting["promise"].to_numpy() + _HOME_BONUS * is_home
    if model:
        chance = np.random.default_rng(
            [settings.seed, cycle, crc32(old["url"][0].as_py().encode())]
        )
        exploration = settings.exploration * chance.exponential(size=len(waiting))
        priorities = priorities + model.corrections(waiting["clues"]) + exploration
    return set_columns(old, pa.table({"url": waiting["url"], "priority": priorities}))

"""focus train and focus report."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import msgspec
import pyarrow as pa

from nutchpy.config.settings import Settings
from nutchpy.db.crawldb.status import CRAWLDB
from nutchpy.errors import UsageError
from nutchpy.focus.model import MODEL, Topic
from nutchpy.reports import TrainReport, add_counts
from nutchpy.storage.store import Store
from nutchpy.storage.versions import Snapshot

HARVEST = pa.schema(
    {
        "cycle": pa.int32(),
        "fetched": pa.int64(),
        "relevant": pa.int64(),
        "harvest_rate": pa.float64(),
        "overall_rate": pa.float64(),
    }
)
_TELLING_WORDS = 15
_WEAK = 0.7


def train_on_examples(
    store: Store,
    settings: Settings,
    reading: Callable[[], AbstractContextManager[Snapshot]],
    sources: tuple[list[str], list[str]],
) -> TrainReport:
    from nutchpy.focus.training import MIN_EXAMPLES, Examples, from_examples

    examples = Examples(settings, reading)
    relevant, irrelevant = map(examples.read, sources)
    skipped = add_counts(examples.skipped)
    if min(len(relevant), len(irrelevant)) < MIN_EXAMPLES:
        causes = ", ".join(f"{reason}: {count}" for reason, count in skipped.items())
        raise UsageError(
            f"too few examples: {len(relevant)} relevant and {len(irrelevant)} irrelevant"
            f"{f' (skipped {causes})' if causes else ''}. Give at least {MIN_EXAMPLES} of each, "
            "and better 20, as a folder or a list of crawled URLs; or start with `keywords=`."
        )
    topic, precision, recall = from_examples(relevant, irrelevant)
    is_weak = min(precision, recall) < _WEAK
    return _save(store, topic) + TrainReport(
        relevant=len(relevant),
        irrelevant=len(irrelevant),
        precision=precision,
        recall=recall,
        skipped=skipped,
        notes=["The topic is hard to tell apart. More examples should help."] if is_weak else [],
    )


def train_on_keywords(store: Store, keywords: list[str]) -> TrainReport:
    from nutchpy.focus.training import from_keywords

    return _save(store, from_keywords(keywords))


def _save(store: Store, topic: Topic) -> TrainReport:
    has_pages = bool(store.names("segments"))
    store.write(MODEL, msgspec.json.encode(topic))
    weight = topic.weights.__getitem__
    ranked = sorted(topic.weights, key=weight, reverse=True)
    again = (
        "To judge the stored pages by it: parse --force, then updatedb, with -D focus.enabled=true"
    )
    return TrainReport(
        words_for=tuple(word for word in ranked[:_TELLING_WORDS] if weight(word) > 0),
        words_against=tuple(
            word for word in ranked[: -_TELLING_WORDS - 1 : -1] if weight(word) < 0
        ),
        notes=[again] if has_pages else [],
    )


def harvest(snapshot: Snapshot) -> pa.Table:
    """Each page counts in the cycle that first judged it."""
    with snapshot.sql() as sql:
        return sql.table(f"""
            SELECT *, relevant / fetched AS harvest_rate,
                   sum(relevant) OVER so_far / sum(fetched) OVER so_far AS overall_rate
            FROM (SELECT focus_cycle AS cycle, count(*) AS fetched,
                         count_if(NOT off_topic) AS relevant
                  FROM {snapshot.table(CRAWLDB).scan(sql)}
                  WHERE focus_cycle IS NOT NULL AND relevance IS NOT NULL GROUP BY 1)
            WINDOW so_far AS (ORDER BY cycle) ORDER BY cycle""").cast(HARVEST)

"""A topic: a linear model over TF-IDF, stored as JSON and applied with no other library."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

import msgspec

from nutchpy.errors import StorageError, UsageError
from nutchpy.focus.segmenting import split_words
from nutchpy.storage.store import Store

MODEL = "focus/model.json"

_JUDGED_CHARACTERS = 20_000
_TITLE_WEIGHT = 3
_BIAS_FOR_FEW = -2.0  # the fitted one offsets the common words of whole pages


class Topic(msgspec.Struct):
    """Relevance is the logistic function of `bias` plus each word's weight times its share."""

    format: int
    bias: float
    rarest_idf: float  # for words that no example has
    idf: dict[str, float]
    weights: dict[str, float]

    def relevance(self, counts: Mapping[str, int]) -> float:
        return self._chance(counts, self.bias)

    def relevance_of_few(self, words: Iterable[str]) -> float:
        """For an anchor text or an address."""
        return self._chance(Counter(word for word in words if not word.isdigit()), _BIAS_FOR_FEW)

    def _chance(self, counts: Mapping[str, int], bias: float) -> float:
        weight = self.weights.get
        shares = word_shares(counts, self.idf, self.rarest_idf)
        logit = bias + sum([weight(word, 0.0) * share for word, share in shares.items()])
        return 1 / (1 + math.exp(-max(logit, -50)))


def count_words(title: str, text: str, language: str | None) -> Counter[str]:
    counts = Counter(split_words(text[:_JUDGED_CHARACTERS], language))
    counts.update(split_words(title[:500], language) * _TITLE_WEIGHT)
    return counts


def word_shares(
    counts: Mapping[str, int], idf: Mapping[str, float], rarest_idf: float
) -> dict[str, float]:
    """Sublinear TF-IDF of unit length. Unknown words count toward the length, and no further."""
    values = [(1 + math.log(count)) * idf.get(word, rarest_idf) for word, count in counts.items()]
    length = math.hypot(*values)
    return {word: value / length for word, value in zip(counts, values, strict=True) if word in idf}


def stored_topic(store: Store) -> bytes:
    if not store.exists(MODEL):
        raise UsageError(
            f"focusing needs a topic, and {store.root} has none. Run: nutchpy focus train "
            "--relevant X --irrelevant Y, or nutchpy focus train --keywords WORDS"
        )
    return store.read(MODEL)


def load_topic(store: Store) -> Topic:
    try:
        return msgspec.json.decode(stored_topic(store), type=Topic)
    except msgspec.DecodeError:
        raise StorageError(
            f"{store.location(MODEL)} is damaged. Run `nutchpy focus train` again."
        ) from None

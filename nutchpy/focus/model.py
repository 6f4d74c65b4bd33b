"""A topic: a linear model over the TF-IDF of a page's words, stored as JSON."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import islice, pairwise

import msgspec

from nutchpy.errors import StorageError, UsageError
from nutchpy.storage.store import Store
from nutchpy.words import ACCENTED, MARKED, UNSPACED_RUN, composed, is_western

_ONLY_VIETNAMESE = re.compile("[ơưƠƯ\u1ea0-\u1ef9]")
_ALSO_VIETNAMESE = re.compile("[À-ỹ]")
_CLAUSE = re.compile(r"[^\W\d_]+(?: [^\W\d_]+){0,199}|[^\W_]+")
_HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f]+")
_HANGUL = re.compile("[\uac00-\ud7af]+")


def split_words(text: str, language: str | None = None) -> list[str]:
    """Split a text into lower-case words, in no set order.

    The syllables of a Vietnamese word are joined by spaces.
    """
    is_vietnamese = (language or "").lower().partition("-")[0] == "vi"
    text = text.replace("İ", "I")  # whose lower case would keep a dot of its own
    if is_western(text) and not is_vietnamese:
        return ACCENTED.analyze(text)
    text = composed(text)
    words = [word for run in UNSPACED_RUN.findall(text) for word in _unspaced(run)]
    text = UNSPACED_RUN.sub(",", text) if words else text
    if not (is_vietnamese or _ONLY_VIETNAMESE.search(text)):
        return words + MARKED.analyze(text)
    for clause in _CLAUSE.findall(text):
        words += _vietnamese(clause) if _ALSO_VIETNAMESE.search(clause) else clause.lower().split()
    return words


def _unspaced(run: str) -> list[str]:
    if _HAN.fullmatch(run):
        import rjieba

        return list(rjieba.cut(run))
    if _HANGUL.fullmatch(run) or len(run) == 1:
        return [run]
    return list(map("".join, pairwise(run)))  # Japanese, Thai and others, for want of a segmenter


@lru_cache(maxsize=16_384)  # a site's navigation is the same on every page
def _vietnamese(clause: str) -> tuple[str, ...]:
    from underthesea import word_tokenize

    return tuple(word_tokenize(clause.lower()))


MODEL = "focus/model.json"

_JUDGED_CHARACTERS = 20_000
_JUDGED_LINKS = 100
_TITLE_WEIGHT = 3
_BIAS_FOR_FEW = -2.0  # the fitted one offsets the common words of whole pages


class Topic(msgspec.Struct):
    """Relevance is the logistic function of `bias` plus each word's weight times its share."""

    format: int
    bias: float
    rarest_idf: float  # for words that no example has
    idf: dict[str, float]
    weights: dict[str, float]
    landmarks: dict[str, float] = {}  # how much more the relevant examples link to each

    def relevance(self, counts: Mapping[str, int]) -> float:
        return self._chance(counts, self.bias)

    def relevance_of_few(self, words: Iterable[str]) -> float:
        """Judge a few words, such as an anchor text or an address."""
        return self._chance(Counter(word for word in words if not word.isdigit()), _BIAS_FOR_FEW)

    def _chance(self, counts: Mapping[str, int], bias: float) -> float:
        weight = self.weights.get
        shares = word_shares(counts, self.idf, self.rarest_idf)
        logit = bias + sum([weight(word, 0.0) * share for word, share in shares.items()])
        return 1 / (1 + math.exp(-max(logit, -50)))


def landmark_of(url: str) -> str:
    """The end of an address. That much of a link is still right in a page saved as a file."""
    path, mark, query = url[url.index("/", 8) :].partition("?")
    folder, _, name = path.rpartition("/")
    is_index = not name or name.startswith("index.")
    return f"{folder.rpartition('/')[2] + '/' if is_index else name}{mark}{query}"


def count_words(
    title: str, text: str, anchors: Iterable[str], language: str | None
) -> Counter[str]:
    """The words of a page. Links outside its text count, as menus tell which section it is in."""
    text = text[:_JUDGED_CHARACTERS]
    menus = [anchor for anchor in islice(anchors, _JUDGED_LINKS) if anchor not in text]
    counts = Counter(split_words("\n".join([text, *menus]), language))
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

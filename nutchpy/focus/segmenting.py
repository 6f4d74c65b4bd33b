"""From text to words, in languages with and without spaces between them."""

import re
from functools import lru_cache
from itertools import pairwise

from nutchpy.words import ACCENTED, MARKED, UNSPACED_RUN, composed, is_western

_ONLY_VIETNAMESE = re.compile("[ơưƠƯ\u1ea0-\u1ef9]")
_ALSO_VIETNAMESE = re.compile("[À-ỹ]")
_CLAUSE = re.compile(r"[^\W\d_]+(?: [^\W\d_]+){0,199}|[^\W_]+")
_HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f]+")
_HANGUL = re.compile("[\uac00-\ud7af]+")


def split_words(text: str, language: str | None = None) -> list[str]:
    """In lower case, in no set order. The syllables of a Vietnamese word are joined by spaces."""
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

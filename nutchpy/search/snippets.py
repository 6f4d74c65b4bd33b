"""The passage of a page that best shows why it was found."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tantivy import Filter, Tokenizer

from nutchpy.search.terms import Term
from nutchpy.words import BREAK, PLAIN, SYMBOL, UNSPACED, UNSPACED_RUN, analyzer, composed, indexed

_LENGTH = 200
_UNSPACED_LENGTH = 90
_CUT = "…"
# A page is first judged roughly, by pieces, and only the best few are then read word by word.
_PIECE = 300
_PIECES_READ = 3
_MAX_PIECES = 2000

_FOLD = analyzer(Tokenizer.raw(), Filter.ascii_fold(), Filter.lowercase())
# Not `\W`, which would part a word at each vowel mark, and is slower.
_NO_LETTERS = (
    r"\0-/:-@\[-`{-\xbf\xd7\xf7\u060c\u061b\u061f\u0964\u2000-\u2bff"
    r"\u3000-\u3004\u3008-\u3040\uff00-\uff0f\uff1a-\uff20"
)
_WORD = re.compile(rf"[^{_NO_LETTERS}{UNSPACED}]+|[{UNSPACED}]")
_SENTENCE_START = re.compile(r"(?<=\n)|(?<=[.!?؟] )|(?<=[。！？])")


class Match(NamedTuple):
    start: int
    end: int
    term: int


def snippet(text: str, terms: list[Term]) -> tuple[str, list[tuple[int, int]]]:
    """The passage on one line, with an ellipsis at each cut, and where the terms stand in it."""
    best: tuple[float, int, list[Match]] = (0, 0, [])
    for start, promise in _promising_pieces(text, terms):
        if promise <= best[0]:
            break
        matches = sorted(
            _matches(text, terms, max(start - _LENGTH // 2, 0), start + _PIECE + _LENGTH // 2)
        )
        length = _length_at(text, start)
        for first in matches:
            inside = [
                m for m in matches if first.start <= m.start and m.end <= first.start + length
            ]
            inside = inside or [first]
            worth = sum(terms[term].weight for term in {m.term for m in inside}) + len(inside) / 20
            if worth > best[0]:
                best = (worth, length, inside)
    _, length, matches = best
    start, end = _bounds(text, matches, length or _length_at(text, 0))
    before, after = _CUT if start else "", _CUT if text[end:].strip() else ""
    shown = before + " ".join(composed(text[start:end]).split()) + after
    highlights: list[tuple[int, int]] = []
    for low, high, _ in sorted(_matches(shown, terms, 0, len(shown))):
        if highlights and low <= highlights[-1][1]:
            low, high = highlights[-1][0], max(high, highlights.pop()[1])
        highlights.append((low, high))
    return shown, highlights


def spelling_in(text: str, token: str) -> str | None:
    """How a text writes a word that the index keeps without its accents."""
    return next((word.lower() for word in _WORD.findall(text) if _token(word) == token), None)


def _promising_pieces(text: str, terms: list[Term]) -> list[tuple[int, float]]:
    """Where they start, and the weight of the terms that they may have."""
    starts = range(0, len(text), _PIECE)[:_MAX_PIECES]
    joined = "\0".join(text[start : start + _PIECE].replace("\0", " ") for start in starts)
    pieces = "".join(_FOLD.analyze(indexed(joined).replace(BREAK, ""))).split("\0")
    worth = dict.fromkeys(range(len(pieces)), 0.0)
    for term in terms:
        found: set[int] = set()
        for first, *others in _needles(term):
            having = [number for number, piece in enumerate(pieces) if first in piece]
            found.update(n for n in having if all(other in pieces[n] for other in others))
        for number in found:
            worth[number] += term.weight
    best = sorted(worth, key=worth.__getitem__, reverse=True)[:_PIECES_READ]
    return [(number * _PIECE, worth[number]) for number in best]


def _needles(term: Term) -> list[tuple[str, ...]]:
    """Who looks for "read" finds "reading" too."""
    runs = [
        ("".join(mark),) if UNSPACED_RUN.fullmatch("".join(mark)) else mark for mark in term.marks
    ]
    return [
        run for run in runs if not any(len(o) == 1 and o != run and o[0] in run[0] for o in runs)
    ]


def _matches(text: str, terms: list[Term], start: int, end: int) -> Iterator[Match]:
    words = list(_WORD.finditer(text, start, end))
    tokens = tuple(map(_token, _WORD.findall(text, start, end)))
    present = set(tokens)
    for number, term in enumerate(terms):
        for mark in term.marks:
            if mark[0] not in present:
                continue
            for place, token in enumerate(tokens):
                if token == mark[0] and tokens[place : place + len(mark)] == mark:
                    yield Match(words[place].start(), words[place + len(mark) - 1].end(), number)
        for found in SYMBOL.finditer(text, start, end) if term.is_symbol else ():
            letter = found[2] or ""
            if ((letter + found[1]).lower(),) in term.marks:
                yield Match(max(found.start() - len(letter), start), found.end(), number)


@lru_cache(50_000)
def _token(word: str) -> str:
    """Tantivy parts some Indic words at a mark. Such a word is known by its first part."""
    return next(iter(PLAIN.analyze(indexed(word[:200]))), "")


def _length_at(text: str, start: int) -> int:
    unspaced = sum(map(len, UNSPACED_RUN.findall(text, start, start + _PIECE)))
    return _UNSPACED_LENGTH if unspaced > _PIECE // 3 else _LENGTH


def _bounds(text: str, matches: list[Match], length: int) -> tuple[int, int]:
    """Around the matches: from the start of their sentence if it is near, and between words."""
    first, last = (matches[0].start, max(m.end for m in matches)) if matches else (0, 0)
    earliest = max(min(last - length, first - length // 8), first - length // 2, 0)
    sentences = [found.start() for found in _SENTENCE_START.finditer(text, earliest, first)]
    if sentences:
        start = sentences[-1]
    else:
        start = max(text.find(" ", earliest, first) + 1, earliest) if earliest else 0
    end = max(start + length, last)
    if end >= len(text):
        return start, len(text)
    space = max(text.rfind(gap, max(last, end - 30), end + 1) for gap in " \n")
    return start, space if space > 0 else end

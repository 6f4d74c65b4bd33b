"""The words that an index has: a word's other forms, and what a slip was meant to be.

Words are stemmed here, when they are asked for. The index then holds each text once, as written,
which quotes need anyway, and builds in half the time.
"""

import difflib
import math
import string
from functools import lru_cache

from tantivy import Occur, Query

from nutchpy.search.index import LAYOUT, layout_of, open_index
from nutchpy.search.languages import STEMMERS, is_stop_word, stems, umlaut_spellings
from nutchpy.words import PLAIN, indexed, searchable

# A form, and the languages on whose pages it is some other word.
type Forms = dict[str, frozenset[str]]

_MAX_CANDIDATES = 300
_MAX_FORMS = 8
_MAX_SLIP_LETTERS = 30


class Vocabulary:
    """One revision of an index."""

    def __init__(self, folder: str) -> None:
        index = open_index(folder)
        self.searcher, self.schema = index.searcher(), index.schema
        self.is_current = layout_of(folder) == LAYOUT
        self.prepared = indexed if self.is_current else searchable
        self.languages = self._languages_of(None)
        self.forms = lru_cache(4096)(self._forms)

    def tokens(self, text: str) -> list[str]:
        return PLAIN.analyze(self.prepared(text))

    def pages_with(self, token: str, field: str = "text") -> int:
        return self.searcher.doc_freq(field, token)

    def rarity(self, pages: int) -> float:
        """BM25's weight of a word that this many pages have."""
        return math.log1p((max(self.searcher.num_docs - pages, 0) + 0.5) / (pages + 0.5))

    def count(self, query: Query) -> int:
        # Ordering by a field spares the scoring.
        return int(self.searcher.search(query, 1, order_by_field="weight").count)  # type: ignore[attr-defined]

    def term(self, field: str, token: str) -> Query:
        return Query.term_query(self.schema, field, token, "freq")

    def stop_words(self, words: list[str]) -> set[str]:
        """Those of the query's own language: "die" and "man" are no stop words in English."""
        found = {
            language: {word for word in words if is_stop_word(word, language)}
            for language in self.languages or ["en"]
        }
        most = max(found.values(), key=len)
        if len(most) != 1 or len(found) == 1:
            return most
        tokens = self.tokens(" ".join(words))
        every = Query.boolean_query([(Occur.Must, self.term("text", token)) for token in tokens])
        return next((found[language] for language in self._languages_of(every)), most)

    def correction(self, token: str) -> str | None:
        """The commonest word one slip away, or for a long word the most similar."""
        if not (4 <= len(token) <= _MAX_SLIP_LETTERS and token.isalpha()):
            return None
        neighbours = dict(self._beginning_with(token[:3]))
        letters = string.ascii_lowercase if token.isascii() else set("".join([token, *neighbours]))
        counts = {word: self.pages_with(word) for word in _slips(token, set(letters))}
        if counts[best := max(sorted(counts), key=counts.__getitem__)]:
            return best
        similar = difflib.get_close_matches(token, neighbours.keys() - {token}, 1, cutoff=0.84)
        return similar[0] if similar else None

    def _forms(self, word: str) -> Forms:
        """`word` is as it was typed, and makes one token."""
        (token,) = self.tokens(word)
        spellings = [token, *filter(self._is_german, sorted(umlaut_spellings(word)))]
        stemmed = [language for language in self.languages or ["en"] if language in STEMMERS]
        related: dict[str, set[str]] = {}
        pages: dict[str, int] = {}
        for spelling in spellings if token.isalpha() and len(token) > 2 else []:
            for language in stemmed:
                stem = stems([spelling], language)[0]
                candidates = dict(self._beginning_with(_root(spelling, stem)))
                pages |= candidates
                for form, other in zip(candidates, stems([*candidates], language), strict=True):
                    if other == stem:
                        related.setdefault(form, set()).add(language)
        commonest = sorted(related, key=pages.__getitem__, reverse=True)[:_MAX_FORMS]
        forms = {form: frozenset(self.languages) - related[form] for form in commonest}
        return forms | dict.fromkeys(spellings, frozenset())

    def _is_german(self, token: str) -> bool:
        if not self.pages_with(token):
            return False
        return self._languages_of(self.term("text", token))[:1] == ["de"]

    def _beginning_with(self, prefix: str) -> list[tuple[str, int]]:
        found = self.searcher.terms_with_prefix("text", prefix, limit=_MAX_CANDIDATES)
        return self.searcher.terms_with_prefix("title", prefix, limit=_MAX_CANDIDATES) + found

    def _languages_of(self, query: Query | None) -> list[str]:
        """The commonest first."""
        found = self.searcher.terms_with_prefix("language", "", query)
        return [code for code, pages in found if pages and code.isalpha()]


def _root(word: str, stem: str) -> str:
    """What all forms begin with. A stemmer may change the last letter, as in copy and copi."""
    root = stem[:-1] if len(stem) > 3 else stem
    while not word.startswith(root):
        root = root[:-1]
    return root if len(root) > 1 else word


def _slips(word: str, letters: set[str]) -> set[str]:
    """Every word with a letter left out, added, changed, or swapped with the next."""
    found = set()
    for place in range(len(word) + 1):
        head, tail = word[:place], word[place:]
        found |= {head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]}
        for letter in letters:
            found |= {head + letter + tail, head + letter + tail[1:]}
    return found - {word}

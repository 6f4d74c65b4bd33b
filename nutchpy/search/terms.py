"""The things that a query asks for, each as a Tantivy query over all fields."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from tantivy import Occur, Query

from nutchpy.search.vocabulary import Vocabulary
from nutchpy.words import UNSPACED_RUN

_FIELDS = {
    "title": 1.2,
    "text": 1.0,
    "address": 0.8,
    "summary": 0.6,
    "anchors": 0.4,
    "headings": 0.4,
}
# A word's best field counts in full, and each further field or form by this much.
_FURTHER = 0.5
_OTHER_FORM = 0.9
_MANY_PAGES = 8000


@dataclass(frozen=True)
class Term:
    query: Query
    marks: frozenset[tuple[str, ...]]  # the runs of tokens that a snippet highlights
    weight: float
    loose: Query | None = None  # what is enough for a partial match
    is_symbol: bool = False


def word_term(vocabulary: Vocabulary, word: str) -> Term:
    """A word in any of its forms. All weigh as the commonest, lest a rare form outrank it."""
    forms, (typed,) = vocabulary.forms(word), vocabulary.tokens(word)
    weight = vocabulary.rarity(max(map(vocabulary.pages_with, forms)))
    groups: dict[frozenset[str], list[Query]] = defaultdict(list)
    for form, foreign in forms.items():
        for field, boost in _fields(vocabulary).items():
            if pages := vocabulary.pages_with(form, field):
                boost *= weight / vocabulary.rarity(pages) * (1 if form == typed else _OTHER_FORM)
                groups[foreign].append(Query.boost_query(vocabulary.term(field, form), boost))
    choices = groups.pop(frozenset(), [])
    for foreign, queries in groups.items():
        elsewhere = [(Occur.MustNot, vocabulary.term("language", code)) for code in foreign]
        choices.append(Query.boolean_query([(Occur.Must, _best_of(queries)), *elsewhere]))
    return Term(_best_of(choices), frozenset((form,) for form in forms), weight)


def phrase_term(vocabulary: Vocabulary, tokens: list[str], *, is_quoted: bool) -> Term:
    """Exact words in a row. Unquoted, a long run of Chinese may match by half of its pairs."""
    weight = sum(vocabulary.rarity(vocabulary.pages_with(token)) for token in tokens)
    query = in_a_row(vocabulary, tokens)
    if is_quoted or len(tokens) < 4 or not UNSPACED_RUN.search("".join(tokens)):
        return Term(query, frozenset({tuple(tokens)}), weight)
    pairs = [(Occur.Should, in_a_row(vocabulary, list(pair))) for pair in pairwise(tokens)]
    loose = Query.boolean_query(pairs, (len(pairs) + 1) // 2)
    return Term(query, frozenset(pairwise(tokens)), weight, loose)


def symbol_term(vocabulary: Vocabulary, symbol: str) -> Term:
    weight = vocabulary.rarity(vocabulary.pages_with(symbol, "symbols"))
    # A reference that is linked to by a hundred names is no less the place for each of them.
    named = Query.const_score_query(vocabulary.term("title_symbols", symbol), 2 * weight)
    query = _best_of([vocabulary.term("symbols", symbol), named])
    return Term(query, frozenset({(symbol,)}), weight, is_symbol=True)


def in_a_row(vocabulary: Vocabulary, tokens: list[str]) -> Query:
    return _best_of(
        [
            Query.boost_query(in_field(vocabulary, field, tokens), boost)
            for field, boost in _fields(vocabulary).items()
        ]
    )


def close_together(vocabulary: Vocabulary, tokens: list[str], slop: int) -> Query:
    """For ranking only. It leaves out a field in which each word is on very many pages, since
    their positions take long to read and tell little.
    """
    return _best_of(
        [
            Query.boost_query(in_field(vocabulary, field, tokens, slop), boost)
            for field, boost in _fields(vocabulary).items()
            if 0 < min(vocabulary.pages_with(token, field) for token in tokens) <= _MANY_PAGES
        ]
    )


def in_field(vocabulary: Vocabulary, field: str, tokens: list[str], slop: int = 0) -> Query:
    if len(tokens) == 1:
        return vocabulary.term(field, tokens[0])
    return Query.phrase_query(vocabulary.schema, field, list(tokens), slop)


def _fields(vocabulary: Vocabulary) -> dict[str, float]:
    if vocabulary.is_current:
        return _FIELDS
    return {field: boost for field, boost in _FIELDS.items() if field != "headings"}


def _best_of(queries: list[Query]) -> Query:
    return Query.disjunction_max_query(queries, _FURTHER) if queries else Query.empty_query()

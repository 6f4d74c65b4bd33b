"""A query's parts as two Tantivy queries: for pages with all the words, and for the rest."""

from collections import defaultdict
from itertools import pairwise

from tantivy import Occur, Query

from nutchpy.search.filters import filter_query
from nutchpy.search.index import title_key
from nutchpy.search.syntax import Part
from nutchpy.search.terms import Term, close_together, in_field, phrase_term, symbol_term, word_term
from nutchpy.search.vocabulary import Vocabulary
from nutchpy.words import ACCENTED, PLAIN, symbols

_WHOLE_TITLE_BOOST = 10.0
_IN_A_ROW_BOOST = 0.5
_NEARBY_BOOST = 0.1
_NEARBY = 2  # other words in between
_MAX_CORRECTIONS = 4
# A word on fewer than one page in `_RARE` is a slip of one that is `_SLIP_ODDS` times as common.
_RARE = 5000
_SLIP_ODDS = 30

type Clauses = list[tuple[Occur, Query]]


class Ranking:
    def __init__(self, vocabulary: Vocabulary, parts: list[Part]) -> None:
        self._vocabulary = vocabulary
        self.notes: list[str] = []
        self.corrections: dict[Part, str] = {}  # those that the hits are for
        self.doubts: dict[Part, str] = {}  # those that are only suggested
        self._words: list[Term] = []
        self._quoted: list[Term] = []
        self._filters: Clauses = []
        self._typed: list[str] = []  # the words and phrases in their order, once corrected
        self._kept: list[str] = []  # those without the stop words

        wanted = [part for part in parts if _is_text(part) and not part.is_excluded]
        skipped = vocabulary.stop_words([part.text for part in wanted if part.kind == "word"])
        if all(part.text in skipped for part in wanted):
            skipped = set()
        for part in wanted:
            if part.kind == "word" and part.text in skipped and not self._symbols(part.text):
                self._typed.append(part.text)
            else:
                self._want(part)
        self._restrict([part for part in parts if part not in wanted])

    @property
    def terms(self) -> list[Term]:
        return self._quoted + self._words

    def complete(self) -> Query:
        """The pages with every word."""
        required = [(Occur.Must, term.query) for term in self.terms]
        return Query.boolean_query([*required, *self._filters, *self._preferences()])

    @property
    def can_be_partial(self) -> bool:
        has_several = bool(self._words) and len(self.terms) > 1
        return has_several or any(term.loose for term in self._words)

    def any_word(self) -> Query:
        """The pages with every quoted phrase, or if there is none, with any word."""
        quoted = [(Occur.Must, term.query) for term in self._quoted]
        some = Query.boolean_query(
            [(Occur.Should, term.loose or term.query) for term in self._words]
        )
        words = (Occur.Should if quoted else Occur.Must, some)
        return Query.boolean_query([*quoted, words, *self._filters])

    def partial(self) -> Query:
        """Those of `any_word` that are not `complete`."""
        every = Query.boolean_query([(Occur.Must, term.query) for term in self._words])
        clauses = [(Occur.Must, self.any_word()), (Occur.MustNot, every), *self._nearby()]
        return Query.boolean_query(clauses)

    def _want(self, part: Part) -> None:
        text = part.text
        if part.kind == "word" and len(self.corrections) + len(self.doubts) < _MAX_CORRECTIONS:
            text = self._corrected(part)
        self._typed.append(text)
        self._kept.append(text)
        terms = self._words if part.kind == "word" else self._quoted
        known = {term.marks for term in terms}
        terms += [term for term in self._terms(part.kind, text) if term.marks not in known]

    def _terms(self, kind: str, text: str) -> list[Term]:
        vocabulary, found = self._vocabulary, self._symbols(text)
        terms, tokens = [symbol_term(vocabulary, item) for item in found], vocabulary.tokens(text)
        if not tokens or tokens == PLAIN.analyze(" ".join(found)):
            return terms
        if kind == "word" and len(tokens) == 1:
            return [*terms, word_term(vocabulary, text)]
        return [*terms, phrase_term(vocabulary, tokens, is_quoted=kind == "phrase")]

    def _symbols(self, text: str) -> list[str]:
        return symbols(text) if self._vocabulary.is_current else []

    def _corrected(self, part: Part) -> str:
        vocabulary = self._vocabulary
        tokens = vocabulary.tokens(part.text)
        if len(tokens) != 1 or self._symbols(part.text):
            return part.text
        (token,) = tokens
        pages = vocabulary.pages_with(token)
        if pages * _RARE > vocabulary.searcher.num_docs:
            return part.text
        if not (meant := vocabulary.correction(token)):
            return part.text
        related = vocabulary.count(word_term(vocabulary, part.text).query)
        if vocabulary.pages_with(meant) > _SLIP_ODDS * related:
            (self.doubts if pages else self.corrections)[part] = meant
            return part.text if pages else meant
        return part.text

    def _restrict(self, parts: list[Part]) -> None:
        alternatives: dict[str, Clauses] = defaultdict(list)
        for part in parts:
            if _is_text(part):
                every = [(Occur.Must, term.query) for term in self._terms(part.kind, part.text)]
                self._filters.append((Occur.MustNot, Query.boolean_query(every)))
                continue
            query = filter_query(self._vocabulary, part, self.notes)
            if part.is_excluded:
                self._filters.append((Occur.MustNot, query))
            else:
                alternatives[part.kind].append((Occur.Should, query))
        for clauses in alternatives.values():
            # Without words, a score of 1 lets the pages' own weights order them.
            query = Query.const_score_query(Query.boolean_query(clauses), float(not self.terms))
            self._filters.append((Occur.Must, query))

    def _preferences(self) -> Clauses:
        """The whole title, the words side by side, and a title with the very accents typed."""
        if not self.terms:
            return []
        vocabulary, typed = self._vocabulary, self._vocabulary.prepared(" ".join(self._typed))
        whole = vocabulary.term("whole_title", title_key(typed))
        queries = [Query.boost_query(whole, _WHOLE_TITLE_BOOST)]
        for text in map(vocabulary.prepared, self._kept):
            if (tokens := ACCENTED.analyze(text)) != PLAIN.analyze(text):
                queries.append(in_field(vocabulary, "accented_title", tokens))
        if len(self._typed) > 1 and (tokens := PLAIN.analyze(typed)):
            queries.append(
                Query.boost_query(close_together(vocabulary, tokens, 0), _IN_A_ROW_BOOST)
            )
        return [(Occur.Should, query) for query in queries] + self._nearby()

    def _nearby(self) -> Clauses:
        vocabulary = self._vocabulary
        runs = [tokens for text in self._kept if (tokens := vocabulary.tokens(text))]
        pairs = dict.fromkeys((left[-1], right[0]) for left, right in pairwise(runs))
        queries = (close_together(vocabulary, [*pair], _NEARBY) for pair in pairs)
        return [(Occur.Should, Query.boost_query(query, _NEARBY_BOOST)) for query in queries]


def _is_text(part: Part) -> bool:
    return part.kind in ("word", "phrase")

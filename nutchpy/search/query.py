"""From what a person types to the best pages of the embedded index. Nothing is a syntax error."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

import tantivy
from tantivy import Occur, Query

from nutchpy.errors import UsageError
from nutchpy.reports import Hit, SearchReport
from nutchpy.search.index import SCHEMA, explained_damage, open_index, place_of, title_key
from nutchpy.urls.hosts import host_of, site_of
from nutchpy.urls.normalize import RejectedUrlError, request_form
from nutchpy.words import ACCENTED, BREAK, PLAIN, searchable

MAX_QUERY = 1000

_PARTS = re.compile(
    r"""(?P<filter>site|lang):["“”]?(?P<value>[^\s"“”]+)["“”]?
      | ["“”„](?P<phrase>[^"“”]*)["“”]?
      | (?P<word>[^\s"“”„，。、；：！？]+)""",
    re.VERBOSE | re.IGNORECASE,
)
_BOOSTS = {"title": 3.0, "anchors": 1.5, "summary": 1.0, "text": 1.0, "address": 0.5}
_MAX_PLACE = 500  # Tantivy bounds the size of a pattern
_WHOLE_TITLE_BOOST = 10.0


@dataclass
class Wanted:
    """Every term must occur. A term of several tokens is a phrase."""

    terms: list[str] = field(default_factory=list)
    quoted: set[str] = field(default_factory=set)
    filters: dict[str, list[str]] = field(default_factory=dict)

    @property
    def can_loosen(self) -> bool:
        return any(map(self._is_sentence, self.terms))

    def query(self, loose: bool) -> Query:
        """`loose` lets a long run of Chinese or Japanese match with half of its pairs."""
        clauses = [
            (Occur.Must, _by_pairs(term) if loose and self._is_sentence(term) else _anywhere(term))
            for term in self.terms
        ]
        for name, values in self.filters.items():
            any_of = _any(
                [_site(value) if name == "site" else _language(value) for value in values]
            )
            clauses.append((Occur.Must, Query.const_score_query(any_of, float(not self.terms))))
        if self.terms:
            clauses += [(Occur.Should, query) for query in self._preferences()]
        return Query.boolean_query(clauses) if clauses else Query.empty_query()

    def _is_sentence(self, term: str) -> bool:
        return term not in self.quoted and BREAK in term and len(PLAIN.analyze(term)) > 3

    def _preferences(self) -> list[Query]:
        """The whole title, the words side by side, and a title with the very accents typed."""
        whole = Query.term_query(SCHEMA, "whole_title", title_key(" ".join(self.terms)), "basic")
        accented = [
            _phrase("accented_title", tokens)
            for term in self.terms
            if (tokens := ACCENTED.analyze(term)) != PLAIN.analyze(term)
        ]
        together = [_anywhere(" ".join(self.terms))] if len(self.terms) > 1 else []
        return [Query.boost_query(whole, _WHOLE_TITLE_BOOST), *together, *accented]


def read_query(text: str) -> Wanted:
    wanted = Wanted()
    for part in _PARTS.finditer(text[:MAX_QUERY].encode(errors="replace").decode()):
        if part["filter"]:
            wanted.filters.setdefault(part["filter"].lower(), []).append(part["value"])
        elif PLAIN.analyze(term := searchable(part["phrase"] or part["word"] or "")):
            wanted.terms.append(term)
            if part["phrase"]:
                wanted.quoted.add(term)
    return wanted


def _anywhere(term: str) -> Query:
    return _in_any_field(PLAIN.analyze(term))


def _by_pairs(term: str) -> Query:
    pairs = [(Occur.Should, _in_any_field(list(pair))) for pair in pairwise(PLAIN.analyze(term))]
    return Query.boolean_query(pairs, (len(pairs) + 1) // 2)


def _in_any_field(tokens: list[str]) -> Query:
    return _any(
        [Query.boost_query(_phrase(name, tokens), boost) for name, boost in _BOOSTS.items()]
    )


def _phrase(name: str, tokens: list[str]) -> Query:
    if len(tokens) == 1:
        return Query.term_query(SCHEMA, name, tokens[0], "freq")
    return Query.phrase_query(SCHEMA, name, list(tokens))


def _any(queries: list[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def _site(value: str) -> Query:
    """A host with its subdomains, or with a port or a path, the addresses that begin so."""
    try:
        url = request_form(value if "://" in value else f"http://{value.lstrip('*.')}")
    except RejectedUrlError:
        return Query.empty_query()
    site, place = site_of(host_of(url)), place_of(url)
    if place == f"{site}/":
        return Query.term_query(SCHEMA, "site", site, "basic")
    prefix = "".join(f"\\x{ord(character):02x}" for character in place[:_MAX_PLACE])
    return Query.regex_query(SCHEMA, "place", f"{prefix}.*")


def _language(value: str) -> Query:
    return Query.term_query(SCHEMA, "language", value.lower().replace("_", "-"), "basic")


MAX_HITS = 100_000

_SNIPPET_BYTES = 200
_WIDE_SNIPPET_BYTES = 480  # a character of an unspaced script takes six, with its break


def search(folder: str, text: str, limit: int, page: int) -> SearchReport:
    if limit < 1 or page < 1 or limit * page > MAX_HITS:
        raise UsageError(f"`limit=` and `page=` start at 1, and reach the best {MAX_HITS:,} hits.")
    notes = [f"Only the first {MAX_QUERY} characters were used."] if len(text) > MAX_QUERY else []
    if re.search(r"\b(AND|OR|NOT)\s|(^|\s)-\w\w", text):
        notes.append("Every word must occur: AND, OR, NOT and - are no operators here.")
    wanted = read_query(text)
    with explained_damage(folder):
        searcher = _searcher(folder, _revision(folder))
        for loose in (False, True) if wanted.can_loosen else (False,):
            query = wanted.query(loose)
            found = searcher.search(
                query, limit, offset=limit * (page - 1), weight_by_field="weight"
            )
            if total := found.count:  # type: ignore[attr-defined]
                if loose:
                    notes.append("No page has these exact words; these have parts of them.")
                break
        snippets = tantivy.SnippetGenerator.create(searcher, query, SCHEMA, "text")
        hits = [_hit(searcher.doc(address), score, snippets) for score, address in found.hits]
    return SearchReport(total=total, hits=hits, notes=notes)


def _revision(folder: str) -> bytes:
    with suppress(OSError), open(os.path.join(folder, "meta.json"), "rb") as file:
        return file.read()
    return b""


@lru_cache(maxsize=1)
def _searcher(folder: str, revision: bytes) -> tantivy.Searcher:
    return open_index(folder).searcher()


def _hit(document: tantivy.Document, score: float, snippets: tantivy.SnippetGenerator) -> Hit:
    text = document["text"][0]
    size = _WIDE_SNIPPET_BYTES if text.count(BREAK, 0, 2000) > 100 else _SNIPPET_BYTES
    snippets.set_max_num_chars(size)
    snippet = snippets.snippet_from_doc(document)
    fragment = snippet.fragment().encode() or text[:size].encode()[:size]

    def shown(end: int | None = None) -> str:
        return fragment[:end].decode(errors="ignore").replace(BREAK, "")

    highlights: list[tuple[int, int]] = []
    for match in snippet.highlighted():
        start, end = len(shown(match.start)), len(shown(match.end))
        if highlights and highlights[-1][1] == start:
            start = highlights.pop()[0]
        highlights.append((start, end))
    return Hit(
        url=document["url"][0],
        title=document["title"][0].replace(BREAK, ""),
        snippet=shown(),
        highlights=highlights,
        score=score,
    )

"""search: the best pages of the embedded index for a query."""

import os
import re
from contextlib import suppress
from functools import lru_cache

import tantivy

from nutchpy.errors import UsageError
from nutchpy.indexing.embedded import SCHEMA, explained_damage, open_index
from nutchpy.indexing.query import MAX_QUERY, read_query
from nutchpy.reports import Hit, SearchReport
from nutchpy.words import BREAK

MAX_HITS = 100_000

_SNIPPET_BYTES = 200
_WIDE_SNIPPET_BYTES = 480  # a character of an unspaced script takes six, with its break


def search(folder: str, text: str, limit: int, page: int) -> SearchReport:
    if limit < 1 or page < 1 or limit * page > MAX_HITS:
        raise UsageError(f"--limit and --page start at 1, and reach the best {MAX_HITS:,} hits.")
    notes = [f"Only the first {MAX_QUERY} characters were used."] if len(text) > MAX_QUERY else []
    if re.search(r"\b(AND|OR|NOT)\s|(^|\s)-\w\w", text):
        notes.append("Every word must occur: AND, OR, NOT and - are no operators here.")
    wanted = read_query(text)
    with explained_damage(folder):
        searcher = _searcher(folder, _revision(folder))
        for loose in (False, True)[: 1 + wanted.can_loosen]:
            query = wanted.query(loose)
            found = searcher.search(
                query, limit, offset=limit * (page - 1), weight_by_field="weight"
            )
            if total := found.count:  # type: ignore[attr-defined]
                notes += ["No page has these exact words; these have parts of them."] * loose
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

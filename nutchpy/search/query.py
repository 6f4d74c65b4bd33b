"""From what a person types to the best pages of the embedded index."""

import os
import re
from contextlib import suppress
from functools import lru_cache

from nutchpy.errors import UsageError
from nutchpy.reports import Hit, SearchReport
from nutchpy.search.index import explained_damage
from nutchpy.search.ranking import Ranking
from nutchpy.search.snippets import snippet, spelling_in
from nutchpy.search.syntax import MAX_QUERY, read_query
from nutchpy.search.vocabulary import Vocabulary
from nutchpy.words import BREAK

MAX_HITS = 100_000
_LONGEST_OPTION = 4  # as in `tar -xzvf`, which was hardly meant to exclude


def search(folder: str, text: str, limit: int, page: int) -> SearchReport:
    if limit < 1 or page < 1 or limit * page > MAX_HITS:
        raise UsageError(f"`limit=` and `page=` start at 1, and reach the best {MAX_HITS:,} hits.")
    notes = [f"Only the first {MAX_QUERY} characters were used."] if len(text) > MAX_QUERY else []
    if re.search(r"\b(AND|OR|NOT)\s", text):
        notes.append(
            "AND, OR and NOT are no operators here. Use quotes to require, and - to exclude."
        )
    with explained_damage(folder):
        vocabulary = _vocabulary(folder, _revision(folder))
        ranking = Ranking(vocabulary, parts := read_query(text))
        offset = limit * (page - 1)
        complete, hits = _hits(vocabulary, ranking, limit, offset, is_partial=False)
        total = vocabulary.count(ranking.any_word()) if ranking.can_be_partial else complete
        if len(hits) < limit and total > complete:
            wanted, skipped = limit - len(hits), max(offset - complete, 0)
            hits += _hits(vocabulary, ranking, wanted, skipped, is_partial=True)[1]
    suggestion = _suggestion(text, ranking, hits)
    if suggestion:
        start = "These are the hits for" if ranking.corrections else "Did you mean"
        notes.append(f"{start}: {suggestion}")
    if total and not complete:
        notes.append("No page has all of these words. These have some of them.")
    notes += [
        f'Pages with {part.text} are left out. To search for it, write "-{part.text}" in quotes.'
        for part in parts
        if part.is_excluded and part.kind == "word" and len(part.text) <= _LONGEST_OPTION
    ]
    return SearchReport(
        total=total,
        complete=complete,
        did_you_mean=suggestion,
        hits=hits,
        notes=notes + ranking.notes,
    )


def _revision(folder: str) -> bytes:
    with suppress(OSError), open(os.path.join(folder, "meta.json"), "rb") as file:
        return file.read()
    return b""


@lru_cache(maxsize=1)
def _vocabulary(folder: str, revision: bytes) -> Vocabulary:
    return Vocabulary(folder)


def _hits(
    vocabulary: Vocabulary, ranking: Ranking, limit: int, offset: int, *, is_partial: bool
) -> tuple[int, list[Hit]]:
    """How many pages there are of one kind, and those asked for."""
    query = ranking.partial() if is_partial else ranking.complete()
    found = vocabulary.searcher.search(query, limit, offset=offset, weight_by_field="weight")
    hits = []
    for score, address in found.hits:
        page = vocabulary.searcher.doc(address)
        title, text = (
            page[f"shown_{name}"][0].decode()
            if vocabulary.is_current
            else page[name][0].replace(BREAK, "")
            for name in ("title", "text")
        )
        passage, highlights = snippet(text, ranking.terms)
        hits.append(
            Hit(
                url=page["url"][0],
                title=title,
                snippet=passage,
                highlights=highlights,
                score=score,
                is_partial=is_partial,
            )
        )
    return found.count, hits  # type: ignore[attr-defined]


def _suggestion(text: str, ranking: Ranking, hits: list[Hit]) -> str | None:
    """The query with its slips mended, spelt as the hits spell them."""
    mended = ranking.corrections or ranking.doubts
    if not mended:
        return None
    shown = " ".join(f"{hit.title} {hit.snippet}" for hit in hits)
    text = text[:MAX_QUERY].encode(errors="replace").decode()
    for part, token in reversed(mended.items()):
        word = spelling_in(shown, token) or token
        word = word.capitalize() if part.text.istitle() else word
        text = text[: part.start] + word + text[part.start + len(part.text) :]
    return text

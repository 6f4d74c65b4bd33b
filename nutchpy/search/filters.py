"""site:, lang:, after: and before:, which pages must pass whatever their words."""

import math

from tantivy import FieldType, Query

from nutchpy.search.index import place_of
from nutchpy.search.syntax import Part, start_of
from nutchpy.search.vocabulary import Vocabulary
from nutchpy.urls.hosts import host_of, site_of
from nutchpy.urls.normalize import RejectedUrlError, request_form

_MAX_PLACE = 500  # Tantivy bounds the size of a pattern


def filter_query(vocabulary: Vocabulary, part: Part, notes: list[str]) -> Query:
    """One that cannot be applied lets no page pass, and adds to `notes` why."""
    if part.kind == "site":
        return _site(vocabulary, part.text)
    if part.kind == "lang":
        return vocabulary.term("language", part.text.lower().replace("_", "-"))
    if not (day := start_of(part.text)):
        notes.append(f"{part.kind}: takes a year, month or day, such as {part.kind}:2025-06-30.")
        return Query.empty_query()
    if not vocabulary.is_current:
        notes.append("This index has no dates yet. Add them with: nutchpy index --to embedded")
        return Query.empty_query()
    edge = float(day.toordinal())
    low, high = (edge, math.inf) if part.kind == "after" else (-math.inf, edge)
    return Query.range_query(
        vocabulary.schema, "published", FieldType.Float, low, high, include_upper=False
    )


def _site(vocabulary: Vocabulary, value: str) -> Query:
    """A host with its subdomains, or with a port or a path, the addresses that begin so."""
    try:
        url = request_form(value if "://" in value else f"http://{value.lstrip('*.')}")
    except RejectedUrlError:
        return Query.empty_query()
    site, place = site_of(host_of(url)), place_of(url)
    if place == f"{site}/":
        return vocabulary.term("site", site)
    prefix = "".join(f"\\x{ord(character):02x}" for character in place[:_MAX_PLACE])
    return Query.regex_query(vocabulary.schema, "place", f"{prefix}.*")

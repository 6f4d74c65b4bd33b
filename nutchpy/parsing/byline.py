"""Who wrote a page, and on which days it was published and last changed.

The page's statements about itself count, the most explicit first. None is better than a guess.
"""

import html
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from itertools import islice
from typing import Any

import msgspec
from selectolax.lexbor import LexborNode

from nutchpy.document import Document, squeeze
from nutchpy.parsing.outline import Outline

_PUBLISHED_METAS = """
    article:published_time datepublished citation_publication_date citation_date og:published_time
    og:article:published_time article:published pubdate publishdate publish-date publish_date
    publication_date parsely-pub-date sailthru.date dc.date.issued dcterms.issued dcterms.created
    datecreated dc.date dcterms.date date ms.date
""".split()
_MODIFIED_METAS = """
    article:modified_time datemodified og:updated_time dcterms.modified dc.date.modified
    last-modified lastmod last_updated
""".split()
_AUTHOR_METAS = """
    citation_author author article:author dc.creator dcterms.creator parsely-author sailthru.author
""".split()
_METAS = frozenset(_PUBLISHED_METAS + _MODIFIED_METAS + _AUTHOR_METAS + ["og:type"])
# These have dates and authors of their own, which are not the page's.
_OTHER_TYPES = re.compile("Comment|Answer|Review$|Image|Organization|Person|WebSite|ItemList")

_DATE_ENDINGS = (
    ":date",
    "published_time",
    "published_at",
    "publishdate",
    "publisheddate",
    "pubdate",
)

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_MONTH = rf"(?P<name>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY, _YEAR = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th|\.)?", r"(?P<year>(?:19|20)\d\d)"
# Forms such as 03/04/2020 are left out, since they may mean two days.
_DATES = [
    re.compile(rf"(?<![\w/]){pattern}(?!\d)", re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}[-/.年](?P<month>[01]?\d)[-/.月]{_DAY}",
        rf"{_MONTH} {_DAY},? {_YEAR}",
        rf"{_DAY}[ -]{_MONTH},?[ -]{_YEAR}",
        rf"{_DAY}\.(?P<month>[01]?\d)\.{_YEAR}",
        rf"(?P<month>[01]?\d)/(?P<day>1[3-9]|[23]\d)/{_YEAR}",
        rf"(?P<day>1[3-9]|[23]\d)/(?P<month>[01]?\d)/{_YEAR}",
    )
]
_DATED_ADDRESS = re.compile(r"/((?:19|20)\d\d/[01]\d/[0-3]\d)/.")
_IS_UPDATE = re.compile("updat|modif|edited|review", re.IGNORECASE)
_IS_PUBLICATION = re.compile("publi|post", re.IGNORECASE)
_HAS_YEAR = re.compile(r"(?:19|20)\d\d")
_BYLINE = re.compile(rb"[^hC]*(?:h[^hC]*){0,2}")  # in the kinds of an outline
_MARKED = "[itemprop=datePublished], [class*=publish i], [class*=date i]"
_EARLIEST = date(1971, 1, 1)  # an unset clock gives 1970
_BEFORE_THE_TITLE, _AFTER_THE_TITLE = 12, 90  # elements
_LONGEST_BYLINE = 60
_MAX_NAME_LENGTH, _MAX_AUTHORS = 100, 20


def read_byline(outline: Outline, document: Document, linked_authors: list[str]) -> None:
    """Set a document's `published`, `modified` and `author`, once its metadata has been read.

    `linked_authors` has the texts of its links with rel=author.
    """
    metas: dict[str, list[str]] = {}
    for name, content in document.robots:
        if name in _METAS:
            metas.setdefault(name, []).append(content)
        elif name.endswith(_DATE_ENDINGS):  # as each publishing system has a name of its own
            metas.setdefault("date", []).append(content)
    items, by_id = _described_items(document.json_ld)

    def stated(key: str, names: list[str]) -> list[Any]:
        return [item.get(key) for item in items] + [metas[name] for name in names if name in metas]

    published = stated("datePublished", _PUBLISHED_METAS) + stated("dateCreated", [])
    document.published = first_date(published)
    document.modified = first_date(stated("dateModified", _MODIFIED_METAS))
    if not document.published:
        shown, updated = _byline_dates(outline)
        in_address = first_date(_DATED_ADDRESS.findall(document.base_url))
        document.published = shown or in_address or _first_time(outline)
        if not document.published and (
            b"R" in outline.kinds or metas.get("og:type") == ["article"]
        ):
            document.published = _marked_date(outline.nodes[0])
        document.modified = document.modified or updated
    authors = (_names(value, by_id) for value in stated("author", _AUTHOR_METAS))
    document.author = next(filter(None, authors), None) or _only_name(linked_authors)


def first_date(values: Iterable[object]) -> date | None:
    """The first real day that one of these texts names, in the writer's own time zone."""
    for value in values:
        text = value[0] if isinstance(value, list) and value else value
        for pattern in _DATES if isinstance(text, str) else ():
            if (match := pattern.search(str(text), 0, 100)) and (day := _as_date(match)):
                return day
    return None


def _as_date(match: re.Match[str]) -> date | None:
    name = match.groupdict().get("name")
    month = _MONTHS.index(name.casefold()) + 1 if name else int(match["month"])
    with suppress(ValueError):
        day = date(int(match["year"]), month, int(match["day"]))
        return day if day >= _EARLIEST or name else None
    return None


def _described_items(json_ld: list[str]) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The things in JSON-LD that stand for the page, articles first, and all things by their id."""
    things = [
        thing
        for text in json_ld
        if '"date' in text or '"author"' in text
        for thing in _things(msgspec.json.decode(text))
    ]
    items = [thing for thing in things if not _OTHER_TYPES.search(str(thing.get("@type")))]
    reviews = [thing for thing in things if thing.get("@type") == "Review"]
    items += reviews if len(reviews) == 1 else []
    items.sort(key=lambda item: "Page" in str(item.get("@type")))
    return items, {str(thing["@id"]): thing for thing in things if "@id" in thing}


def _things(data: object, depth: int = 0) -> Iterator[dict[str, Any]]:
    if isinstance(data, list) and depth < 6:
        for item in data:
            yield from _things(item, depth + 1)
    elif isinstance(data, dict) and depth < 6:
        yield data
        yield from _things(data.get("@graph"), depth + 1)
        if isinstance(main := data.get("mainEntity"), dict):
            yield from _things(main, depth + 1)


def _byline_dates(outline: Outline) -> tuple[date | None, date | None]:
    """The days of publication and of the last update that short lines by the main heading give."""
    if (title := outline.kinds.find(b"H")) < 0:
        return None, None
    # After two more headings, a day is that of an entry in a list.
    start = max(title - _BEFORE_THE_TITLE, 0)
    near = _BYLINE.match(outline.kinds, title, title + _AFTER_THE_TITLE)
    nodes = outline.nodes[start : near.end() if near else title]
    texts = [node.text(deep=False, strip=True) for node in nodes]
    if not _HAS_YEAR.search(" ".join(texts)):
        return None, None
    days: dict[bool, date] = {}
    label = ""
    for place, text in enumerate(texts, start):
        if not text or outline.kinds[place] in b"hHmuU":
            continue
        if len(text) <= _LONGEST_BYLINE and (day := first_date([text])):
            words = text if _IS_PUBLICATION.search(text) else f"{label[-20:]} {text}"
            is_update = _IS_UPDATE.search(words) and not _IS_PUBLICATION.search(text)
            # A byline's day ends its line. One within a sentence is about something else.
            if len(_HAS_YEAR.split(text)[-1]) < 18 and not text.endswith("."):
                days.setdefault(bool(is_update), day)
        label = text
    return days.get(False), days.get(True)


def _first_time(outline: Outline) -> date | None:
    """The first time after the main heading, if it stands by an article's or replies follow it."""
    title = outline.kinds.find(b"H")
    places = islice((place for place in outline.places(b"w") if place > title), 20)
    nodes = [outline.nodes[place] for place in places]
    days = [first_date([node.attributes.get("datetime"), node.text()]) for node in nodes]
    if title < 0 or not days or not days[0] or days[0] > min(filter(None, days)):
        return None
    around = (nodes[0].parent or nodes[0]).text()[:100]
    is_post = (
        "publi" in (nodes[0].html or "").lower()
        or (len(days) > 2 and days[0] <= (days[-1] or days[0]))
        or (b"R" in outline.kinds[:title] and b"w" in outline.kinds[title : title + 10])
    )
    return days[0] if is_post and not _IS_UPDATE.search(around) else None


def _marked_date(root: LexborNode) -> date | None:
    """The day in the elements whose names speak of a date, if they all give the same."""
    texts = (squeeze(node.text()[:1000]) for node in root.css(_MARKED)[:30])
    short = [text for text in texts if len(text) <= _LONGEST_BYLINE]
    days = {first_date([text]) for text in short} - {None}
    return days.pop() if len(days) == 1 and not any(map(_IS_UPDATE.search, short)) else None


def _names(value: object, by_id: dict[str, Any]) -> str | None:
    names = []
    for item in (value if isinstance(value, list) else [value])[:_MAX_AUTHORS]:
        if isinstance(item, dict):
            item = item.get("name") or by_id.get(str(item.get("@id")), {}).get("name")
        if isinstance(item, str) and (name := as_name(item)):
            names.append(name)
    return ", ".join(dict.fromkeys(names)) or None


def as_name(text: str) -> str | None:
    """A person's or an organisation's name, and not an address or a sentence."""
    name = re.sub(r"(?i)^by:? ", "", squeeze(html.unescape(text[:1000])))
    is_name = (
        len(name) <= _MAX_NAME_LENGTH and "://" not in name and not name.startswith(("@", "/"))
    )
    return name if is_name and any(map(str.isalpha, name)) else None


def _only_name(texts: list[str]) -> str | None:
    """A list of posts would name several authors, of whom none is the page's."""
    names = set(map(as_name, texts)) - {None}
    return names.pop() if len(names) == 1 else None

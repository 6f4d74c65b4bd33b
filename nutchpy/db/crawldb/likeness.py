"""Whether pages say the same: a copy and its canonical page, or a site's pages on a bad night."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self
from urllib.parse import unquote

from nutchpy.schemas import Row
from nutchpy.words import searchable

_WORD = re.compile(r"[^\W_]+")
_DIGIT = re.compile(r"\d")
_FEW_NUMBERS = 20  # as many as a request's id, a time and an address may have
_MOST = 0.8

Words = frozenset[str]


class Text(NamedTuple):
    url: str
    title: str
    text: str

    @classmethod
    def of(cls, row: Row) -> Self:
        return cls(row["url"], row["title"] or "", row["text"])

    def words(self) -> Words:
        return frozenset(_split(f"{self.title} {self.text}"))

    def address_words(self) -> Words:
        """An error page often repeats the address that was asked for."""
        return frozenset(_split(unquote(self.url)))


def is_copy(page: Text, canonical: Text) -> bool:
    """Whether next to nothing is lost if only `canonical` is exported."""
    ours, theirs = (set(pairwise(["", *_split(item.text)])) for item in (page, canonical))
    is_front_page = canonical.url.count("/") == 3 and canonical.url.endswith("/")
    # "Oak (print)" is a view of "Oak". But a site's name is in the title of its every page.
    is_view = canonical.title in page.title and bool(canonical.title) and not is_front_page
    if page.title != canonical.title and not is_view:
        return bool(ours) and ours == theirs
    return len(ours - theirs) <= min(0.2 * len(ours), 8 + 0.02 * len(ours))


@dataclass(frozen=True, slots=True)
class StandIn:
    """A page that a site shows in place of many, such as a maintenance or sign-in page."""

    title: str
    words: Words
    telling: Words  # those that the site's usual pages do not share
    leeway: int  # how many words of its own a showing of it may have

    def matches(self, page: Text) -> bool:
        words = page.words()
        return (
            all(
                len(some & words) >= _MOST * len(some)
                for some in (_plain(self.words), self.telling)
            )
            and len(_plain(words - self.words - page.address_words())) <= self.leeway
        )


def find_stand_in(pages: list[tuple[Text, Text]]) -> StandIn | None:
    """Look for a stand-in among some of a host's changed pages, each as it was and as it is.

    It takes no knowledge of any language. Most of the pages must have lost the words that were
    their own, which a redesign keeps, and gained hardly any, as a rewritten page would.
    """
    if len(pages) < 2:
        return None
    old_words, new_words = ([pair[side].words() for pair in pages] for side in (0, 1))
    usual, shared = _shared(old_words), _shared(new_words)
    telling = _plain(shared - usual)
    noise = 2 + len(shared) // 10 if telling else 0
    extras, titles = [], Counter[str]()
    for (before, after), old, new in zip(pages, old_words, new_words, strict=True):
        address = before.address_words() | after.address_words()
        own = _plain(old - usual - address)
        if not own and not (before.title == after.title and set(_split(after.title)) - shared):
            own = _plain(old - address)  # the pages differed only by their numbers
        is_replaced = 2 * len(own & new) < len(own) or (new == shared and old != usual)
        extra = _plain(new - shared - address)
        if is_replaced and len(extra - old) <= noise:
            extras.append(len(extra))
            titles[after.title] += 1
    if 2 * len(extras) <= len(pages):
        return None
    return StandIn(titles.most_common(1)[0][0], shared, telling, noise + 2 * max(extras))


def _split(text: str) -> list[str]:
    return _WORD.findall(searchable(text).lower())


def _shared(pages: list[Words]) -> Words:
    counts = Counter(word for words in pages for word in words)
    return frozenset(word for word, count in counts.items() if 2 * count > len(pages))


def _plain(words: Words) -> Words:
    """Leave out the words with digits, unless they are so many that they are the content."""
    numbers = {word for word in words if _DIGIT.search(word)}
    return words if len(numbers) > _FEW_NUMBERS else words - numbers

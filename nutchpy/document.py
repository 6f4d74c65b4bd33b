"""What a parser makes of one body."""

from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

# A signature starts with this many characters that stand for the way in which its text was made.
RECIPE_TAG = 5
MAX_HEADINGS = 1000
_MAX_HEADING_LENGTH = 500


class UnparsableError(Exception):
    """A body cannot be read. `reason` is a word, and `warning` is what a plug-in's author would
    want to know.
    """

    def __init__(self, reason: str, warning: str = "") -> None:
        super().__init__(reason, warning)
        self.reason = reason
        self.warning = warning


class Page(NamedTuple):
    """A stored response."""

    url: str
    content_type: str
    headers: dict[str, str]
    body: bytes
    truncated: bool = False
    served_from: str | None = None  # where `url` is a rewritten form of the address that answered

    @property
    def base_url(self) -> str:
        """What its relative links start from."""
        return self.served_from or self.url


class LinkKind(NamedTuple):
    tag: str
    navigates: bool = True  # a reader would go there, unlike to an image or a style sheet
    nofollow: bool = False


ANCHOR = LinkKind("a")


@dataclass(slots=True)
class Document:
    base_url: str
    title: str = ""
    text: str = ""  # a line for each paragraph or other block
    description: str | None = None
    language: str | None = None
    author: str | None = None
    published: date | None = None
    modified: date | None = None
    canonical: str | None = None  # as written
    headings: list[str] = field(default_factory=list)
    json_ld: list[str] = field(default_factory=list)
    fields: str | None = None  # a JSON object
    failed_fields: int = 0
    not_content: str | None = None  # a reason not to export it, though its links are followed
    robots: list[tuple[str, str]] = field(default_factory=list)  # meta name and content
    # References as written and their anchor texts. In columns, which need no loop to process.
    links: dict[LinkKind, tuple[list[str], list[str]]] = field(default_factory=dict)

    def add_link(self, reference: str, anchor: str = "", kind: LinkKind = ANCHOR) -> None:
        references, anchors = self.links.setdefault(kind, ([], []))
        references.append(reference)
        anchors.append(anchor)

    def drop_nofollow(self) -> None:
        for kind in [kind for kind in self.links if kind.nofollow]:
            for reference, anchor in zip(*self.links.pop(kind), strict=True):
                self.add_link(reference, anchor, kind._replace(nofollow=False))

    def add_heading(self, text: str) -> None:
        if len(self.headings) < MAX_HEADINGS and (text := squeeze(text[:5000])):
            self.headings.append(text[:_MAX_HEADING_LENGTH])


def squeeze(text: str) -> str:
    """A title, a heading or the like, on one line."""
    return " ".join(visible(text).split())


def visible(text: str) -> str:
    """Text with no soft hyphens or other characters that a reader does not see."""
    if not text.isascii():
        text = text.replace("\xa0", " ")
        for character in "\xad\u200b\u2060\ufeff":
            text = text.replace(character, "")
    return text

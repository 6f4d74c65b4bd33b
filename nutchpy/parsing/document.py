"""What a parser makes of one body."""

from dataclasses import dataclass, field
from typing import NamedTuple


class UnparsableError(Exception):
    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Page(NamedTuple):
    """A stored response."""

    url: str
    content_type: str
    headers: dict[str, str]
    body: bytes


# The reference as written, its anchor text, whether it is nofollow, its tag, and whether a reader
# would go there (unlike to an image or a style sheet). A plain tuple: there are millions.
RawLink = tuple[str, str, bool, str, bool]


@dataclass(slots=True)
class Document:
    base_url: str
    title: str = ""
    text: str = ""
    description: str | None = None
    language: str | None = None
    canonical: str | None = None  # as written
    robots: list[tuple[str, str]] = field(default_factory=list)  # meta name and content
    links: list[RawLink] = field(default_factory=list)


def squeeze(text: str) -> str:
    return " ".join(text.split())

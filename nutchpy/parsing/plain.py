"""Plain text, and what it shares with documents whose text is all there is."""

import re

from nutchpy.config.settings import Settings
from nutchpy.document import Document, Page, squeeze
from nutchpy.parsing.markup import decode_page

_MAX_TITLE_LENGTH = 200
_ADDRESS = re.compile(r"""https?://(?:[^\s<>"()\[\]`　-〿＀-￯]|\([^\s()]{0,200}\))+""")


class PlainParser:
    def __init__(self, settings: Settings) -> None:
        pass

    def parse(self, page: Page) -> Document:
        return from_text(page.base_url, decode_page(page.body, page.content_type, page.url)[1])


def from_text(url: str, text: str, title: str = "") -> Document:
    """The first line stands in for a missing title, and written-out addresses are links."""
    first_line = text[:10_000].strip().partition("\n")[0].lstrip("# ")
    document = Document(url, squeeze(title) or squeeze(first_line)[:_MAX_TITLE_LENGTH], text)
    for address in _ADDRESS.findall(text):
        document.add_link(address.rstrip(".,;:!?'*"))
    return document

"""From bytes to text and an HTML tree."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser
from w3lib.encoding import html_to_unicode

from nutchpy.urls.normalize import RejectedUrlError, request_form

BLOCKS = """
    address article aside blockquote button caption center details dialog div dl fieldset
    figcaption figure footer form header legend main menu nav ol p pre section
    select summary table textarea ul
"""
ITEMS = "br hr li dt dd td th option"  # empty, or ended by the next item or by their list
HEADINGS = "h1 h2 h3 h4 h5 h6"
WORD_BREAKS = frozenset(f"{BLOCKS} {ITEMS} {HEADINGS}".split())

_EMPTY_ELEMENT = re.compile(r"<([a-z][\w:-]*+)([^<>]*)/>")


def decode_page(body: bytes, content_type: str, url: str) -> tuple[str, str]:
    """The encoding that a browser would choose, and the text."""
    if b"<meta" in body[-8:].lower():  # w3lib panics on a body that ends there
        body += b" >"
    return html_to_unicode(content_type, body, url=url)


@dataclass(frozen=True, slots=True)
class Markup:
    url: str
    encoding: str
    tree: LexborHTMLParser

    def base_url(self) -> str:
        for node in self.tree.tags("base"):
            if href := node.attributes.get("href"):
                with suppress(RejectedUrlError):
                    return request_form(href, self.url)
                break
        return self.url


def parse_markup(body: bytes, content_type: str, url: str) -> Markup:
    encoding, text = decode_page(body, content_type, url)
    is_ready = encoding == "utf-8" and "\ufffd" not in text  # which saves encoding it again
    if "xhtml" in content_type.lower():  # by HTML's rules, <script/> would swallow the page
        text, is_ready = _EMPTY_ELEMENT.sub(r"<\1\2></\1>", text), False
    source = body.removeprefix(codecs.BOM_UTF8) if is_ready else text
    return Markup(url, encoding, LexborHTMLParser(source, options=LexborDocumentOptions.WO_EVENTS))

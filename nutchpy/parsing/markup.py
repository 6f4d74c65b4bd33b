"""From bytes to a media type, text and an HTML tree."""

import re
from contextlib import suppress
from dataclasses import dataclass

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser
from w3lib.encoding import html_to_unicode

from nutchpy.urls.normalize import RejectedUrlError, request_form

HTML_TYPES = ("text/html", "application/xhtml+xml")

_VAGUE_TYPES = ("", "application/octet-stream", "application/unknown", "unknown/unknown", "*/*")
_LOOKS_LIKE_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?"
    rb"<(?:!doctype html|!--|(?:html|head|body|title|meta|script|div|table|h1|p|a)[\s>])",
    re.IGNORECASE,
)


def media_type(content_type: str, body: bytes) -> str:
    """The declared type, unless there is none worth the name."""
    declared = content_type.partition(";")[0].partition(",")[0].strip().lower()
    if declared in _VAGUE_TYPES and _LOOKS_LIKE_HTML.match(body, 0, 1024):
        return "text/html"
    return declared or "application/octet-stream"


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
    return Markup(url, encoding, LexborHTMLParser(text, options=LexborDocumentOptions.WO_EVENTS))

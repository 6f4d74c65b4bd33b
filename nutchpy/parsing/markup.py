"""A body's text and HTML tree, and whether it redirects by refresh."""

import codecs
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode
from w3lib.encoding import html_to_unicode

from nutchpy.media import HTML_TYPES, media_type
from nutchpy.urls.normalize import RejectedUrlError, request_form

_POUND_SIGN = re.compile(rb"(?<![\x80-\xff])\xa3(?= ?[0-9])")
_EMPTY_ELEMENT = re.compile(r"<([a-z][\w:-]*+)([^<>]*)/>")


def decode_page(body: bytes, content_type: str, url: str) -> tuple[str, str]:
    """The encoding that a browser would choose, and the text."""
    if b"<meta" in body[-8:].lower():  # w3lib panics on a body that ends there
        body += b" >"
    encoding, text = html_to_unicode(content_type, body, url=url)
    # Detection takes the £ of "£25" for the Ł of another code page, so it gets to see none.
    if encoding != "utf-8" and (masked := _POUND_SIGN.sub(b"$", body)) != body:
        encoding = html_to_unicode(content_type, masked, url=url)[0].replace("utf-8", "cp1252")
        text = body.decode(encoding, errors="replace") if "£" not in text else text
    return encoding, text


@dataclass(frozen=True, slots=True)
class Markup:
    url: str
    encoding: str
    tree: LexborHTMLParser

    def base_url(self, among: Iterable[LexborNode]) -> str:
        """`among` has every `base` element, which spares a walk through the whole tree."""
        for node in among:
            if node.tag == "base" and (href := node.attributes.get("href")):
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


_MAX_DELAY = 10  # after a longer one the page is meant to be read, and the target is just a link
_HEAD_BYTES = 16_384
_SHORT_PAGE, _FEW_WORDS = 4096, 200
_MOVE = re.compile(
    r"""\s*(?:(?:window|document|top|self)\.)*location(?:\.href)?\s*(?:=|\.(?:replace|assign)\()"""
    r"""\s*(["'])([^"'\\]+)\1[\s);]*"""
)
_REFRESH = re.compile(
    r"(?>\s*(\d*)[\d.]*(?:\s*[;,]|\s)\s*(?:url\s*=\s*)?)(.+)", re.IGNORECASE | re.DOTALL
)


def refresh_target(content: str) -> tuple[float, str] | None:
    """The delay and reference in `5; url=/next`."""
    if not (match := _REFRESH.match(content[:10_000].strip())):
        return None
    target = match[2]
    if target[0] in "'\"":
        target = target[1:].partition(target[0])[0]
    return float(match[1] or 0), target


def instant_refresh(content: str, url: str, base: str | None = None) -> str | None:
    found = refresh_target(content) if content else None
    if not found or found[0] > _MAX_DELAY:
        return None
    try:
        target = request_form(found[1], base or url)
    except RejectedUrlError:
        return None
    return None if target == url.partition("#")[0] else target  # a page that reloads itself


def refresh_in_page(body: bytes, content_type: str, url: str) -> str | None:
    head = body[:_HEAD_BYTES]
    may_move = b"refresh" in head.lower() or (len(body) < _SHORT_PAGE and b"location" in body)
    if not may_move or media_type(content_type, head) not in HTML_TYPES:
        return None
    markup = parse_markup(head, content_type, url)
    markup.tree.strip_tags(["noscript"])  # what it holds is meant for browsers without scripts
    meta = markup.tree.css_first("meta[http-equiv=refresh i]")
    content = meta.attributes.get("content") if meta else _scripted_refresh(markup.tree)
    base = markup.base_url(markup.tree.tags("base"))
    return instant_refresh(content, url, base) if content else None


def _scripted_refresh(tree: LexborHTMLParser) -> str | None:
    """A refresh for a page that has next to no text, and a script that only goes elsewhere."""
    moves = [_MOVE.fullmatch(script.text()) for script in tree.tags("script")]
    tree.strip_tags(["script", "style", "title"])
    target = next((move[2] for move in moves if move), None)
    return f"0; url={target}" if target and len(tree.text(strip=True)) < _FEW_WORDS else None

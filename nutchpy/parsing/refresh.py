"""Pages that redirect through a Refresh header or its meta tag."""

import re

from nutchpy.parsing.markup import parse_markup
from nutchpy.parsing.media import HTML_TYPES, media_type
from nutchpy.urls.normalize import RejectedUrlError, request_form

_MAX_DELAY = 10  # after a longer one the page is meant to be read, and the target is just a link
_HEAD_BYTES = 16_384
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
    return None if target == url else target  # a page that reloads itself


def refresh_in_page(body: bytes, content_type: str, url: str) -> str | None:
    head = body[:_HEAD_BYTES]
    if b"refresh" not in head.lower() or media_type(content_type, head) not in HTML_TYPES:
        return None
    markup = parse_markup(head, content_type, url)
    markup.tree.strip_tags(["noscript"])  # what it holds is meant for browsers without scripts
    meta = markup.tree.css_first("meta[http-equiv=refresh i]")
    content = meta.attributes.get("content") if meta else None
    return instant_refresh(content, url, markup.base_url()) if content else None

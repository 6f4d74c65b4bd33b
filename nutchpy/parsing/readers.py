"""Chooses the parser for a media type, and runs the risky ones where they can do no harm."""

from functools import partial

from nutchpy.config.settings import MB, Settings
from nutchpy.parsing.document import Document, Page, UnparsableError
from nutchpy.parsing.html import parse_html
from nutchpy.parsing.markup import decode_page
from nutchpy.parsing.media import DOCX, HTML_TYPES, PDF
from nutchpy.parsing.plain import parse_plain
from nutchpy.parsing.sandbox import in_sandbox

_PLAIN_TYPES = ("text/plain", "text/markdown", "text/x-markdown", "text/x-rst")
_SMALL_HTML = 24_000
_LARGE_BODY = 4 * MB
_MANY_TAGS = 80_000
_MANY_REOPENED = 4_000_000
_HTML_SECONDS = 3


def read_document(page: Page, kind: str, settings: Settings) -> Document:
    if kind not in (*HTML_TYPES, *_PLAIN_TYPES, PDF, DOCX):
        raise UnparsableError("unsupported_type")
    seconds = settings.parse.timeout
    read = partial(_read, page, kind, settings)
    if kind in HTML_TYPES and not settings.parse.main_text:
        if not _may_explode(page.body):
            return read()
        seconds = min(seconds, _HTML_SECONDS + len(page.body) / MB)
    elif kind in _PLAIN_TYPES and len(page.body) < _LARGE_BODY:
        return read()
    return in_sandbox(read, seconds, settings.parse.max_memory)


def _may_explode(body: bytes) -> bool:
    """Building a tree is quadratic in nesting, and reopens unclosed tags in every later block."""
    if len(body) < _SMALL_HTML:
        return False
    tags = body.count(b"<")
    if len(body) > _LARGE_BODY or tags > _MANY_TAGS:
        return True
    return tags * tags > _MANY_REOPENED and tags * (tags - 2 * body.count(b"</")) > _MANY_REOPENED


def _read(page: Page, kind: str, settings: Settings) -> Document:
    if kind == PDF:
        from nutchpy.parsing.pdf import parse_pdf

        return parse_pdf(page)
    if kind == DOCX:
        from nutchpy.parsing.word import parse_word

        return parse_word(page)
    if kind in _PLAIN_TYPES:
        return parse_plain(page)
    document = parse_html(page)
    if settings.parse.main_text:
        document.text = _main_text(page) or document.text
    if settings.extract.rules:
        from nutchpy.parsing.extract import extract_fields

        extract_fields(page, settings.extract, document)
    return document


def _main_text(page: Page) -> str | None:
    import trafilatura

    _, markup = decode_page(page.body, page.content_type, page.url)
    return trafilatura.extract(markup, include_comments=False)

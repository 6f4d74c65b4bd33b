"""Media types: which are known, and which one a body has."""

import re
from itertools import chain

HTML_TYPES = ("text/html", "application/xhtml+xml")
SITEMAP_TYPES = (
    "application/xml",
    "text/xml",
    "application/rss+xml",
    "application/atom+xml",
    "application/rdf+xml",
)
MARKDOWN = "text/markdown"
PDF = "application/pdf"
BINARY = "application/octet-stream"
_OPEN_XML, _OPEN_DOCUMENT = (
    "application/vnd.openxmlformats-officedocument",
    "application/vnd.oasis.opendocument",
)
OFFICE_TYPES = {
    "docx": f"{_OPEN_XML}.wordprocessingml.document",
    "pptx": f"{_OPEN_XML}.presentationml.presentation",
    "xlsx": f"{_OPEN_XML}.spreadsheetml.sheet",
    "odt": f"{_OPEN_DOCUMENT}.text",
    "odp": f"{_OPEN_DOCUMENT}.presentation",
    "ods": f"{_OPEN_DOCUMENT}.spreadsheet",
    "doc": "application/msword",
    "ppt": "application/vnd.ms-powerpoint",
    "xls": "application/vnd.ms-excel",
    "rtf": "application/rtf",
    "epub": "application/epub+zip",
}
_OPEN_XML_PARTS = {
    b"word/document.xml": "docx",
    b"ppt/presentation.xml": "pptx",
    b"xl/workbook.xml": "xlsx",
}
_MARKDOWN_NAME = re.compile(r"(?:\.md|\.markdown|/llms(?:-full)?\.txt)$", re.IGNORECASE)
_VAGUE_TYPES = {"", BINARY} | set(
    """
    binary/octet-stream application/unknown unknown/unknown */* application/download
    application/x-download application/force-download
    """.split()
)
_PACKED_SITEMAP = re.compile(r"\.xml(?:\.gz)?$|/sitemap[^/]*$", re.IGNORECASE)
_LOOKS_LIKE_SITEMAP = re.compile(
    rb"[\xef\xbb\xbf\s]*(?:<[?!][^>]*>\s*)*<(?:urlset|sitemapindex|rss|feed)[\s>]"
)
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_LOOKS_LIKE_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?"
    rb"<(?:!doctype html|!--|(?:html|head|body|title|meta|script|div|table|h1|p|a)[\s>])",
    re.IGNORECASE,
)


def media_type(content_type: str, body: bytes, url: str = "") -> str:
    """The declared type, unless it is missing or the body plainly is something else."""
    declared = content_type.partition(";")[0].partition(",")[0].strip().lower()
    declared = declared if "/" in declared else ""
    if body.startswith(b"%PDF-"):
        return PDF
    if extension := _office_extension(body):
        is_variant = "macroenabled" in declared or "template" in declared
        return declared if is_variant else OFFICE_TYPES[extension]
    if declared not in SITEMAP_TYPES and (
        _LOOKS_LIKE_SITEMAP.match(body, 0, 1024)
        or (body.startswith(b"\x1f\x8b") and _PACKED_SITEMAP.search(url.partition("?")[0]))
    ):
        return SITEMAP_TYPES[0]
    is_text = (
        b"\0" not in body[:512] or body.startswith(_UTF16_MARKS) or "utf-16" in content_type.lower()
    )
    is_vague = declared in _VAGUE_TYPES
    # Servers seldom know Markdown's own type.
    if (
        is_text
        and (is_vague or declared == "text/plain")
        and _MARKDOWN_NAME.search(url.partition("?")[0])
    ):
        return MARKDOWN
    if declared.startswith("text/") and is_text:
        return declared
    may_be_wrong = is_vague or declared in ("text/html", PDF, *OFFICE_TYPES.values())
    if may_be_wrong and _LOOKS_LIKE_HTML.match(body, 0, 1024):
        return "text/html"
    if not declared and is_text and body:
        return "text/plain"
    return BINARY if is_vague or declared.startswith("text/") else declared


def _office_extension(body: bytes) -> str | None:
    """A zipped document names its own type at its start, or lists its main part at its end."""
    if body.startswith(b"{\\rtf"):
        return "rtf"
    if not body.startswith(b"PK\x03\x04"):
        return None
    head, listing = body[:128], body[-262_144:]
    named = (name for name, kind in OFFICE_TYPES.items() if f"mimetype{kind}PK".encode() in head)
    listed = (name for part, name in _OPEN_XML_PARTS.items() if part in listing)
    return next(chain(named, listed), None)

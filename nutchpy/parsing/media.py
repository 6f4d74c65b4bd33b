"""Which kind of document a body is."""

import re

HTML_TYPES = ("text/html", "application/xhtml+xml")
PDF = "application/pdf"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
BINARY = "application/octet-stream"

_VAGUE_TYPES = {
    *("", BINARY, "binary/octet-stream", "application/unknown", "unknown/unknown", "*/*"),
    *("application/download", "application/x-download", "application/force-download"),
}
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_LOOKS_LIKE_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?"
    rb"<(?:!doctype html|!--|(?:html|head|body|title|meta|script|div|table|h1|p|a)[\s>])",
    re.IGNORECASE,
)


def media_type(content_type: str, body: bytes) -> str:
    """The declared type, unless it is missing or the body plainly is something else."""
    declared = content_type.partition(";")[0].partition(",")[0].strip().lower()
    declared = declared if "/" in declared else ""
    if body.startswith(b"%PDF-"):
        return PDF
    if body.startswith(b"PK\x03\x04") and b"word/document.xml" in body[-262_144:]:
        return declared if "macroenabled" in declared or "template" in declared else DOCX
    is_text = (
        b"\0" not in body[:512] or body.startswith(_UTF16_MARKS) or "utf-16" in content_type.lower()
    )
    if declared.startswith("text/") and is_text:
        return declared
    may_be_wrong = declared in _VAGUE_TYPES or declared in ("text/html", PDF, DOCX)
    if may_be_wrong and _LOOKS_LIKE_HTML.match(body, 0, 1024):
        return "text/html"
    if not declared and is_text and body:
        return "text/plain"
    return BINARY if declared in _VAGUE_TYPES or declared.startswith("text/") else declared

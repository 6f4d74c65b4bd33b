"""A page's language: as declared, or else as its text reads."""

import re

import pycld2

_SAMPLE_BYTES = 600
_TAG = re.compile(r"[A-Za-z]{2,3}(?:-[A-Za-z0-9]{1,8}){0,3}")
_MODERN_CODES = {"iw": "he", "jw": "jv", "un": None}


def language_of(declared: str | None, text: bytes) -> str | None:
    tag = (declared or "").partition(",")[0].strip().replace("_", "-")
    if _TAG.fullmatch(tag):
        return tag
    start = max(len(text) - _SAMPLE_BYTES, 0) // 2  # the edges are mostly navigation
    try:
        sample = text[start : start + _SAMPLE_BYTES].decode(errors="ignore")
        is_reliable, _, ((_, code, _, _), *_) = pycld2.detect(sample, isPlainText=True)
    except pycld2.error:  # control characters
        return None
    return _MODERN_CODES.get(code, code) if is_reliable else None

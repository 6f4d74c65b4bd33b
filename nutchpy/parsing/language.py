"""A page's language: the one that it declares, unless its text plainly says otherwise.

Templates leave `en` around any language, and translated sites leave pages in English. So a
declaration is overruled only to or from English, which a few common words show at little cost.
"""

import re
from functools import cache
from typing import Any

_TAG = re.compile(r"[A-Za-z]{2,3}(?:-[A-Za-z0-9]{1,8}){0,3}")
_ENGLISH_WORDS = frozenset("the and with that this from are you which have its not your".split())
_PIECE, _PIECES = 300, 3  # characters in a sample, and how many are taken
_PROSE = re.compile(r"(?m)^[^\s][^\n\t]{79,}")


def language_of(declared: str | None, text: str) -> str | None:
    tag: str | None = (declared or "").partition(",")[0].strip().replace("_", "-")
    if not (tag and _TAG.fullmatch(tag)):
        tag = None
    says_english = tag is not None and tag[:3].lower() in ("en", "en-")
    step = max(len(text) // _PIECES, _PIECE)
    starts = range((step - _PIECE) // 2, len(text) - step // 2, step)
    pieces = [text[start : start + _PIECE] for start in starts] or [text]
    english = [sum(map(_ENGLISH_WORDS.__contains__, piece.split())) for piece in pieces]
    if tag and not says_english:
        return "en" if min(english) >= 3 and "".join(pieces).isascii() else tag
    if min(english) >= 2 or (says_english and max(english) > 0):
        return tag or "en"
    if not says_english:
        return _detect(pieces[len(pieces) // 2] + " " + pieces[0])
    # Lists of names and code are in no language, so only sentences can overrule a declaration.
    prose = " ".join(_PROSE.findall(text, 0, 5000))[: 2 * _PIECE]
    found = _detect(prose, least_lead=0.04) if len(prose) >= _PIECE / 2 else None
    return tag if found in (None, "en") else found


def _detect(text: str, least_lead: float = 0) -> str | None:
    if sum(map(str.isalpha, text[:100])) < 20:  # too little to be worth loading the detector
        return None
    result = _detector().detect(text)
    scores = result.scores()
    if not result.is_reliable() or scores[result.language] - scores.get("en", 0) < least_lead:
        return None
    return str(result.language)


@cache
def _detector() -> Any:
    from eld import LanguageDetector

    return LanguageDetector()

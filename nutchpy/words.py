"""Text as the search index and the classifier see it."""

import re
import unicodedata

# Han, kana, Hangul, Thai, Lao, Khmer and Burmese, in which spaces do not show where words end.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
)
BREAK = "\u200b"

_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_NARROW_KANA = re.compile("[\uff66-\uff9f]+")
# The UTF-8 of Latin, Cyrillic and punctuation, which need no change. Bytes show that a text has
# nothing else much faster than a pattern does.
_HARMLESS_BYTES = bytes([*range(0xCC), *range(0xD0, 0xD8), 0xE2])


def composed(text: str) -> str:
    """Composed and decomposed accents are the same text, and so are narrow and wide kana."""
    text = _NARROW_KANA.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
    return unicodedata.normalize("NFC", text)


def searchable(text: str) -> str:
    """With an invisible break around each character of a script that has no spaces.

    A query for a word in such a script is then a phrase, and finds it wherever it stands, which
    no dictionary can promise.
    """
    if text.isascii() or not text.encode(errors="replace").translate(None, _HARMLESS_BYTES):
        return text
    return _UNSPACED_RUN.sub(lambda run: BREAK + BREAK.join(run[0]) + BREAK, composed(text))


def is_unspaced(text: str) -> bool:
    return bool(_UNSPACED_RUN.search(text))

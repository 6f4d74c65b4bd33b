"""Text as the search index and the classifier see it."""

import re
import unicodedata

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

# Han, kana, Hangul, Thai, Lao, Khmer and Burmese, in which spaces do not show where words end.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
)
BREAK = "\u200b"

UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_NARROW_KANA = re.compile("[\uff66-\uff9f]+")
# The UTF-8 of Latin, Cyrillic and punctuation, which need no change. Bytes show that a text has
# nothing else much faster than a pattern does.
_HARMLESS_BYTES = bytes([*range(0xCC), *range(0xD0, 0xD8), 0xE2])


def analyzer(tokenizer: Tokenizer, *filters: Filter) -> TextAnalyzer:
    builder = TextAnalyzerBuilder(tokenizer)
    for item in filters:
        builder = builder.filter(item)
    return builder.build()


# Runs of letters and digits, in lower case: with their accents, and without.
ACCENTED = analyzer(Tokenizer.simple(), Filter.lowercase())
PLAIN = analyzer(Tokenizer.simple(), Filter.ascii_fold(), Filter.lowercase())
# Slower, but it does not part a word at a combining mark, as Indic scripts have.
MARKED = analyzer(Tokenizer.regex(r"\w+"), Filter.lowercase())


def is_western(text: str) -> bool:
    """Whether it is surely composed, and in no script or language that needs a segmenter."""
    return text.isascii() or not text.encode(errors="replace").translate(None, _HARMLESS_BYTES)


def composed(text: str) -> str:
    """Composed and decomposed accents are the same text, and so are narrow and wide kana."""
    text = _NARROW_KANA.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
    return unicodedata.normalize("NFC", text)


def searchable(text: str) -> str:
    """Put an invisible break around each character of a script that has no spaces.

    A query for a word in such a script is then a phrase, and finds it wherever it stands, which no
    dictionary can promise.
    """
    if is_western(text):
        return text
    return UNSPACED_RUN.sub(lambda run: BREAK + BREAK.join(run[0]) + BREAK, composed(text))


_ARABIC = re.compile("[\u0620-\u06ff]")
_ARABIC_MARKS = re.compile("[\u0640\u064b-\u065f\u0670]")
_ARABIC_LETTERS = dict(zip("أإآٱؤئىیةک", "ااااويييهك", strict=True))
# With the prepositions that are written onto it. It repeats, since a word may itself begin so.
_ARABIC_ARTICLE = re.compile(r"\b[وف]?(?:[بك]?ال|لل)(?:ال)?(?=\w\w)")


def indexed(text: str) -> str:
    """`searchable`, with Arabic spelt one way: no hamza, vowel marks or article."""
    if is_western(text):
        return text
    text = searchable(text)
    if not _ARABIC.search(text):
        return text
    text = _ARABIC_MARKS.sub("", text)
    for letter, plain in _ARABIC_LETTERS.items():
        text = text.replace(letter, plain)
    return _ARABIC_ARTICLE.sub("", text)


# Every choice begins with one set of characters, which lets the search skip to those.
SYMBOL = re.compile(
    r"""([-+*/<>=!&|@\#~^%:?_]
        (?: (?<=\b([^\W\d_])[+\#]) \+? (?!\w)   # C++ and C\#, whose letter is the second group
          | (?<=\b_) _\w+                       # __init__
          | (?<!_) [-+*/<>=!&|@\#~^%:?]{1,3}    # ->>
        ))""",
    re.VERBOSE,
)


def symbols(text: str) -> list[str]:
    """The names and operators of programs that would be lost as mere words."""
    return [(letter + signs).lower() for signs, letter in SYMBOL.findall(text)]

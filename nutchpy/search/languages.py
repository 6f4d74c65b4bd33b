"""Which words of a language are forms of one another, and which are too common to search for."""

import re
from functools import cache

from tantivy import Filter, TextAnalyzer, Tokenizer

from nutchpy.words import PLAIN, analyzer, indexed

STEMMERS = {
    "ar": "arabic",
    "da": "danish",
    "de": "german",
    "el": "greek",
    "en": "english",
    "es": "spanish",
    "fi": "finnish",
    "fr": "french",
    "hu": "hungarian",
    "it": "italian",
    "nb": "norwegian",
    "nl": "dutch",
    "nn": "norwegian",
    "no": "norwegian",
    "pt": "portuguese",
    "ro": "romanian",
    "ru": "russian",
    "sv": "swedish",
    "ta": "tamil",
    "tr": "turkish",
}

# The index keeps words without their accents, and a stemmer needs those of the endings.
_ENDINGS = {
    "ar": {"ه": "ة"},
    "es": {"cion": "ción", "io": "ió", "ia": "ía", "ian": "ían"},
    "fr": {
        "ee": "ée",
        "ees": "ées",
        "ite": "ité",
        "ites": "ités",
        "iere": "ière",
        "ieres": "ières",
    },
    "it": {"ita": "ità"},
    "pt": {"cao": "ção", "coes": "ções", "avel": "ável", "ivel": "ível", "encia": "ência"},
}

# Tantivy's lists were made for keywords, and lack what questions begin with. It has no Arabic one.
_MORE_STOP_WORDS = {
    "ar": "كيف ما ماذا لماذا متى أين هل من هو هي في على إلى عن مع أن أو و هذا هذه ذلك التي الذي "
    "عند كل لكل يمكن يمكنني",
    "en": "how what why when where which who whom do does did i me my we our you your its can "
    "could should would has have had am were been from about any some so than them those",
    "fr": "comment pourquoi quoi quand où quel quelle quels quelles est a si été faire peut puis",
    "de": "warum wieso wann wer tun wurde",
}
_WITHOUT_A_LIST = {"arabic", "greek", "romanian", "tamil", "turkish"}


def stems(words: list[str], language: str) -> list[str]:
    """The stem of each word, given as the index keeps it."""
    # With its article the stemmer takes an Arabic word for a noun, and leaves its start alone.
    text = " ".join(f"ال{word}" if language == "ar" else word for word in words)
    if endings := _ENDINGS.get(language):
        text = re.sub(rf"(?:{'|'.join(endings)})\b", lambda ending: endings[ending[0]], text)
    return _stemmer(STEMMERS[language]).analyze(text)


def is_stop_word(word: str, language: str) -> bool:
    """`word` is as it was typed. In capitals it is a name, such as IT or WHO."""
    if language not in STEMMERS or (len(word) > 1 and word.isupper()):
        return False
    return not _without_stop_words(language).analyze(indexed(word))


def umlaut_spellings(word: str) -> set[str]:
    """The other ways to write a German word, as the index keeps them: ue for ü, and ü for ue."""
    word = word.lower()
    written_out = word.replace("ä", "ae").replace("ö", "oe").replace("ü", "ue")
    # In Steuer, Mauer and Quelle the e is no umlaut's.
    contracted = re.sub(r"(?<=[ao])e|(?<=[^aeq]u)e|(?<=^u)e", "", word)
    return set(PLAIN.analyze(f"{written_out} {contracted}")) - set(PLAIN.analyze(word))


@cache
def _stemmer(name: str) -> TextAnalyzer:
    return analyzer(Tokenizer.whitespace(), Filter.stemmer(name), Filter.ascii_fold())


@cache
def _without_stop_words(language: str) -> TextAnalyzer:
    filters = [Filter.custom_stopword(indexed(_MORE_STOP_WORDS.get(language, "")).split())]
    if STEMMERS[language] not in _WITHOUT_A_LIST:
        filters.append(Filter.stopword(STEMMERS[language]))
    return analyzer(Tokenizer.simple(), Filter.lowercase(), *filters)

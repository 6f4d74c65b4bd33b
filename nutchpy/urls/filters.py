"""The built-in URL filters."""

import re
from collections import Counter
from collections.abc import Iterable

from nutchpy.config.settings import Settings

_MEDIA = """
    apng avif bmp eps gif heic ico jpeg jpg png psd svg svgz tif tiff webp wmf
    css js mjs map wasm eot otf ttf woff woff2
    3gp aac avi flac flv m4a m4v mid mkv mov mp3 mp4 mpeg mpg oga ogg ogv opus swf wav webm wma wmv
    7z apk bin bz2 cab deb dmg exe gz iso jar msi rar rpm tar tbz2 tgz whl xz zip zst
"""
MEDIA_EXTENSIONS = frozenset(_MEDIA.split())


def extension_of(url: str) -> str:
    name = url.partition("?")[0].rpartition("/")[2]
    return name.rpartition(".")[2].lower() if "." in name else ""


def file_types(lists: Iterable[str]) -> frozenset[str]:
    """The last extensions in `pdf, .ZIP` or `*.tar.gz`."""
    names = [name for text in lists for name in text.lower().replace(",", " ").split()]
    return frozenset(name.rpartition(".")[2] for name in names) - {""}


class Media:
    def __init__(self, settings: Settings) -> None:
        self._skipped = MEDIA_EXTENSIONS - file_types(settings.scope.collect)

    def reject(self, url: str) -> str | None:
        return "media" if extension_of(url) in self._skipped else None


class Rules:
    def __init__(self, settings: Settings) -> None:
        self._rules = [(rule, re.compile(rule[1:])) for rule in settings.scope.rules]

    def reject(self, url: str) -> str | None:
        return "rule" if self._rules and (self.deciding_rule(url) or "+")[0] == "-" else None

    def deciding_rule(self, url: str) -> str | None:
        return next((rule for rule, pattern in self._rules if pattern.search(url)), None)


class Traps:
    def __init__(self, settings: Settings) -> None:
        self._limits = settings.scope

    def reject(self, url: str) -> str | None:
        limits = self._limits
        if url.count("/") - 2 <= min(limits.max_repeats, limits.max_path_depth):
            return None
        segments = url.partition("?")[0].split("/")[3:]
        if len(segments) > limits.max_path_depth:
            return "path_too_deep"
        if len(segments) - len(set(segments)) >= limits.max_repeats:
            # Short numbers repeat in honest paths, such as /2001/01/01/01/01/.
            names = Counter(name for name in segments if not (name.isdigit() and len(name) < 3))
            if max(names.values(), default=0) > limits.max_repeats:
                return "repeated_path"
        return None

"""Whether a normalised URL belongs to the crawl, and if not, why."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable

import msgspec

from nutchpy.config.settings import ScopeSettings
from nutchpy.urls.hosts import domain_of, site_of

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


def scope_digest(settings: ScopeSettings) -> str:
    """Marks URLs that these settings exclude, so that other settings get a fresh look at them."""
    return hashlib.sha256(msgspec.json.encode(settings)).hexdigest()[:12]


class Scope:
    def __init__(self, settings: ScopeSettings, sites: Iterable[str] = ()) -> None:
        self._settings = settings
        self._group_of = domain_of if settings.mode == "domain" else site_of
        self._groups = (
            {domain_of(site) for site in sites} if settings.mode == "domain" else set(sites)
        )
        self._rules = [(rule, re.compile(rule[1:])) for rule in settings.rules]
        self._collected = file_types(settings.collect)
        self._skipped_extensions = MEDIA_EXTENSIONS - self._collected

    def collects(self, url: str) -> bool:
        return bool(self._collected) and extension_of(url) in self._collected

    def add(self, host: str) -> None:
        self._groups.add(self._group_of(host))

    def reject(self, url: str, host: str) -> str | None:
        """Say why a discovered URL is not fetched, or return None to keep it."""
        if self._settings.mode != "web" and self._group_of(host) not in self._groups:
            return "out_of_scope"
        if extension_of(url) in self._skipped_extensions:
            return "media"
        return self._reject_trap(url) or self.reject_by_rule(url)

    def reject_by_rule(self, url: str) -> str | None:
        """The only test that seeds must pass too."""
        return "rule" if self._rules and (self.deciding_rule(url) or "+")[0] == "-" else None

    def deciding_rule(self, url: str) -> str | None:
        return next((rule for rule, pattern in self._rules if pattern.search(url)), None)

    def _reject_trap(self, url: str) -> str | None:
        limits = self._settings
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

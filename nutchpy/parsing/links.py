"""Resolves a page's links and decides which are queued."""

import re
from collections import Counter
from dataclasses import dataclass, field
from operator import add
from typing import NamedTuple

from nutchpy.document import Document
from nutchpy.reasons import Reason
from nutchpy.urls.hosts import host_of
from nutchpy.urls.normalize import Normalizer, RejectedUrlError, route_of
from nutchpy.urls.scope import Scope

MAX_ANCHOR_LENGTH = 500

# Every relative link repeats its base, so a very long base allows only so many of them.
_ORDINARY_BASE, _MAX_REPEATED_CHARACTERS = 500, 8_000_000
_CACHE_CHARACTERS = 8_000_000
# References that depend on the page's own name and not only on its folder.
_NEEDS_WHOLE_BASE = re.compile(r"[\x00- ]*(?:https?:)?[\x00- ]*(?:[?#]|$)", re.IGNORECASE)


@dataclass(slots=True)
class Links:
    outlinks: list[tuple[str, str, bool, str]] = field(default_factory=list)
    queued: dict[str, tuple[str, str]] = field(default_factory=dict)  # URL to host and anchor
    navigation: list[str] = field(default_factory=list)

    def anchors(self) -> list[str]:
        return [anchor for _, anchor, _, _ in self.outlinks]


class _Unusable(NamedTuple):
    """What a reference gives in place of a URL."""

    reason: str


class LinkResolver:
    """Pages of one folder share most of their references, so each is worked out once."""

    def __init__(self, normalize: Normalizer, scope: Scope) -> None:
        self.dropped: Counter[str] = Counter()
        self._normalize = normalize
        self._scope = scope
        self._forget()

    def resolve(
        self, source: str, document: Document, all_nofollow: bool, has_routes: bool = False
    ) -> Links:
        if self._cached > _CACHE_CHARACTERS:
            self._forget()
        base, links, dropped = document.base_url, Links(), self.dropped
        folder = self._folders.setdefault(base.partition("?")[0].rpartition("/")[0], {})
        folder[""] = source if base == source and "#" not in base else self._target("", base)
        for kind, (references, anchors) in document.links.items():
            nofollow = kind.nofollow or all_nofollow
            if len(base) > _ORDINARY_BASE:
                most = _MAX_REPEATED_CHARACTERS // (len(base) - _ORDINARY_BASE)
                dropped[Reason.TOO_MANY_LINKS] += len(references[most:])
                references, anchors = references[:most], anchors[:most]
            paths = [reference.partition("#")[0] for reference in references]
            if has_routes:
                paths = list(map(add, paths, map(route_of, references), strict=True))
            targets = [folder.get(path) or self._learn(path, base, folder) for path in paths]
            pairs = dict.fromkeys(zip(targets, _tidied(anchors), strict=True))
            dropped[Reason.REPEATED_LINK] += len(targets) - len(pairs)
            for url, anchor in dict(reversed(pairs)).items():
                if isinstance(url, _Unusable):
                    dropped[url.reason] += 1
                elif url == source:
                    dropped[Reason.SELF_LINK] += 1
                elif not (kind.navigates or self._scope.collects(url)):
                    dropped[Reason.EMBEDDED] += 1
                else:
                    links.navigation.append(url)
                    if "?" in url and (plain := self._scope.traps.plain_form(url)) != url:
                        dropped[Reason.TRAP] += 1
                        url = self._target(plain, base)
                        if url == source or isinstance(url, _Unusable):
                            continue
                    host, refusal = self._verdicts[url]
                    if refusal or nofollow:
                        dropped[refusal or "nofollow"] += 1
                    elif url not in links.queued:
                        links.queued[url] = (host, anchor)
            links.outlinks += [
                (url, anchor, nofollow, kind.tag)
                for url, anchor in pairs
                if isinstance(url, str) and url != source
            ]
        return links

    def queue_canonical(self, source: str, reference: str, base: str, links: Links) -> str | None:
        url = self._target(reference, base)
        if isinstance(url, _Unusable):
            self.dropped[url.reason] += 1
            return None
        host, refusal = self._verdicts[url]
        if url != source:
            if refusal:
                self.dropped[refusal] += 1
            else:
                links.queued.setdefault(url, (host, ""))
        return url

    def _learn(
        self, reference: str, base: str, folder: dict[str, str | _Unusable]
    ) -> str | _Unusable:
        if reference.startswith(("https://", "http://")):
            folder = self._absolute
            if reference in folder:
                return folder[reference]
        target = self._target(reference, base)
        if not _NEEDS_WHOLE_BASE.match(reference):
            folder[reference] = target
        return target

    def _target(self, reference: str, base: str) -> str | _Unusable:
        self._cached += 100 + len(reference) + len(base)
        try:
            url = self._normalize(reference, base)
        except RejectedUrlError as error:
            return _Unusable(error.reason)
        if url not in self._verdicts:
            host = host_of(url)
            self._verdicts[url] = (host, self._scope.reject(url, host))
        return url

    def _forget(self) -> None:
        self._folders: dict[str, dict[str, str | _Unusable]] = {}
        self._absolute: dict[str, str | _Unusable] = {}
        self._verdicts: dict[str, tuple[str, str | None]] = {}  # host, and why it is not fetched
        self._cached = 0


def _tidied(anchors: list[str]) -> list[str]:
    tidy = list(map(" ".join, map(str.split, anchors)))
    if max(map(len, tidy), default=0) > MAX_ANCHOR_LENGTH:
        return [anchor[:MAX_ANCHOR_LENGTH] for anchor in tidy]
    return tidy

"""Resolves a page's links and decides which are queued."""

import re
from collections import Counter
from dataclasses import dataclass, field

from nutchpy.parsing.document import RawLink
from nutchpy.urls.hosts import host_of
from nutchpy.urls.normalize import Normalizer, RejectedUrlError
from nutchpy.urls.scope import Scope

_CACHE_SIZE = 100_000
# References that depend on the page's own name and not only on its folder.
_NEEDS_WHOLE_BASE = re.compile(r"[\x00- ]*(?:https?:)?[\x00- ]*(?:[?#]|$)", re.IGNORECASE)

# The normalised URL (empty if there is none), its host, and why it is not fetched.
Target = tuple[str, str, str | None]


@dataclass(slots=True)
class Links:
    outlinks: list[tuple[str, str, bool, str]] = field(default_factory=list)
    queued: dict[str, tuple[str, str]] = field(default_factory=dict)  # URL to host and anchor
    navigation: list[str] = field(default_factory=list)


class LinkResolver:
    """Pages of one folder share most of their links, so each is worked out once."""

    def __init__(self, normalize: Normalizer, scope: Scope) -> None:
        self.dropped: Counter[str] = Counter()
        self._normalize = normalize
        self._scope = scope
        self._folders: dict[str, dict[str, Target]] = {}
        self._cached = 0

    def target(self, reference: str, base: str) -> Target:
        try:
            url = self._normalize(reference, base)
        except RejectedUrlError as error:
            return "", "", error.reason
        host = host_of(url)
        return url, host, self._scope.reject(url, host)

    def resolve(self, source: str, base: str, raw: list[RawLink], all_nofollow: bool) -> Links:
        if self._cached > _CACHE_SIZE:
            self._folders, self._cached = {}, 0
        known = self._folders.setdefault(base.partition("?")[0].rpartition("/")[0], {})
        on_this_page: dict[str, Target] = {}
        links, seen, dropped = Links(), set(), self.dropped
        for reference, anchor, nofollow, tag, navigates in raw:
            if "#" in reference:
                reference = reference[: reference.index("#") + 1]
            target = known.get(reference) or on_this_page.get(reference)
            if target is None:
                target = self.target(reference, base)
                (on_this_page if _NEEDS_WHOLE_BASE.match(reference) else known)[reference] = target
                self._cached += 1 + len(reference) // 100
            url, host, refusal = target
            if not url or url == source:
                dropped["self_link" if url else refusal or ""] += 1
                continue
            link = (url, anchor, nofollow or all_nofollow, tag)
            if link in seen:
                dropped["repeated_link"] += 1
                continue
            seen.add(link)
            links.outlinks.append(link)
            if not navigates:
                dropped["embedded"] += 1
                continue
            links.navigation.append(url)
            if refusal or link[2]:
                dropped[refusal or "nofollow"] += 1
            elif url not in links.queued:
                links.queued[url] = (host, anchor)
        return links

"""Everything that is kept of one page, whatever its format."""

import hashlib
import math
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, starmap
from typing import Protocol

import msgspec

from nutchpy import plugins
from nutchpy.config.settings import ParseSettings, Settings
from nutchpy.document import RECIPE_TAG, Document, Page
from nutchpy.media import HTML_TYPES, media_type
from nutchpy.parsing.language import language_of
from nutchpy.parsing.links import LinkResolver, Links
from nutchpy.parsing.readers import DocumentReader, as_unparsable
from nutchpy.parsing.shells import RENDERED, SHELL_TEXT, is_shell
from nutchpy.parsing.substance import gist_of, says_not_found
from nutchpy.reasons import Reason
from nutchpy.urls.hosts import origin_of
from nutchpy.urls.normalize import Normalizer
from nutchpy.urls.origins import origins_ignoring
from nutchpy.urls.scope import Scope

_WITH_VALUE = re.compile(r"max-[a-z-]{1,20}\s*:\s*[^\s,;]*|unavailable_after\s*:[^,;]*")
_CANONICAL_LINK = re.compile(r'<([^<>]*)>[^<]{0,200}?;\s*rel="?canonical\b', re.IGNORECASE)


def robots_directives(agent: str, metas: list[tuple[str, str]], header: str) -> tuple[bool, bool]:
    """Noindex and nofollow, from what is addressed to every crawler or to this one."""
    agent = agent.lower()
    words = set()
    for name, content in metas:
        if name in ("robots", agent):
            words.update(re.split(r"[\s,;]+", content.lower().replace(": ", ":")))
    for line in header.lower().splitlines():
        addressee = agent
        for part in _WITH_VALUE.sub(" ", line).split(","):
            name, colon, rest = part.strip().partition(":")
            if colon and " " not in name:
                addressee, part = name, rest
            if addressee in (agent, "robots", "*") and ":" not in part:
                words.update(part.replace(";", " ").split())
    return bool(words & {"noindex", "none"}), bool(words & {"nofollow", "none"})


def canonical_in_header(link_header: str) -> str | None:
    match = _CANONICAL_LINK.search(link_header) if link_header else None
    return match[1] if match else None


_PAGES_A_STEP = 128
# Raise this when the same body would give other text, as after fitting the model again.
_TEXT_VERSION = 1


def text_recipe(settings: ParseSettings) -> str | None:
    """The settings that choose a page's text, as JSON, or None if they are the defaults."""
    chosen = {name: getattr(settings, name) for name in ("main_text", "content", "exclude")}
    return (
        None if ParseSettings(**chosen) == ParseSettings() else msgspec.json.encode(chosen).decode()
    )


@dataclass(slots=True)
class ParsedPage:
    document: Document
    text: bytes
    links: Links
    media_type: str
    failure: str | None
    canonical: str | None
    noindex: bool
    nofollow: bool
    signature: str
    details_digest: str  # of what is exported, but is no change to a reader
    body_digest: str | None
    text_digest: str | None = None  # the same for copies of a page
    gist: str | None = None  # also for pages that differ only by their address or date
    shares: Sequence[float] = ()  # of its score, for each queued link
    relevance: float | None = None
    off_topic: bool | None = None
    leads: dict[str, tuple[float, list[int]]] | None = None  # each queued link's promise and clues


class Relevance(Protocol):
    """What a focused crawl judges pages and links by."""

    def page(
        self, title: str, text: str, anchors: Iterable[str], language: str | None
    ) -> float: ...

    def links(
        self,
        source: str,
        relevance: float,
        anchors: Iterable[tuple[str, str]],
        language: str | None,
    ) -> dict[str, tuple[float, list[int]]]: ...


class PageParser:
    def __init__(
        self, settings: Settings, scope: Scope, classifier: Relevance | None = None
    ) -> None:
        self._settings = settings
        self._classifier = classifier
        self.recipe = text_recipe(settings.parse)
        self._recipe_tag = f"t{_digest(f'{_TEXT_VERSION} {self.recipe}'.encode())}"[:RECIPE_TAG]
        self._scoring: plugins.Scoring = plugins.create(
            "scoring", settings.plugins.scoring, settings
        )
        self._normalize, self._scope = Normalizer(settings), scope
        self._indexed_anyway = origins_ignoring(settings, "noindex")
        self._followed_anyway = origins_ignoring(settings, "nofollow")
        self._reader = DocumentReader(settings)
        self._warnings: deque[str] = deque(maxlen=plugins.SHOWN_WARNINGS)
        self.resolver = LinkResolver(self._normalize, scope)

    def close(self) -> None:
        self._reader.close()

    def take_warnings(self) -> list[str]:
        """The latest errors that plug-ins raised since this was last called."""
        taken: list[str] = []
        for warnings in (self._warnings, self._normalize.warnings, self._scope.warnings):
            taken += warnings
            warnings.clear()
        return taken

    def parse(self, page: Page) -> ParsedPage:
        return self._finish(page, *self._read(page))

    def parse_all(self, pages: Iterator[Page]) -> Iterator[ParsedPage]:
        """One step at a time for several pages, which keeps its code in the processor's cache."""
        while read := [(page, *self._read(page)) for page in islice(pages, _PAGES_A_STEP)]:
            yield from starmap(self._finish, read)

    def _finish(self, page: Page, kind: str, document: Document, failure: str | None) -> ParsedPage:
        noindex, nofollow = robots_directives(
            self._settings.agent.name, document.robots, page.headers.get("x-robots-tag", "")
        )
        noindex = noindex and origin_of(page.url) not in self._indexed_anyway
        if not failure and kind in HTML_TYPES and says_not_found(document):
            failure, document.links, document.canonical = Reason.SOFT_404, {}, None
        is_rendered = RENDERED in page.headers
        if (
            not failure
            and kind in HTML_TYPES
            and len(document.text) <= SHELL_TEXT
            and is_shell(page.body)
        ):
            failure = Reason.RENDERED_EMPTY if is_rendered else Reason.NEEDS_JAVASCRIPT
        if origin_of(page.url) in self._followed_anyway:
            nofollow = False
            document.drop_nofollow()
        links = self.resolver.resolve(page.url, document, nofollow, is_rendered)
        canonical = document.canonical or canonical_in_header(page.headers.get("link", ""))
        if canonical:
            canonical = self.resolver.queue_canonical(page.url, canonical, document.base_url, links)
        text = document.text.encode()  # which is what both the hash and Arrow need
        rest = [f"{canonical} {noindex} {nofollow}", document.title, document.description or ""]
        signed = "\n".join(rest + sorted(links.navigation)).encode(errors="replace")
        digest = _digest(signed + b"\0", page.body if failure else text)
        signature = self._recipe_tag + digest[RECIPE_TAG:]
        declared = document.language or page.headers.get("content-language")
        document.language = language_of(declared, document.text)
        byline = f"{document.language} {document.author} {document.published} {document.modified}"
        details = "\n".join([byline, document.fields or "", *document.json_ld])
        if document.failed_fields:
            self.resolver.dropped["field_error"] += document.failed_fields
        # The same bytes with no text, such as an app's shell, may show anything at each address.
        is_comparable = (
            bool(text if kind in HTML_TYPES else page.body.strip()) and not page.truncated
        )
        parsed = ParsedPage(
            document=document,
            text=text,
            links=links,
            media_type=kind,
            failure=failure,
            canonical=canonical,
            noindex=noindex,
            nofollow=nofollow,
            signature=signature,
            details_digest=_digest(details.encode(errors="replace"))[:16],
            body_digest=_digest(page.body) if is_comparable else None,
        )
        if is_comparable and kind in HTML_TYPES and not failure:
            parsed.text_digest = _digest(
                f"{document.title}\n{document.fields}\n".encode(errors="replace"), text
            )
            if (gist := gist_of(page.url, document)) is not None:
                parsed.gist = _digest(gist.encode())[:16]
        self._add_shares(page.url, parsed)
        if self._classifier:
            self._add_judgement(self._classifier, page.url, parsed)
        return parsed

    def _add_shares(self, url: str, page: ParsedPage) -> None:
        anchors = {target: anchor for target, (_, anchor) in page.links.queued.items()}
        try:
            weights = list(self._scoring.weigh(page.document, anchors))
            if (
                len(weights) != len(anchors)
                or min(weights, default=0) < 0
                or not math.isfinite(sum(weights))
            ):
                raise ValueError("expected a finite weight, 0 or more, for each link")
        except Exception as error:
            self._warnings.append(plugins.failure_warning(self._scoring, url, error))
            page.failure, weights = Reason.PLUGIN_ERROR, [1.0] * len(anchors)
        total = float(sum(weights)) or 1
        page.shares = [float(weight) / total for weight in weights]

    def _add_judgement(self, classifier: Relevance, url: str, page: ParsedPage) -> None:
        document, queued = page.document, page.links.queued
        if not page.failure:
            page.relevance = classifier.page(
                document.title, document.text, page.links.anchors(), document.language
            )
            page.off_topic = page.relevance < self._settings.focus.threshold
        anchors = [link[:2] for link in page.links.outlinks if link[0] in queued]
        linked = {url for url, _ in anchors}  # which a canonical page or a plain form is not
        anchors += [(url, queued[url][1] or document.title) for url in queued if url not in linked]
        page.leads = classifier.links(url, page.relevance or 0, anchors, document.language)

    def _read(self, page: Page) -> tuple[str, Document, str | None]:
        kind = media_type(page.content_type, page.body, page.url)
        try:
            document = self._reader.read(page, kind)
            return kind, document, document.not_content
        except KeyboardInterrupt, SystemExit:
            raise
        except BaseException as error:  # a panic in a Rust library is no `Exception`
            failure = as_unparsable(error)
            self._warnings.extend(filter(None, [failure.warning]))
            return kind, Document(page.base_url), failure.reason


def _digest(data: bytes, more: bytes = b"") -> str:
    digest = hashlib.sha256(data)
    digest.update(more)
    return digest.hexdigest()[:32]

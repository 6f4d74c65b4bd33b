"""Everything that is kept of one page, whatever its format."""

import hashlib
from dataclasses import dataclass

from nutchpy.config.settings import Settings
from nutchpy.parsing.directives import canonical_in_header, robots_directives
from nutchpy.parsing.document import Document, Page, UnparsableError
from nutchpy.parsing.html import parse_html
from nutchpy.parsing.links import LinkResolver, Links
from nutchpy.parsing.markup import HTML_TYPES, media_type
from nutchpy.urls.normalize import Normalizer
from nutchpy.urls.scope import Scope


@dataclass(slots=True)
class ParsedPage:
    document: Document
    links: Links
    media_type: str
    failure: str | None
    canonical: str | None
    noindex: bool
    nofollow: bool
    signature: str


class PageParser:
    def __init__(self, settings: Settings, scope: Scope) -> None:
        self._settings = settings
        self.resolver = LinkResolver(Normalizer(settings.urls), scope)

    def parse(self, page: Page) -> ParsedPage:
        kind = media_type(page.content_type, page.body)
        document, failure = self._read(page, kind)
        document.language = _language_tag(document.language or page.headers.get("content-language"))
        noindex, nofollow = robots_directives(
            self._settings.agent.name, document.robots, page.headers.get("x-robots-tag", "")
        )
        links = self.resolver.resolve(page.url, document.base_url, document.links, nofollow)
        canonical = self._queue_canonical(page, document, links)
        visible = [document.title, document.description or "", document.text, *links.navigation]
        signed = "\n".join([f"{canonical} {noindex} {nofollow}", *visible]).encode()
        signature = _digest(signed + page.body if failure else signed)
        return ParsedPage(document, links, kind, failure, canonical, noindex, nofollow, signature)

    def _read(self, page: Page, kind: str) -> tuple[Document, str | None]:
        try:
            if kind not in HTML_TYPES:
                raise UnparsableError("unsupported_type")
            return parse_html(page), None
        except UnparsableError as error:
            return Document(page.url), error.reason
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException:  # a panic in a Rust library is no `Exception`
            return Document(page.url), "parse_error"

    def _queue_canonical(self, page: Page, document: Document, links: Links) -> str | None:
        declared = document.canonical or canonical_in_header(page.headers.get("link", ""))
        if not declared:
            return None
        url, host, refusal = self.resolver.target(declared, document.base_url)
        if url != page.url:
            if refusal:
                self.resolver.dropped[refusal] += 1
            else:
                links.queued.setdefault(url, (host, ""))
        return url or None


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _language_tag(declared: str | None) -> str | None:
    return (declared or "").partition(",")[0].strip().replace("_", "-")[:35] or None

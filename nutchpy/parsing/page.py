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
    text: bytes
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
        links = self.resolver.resolve(page.url, document, nofollow)
        canonical = document.canonical or canonical_in_header(page.headers.get("link", ""))
        if canonical:
            canonical = self.resolver.queue_canonical(page.url, canonical, document.base_url, links)
        # As bytes, which split faster and are what both the hash and Arrow need.
        text = b" ".join(document.text.replace("\xa0", " ").encode(errors="replace").split())
        rest = [f"{canonical} {noindex} {nofollow}", document.title, document.description or ""]
        signed = "\n".join(rest + sorted(links.navigation)).encode(errors="replace")
        signature = _digest(signed + b"\0" + (page.body if failure else text))
        return ParsedPage(
            document, text, links, kind, failure, canonical, noindex, nofollow, signature
        )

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


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _language_tag(declared: str | None) -> str | None:
    return (declared or "").partition(",")[0].strip().replace("_", "-")[:35] or None

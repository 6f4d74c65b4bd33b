"""Everything that is kept of one page, whatever its format."""

import hashlib
import re
from dataclasses import dataclass

from nutchpy.config.settings import Settings
from nutchpy.parsing.directives import canonical_in_header, robots_directives
from nutchpy.parsing.document import Document, Page
from nutchpy.parsing.language import language_of
from nutchpy.parsing.links import LinkResolver, Links
from nutchpy.parsing.media import HTML_TYPES, media_type
from nutchpy.parsing.readers import read_document
from nutchpy.parsing.sandbox import failure_reason
from nutchpy.urls.normalize import Normalizer
from nutchpy.urls.scope import Scope

_TO_SPACES = bytes.maketrans(b"\t\n\v\f\r\0", b"      ")
_SPACES = re.compile(b"  +")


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


class PageParser:
    def __init__(self, settings: Settings, scope: Scope) -> None:
        self._settings = settings
        self.resolver = LinkResolver(Normalizer(settings.urls), scope)

    def parse(self, page: Page) -> ParsedPage:
        kind = media_type(page.content_type, page.body)
        document, failure = self._read(page, kind)
        noindex, nofollow = robots_directives(
            self._settings.agent.name, document.robots, page.headers.get("x-robots-tag", "")
        )
        links = self.resolver.resolve(page.url, document, nofollow)
        canonical = document.canonical or canonical_in_header(page.headers.get("link", ""))
        if canonical:
            canonical = self.resolver.queue_canonical(page.url, canonical, document.base_url, links)
        # As bytes, which are faster to scan and are what both the hash and Arrow need.
        spaced = document.text.replace("\xa0", " ").encode(errors="replace").translate(_TO_SPACES)
        text = _SPACES.sub(b" ", spaced).strip()
        rest = [f"{canonical} {noindex} {nofollow}", document.title, document.description or ""]
        signed = "\n".join(rest + sorted(links.navigation)).encode(errors="replace")
        signature = _digest(signed + b"\0" + (page.body if failure else text))
        declared = document.language or page.headers.get("content-language")
        document.language = language_of(declared, text)
        details = "\n".join([document.language or "", document.fields or "", *document.json_ld])
        if document.failed_fields:
            self.resolver.dropped["field_error"] += document.failed_fields
        # The same bytes with no text, such as an app's shell, may show anything at each address.
        is_comparable = (
            bool(text if kind in HTML_TYPES else page.body.strip()) and not page.truncated
        )
        return ParsedPage(
            *(document, text, links, kind, failure, canonical, noindex, nofollow, signature),
            _digest(details.encode(errors="replace"))[:16],
            _digest(page.body) if is_comparable else None,
        )

    def _read(self, page: Page, kind: str) -> tuple[Document, str | None]:
        try:
            return read_document(page, kind, self._settings), None
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic in a Rust library is no `Exception`
            return Document(page.url), failure_reason(error)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]

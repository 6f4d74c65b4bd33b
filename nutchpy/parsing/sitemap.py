"""The entries of a sitemap, a sitemap index, a list of URLs, or an RSS or Atom feed."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import chain
from typing import IO, NamedTuple

from lxml import etree

from nutchpy.codings import inflate
from nutchpy.config.settings import MB, Settings
from nutchpy.document import Document, LinkKind, Page, UnparsableError
from nutchpy.reasons import Reason
from nutchpy.textfiles import GZIP_MAGIC, open_typed_file

MAX_SITEMAP_BYTES = 64 * MB  # the protocol allows 50

_BLOCK = 65_536
_KINDS = {"urlset": "urlset", "sitemapindex": "index", "rss": "rss", "RDF": "rss", "feed": "atom"}
_ENTRIES = {"urlset": "url", "index": "sitemap", "rss": "item", "atom": "entry"}
_DATES = ("lastmod", "updated", "pubDate", "date", "published")
# CDATA is left alone. Elsewhere any & but XML's own is text, so no entity is ever referred to.
_AMPERSAND = re.compile(
    rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)", re.DOTALL
)
_LONGEST_ENTRY = 4 * MB


class SitemapEntry(NamedTuple):
    reference: str
    lastmod: datetime | None = None
    priority: float | None = None


class BadSitemapError(Exception):
    """Raised after the entries that could be read, with a reason."""


class Sitemap:
    """Reads one sitemap or feed.

    `kind` is known once an entry has been read: urlset, index, rss, atom or text.
    """

    def __init__(self, body: bytes) -> None:
        self.kind = ""
        self._body, self._is_whole = body, True
        if body.startswith(GZIP_MAGIC):
            self._body, self._is_whole = inflate(body, MAX_SITEMAP_BYTES)

    def entries(self) -> Iterator[SitemapEntry]:
        try:
            blocks = _blocks(self._open())
            first = next(blocks, b"").lstrip(b"\xef\xbb\xbf \t\r\n")
            read = self._read_xml if first.startswith(b"<") else self._read_text
            yield from read(chain([first], blocks))
        except etree.XMLSyntaxError:
            raise BadSitemapError("damaged") from None
        if not self._is_whole:
            raise BadSitemapError("damaged")
        if not self.kind:
            raise BadSitemapError("not_a_sitemap")

    def _open(self) -> IO[bytes]:
        stream = io.BytesIO(self._body)
        if not self._body.startswith((b"\xff\xfe", b"\xfe\xff")):
            return stream
        text = open_typed_file(stream, errors="replace").read(MAX_SITEMAP_BYTES // 2)
        return io.BytesIO(re.sub(r"^\s*<\?xml.*?\?>", "", text).encode())

    def _read_text(self, blocks: Iterator[bytes]) -> Iterator[SitemapEntry]:
        for block in _ending_after(b"\n", blocks):
            for line in map(bytes.strip, block.splitlines()):
                if line[:8].lower().startswith((b"http://", b"https://")):
                    self.kind = "text"
                    yield SitemapEntry(line.decode(errors="replace"))

    def _read_xml(self, blocks: Iterator[bytes]) -> Iterator[SitemapEntry]:
        parser = etree.XMLPullParser(
            ("start", "end"),
            recover=True,
            resolve_entities=False,
            remove_comments=True,
            remove_pis=True,
        )
        depth = unread = 0
        for block in _ending_after(b">", blocks):
            parser.feed(_AMPERSAND.sub(lambda match: match[1] or b"&amp;", block))
            if (unread := unread + len(block)) > _LONGEST_ENTRY:
                raise BadSitemapError("too_large")
            for event, element in parser.read_events():
                depth += 1 if event == "start" else -1
                if not self.kind:
                    if (name := _name(element)) not in _KINDS:
                        return
                    self.kind = _KINDS[name]
                elif event == "end" and 0 < depth <= 2 and _name(element) == _ENTRIES[self.kind]:
                    if entry := _entry(element):
                        yield entry
                    element.clear()
                    while element.getprevious() is not None:
                        del element.getparent()[0]
                    unread = 0
        if depth:
            raise BadSitemapError("damaged")


class SitemapParser:
    """Reads a sitemap or feed that was given as a seed or linked to, as a page of links."""

    def __init__(self, settings: Settings) -> None:
        pass

    def parse(self, page: Page) -> Document:
        document = Document(page.base_url, not_content=Reason.SITEMAP)
        sitemap = Sitemap(page.body)
        with suppress(BadSitemapError):  # what came before the damage still counts
            for entry in sitemap.entries():
                document.add_link(entry.reference, kind=LinkKind("sitemap"))
        if not sitemap.kind:
            raise UnparsableError(Reason.UNSUPPORTED_TYPE)
        return document


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    size = 0
    while block := stream.read(_BLOCK):
        if (size := size + len(block)) > MAX_SITEMAP_BYTES:
            raise BadSitemapError("too_large")
        yield block


def _ending_after(mark: bytes, blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Blocks cut where no line, entity or CDATA section is split."""
    rest = b""
    for block in blocks:
        data = rest + block
        end = data.rfind(mark) + 1
        if (opened := data.rfind(b"<![CDATA[", 0, end)) > data.rfind(b"]]>", 0, end):
            end = opened
        yield data[:end]
        if len(rest := data[end:]) > _LONGEST_ENTRY:
            raise BadSitemapError("too_large")
    yield rest


def _name(element: etree._Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _entry(element: etree._Element) -> SitemapEntry | None:
    values: dict[str, str] = {}
    for child in element:
        name, text = _name(child), child.text
        if name == "link" and "href" in child.attrib:  # in a sitemap or RSS, that is a translation
            is_own = _name(element) == "entry" and child.get("rel", "alternate") == "alternate"
            text = child.get("href") if is_own else None
        if text and (text := text.strip()):
            values.setdefault(name, text)
    guid = values.get("guid", "")
    reference = values.get("loc") or values.get("link") or (element.text or "").strip()
    if not (reference := reference or (guid if guid.startswith(("http://", "https://")) else "")):
        return None
    date = next((values[name] for name in _DATES if name in values), None)
    return SitemapEntry(reference, _moment(date) if date else None, _priority(values))


def _moment(text: str) -> datetime | None:
    if re.fullmatch(r"\d{4}(-\d\d)?", text):
        text = f"{text}-01-01"[:10]
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            moment = parse(text)
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None


def _priority(values: dict[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        if 0 <= (priority := float(values["priority"].replace(",", "."))) <= 1:
            return priority
    return None

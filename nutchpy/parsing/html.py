"""Text, metadata and links of an HTML page, from one walk over its tree."""

import json
import string
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from itertools import repeat
from urllib.parse import quote

import msgspec
from selectolax.lexbor import LexborHTMLParser, LexborNode

from nutchpy.config.settings import Settings
from nutchpy.document import ANCHOR, MAX_HEADINGS, Document, LinkKind, Page, squeeze
from nutchpy.parsing.markup import (
    BLOCKS,
    HEADINGS,
    ITEMS,
    decode_page,
    parse_markup,
    refresh_target,
)

_SCRIPT = LinkKind("script", navigates=False)
_NAVIGATING_RELS = {"next", "prev", "previous"}
_HINT_RELS = {"preconnect", "dns-prefetch"}


class HtmlParser:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def parse(self, page: Page) -> Document:
        document = _read_page(page)
        if self._settings.parse.main_text:
            document.text = _main_text(page) or document.text
        if self._settings.extract.rules:
            from nutchpy.parsing.extract import extract_fields

            extract_fields(page, self._settings.extract, document)
        return document


def _main_text(page: Page) -> str | None:
    import trafilatura

    _, markup = decode_page(page.body, page.content_type, page.url)
    return trafilatura.extract(markup, include_comments=False)


def _read_page(page: Page) -> Document:
    markup = parse_markup(page.body, page.content_type, page.base_url)
    root, body = markup.tree.root, markup.tree.body
    assert root is not None
    groups: list[list[LexborNode]] = [[], [], [], [], []]
    blocks, items, anchors, others, headings = groups
    for node in [node for node in root.traverse() if node.tag_id in _GROUP_OF]:
        groups[_GROUP_OF[node.tag_id]].append(node)
    blocks += headings
    # Words must not run together across blocks, nor part at inline tags.
    deque(map(LexborNode.insert_before, blocks + items, repeat(b" ")), maxlen=0)
    deque(map(LexborNode.insert_after, blocks, repeat(b" ")), maxlen=0)
    document = Document(page.base_url, links={ANCHOR: ([], [])})
    for node in others:
        tag = node.tag_id
        if tag == _BASE:
            document.base_url = markup.base_url()
        elif tag in _READERS:
            _READERS[tag](node, document)
        if tag in _UNSEEN:
            node.decompose(recursive=False)
    _read_anchors(anchors, document)
    for node in headings[:MAX_HEADINGS]:
        document.add_heading(node.text())
    if not markup.encoding.startswith("utf"):
        for references, _ in document.links.values():
            references[:] = [_with_query_in(markup.encoding, item) for item in references]
    if body is not None:
        document.text = body.text()
    document.language = _language(root) or document.language or _language_within(body)
    return document


def _read_anchors(nodes: list[LexborNode], document: Document) -> None:
    references, anchors = document.links[ANCHOR]
    for node in nodes:
        attributes = node.attributes
        if (href := attributes.get("href")) is None:
            continue
        anchor = node.text()
        if not anchor or anchor.isspace():
            image = node.css_first("[alt]")
            anchor = (image.attributes["alt"] or "") if image else ""
        if "rel" in attributes and "nofollow" in _words(attributes["rel"]):
            document.add_link(href, anchor, LinkKind("a", nofollow=True))
        else:
            references.append(href)
            anchors.append(anchor)


def _read_title(node: LexborNode, document: Document) -> None:
    if not document.title and not (node.parent and node.parent.tag in ("svg", "g", "path")):
        document.title = squeeze(node.text())


def _read_source(kind: LinkKind, node: LexborNode, document: Document) -> None:
    if source := node.attributes.get("src"):
        document.add_link(source, kind=kind)


def _read_script(node: LexborNode, document: Document) -> None:
    attributes = node.attributes
    if source := attributes.get("src"):
        document.add_link(source, kind=_SCRIPT)
    elif (attributes.get("type") or "").strip().lower().startswith("application/ld+json"):
        with suppress(ValueError, RecursionError):  # sites often leave line breaks in strings
            data = json.loads(node.text(), strict=False)
            document.json_ld.append(msgspec.json.encode(data).decode())


def _read_meta(node: LexborNode, document: Document) -> None:
    attributes = node.attributes
    if not (content := attributes.get("content")):
        return
    if name := (attributes.get("name") or attributes.get("property") or "").strip().lower():
        if name == "description" or (name == "og:description" and not document.description):
            document.description = squeeze(content)
        else:
            document.robots.append((name, content))
        return
    equivalent = (attributes.get("http-equiv") or "").strip().lower()
    if equivalent == "content-language":
        document.language = content
    elif equivalent == "refresh" and (refresh := refresh_target(content)):
        document.add_link(refresh[1], kind=LinkKind("meta"))


def _read_link(node: LexborNode, document: Document) -> None:
    attributes = node.attributes
    if href := attributes.get("href"):
        rel = attributes.get("rel")
        if "canonical" in _words(rel):
            document.canonical = document.canonical or href
        elif kind := _kind_of_link(rel, "hreflang" in attributes):
            document.add_link(href, kind=kind)


@lru_cache(maxsize=256)
def _kind_of_link(rel: str | None, has_language: bool) -> LinkKind | None:
    rels = _words(rel)
    navigates = (rels == {"alternate"} and has_language) or bool(rels & _NAVIGATING_RELS)
    return None if rels & _HINT_RELS else LinkKind("link", navigates, "nofollow" in rels)


@lru_cache(maxsize=256)
def _words(rel: str | None) -> frozenset[str]:
    return frozenset((rel or "").lower().replace(",", " ").split())


def _language(node: LexborNode) -> str | None:
    attributes = node.attributes
    return attributes.get("lang") or attributes.get("xml:lang")


def _language_within(body: LexborNode | None) -> str | None:
    """Some generators declare it only on the body, or on the block that holds the content."""
    candidates = [body, *(node for node in body.iter() if node.tag == "div")] if body else []
    return next(filter(None, map(_language, candidates)), None)


def _with_query_in(encoding: str, reference: str) -> str:
    """Browsers send a query in the page's own encoding."""
    path, mark, query = reference.partition("#")[0].partition("?")
    if not query.isascii():
        with suppress(LookupError):
            return path + mark + quote(query, string.printable, encoding, "xmlcharrefreplace")
    return reference


def _tag_id(name: str) -> int:
    return _BLANK.create_node(name).tag_id


_BLANK = LexborHTMLParser("")
_BASE = _tag_id("base")
_UNSEEN = {_tag_id(name) for name in ("script", "style", "title", "iframe", "noembed", "noframes")}
_READERS: dict[int, Callable[[LexborNode, Document], None]] = {
    _tag_id("title"): _read_title,
    _tag_id("meta"): _read_meta,
    _tag_id("link"): _read_link,
    _tag_id("script"): _read_script,
} | {
    _tag_id(name): partial(_read_source, LinkKind(name, navigates="frame" in name))
    for name in ("frame", "iframe", "img", "source", "video", "audio", "embed")
}
_GROUP_OF = {
    _tag_id(name): group
    for group, names in enumerate([BLOCKS, ITEMS, "a area", "", HEADINGS])
    for name in names.split()
} | dict.fromkeys([_BASE, *_UNSEEN, *_READERS], 3)

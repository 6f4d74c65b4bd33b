"""Text, metadata and links of an HTML page, from one walk over its tree."""

import string
from contextlib import suppress
from urllib.parse import quote

from selectolax.lexbor import LexborHTMLParser, LexborNode

from nutchpy.parsing.document import Document, Page, RawLink, squeeze
from nutchpy.parsing.markup import parse_markup
from nutchpy.parsing.refresh import refresh_target

MAX_ANCHOR_LENGTH = 500


def _tag_ids(names: str) -> dict[int, str]:
    blank = LexborHTMLParser("")
    return {blank.create_node(name).tag_id: name for name in names.split()}


_BLOCKS = _tag_ids(
    "address article aside blockquote br button caption center dd details dialog div dl dt "
    "fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main menu nav "
    "ol option p pre section select summary table td textarea th ul"
)
_UNSEEN = _tag_ids("script style title iframe noembed noframes")
_ANCHORS = _tag_ids("a area")
_FRAMES = _tag_ids("frame iframe")
_EMBEDS = _tag_ids("img script source video audio embed")
_OTHERS = _tag_ids("link meta base") | _UNSEEN | _FRAMES | _EMBEDS
_NOTABLE = _BLOCKS | _ANCHORS | _OTHERS

_NAVIGATING_RELS = {"next", "prev", "previous"}
_HINT_RELS = {"preconnect", "dns-prefetch"}


def parse_html(page: Page) -> Document:
    markup = parse_markup(page.body, page.content_type, page.url)
    root = markup.tree.root
    assert root is not None
    document = Document(page.url)
    anchors, others = [], []
    for node in [node for node in root.traverse() if node.tag_id in _NOTABLE]:
        tag = node.tag_id
        if tag in _BLOCKS:  # words must not run together across blocks, nor part at inline tags
            node.insert_before(" ")
            node.insert_after(" ")
        elif tag in _ANCHORS:
            anchors.append(node)
        else:
            others.append(node)
    for node in others:
        if node.tag == "base":
            document.base_url = markup.base_url()
        _read_element(node, document)
    for node in others:
        if node.tag_id in _UNSEEN:
            node.decompose(recursive=False)
    document.links = _anchor_links(anchors) + document.links
    if not markup.encoding.startswith("utf"):
        document.links = [_with_query_in(markup.encoding, link) for link in document.links]
    body = markup.tree.body
    document.text = squeeze(body.text()) if body else ""
    document.language = _language(root) or document.language or _language(body)
    return document


def _anchor_links(anchors: list[LexborNode]) -> list[RawLink]:
    links: list[RawLink] = []
    for node in anchors:
        attributes = node.attrs
        href = attributes.get("href")
        if href is None:
            continue
        anchor = squeeze(node.text()) or _alternative_text(node)
        rel = attributes.get("rel")
        nofollow = rel is not None and "nofollow" in _words(rel)
        links.append((href, anchor[:MAX_ANCHOR_LENGTH], nofollow, _ANCHORS[node.tag_id], True))
    return links


def _alternative_text(anchor: LexborNode) -> str:
    image = anchor.css_first("[alt]")
    return squeeze(image.attrs.get("alt") or "") if image else ""


def _read_element(node: LexborNode, document: Document) -> None:
    tag = _OTHERS[node.tag_id]
    if tag == "title":
        if not document.title and not (node.parent and node.parent.tag in ("svg", "g", "path")):
            document.title = squeeze(node.text())
    elif tag == "meta":
        _read_meta(node.attributes, document)
    elif tag == "link":
        _read_link(node.attributes, document)
    elif source := node.attrs.get("src"):
        document.links.append((source, "", False, tag, node.tag_id in _FRAMES))


def _read_meta(attributes: dict[str, str | None], document: Document) -> None:
    if not (content := attributes.get("content")):
        return
    name = (attributes.get("name") or attributes.get("property") or "").strip().lower()
    equivalent = (attributes.get("http-equiv") or "").strip().lower()
    if name == "description" or (name == "og:description" and not document.description):
        document.description = squeeze(content)
    elif name:
        document.robots.append((name, content))
    elif equivalent == "content-language":
        document.language = content
    elif equivalent == "refresh" and (refresh := refresh_target(content)):
        document.links.append((refresh[1], "", False, "meta", True))


def _read_link(attributes: dict[str, str | None], document: Document) -> None:
    rels = _words(attributes.get("rel") or "")
    if not (href := attributes.get("href")) or rels & _HINT_RELS:
        return
    if "canonical" in rels:
        document.canonical = document.canonical or href
        return
    is_translation = rels == {"alternate"} and "hreflang" in attributes
    navigates = is_translation or bool(rels & _NAVIGATING_RELS)
    document.links.append((href, "", "nofollow" in rels, "link", navigates))


def _words(rel: str) -> set[str]:
    return set(rel.lower().replace(",", " ").split())


def _language(node: LexborNode | None) -> str | None:
    """Declared on this element, or on the first one inside it that has a language of its own."""
    if node is None:
        return None
    if node.tag == "body":
        return next(filter(None, map(_language_of, [node, *node.css("body > div[lang]")])), None)
    return _language_of(node)


def _language_of(node: LexborNode) -> str | None:
    return node.attrs.get("lang") or node.attrs.get("xml:lang")


def _with_query_in(encoding: str, link: RawLink) -> RawLink:
    """Browsers send a query in the page's own encoding."""
    path, mark, query = link[0].partition("#")[0].partition("?")
    if not query.isascii():
        with suppress(LookupError):
            query = quote(query, string.printable, encoding, "xmlcharrefreplace")
            return (path + mark + query, *link[1:])
    return link

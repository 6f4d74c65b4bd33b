"""What an HTML tree holds: text, metadata and links, or Markdown."""

import json
import re
import string
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from urllib.parse import quote

import msgspec
from selectolax.lexbor import LexborNode

from nutchpy.config.settings import ParseSettings
from nutchpy.document import ANCHOR, MAX_HEADINGS, Document, LinkKind, squeeze
from nutchpy.media import PDF
from nutchpy.parsing.byline import read_byline
from nutchpy.parsing.content import Model, remove_clutter
from nutchpy.parsing.markup import Markup, refresh_target
from nutchpy.parsing.outline import Outline, tag_id
from nutchpy.parsing.text import (
    heading_text,
    inline_shadow_roots,
    readers_text,
    remove_doubles,
    remove_unseen,
)
from nutchpy.urls.scope import extension_of

_SCRIPT = LinkKind("script", navigates=False)
_JSON_DATE = re.compile(r'"(datePublished|dateModified)" ?: ?"([^"]{8,40})"')
_NAVIGATING_RELS = {"next", "prev", "previous"}
_HINT_RELS = {"preconnect", "dns-prefetch"}
WHOLE_PAGE = ParseSettings(main_text=False)


def read_markup(markup: Markup, settings: ParseSettings, model: Model | None = None) -> Document:
    """Read a tree, which this uses up. `model` stands in for the stored one, to be tried out."""
    document = Document(markup.url, links={ANCHOR: ([], [])})
    outline, body = _outline_of(markup), markup.tree.body
    for node in outline.select(b"mio"):
        if read := _READERS.get(node.tag_id):
            read(node, document)
    document.base_url = markup.base_url(outline.select(b"m"))
    language = _language(outline.nodes[0]) or document.language
    document.language = language or _language_within(body)
    if body is None:  # a frameset
        return document
    links = _remove_unseen(outline, body)
    linked_authors = _read_anchors(links, document)
    if not markup.encoding.startswith("utf"):
        for references, _ in document.links.values():
            references[:] = [_with_query_in(markup.encoding, item) for item in references]
    read_byline(outline, document, linked_authors)
    _keep_content(outline, body, links, settings, model)
    for node in body.css("h1, h2, h3, h4, h5, h6")[:MAX_HEADINGS]:
        document.add_heading(heading_text(node))
    document.text = readers_text(outline, body)
    return document


def markup_as_markdown(markup: Markup, settings: ParseSettings) -> str:
    from nutchpy.parsing.markdown import tree_as_markdown

    outline, body = _outline_of(markup), markup.tree.body
    base_url = markup.base_url(outline.select(b"m"))
    if body is None:
        return ""
    _keep_content(outline, body, _remove_unseen(outline, body), settings)
    return tree_as_markdown(outline, body, base_url)


def _outline_of(markup: Markup) -> Outline:
    root = markup.tree.root
    assert root is not None
    outline = Outline(root)
    if any("shadowrootmode" in node.attributes for node in outline.select(b"U")):
        inline_shadow_roots(root)
        return Outline(root)
    return outline


def _remove_unseen(outline: Outline, body: LexborNode) -> list[tuple[LexborNode, str]]:
    """Remove what a browser does not show. Returns every link, with the text that it shows."""
    remove_unseen(outline, body)
    return [(node, node.text()) for node in outline.select(b"a")]


def _keep_content(
    outline: Outline,
    body: LexborNode,
    links: list[tuple[LexborNode, str]],
    settings: ParseSettings,
    model: Model | None = None,
) -> None:
    """The user's selectors come before the model."""
    chosen, excluded = _select(body, settings.content), _select(body, settings.exclude)
    if settings.main_text and not chosen:
        remove_clutter(outline, body, [text for _, text in links], model)
    outline.remove_all([node for node in excluded if node.tag != "body"])
    if chosen and chosen[0].tag != "body":
        outline.keep_only(chosen, body)
    remove_doubles(body, links)


def _select(body: LexborNode, selectors: tuple[str, ...]) -> list[LexborNode]:
    return body.css(f":is({', '.join(selectors)})") if selectors else []


def _read_anchors(links: list[tuple[LexborNode, str]], document: Document) -> list[str]:
    """Add the links to a document. Returns the texts of those that name its author."""
    references, anchors = document.links[ANCHOR]
    authors = []
    for node, anchor in links:
        attributes = node.attributes
        if (href := attributes.get("href")) is None:
            continue
        if not anchor or anchor.isspace():
            image = node.css_first("[alt]")
            anchor = (image.attributes["alt"] or "") if image else ""
        rels = _words(attributes["rel"]) if "rel" in attributes else ()
        if "author" in rels:
            authors.append(anchor)
        if "nofollow" in rels:
            document.add_link(href, anchor, LinkKind("a", nofollow=True))
        else:
            references.append(href)
            anchors.append(anchor)
    return authors


def _read_title(node: LexborNode, document: Document) -> None:
    """A drawing's title is not the page's."""
    outer = node.parent
    while outer is not None and outer.tag not in ("svg", "math"):
        outer = outer.parent
    if outer is None and not document.title:
        document.title = squeeze(node.text())


def _read_source(kind: LinkKind, node: LexborNode, document: Document) -> None:
    if source := node.attributes.get("src"):
        document.add_link(source, kind=kind)


def _read_embedded(node: LexborNode, document: Document) -> None:
    """A document that is shown within a page is as good as a frame."""
    attributes = node.attributes
    if source := attributes.get("src") or attributes.get("data"):
        is_pdf = attributes.get("type") == PDF or extension_of(source.partition("#")[0]) == "pdf"
        document.add_link(source, kind=LinkKind(node.tag or "", navigates=is_pdf))


def _read_script(node: LexborNode, document: Document) -> None:
    attributes = node.attributes
    if source := attributes.get("src"):
        document.add_link(source, kind=_SCRIPT)
    elif (attributes.get("type") or "").strip().lower().startswith("application/ld+json"):
        source = node.text()
        try:
            data = json.loads(source, strict=False)  # sites often leave line breaks in strings
            document.json_ld.append(msgspec.json.encode(data).decode())
        except ValueError, RecursionError:  # its dates may still be read
            document.robots += [(name.lower(), day) for name, day in _JSON_DATE.findall(source)]


def _read_meta(node: LexborNode, document: Document) -> None:
    attributes = node.attributes
    if not (content := attributes.get("content")):
        return
    if (
        name := (
            attributes.get("name") or attributes.get("property") or attributes.get("itemprop") or ""
        )
        .strip()
        .lower()
    ):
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


_READERS: dict[int, Callable[[LexborNode, Document], None]] = {
    tag_id("title"): _read_title,
    tag_id("meta"): _read_meta,
    tag_id("link"): _read_link,
    tag_id("script"): _read_script,
    tag_id("embed"): _read_embedded,
    tag_id("object"): _read_embedded,
} | {
    tag_id(name): partial(_read_source, LinkKind(name, navigates="frame" in name))
    for name in ("frame", "iframe", "img", "source", "video", "audio")
}

"""The named fields that `extract.rules` pick from an HTML page."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
from lxml import etree
from selectolax.lexbor import LexborHTMLParser

from nutchpy.config.selectors import Field, compile_fields
from nutchpy.config.settings import MB, ExtractSettings
from nutchpy.document import Document, Page, squeeze
from nutchpy.parsing.markup import Markup, parse_markup
from nutchpy.parsing.outline import BLOCKS, ITEMS, tags_of
from nutchpy.parsing.tree import WHOLE_PAGE, markup_as_markdown
from nutchpy.urls.normalize import RejectedUrlError, resolve

_NOT_IN_XML = re.compile("[\0-\b\v\f\x0e-\x1f\ufffe\uffff]")
_MAX_CHARACTERS = 8 * MB  # of one field
_ADDRESSES = {"href", "src", "action", "poster", "data-src"}
_WORD_BREAKS = frozenset(tags_of(BLOCKS + ITEMS + b"t"))
_UNSEEN = {"script", "style", "template"}


def extract_fields(page: Page, settings: ExtractSettings, document: Document) -> None:
    """Of rules that name the same field, the first that matches the URL counts."""
    fields: dict[str, Field] = {}
    for rule in settings.rules:
        for field in compile_fields(rule.fields) if re.search(rule.url, page.url) else ():
            fields.setdefault(field.name, field)
    if not fields:
        return
    # Lexbor builds the tree that a browser would, and lxml is what speaks XPath.
    root = _as_lxml(parse_markup(page.body, page.content_type, page.url).tree.root)
    values: dict[str, object] = dict.fromkeys(fields)
    for name, field in fields.items():
        try:
            values[name] = _Picker(document.base_url).value(field, root)
        except etree.XPathError, OverflowError:
            document.failed_fields += 1
    document.fields = msgspec.json.encode(values).decode()


def _as_lxml(root: Any) -> Any:
    """Node by node, since lxml's own parser would move a <p> out of an <h1> or a <b>."""
    builder = etree.TreeBuilder(parser=etree.HTMLParser())
    waiting = [root]  # nodes, and the names of elements to end
    while waiting:
        if isinstance(node := waiting.pop(), str):
            builder.end(node)
        elif node.is_text_node:
            builder.data(_NOT_IN_XML.sub(" ", node.text_content))
        elif node.is_element_node:
            attributes = {
                _name(name): _NOT_IN_XML.sub(" ", value or "")
                for name, value in node.attributes.items()
            }
            builder.start(tag := _name(node.tag), attributes)
            waiting += [tag, *reversed(list(node.iter(include_text=True)))]
    return builder.close()


@lru_cache(maxsize=1024)
def _name(name: str) -> str:
    return re.sub(r"[^\w:.@-]", "_", name.lower())


class _Picker:
    def __init__(self, base_url: str) -> None:
        self._base_url = base_url
        self._room = _MAX_CHARACTERS

    def value(self, field: Field, element: Any) -> object:
        found = field.select(element)
        matches = found if isinstance(found, list) else [found]
        values = (value for item in matches if (value := self._of_match(field, item)) is not None)
        return list(values) if field.many else next(values, None)

    def _of_match(self, field: Field, match: Any) -> object:
        if isinstance(match, float | bool):  # as from count()
            return int(match) if isinstance(match, float) and match.is_integer() else match
        if not etree.iselement(match):
            return self._tidy(str(match), getattr(match, "attrname", None)) or None
        if field.fields:
            self._spend(100)
            return {inner.name: self.value(inner, match) for inner in field.fields}
        if field.format != "text":
            self._spend(len(formatted := self._formatted(match, field.format)))
            return formatted
        text = match.get(field.attribute) if field.attribute else _text_of(match)
        return None if text is None else self._tidy(text, field.attribute)

    def _formatted(self, element: Any, format: str) -> str:
        source: str = etree.tostring(element, method="html", encoding="unicode", with_tail=False)
        if format == "html":
            return source
        markup = Markup(self._base_url, "utf-8", LexborHTMLParser(source))
        return markup_as_markdown(markup, WHOLE_PAGE)

    def _tidy(self, text: str, attribute: str | None) -> str:
        self._spend(len(text) + 1)
        if attribute in _ADDRESSES:
            with suppress(RejectedUrlError):
                return resolve(text, self._base_url)
        return squeeze(text)

    def _spend(self, characters: int) -> None:
        self._room -= characters
        if self._room < 0:
            raise OverflowError


def _text_of(element: Any) -> str:
    """As a reader sees it: words part between blocks, and not at inline tags."""
    if not len(element):
        return element.text or ""
    pieces = []
    walk = etree.iterwalk(element, events=("start", "end"))
    for event, node in walk:
        if node.tag in _WORD_BREAKS:
            pieces.append(" ")
        if event != "start":
            pieces.append("" if node is element else node.tail or "")
        elif node.tag in _UNSEEN and node is not element:
            walk.skip_subtree()
        else:
            pieces.append(node.text or "")
    return "".join(pieces)

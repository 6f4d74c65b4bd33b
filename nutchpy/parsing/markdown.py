"""Writes Markdown. turbohtml does the writing, once a tree has been put into its plainest form."""

import html
import re

import turbohtml
from selectolax.lexbor import LexborNode
from turbohtml import Markdown

from nutchpy.document import visible
from nutchpy.parsing.outline import Outline
from nutchpy.parsing.text import code_of, part_neighbours, rows_of
from nutchpy.urls.normalize import RejectedUrlError, resolve

_STYLE = Markdown(
    tables=Markdown.Tables(cell_blocks="text"), document=Markdown.Document(line_break="backslash")
)
_LANGUAGE = re.compile(r"(?:\blang(?:uage)?-|\bhighlight-(?:source-)?|\bbrush: ?)([\w+#.-]{1,30})")
_NO_LANGUAGE = {"default", "none", "text", "plaintext"}
_SAFE_ADDRESSES = ("http://", "https://", "mailto:", "tel:", "ftp://")
_MOST_CELLS = 1_000_000
_CONTROLS = re.compile("[\0-\b\v-\x1f\x7f]")


def tree_as_markdown(outline: Outline, body: LexborNode, base_url: str) -> str:
    """The Markdown of what is left of a tree, which this uses up."""
    for place in outline.places(b"T"):
        end = outline.end_of(place)
        # A Markdown table cannot lay out a page or hold lines of code.
        if outline.is_layout_table(place, end) or b"C" in outline.kinds[place:end]:
            _unwrap_table(outline.nodes[place])
        else:
            _fill_out(outline.nodes[place])
    for node in outline.select(b"C"):
        _as_plain_code(node)
    for node in outline.select(b"a"):
        if not _make_absolute(node, "href", base_url) and "href" in node.attributes:
            del node.attrs["href"]
    for node in outline.select(b"i"):
        if not any(_make_absolute(node, "src", base_url, name) for name in ("data-src", "src")):
            node.decompose()
    for node in body.css(":is(h1, h2, h3, h4, h5, h6) a"):
        node.unwrap(delete_empty=True)
    part_neighbours(outline)
    markup = _CONTROLS.sub(" ", visible(body.inner_html or "").replace("&nbsp;", " "))
    return turbohtml.parse(markup).to_markdown(_STYLE)


def text_as_markdown(text: str) -> str:
    """Plain text, with whatever would pass for Markdown escaped."""
    paragraphs = (html.escape(part).replace("\n", "<br>") for part in text.split("\n\n"))
    markup = _CONTROLS.sub(" ", "<p>".join(["", *paragraphs]))
    return turbohtml.parse(markup).to_markdown().replace("  \n", "\n")


def _fill_out(table: LexborNode) -> None:
    """Give each row a cell for every column. turbohtml would leave any other table as HTML."""
    rows = list(rows_of(table))
    widths = [sum(columns for _, columns in cells) + bool(cells) for _, cells in rows]
    widest = max(widths, default=0)
    if len(rows) * widest > _MOST_CELLS:
        _unwrap_table(table)
        return
    for (row, cells), width in zip(rows, widths, strict=True):
        for number, (cell, columns) in enumerate(cells):
            for name in {"colspan", "rowspan"} & cell.attributes.keys():
                del cell.attrs[name]
            for _ in range(columns - 1 if number else columns):
                cell.insert_before(table.parser.create_node("td"), move=True)
        for _ in range(widest - width):
            row.insert_child(table.parser.create_node("td"), move=True)


def _unwrap_table(table: LexborNode) -> None:
    cells = [cell for group in table.iter() for row in group.iter() for cell in row.iter()]
    for cell in cells:
        block = table.parser.create_node("div")
        for child in list(cell.iter(include_text=True)):
            block.insert_child(child, move=True)
        table.insert_before(block, move=True)
    table.decompose(recursive=False)


def _as_plain_code(pre: LexborNode) -> None:
    """Highlighters name the language on the block, within it, or on a wrapper around it."""
    parent = pre.parent
    near = [pre.css_first("code"), pre, parent, parent.parent if parent else None]
    names = [_language_on(node) for node in near if node is not None]
    language = next((name for name in names if name and name not in _NO_LANGUAGE), "")
    plain = pre.parser.create_node("pre")
    plain.attrs["class"] = f"language-{language}" if language else ""
    plain.insert_child(code_of(pre))
    if parent is not None:
        pre.insert_before(plain, move=True)
        pre.decompose(recursive=False)


def _language_on(node: LexborNode) -> str | None:
    attributes = node.attributes
    named = attributes.get("data-lang") or attributes.get("data-language")
    match = _LANGUAGE.search(f"lang-{named}" if named else attributes.get("class") or "")
    return match[1].lower() if match else None


def _make_absolute(node: LexborNode, name: str, base_url: str, source: str | None = None) -> bool:
    """Returns whether the element has an address that is safe to keep, unlike a script."""
    if (reference := node.attributes.get(source or name)) is None:
        return False
    try:
        address = resolve(reference, base_url)
    except RejectedUrlError:
        return False
    node.attrs[name] = address
    return address.startswith(_SAFE_ADDRESSES)

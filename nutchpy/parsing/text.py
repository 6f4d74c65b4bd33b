"""The text of an HTML tree as a reader sees it: a line for each block, code as written, and table
rows with a tab between cells.

Marks are put into the tree as control characters, so that Lexbor gathers the text in one call and
white space can be collapsed around them.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import repeat

from selectolax.lexbor import LexborNode

from nutchpy.document import visible
from nutchpy.parsing.outline import BLOCKS, ITEMS, Outline

_BREAK, _CELL, _ROW, _TABLE, _TABLE_END = b"\x01", b"\x02", b"\x03", b"\x0e", b"\x0f"
_CODE = b"\x07"
_HAS_LINE_ELEMENTS = re.compile(rb"[bdf]")  # in the kinds of an outline
_KEPT_SPACES = bytes.maketrans(b" \n\t", b"\x04\x05\x06")
_RESTORED = bytes.maketrans(b"\x02\x04\x05\x06", b"\t \n\t")
_TO_SPACES = bytes.maketrans(b"\t\n\v\f\r\0", b"      ")
_DATA_TABLE = re.compile(rb"\x0e([^\x0e\x0f]*)\x0f")
_SPACES = re.compile(rb"  +")
_BLANK_LINES = re.compile(r"\n{3,}")
_WIDEST_SPAN = 50


# What is there only for screen readers, for the mouse, or as a second form of a formula.
_DOUBLES = """
    span:is(.sr-only, .visually-hidden, .screen-reader-text, .mw-editsection, .linenos, .lineno,
        .katex-html, .material-icons, .material-symbols-outlined, .viewcode-link),
    td:is(.linenos, .rouge-gutter, .gutter)"""
_PERMALINK_SIGNS = frozenset("¶ # § 🔗 ⚓ ↩ ↩︎ [edit] [source] \uf0c1".split())


def inline_shadow_roots(root: LexborNode) -> None:
    """Put what `<template shadowrootmode>` holds into the tree, with its slots filled."""
    for _ in range(8):
        for template in (templates := root.css("template[shadowrootmode]")):
            host, shadow = template.parent, root.parser.create_node("span")
            markup = template.html or ""
            shadow.inner_html = markup[markup.index(">") + 1 : -len("</template>")]
            template.decompose()
            assert host is not None
            light = [
                child for child in host.iter(include_text=True) if not child.is_empty_text_node
            ]
            for slot in shadow.css("slot"):
                _fill(slot, light)
            host.insert_child(shadow, move=True)
        if not templates:
            return


def _fill(slot: LexborNode, light: list[LexborNode]) -> None:
    name = slot.attributes.get("name")
    meant = [n for n in light if (n.attributes.get("slot") if n.is_element_node else None) == name]
    for node in meant:
        slot.insert_before(node, move=True)
    if meant:
        slot.decompose(recursive=False)


def remove_unseen(outline: Outline, body: LexborNode) -> None:
    """Remove what a browser with scripts does not show, but for a page that is all in noscript."""
    unseen = list(outline.select(b"muUoS"))
    deque(map(LexborNode.decompose, unseen, repeat(False)), maxlen=0)
    for node in outline.select(b"N"):
        length = len(node.text(skip_empty=True))
        if length < 300 or 2 * length < len(body.text(skip_empty=True)):
            node.decompose(recursive=False)
    for formula in outline.select(b"x"):
        formula.strip_tags(["annotation", "annotation-xml"])


def remove_doubles(body: LexborNode, links: Iterable[tuple[LexborNode, str]]) -> None:
    """Remove permalink signs, line numbers and the like. `links` has each link with its text."""
    for node, text in links:
        if len(text) < 9 and text.strip() in _PERMALINK_SIGNS:
            node.decompose(recursive=False)
    for node in body.css(_DOUBLES):
        node.decompose(recursive=False)


def readers_text(outline: Outline, body: LexborNode) -> str:
    """The text of what is left of a tree. This leaves marks in the tree."""
    for place in outline.places(b"C"):
        _keep_as_written(outline, place)
    for place in outline.places(b"T"):
        _mark_table(outline, place)
    part_neighbours(outline)
    deque(map(LexborNode.insert_before, outline.select(BLOCKS + ITEMS + b"t"), repeat(_BREAK)), 0)
    deque(map(LexborNode.insert_after, outline.select(BLOCKS), repeat(_BREAK)), 0)

    text = visible(body.text()).encode(errors="replace").translate(_TO_SPACES)
    if _TABLE in text:
        text = _DATA_TABLE.sub(_as_rows, text).translate(None, _TABLE + _TABLE_END + _ROW)
    lines = list(filter(None, map(bytes.strip, text.split(_BREAK))))
    del text  # each copy of a huge page counts
    text = b"\n".join(lines)
    del lines
    text = _SPACES.sub(b" ", text).translate(_RESTORED, _CODE)
    return text.decode()


def heading_text(heading: LexborNode) -> str:
    for node in heading.iter():
        if node.tag in ("br", "div", "p"):
            node.insert_before(b" ")
    return heading.text()


def part_neighbours(outline: Outline) -> None:
    """Put a space between links that touch, and for an image between two words."""
    for node in outline.select(b"a"):
        before = node.prev
        if before is not None and before.tag_id == node.tag_id:
            node.insert_before(b" ")
    deque(map(LexborNode.insert_before, outline.select(b"i"), repeat(b" ")), 0)


def code_of(pre: LexborNode) -> str:
    """A block of code, whose lines some highlighters make of elements and not of line breaks."""
    for node in pre.css("br, div, button"):
        if node.tag == "button":
            node.decompose(recursive=False)
        elif node.tag == "br" or not (node.css_first("br, div > div") or _ends_line(node)):
            node.insert_after("\n")
    return pre.text().replace("\xa0", " ").strip("\n").rstrip()


def _ends_line(node: LexborNode) -> bool:
    after = node.next
    return node.text().endswith("\n") or (after is not None and after.text().startswith("\n"))


def _keep_as_written(outline: Outline, place: int) -> None:
    if outline.kinds[place] != ord("C"):  # it lies within another
        return
    pre = outline.nodes[place]
    end = outline.end_of(place)
    code = code_of(pre) if _HAS_LINE_ELEMENTS.search(outline.kinds, place, end) else pre.text()
    kept = code.replace("\xa0", " ").strip("\n").rstrip().encode(errors="replace")
    if pre.parent is not None:
        pre.insert_before(_BREAK + _CODE + kept.translate(_KEPT_SPACES) + _CODE + _BREAK)
    outline.remove(place, end)


def _mark_table(outline: Outline, place: int) -> None:
    """Mark the rows and cells of a table of data. A cell that spans others leaves them empty."""
    table = outline.nodes[place]
    if outline.kinds[place] != ord("T"):  # it lies within another
        return
    end = outline.end_of(place)
    if outline.is_layout_table(place, end):
        return
    table.insert_before(_TABLE)
    table.insert_after(_TABLE_END)
    for row, cells in rows_of(table):
        row.insert_before(_ROW)
        for cell, columns in cells:
            cell.insert_before(_CELL * columns)
    outline.kinds[place:end] = outline.kinds[place:end].replace(b"T", b"d")


def rows_of(table: LexborNode) -> Iterator[tuple[LexborNode, list[tuple[LexborNode, int]]]]:
    """Each row with its cells, and how many columns each cell starts after the one before it."""
    covered: dict[int, int] = {}  # for how many more rows each column is taken from above
    for row in (row for group in table.iter() for row in group.iter() if row.tag == "tr"):
        cells = []
        column = previous = 0
        for cell in row.iter():
            while covered.get(column):
                column += 1
            cells.append((cell, column - previous))
            previous, attributes = column, cell.attributes
            width = _span(attributes.get("colspan"))
            if "rowspan" in attributes:
                height = _span(attributes["rowspan"])
                covered |= dict.fromkeys(range(column, column + width), height)
            column += width
        yield row, cells
        covered = {column: rows - 1 for column, rows in covered.items() if rows > 1}


def _span(value: str | None) -> int:
    return min(max(int(value[:4]), 1), _WIDEST_SPAN) if value and value.isdecimal() else 1


def _as_rows(table: re.Match[bytes]) -> bytes:
    rows = table[1].replace(_BREAK, b" ").split(_ROW)
    lines = (_CELL.join(map(bytes.strip, row.split(_CELL))) for row in rows)
    filled = _BREAK.join(line for line in lines if line.strip(_CELL))
    return _BREAK + filled.replace(_CODE, _BREAK) + _BREAK


def tidy_lines(text: str) -> str:
    """Tidy text that has its own lines, such as a PDF's or a plug-in's."""
    text = visible(text).replace("\0", " ").encode(errors="replace").decode()
    return _BLANK_LINES.sub("\n\n", "\n".join(map(str.rstrip, text.splitlines()))).strip("\n")

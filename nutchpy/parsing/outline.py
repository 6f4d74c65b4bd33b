"""A page's elements in document order, with one letter for the kind of each.

The tree is walked once. After that, finding elements or counting those within another is a search
in a short string of bytes.
"""

from collections.abc import Iterator
from functools import cache, cached_property
from itertools import compress, repeat

from selectolax.lexbor import LexborHTMLParser, LexborNode

# Any other element that HTML knows is inline, and has a dot. One that a site made up has a ?.
_TAGS_BY_KIND = {
    "a": "a area",
    "b": "br",
    "c": "code kbd samp var tt",
    "C": "pre listing xmp",
    "d": "div section header form center fieldset details dialog figure address hgroup search",
    "D": "dt",
    "e": "dd figcaption caption summary legend hr",
    "f": "button",
    "F": "input",
    "g": "label textarea",
    "h": "h2 h3 h4 h5 h6",
    "H": "h1",
    "i": "img",
    "l": "li",
    "L": "ul ol menu",
    "m": "meta link base title script",
    "M": "main",
    "n": "nav aside footer",
    "N": "noscript",
    "o": "frame iframe embed source video audio object",
    "p": "p",
    "q": "blockquote dl",
    "r": "tr",
    "R": "article",
    "s": "span",
    "S": "svg",
    "t": "td th",
    "T": "table",
    "U": "template",
    "u": "style noembed noframes select datalist canvas rp annotation-xml",
    "w": "time",
    "x": "math",
    "y": "tbody thead tfoot",
}
BLOCKS = b"CdfghHLMnNpqRT"
ITEMS = b"bDelr"  # empty, or ended by the next item or by their list
_BLANK = LexborHTMLParser("")
_FIRST_MADE_UP_ID = 256


def tags_of(kinds: bytes) -> list[str]:
    return [tag for kind in kinds.decode() for tag in _TAGS_BY_KIND[kind].split()]


def tag_id(name: str) -> int:
    return _BLANK.create_node(name).tag_id


_KINDS = dict.fromkeys(range(_FIRST_MADE_UP_ID), ord(".")) | {
    tag_id(tag): ord(kind) for kind, tags in _TAGS_BY_KIND.items() for tag in tags.split()
}
_REMOVED = b" "


class Outline:
    def __init__(self, root: LexborNode) -> None:
        self.nodes = list(root.traverse())
        ids = [node.tag_id for node in self.nodes]
        self.kinds = bytearray(map(_KINDS.get, ids, repeat(ord("?"))))

    def select(self, kinds: bytes) -> Iterator[LexborNode]:
        """The elements of these kinds that have not been removed."""
        return compress(self.nodes, self.kinds.translate(_mask(kinds)))

    def places(self, kinds: bytes) -> Iterator[int]:
        """Where those elements stand in `nodes`."""
        return compress(range(len(self.nodes)), self.kinds.translate(_mask(kinds)))

    def place_of(self, node: LexborNode, start: int = 0) -> int:
        """Where an element stands. It is quick to find if it comes soon after `start`."""
        return self._addresses.index(node.mem_id, start)

    def places_of(self, nodes: list[LexborNode], start: int = 0) -> list[int]:
        """The same for several elements that are in document order."""
        find = self._addresses.index
        return [start := find(node.mem_id, start) for node in nodes]

    @cached_property
    def _addresses(self) -> list[int]:
        return [node.mem_id for node in self.nodes]

    def end_of(self, place: int) -> int:
        """The place that follows the last element within this one."""
        node = self.nodes[place]
        while True:
            child = node.last_child
            while child is not None and not child.is_element_node:
                child = child.prev
            if child is None:
                return self.place_of(node, place) + 1
            node = child

    def remove(self, start: int, end: int) -> None:
        """Take the element at `start` out of the tree, with those within it up to `end`."""
        self.nodes[start].decompose(recursive=False)
        self.kinds[start:end] = _REMOVED * (end - start)

    def remove_all(self, nodes: list[LexborNode]) -> None:
        """Remove these elements, which are in document order."""
        for place in self.places_of(nodes):
            if self.kinds[place] != _REMOVED[0]:
                self.remove(place, self.end_of(place))

    def keep_only(self, kept: list[LexborNode], body: LexborNode) -> None:
        """Remove everything from the body but these elements, which are in document order."""
        kinds = bytearray(_REMOVED * len(self.kinds))
        holder = body.parser.create_node("div")
        for place in self.places_of(kept):
            if kinds[place] == _REMOVED[0] != self.kinds[place]:  # not within an earlier one
                end = self.end_of(place)
                kinds[place:end] = self.kinds[place:end]
                block = body.parser.create_node("div")
                block.insert_child(self.nodes[place], move=True)
                block.insert_child(" ")
                holder.insert_child(block, move=True)
        for node in list(body.iter(include_text=True)):
            node.decompose(recursive=False)
        body.insert_child(holder, move=True)
        self.kinds[:] = kinds

    def is_layout_table(self, start: int, end: int) -> bool:
        """Whether a table only arranges a page, and does not hold rows of data."""
        count = self.kinds.count
        cells, role = count(b"t", start, end), self.nodes[start].attributes.get("role")
        if role:
            return role in ("presentation", "none")
        return (
            cells <= count(b"r", start, end)
            or count(b"H", start, end) > 0
            or (
                count(b"T", start, end) > 1
                and count(b"r", start, end) < 4 * count(b"T", start, end)
            )
            or (cells < 10 and count(b"p", start, end) + count(b"l", start, end) > 4 * cells)
        )


@cache
def _mask(kinds: bytes) -> bytes:
    return bytes(code in kinds for code in range(256))

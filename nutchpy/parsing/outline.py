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
    "f": "button label textarea",
    "F": "input",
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
BLOCKS = b"CdfhHLMnNpqRT"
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

    @cached_property
    def place_of(self) -> dict[int, int]:
        """Where each element stands, by its `mem_id`."""
        return {node.mem_id: place for place, node in enumerate(self.nodes)}

    def end_of(self, node: LexborNode) -> int:
        """The place that follows the last element within this one."""
        while True:
            child = node.last_child
            while child is not None and not child.is_element_node:
                child = child.prev
            if child is None:
                return self.place_of[node.mem_id] + 1
            node = child

    def remove(self, start: int, end: int) -> None:
        """Take the element at `start` out of the tree, with those within it up to `end`."""
        self.nodes[start].decompose(recursive=False)
        self.kinds[start:end] = _REMOVED * (end - start)

    def has(self, node: LexborNode) -> bool:
        return self.kinds[self.place_of[node.mem_id]] != _REMOVED[0]

    def remove_node(self, node: LexborNode) -> None:
        if self.has(node):
            self.remove(self.place_of[node.mem_id], self.end_of(node))

    def keep_only(self, kept: list[LexborNode], body: LexborNode) -> None:
        """Remove everything from the body but these elements, which are in document order."""
        kinds = bytearray(_REMOVED * len(self.kinds))
        spans = [(self.place_of[node.mem_id], self.end_of(node)) for node in kept]
        others = list(body.iter(include_text=True))
        for node, (start, end) in zip(kept, spans, strict=True):
            if kinds[start : start + 1] == _REMOVED:  # or else it lies within an earlier one
                kinds[start:end] = self.kinds[start:end]
                wrapper = body.parser.create_node("div")
                wrapper.insert_child("\n")
                wrapper.insert_child(node, move=True)
                body.insert_child(wrapper, move=True)
        kept_ids = {node.mem_id for node in kept}
        for node in others:
            if node.mem_id not in kept_ids:
                node.decompose(recursive=False)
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

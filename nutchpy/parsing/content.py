"""Finds a page's main content, by removing the parts that a reader did not come for.

A small model gives the odds that a part is clutter, from its shape, its place and its names. A part
that is likely clutter goes, one that is surely content stays whole, and any other is looked into.
`python -m benchmarks.train_content` fits the model.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate, islice
from operator import sub
from pathlib import Path

import msgspec
from selectolax.lexbor import LexborNode

from nutchpy.parsing.forest import Forest, Trees
from nutchpy.parsing.outline import Outline

MODEL_FILE = Path(__file__).with_name("content_model.json")
FEATURES = 42

# Log odds of clutter. A part with parts of its own must be likelier, since those are judged too.
_DROP_ABOVE, _DROP_WHOLE_ABOVE = 0.6, 1.5
_WORTH_DIVIDING = 0.01  # the share of the page that is likely to be clutter within a part
_SMALL_PAGE = 500  # characters; the model has seen next to none
_SMALL_PART = 200  # characters; one is judged as a whole
_SHORTEST_PART = 12
_DEEPEST = 24
_MANY_CELLS = 60
_LONGEST_BUTTON = 25
_MOST_JUDGED = 400

_CONTAINERS = frozenset(b"dLMnNRT?sa")
_TABLE_PARTS = frozenset(b"rty")
_WRAPPED = b"dLMnRT"
_NAVIGATION = "nav, aside, footer, [role=navigation]"
_CONTROLS = "[role], dialog, button, a:is(.btn, .button), nav, footer"
_POP_UPS = {"dialog", "alertdialog", "tooltip", "navigation", "toolbar", "menu", "search"}
_LANDMARKS = frozenset(b"MR")
_WORD = re.compile(r"[A-Z]?[a-z]{2,}")


@dataclass(slots=True)
class Part:
    """An element that may be removed. Wrappers that hold nothing else count as the same part."""

    node: LexborNode  # the innermost of those
    inner: int  # its place in the outline
    start: int
    end: int
    length: int  # of its text
    sentences: int
    offset: int = 0  # of its text in the page's
    depth: int = 0
    landmarks: int = 0  # how many main or article elements it is or lies in
    linked: float = 0  # the share of its text that is in links
    tag: str = ""
    names: str = ""  # its classes, ids and roles
    lineage: tuple[float, float, float] = (0, 0, 0)  # the extremes of its own and all outer names


class Weights(msgspec.Struct):
    """What the model file holds. `names` has the log odds of clutter for each word and tag."""

    names: dict[str, float]
    trees: Trees


class Names:
    def __init__(self, weights: dict[str, float]) -> None:
        self._weights = weights
        self._extremes = lru_cache(maxsize=4096)(self._weigh)

    def features(self, part: Part, parent: Part) -> list[float]:
        """How much its names and those around it speak for clutter. This sets its `lineage`."""
        low, high, total = self._extremes(part.names)
        lowest, highest, _ = parent.lineage
        part.lineage = (min(low, lowest), max(high, highest), total)
        return [self._weights.get(part.tag, 0), low, high, total, *parent.lineage]

    def _weigh(self, names: str) -> tuple[float, float, float]:
        found = [self._weights[word] for word in words_in(names) if word in self._weights] or [0]
        return min(found), max(found), round(sum(found), 2)


def words_in(names: str) -> set[str]:
    return set(map(str.lower, _WORD.findall(names[:300])))


class Model:
    def __init__(self, weights: Weights) -> None:
        self.names = Names(weights.names)
        self.forest = Forest(weights.trees, FEATURES)


@cache
def stored_model() -> Model:
    return Model(msgspec.json.decode(MODEL_FILE.read_bytes(), type=Weights))


class Layout:
    """Measures the parts of one page. `anchors` has the text of each link, in document order."""

    def __init__(self, outline: Outline, body: LexborNode, anchors: Sequence[str]) -> None:
        self._outline = outline
        self._kinds = kinds = outline.kinds
        self._link_lengths = list(accumulate(map(len, map(str.strip, anchors)), initial=0))
        text, place = body.text(skip_empty=True), outline.place_of(body)
        self.body = Part(body, place, place, len(kinds), len(text), _count_sentences(text))
        self.body.linked = self._link_lengths[-1] / (len(text) + 1)
        self._title = kinds.find(b"H")
        self._page = [
            len(text),
            len(text) / (self.body.sentences + 1),
            self.body.linked,
            len(text) / (kinds.count(b"i") + 1),
            kinds.count(b"M"),
            kinds.count(b"R"),
        ]

    def parts_of(self, parent: Part) -> Iterator[tuple[Part, list[float]]]:
        """The parts just within another, each with the features of its shape and place."""
        children = list(parent.node.iter())
        if not children:
            return
        starts = self._outline.places_of(children, parent.inner)
        ends = [*starts[1:], parent.end]
        # The largest child has what the others leave, which spares reading it at every depth.
        sizes = list(map(sub, ends, starts, strict=True))
        largest = sizes.index(max(sizes))
        texts = [child.text(skip_empty=True) for child in children[:largest]]
        texts.append(parent.node.text(deep=False, skip_empty=True))
        texts += [child.text(skip_empty=True) for child in children[largest + 1 :]]
        lengths = list(map(len, texts))
        lengths[largest] = parent.length - sum(lengths)
        longest = max(lengths)
        longest_start, offset = starts[lengths.index(longest)], parent.offset
        for number, length in enumerate(lengths):
            start, end = starts[number], ends[number]
            if length >= _SHORTEST_PART and self._is_part(start, end, parent):
                if number == largest:
                    sentences = parent.sentences - _count_sentences("".join(texts))
                else:
                    sentences = _count_sentences(texts[number])
                part = Part(children[number], start, start, end, length, sentences, offset)
                part.depth, part.landmarks = parent.depth + 1, parent.landmarks
                self._enter_wrappers(part)
                in_parent = [
                    length / parent.length,
                    longest / parent.length,
                    start - longest_start,
                    len(children),
                    sizes.count(end - start),
                    parent.linked,
                    parent.length / self.body.length,
                    parent.sentences / (self.body.sentences + 1),
                ]
                yield part, self._measure(part) + in_parent + self._page
            offset += length

    def can_divide(self, part: Part) -> bool:
        if part.length <= _SMALL_PART or part.depth >= _DEEPEST:
            return False
        if self._kinds[part.inner] == ord("T"):
            return self._outline.is_layout_table(part.inner, part.end)
        return self._has_blocks(part.inner, part.end)

    def must_stay(self, part: Part) -> bool:
        """Code, a manual's entries and large tables of data are never taken for clutter."""
        count = self._kinds[part.start : part.end].count
        return (
            count(b"C") > 0
            or (count(b"t") >= _MANY_CELLS and part.linked < 0.6)
            or (count(b"D") > 0 and part.node.css_first("dt[id]") is not None)
        )

    def _has_blocks(self, start: int, end: int) -> bool:
        return _BLOCK.search(self._kinds, start + 1, end) is not None

    def _is_part(self, start: int, end: int, parent: Part) -> bool:
        kind = self._kinds[start]
        if kind in b"sa?":  # these are often within a sentence
            return parent.depth == 0 or self._has_blocks(start, end)
        return (
            kind in _CONTAINERS or kind in _TABLE_PARTS or (kind == ord("p") and not parent.depth)
        )

    def _enter_wrappers(self, part: Part) -> None:
        node, place, names = part.node, part.start, []
        while True:
            attributes, kind = node.attributes, self._kinds[place]
            names += [attributes.get("class"), attributes.get("id"), attributes.get("role")]
            if kind in _LANDMARKS or names[-1] == "main":
                part.landmarks += 1
            if "hidden" in attributes or attributes.get("aria-hidden") == "true":
                names.append("hidden")
            if not part.tag or (part.tag == "<div" or kind != ord("d")):
                part.tag = f"<{node.tag}"
            if kind == ord("T") or self._kinds[place + 1 : place + 2] not in _WRAPPED:
                break
            children = node.iter()
            child = next(children, None)
            if child is None or next(children, None) or node.text(deep=False, strip=True):
                break
            node, place = child, self._outline.place_of(child, place)
        part.node, part.inner, part.names = node, place, " ".join(filter(None, names))

    def _measure(self, part: Part) -> list[float]:
        start, end, length, total = part.start, part.end, part.length, self.body.length
        count = self._kinds[start:end].count
        first, links = self._kinds.count(b"a", 0, start), count(b"a")
        part.linked = (self._link_lengths[first + links] - self._link_lengths[first]) / length
        after_title = 0 if start <= self._title < end else (start - self._title) / len(self._kinds)
        return [
            length,
            length / total,
            part.offset / total,
            (total - part.offset - length) / total,
            after_title if self._title >= 0 else -2,
            part.depth,
            part.landmarks,
            part.linked,
            links,
            length / (end - start),
            part.sentences / length,
            part.sentences / (self.body.sentences + 1),
            count(b"p"),
            count(b"l"),
            count(b"h"),
            count(b"H"),
            count(b"i"),
            count(b"f") + count(b"F") + count(b"g"),
            count(b"c") + count(b"D"),
            count(b"M") + count(b"R"),
            count(b"t"),
        ]


_BLOCK = re.compile(rb"[dLMnRTt]")


def _count_sentences(text: str) -> int:
    marks = text.count(".") + text.count(",")
    return marks if text.isascii() else marks + text.count("。") + text.count("，")


def remove_clutter(
    outline: Outline, body: LexborNode, anchors: Sequence[str], model: Model | None = None
) -> None:
    """Leave the main content in a tree. `anchors` has the text of each link, in document order."""
    layout = Layout(outline, body, anchors)
    left = layout.body.length
    clutter = _find_clutter(layout, model or stored_model()) if left > _SMALL_PAGE else []
    dropped = sum(part.length for part in clutter)
    if left > _SMALL_PAGE and left - dropped > _SMALL_PART:
        _remove_parts(outline, clutter)
        _remove_controls(body, left - dropped)
        return
    # With so little to go by, only what the page itself calls navigation goes.
    marked = body.css(f":is({_NAVIGATION}):not(:is({_NAVIGATION}) *)")
    if sum(len(node.text(skip_empty=True)) for node in marked) < left:
        outline.remove_all(marked)


def _remove_parts(outline: Outline, parts: list[Part]) -> None:
    """The page's main heading stays, even if it stood among a byline and buttons."""
    places = islice(outline.places(b"H"), 5)
    # A site's logo is often an h1 too, and is a link.
    title = next((at for at in places if b"a" not in outline.kinds[at - 1 : at + 2]), -1)
    for part in parts:
        if part.start < title < part.end:
            outline.nodes[part.start].insert_before(outline.nodes[title], move=True)
            outline.remove(part.start, part.end)
            outline.kinds[title] = ord("H")
        else:
            outline.remove(part.start, part.end)


def _remove_controls(body: LexborNode, length: int) -> None:
    """Remove the buttons, pop-ups and scraps of navigation that are too many to be judged."""
    for node in body.css(_CONTROLS):
        attributes = node.attributes
        if attributes.get("role", node.tag) in _POP_UPS:
            size = len(node.text(skip_empty=True))
            if length - size > _SMALL_PAGE and not node.css_first("pre, h1"):
                node.decompose(recursive=False)
                length -= size
        elif node.tag in ("nav", "footer"):
            if len(node.text(strip=True)) < _SHORTEST_PART:
                node.decompose(recursive=False)
        elif node.tag in ("a", "button") or attributes.get("role") == "button":
            is_label = "aria-expanded" in attributes or "aria-controls" in attributes
            text = node.text(strip=True)
            if len(text) < _LONGEST_BUTTON and not (is_label or text.endswith("?")):
                node.decompose(recursive=False)


def _find_clutter(layout: Layout, model: Model) -> list[Part]:
    clutter, waiting, judged = [], [layout.body], 0
    for parent in waiting:
        for part, shape in layout.parts_of(parent):
            odds = model.forest.score(shape + model.names.features(part, parent))
            may_go = odds > _DROP_ABOVE and not layout.must_stay(part)
            likely_clutter = part.length / layout.body.length / (1 + math.exp(-odds))
            if may_go and odds > _DROP_WHOLE_ABOVE:
                clutter.append(part)
            elif likely_clutter > _WORTH_DIVIDING and layout.can_divide(part):
                waiting.append(part)
            elif may_go:
                clutter.append(part)
            if (judged := judged + 1) == _MOST_JUDGED:
                return clutter
    return clutter

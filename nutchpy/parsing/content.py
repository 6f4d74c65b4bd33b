"""Finds a page's main content, by removing the parts that a reader did not come for.

A small model gives the odds that a part is clutter, from its shape, its place and its names. A part
that is likely clutter goes, one that is surely content stays whole, and any other is looked into.
`python -m benchmarks.train_content` fits the model.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate
from pathlib import Path

import msgspec
from selectolax.lexbor import LexborNode

from nutchpy.parsing.forest import Forest, Trees
from nutchpy.parsing.outline import Outline

MODEL_FILE = Path(__file__).with_name("content_model.json")
FEATURES = 36

# Log odds of clutter. A part with parts of its own must be likelier, since those are judged too.
_DROP_ABOVE, _DROP_WHOLE_ABOVE = 0.3, 1.8
_WORTH_DIVIDING = 0.01
_SMALL_PAGE = 500  # characters; the model has seen next to none
_SMALL_PART = 200  # characters; one is judged as a whole
_SHORTEST_PART = 12
_DEEPEST = 24
_MOST_JUDGED = 400

_CONTAINERS = frozenset(b"dLMnNRT?sa")
_TABLE_PARTS = frozenset(b"rty")
_LANDMARKS = frozenset(b"MR")
_WORD = re.compile(r"[A-Z]?[a-z]{2,}")


@dataclass(slots=True)
class Part:
    """An element that may be removed. Wrappers that hold nothing else count as the same part."""

    node: LexborNode  # the innermost of those
    start: int
    end: int
    length: int  # of its text
    offset: int = 0  # of its text in the page's
    depth: int = 0
    landmarks: int = 0  # how many main or article elements it is or lies in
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
        self._link_places = list(outline.places(b"a"))
        self._link_lengths = list(accumulate(map(len, map(str.strip, anchors)), initial=0))
        text = body.text(skip_empty=True)
        self.body = Part(body, outline.place_of[body.mem_id], len(kinds), len(text))
        self._sentences = _count_sentences(text) + 1
        self._title = kinds.find(b"H")
        self._page = [len(text), len(text) / self._sentences, kinds.count(b"M"), kinds.count(b"R")]

    def parts_of(self, parent: Part) -> Iterator[tuple[Part, list[float]]]:
        """The parts just within another, each with the features of its shape and place."""
        place_of = self._outline.place_of
        children = list(parent.node.iter())
        places = [place_of[child.mem_id] for child in children]
        if not children:
            return
        texts = [child.text(skip_empty=True) for child in children]
        longest = max(texts, key=len)
        longest_place, offset = places[texts.index(longest)], parent.offset
        for child, start, end, text in zip(
            children, places, [*places[1:], parent.end], texts, strict=True
        ):
            if len(text) >= _SHORTEST_PART and self._is_part(start, end, parent):
                part = Part(
                    child, start, end, len(text), offset, parent.depth + 1, parent.landmarks
                )
                self._enter_wrappers(part)
                among_siblings = [
                    len(text) / parent.length,
                    len(longest) / parent.length,
                    start - longest_place,
                    len(children),
                ]
                yield part, self._measure(part, text) + among_siblings + self._page
            offset += len(text)

    def can_divide(self, part: Part) -> bool:
        place = self._outline.place_of[part.node.mem_id]
        if self._kinds[place] == ord("T") and not self._outline.is_layout_table(place, part.end):
            return False
        return (
            part.length > _SMALL_PART
            and part.depth < _DEEPEST
            and self._has_blocks(place, part.end)
        )

    def has_code(self, part: Part) -> bool:
        return self._kinds.find(b"C", part.start, part.end) >= 0

    def _has_blocks(self, start: int, end: int) -> bool:
        return _BLOCK.search(self._kinds, start + 1, end) is not None

    def _is_part(self, start: int, end: int, parent: Part) -> bool:
        kind = self._kinds[start]
        if kind in b"sa?":  # these are often within a sentence
            return parent.depth == 0 or self._has_blocks(start, end)
        return kind in _CONTAINERS or kind in _TABLE_PARTS

    def _enter_wrappers(self, part: Part) -> None:
        place, names = part.start, []
        while True:
            attributes, kind = part.node.attributes, self._kinds[place]
            names += [attributes.get("class"), attributes.get("id"), attributes.get("role")]
            if "hidden" in attributes or attributes.get("aria-hidden") == "true":
                names.append("hidden")
            if kind != ord("d") or not part.tag or part.tag == "<div":
                part.tag = f"<{part.node.tag}"
            if kind in _LANDMARKS or names[-1] == "main":
                part.landmarks += 1
            children = part.node.iter()
            child = next(children, None)
            if child is None or kind == ord("T") or next(children, None) is not None:
                break
            place = self._outline.place_of[child.mem_id]
            if self._kinds[place] not in b"dLMnRT" or part.node.text(deep=False, strip=True):
                break
            part.node = child
        part.names = " ".join(filter(None, names))

    def _measure(self, part: Part, text: str) -> list[float]:
        start, end, length, total = part.start, part.end, part.length, self.body.length
        count = self._kinds[start:end].count
        first, last = bisect_left(self._link_places, start), bisect_left(self._link_places, end)
        linked = self._link_lengths[last] - self._link_lengths[first]
        sentences = _count_sentences(text)
        after_title = 0 if start <= self._title < end else (start - self._title) / len(self._kinds)
        return [
            length,
            length / total,
            part.offset / total,
            (total - part.offset - length) / total,
            after_title if self._title >= 0 else -2,
            part.depth,
            part.landmarks,
            linked / length,
            last - first,
            length / (end - start),
            sentences / length,
            sentences / self._sentences,
            count(b"p"),
            count(b"l"),
            count(b"h"),
            count(b"H"),
            count(b"i"),
            count(b"f") + count(b"F"),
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
    layout = Layout(outline, body, anchors)
    total = layout.body.length
    clutter = _find_clutter(layout, model or stored_model()) if total > _SMALL_PAGE else None
    if clutter is not None and total - sum(part.length for part in clutter) > _SMALL_PART:
        for part in clutter:
            outline.remove(part.start, part.end)
        return
    # With so little to go by, only what the page itself calls navigation goes.
    marked = body.css("nav, aside, footer, [role=navigation]")
    outermost = [node for node in marked if not _lies_within(node, marked)]
    if sum(len(node.text(skip_empty=True)) for node in outermost) < total:
        for node in outermost:
            outline.remove_node(node)


def _lies_within(node: LexborNode, others: list[LexborNode]) -> bool:
    ids = {other.mem_id for other in others[:100]}
    while (parent := node.parent) is not None:
        if parent.mem_id in ids:
            return True
        node = parent
    return False


def _find_clutter(layout: Layout, model: Model) -> list[Part]:
    clutter, waiting, judged = [], [layout.body], 0
    for parent in waiting:
        for part, shape in layout.parts_of(parent):
            odds = model.forest.score(shape + model.names.features(part, parent))
            can_divide = layout.can_divide(part)
            threshold = _DROP_WHOLE_ABOVE if can_divide else _DROP_ABOVE
            if odds > threshold and not layout.has_code(part):
                clutter.append(part)
            elif can_divide:
                # How much of the page is likely to be clutter that lies within this part.
                if part.length / layout.body.length / (1 + math.exp(-odds)) > _WORTH_DIVIDING:
                    waiting.append(part)
                elif odds > _DROP_ABOVE and not layout.has_code(part):
                    clutter.append(part)
            if (judged := judged + 1) == _MOST_JUDGED:
                return clutter
    return clutter

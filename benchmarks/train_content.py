"""Fits the model that finds a page's main content, and writes it into the package.

    NUTCHPY_CORPUS_DIR=corpora python -m benchmarks.train_content

It learns from the real pages and from a sample of Debian's manuals. `python -m benchmarks text`
judges the method by cross-validation. With a new model, raise `_TEXT_VERSION` in
nutchpy/parsing/page.py.
"""

import math
import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import accumulate

import msgspec
import numpy as np
from selectolax.lexbor import LexborHTMLParser
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks import corpus, manuals
from nutchpy.parsing import content
from nutchpy.parsing.content import Layout, Names, Part, Weights
from nutchpy.parsing.forest import Trees
from nutchpy.parsing.outline import Outline
from nutchpy.parsing.text import remove_unseen

TREES, LEAVES, LEARNING_RATE = 70, 24, 0.17
FEWEST_SITES = 6  # that must use a word in their names for it to be kept
SHINGLE = 4
MANUAL_PAGES = 40  # of each
MANUALS = {
    manuals.PYTHON: "div[role=main]",
    manuals.POSTGRESQL: "body > div:not(.navheader, .navfooter)",
    manuals.HANDBOOK / "de-DE": "body > div:not(#banner)",
    manuals.HANDBOOK / "ja-JP": "body > div:not(#banner)",
}


@dataclass
class Example:
    part: Part
    parent: Part
    shape: list[float]
    good: float  # its words that are in the reference, and the others, as shares of that
    clutter: float


def manual_pages() -> list[dict]:
    pages = []
    for folder, selector in MANUALS.items():
        files = sorted(manuals.require(folder, manuals.PACKAGES).rglob("*.html"))
        for path in random.Random(0).sample(files, MANUAL_PAGES):
            nodes = LexborHTMLParser(markup := path.read_bytes()).css(selector)
            text = " ".join(node.text(separator=" ") for node in nodes)
            pages.append({"url": "http://manuals.test/", "html": markup, "main_content": text})
    return pages


def examples_of(page: dict) -> list[Example]:
    """Every part that could be reached, outer ones first."""
    tree = LexborHTMLParser(page["html"])
    if tree.body is None:
        return []
    outline = Outline(tree.root)
    remove_unseen(outline, tree.body)
    anchors = [node.text() for node in outline.select(b"a")]
    layout = Layout(outline, tree.body, anchors)
    reference = corpus.words(page["main_content"])
    first_word, good_before = _label_words(tree.body, reference)
    examples, waiting = [], [layout.body]
    for parent in waiting:
        for part, shape in layout.parts_of(parent):
            start = first_word[part.node.mem_id]
            end = start + len(corpus.words(part.node.text(separator=" ")))
            good = min(good_before[end] - good_before[start], end - start)
            scale = len(reference) + 50
            examples.append(
                Example(part, parent, shape, good / scale, (end - start - good) / scale)
            )
            # What lies within plain clutter is never judged, so it would only mislead.
            is_reached = good > 0.02 * (end - start) or part.length > 0.15 * layout.body.length
            if is_reached and layout.can_divide(part):
                waiting.append(part)
    for part in [*waiting, *(example.part for example in examples)]:
        part.node = None  # which frees the tree
    return examples if good_before[-1] > 0.5 * len(reference) else []


def _label_words(body, reference: list[str]) -> tuple[dict[int, int], list[float]]:
    """Where each element's words start, and how many before each place are in the reference."""
    words, first_word = [], {}
    for node in body.traverse(include_text=True):
        first_word[node.mem_id] = len(words)
        if node.is_text_node:
            words += corpus.words(node.text_content)
    shingles = _shingles(words)
    wanted, found = Counter(_shingles(reference)), Counter(shingles)
    worth = [0.0] * (len(words) + SHINGLE)
    for at, shingle in enumerate(shingles):
        if share := min(wanted[shingle] / found[shingle], 1):  # a repeat is worth less
            worth[at : at + SHINGLE] = [max(old, share) for old in worth[at : at + SHINGLE]]
    return first_word, list(accumulate(worth, initial=0))


def _shingles(words: list[str]) -> list[tuple[str, ...]]:
    return [tuple(words[at : at + SHINGLE]) for at in range(len(words) - SHINGLE + 1)]


def weigh_names(pages: list[tuple[dict, list[Example]]]) -> dict[str, float]:
    """Each site has one vote on each word, so that no site's own habits are learned."""
    shares = defaultdict(lambda: defaultdict(list))
    for page, examples in pages:
        site = corpus.site_of(page)
        for example in examples:
            if total := example.good + example.clutter:
                for word in {example.part.tag, *content.words_in(example.part.names)}:
                    shares[word][site].append(example.clutter / total)
    weights = {}
    for word, by_site in sorted(shares.items()):
        if len(by_site) >= FEWEST_SITES:
            votes = sum(sum(some) / len(some) for some in by_site.values())
            share = (votes + 2) / (len(by_site) + 4)
            weights[word] = round(math.log(share / (1 - share)), 1)
    return weights


def fit(pages: list[tuple[dict, list[Example]]]) -> Weights:
    """The trees see each page's names as weighed without its own site, as a new page's will be."""
    rows, good, clutter = [], [], []
    for fold in sorted({corpus.fold_of(page) for page, _ in pages}):
        names = Names(weigh_names([item for item in pages if corpus.fold_of(item[0]) != fold]))
        for page, examples in pages:
            for example in examples if corpus.fold_of(page) == fold else []:
                rows.append(example.shape + names.features(example.part, example.parent))
                good.append(example.good)
                clutter.append(example.clutter)

    # A part is an example of both classes, by what keeping or dropping it would cost. The root
    # keeps the few huge parts from drowning the many small ones.
    good, clutter = np.array(good), np.array(clutter)
    size = np.sqrt(np.maximum(good + clutter, 1e-9))
    weights = np.concatenate([good / size, clutter / np.maximum(size, size**2)])
    weights /= 10 * weights[weights > 0].mean()
    labels = np.repeat([0, 1], len(rows))
    used = weights > 0
    model = HistGradientBoostingClassifier(
        learning_rate=LEARNING_RATE,
        max_iter=TREES,
        max_leaf_nodes=LEAVES,
        min_samples_leaf=400,
        l2_regularization=10,
        max_features=0.15,
        max_bins=48,
        early_stopping=False,
        random_state=0,
    ).fit(np.tile(rows, (2, 1))[used], labels[used], sample_weight=weights[used])
    return Weights(weigh_names(pages), _as_trees(model))


def _as_trees(model) -> Trees:
    trees = [list(_leaves(tree.nodes, 0, {})) for (tree,) in model._predictors]
    lowest = [min(value for value, _ in leaves) for leaves in trees]
    step = (
        max(max(value for value, _ in t) - low for t, low in zip(trees, lowest, strict=True)) / 63
    )
    return Trees(
        base=round(float(model._baseline_prediction.item() + sum(lowest)), 3),
        step=round(step, 6),
        leaves=[
            (round((value - low) / step), conditions)
            for leaves, low in zip(trees, lowest, strict=True)
            for value, conditions in leaves
        ],
    )


def _leaves(nodes, index: int, bounds: dict):
    node = nodes[index]
    if node["is_leaf"]:
        yield float(node["value"]), [(*key, threshold) for key, threshold in bounds.items()]
        return
    feature, threshold = int(node["feature_idx"]), float(f"{node['num_threshold']:.5g}")
    yield from _leaves(nodes, node["left"], bounds | {(feature, False): threshold})
    yield from _leaves(nodes, node["right"], bounds | {(feature, True): threshold})


def labelled_pages(real: list[dict]) -> list[tuple[dict, list[Example]]]:
    return [(page, examples_of(page)) for page in real + manual_pages()]


if __name__ == "__main__":
    content.MODEL_FILE.write_bytes(msgspec.json.encode(fit(labelled_pages(corpus.real_pages()))))

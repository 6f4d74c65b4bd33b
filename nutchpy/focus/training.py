"""Makes a topic from example pages, or from keywords."""

import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.svm import LinearSVC

from nutchpy import schemas
from nutchpy.config.settings import Settings
from nutchpy.db.crawldb.status import CRAWLDB
from nutchpy.db.pages import with_stored_columns
from nutchpy.document import Page
from nutchpy.errors import UsageError
from nutchpy.focus.model import Topic, count_words, landmark_of, split_words, word_shares
from nutchpy.parsing.page import PageParser
from nutchpy.seeds.lines import SeedParser, is_ignored
from nutchpy.seeds.sources import files_in, read_seed_chunks
from nutchpy.storage.versions import Snapshot
from nutchpy.urls.normalize import RejectedUrlError
from nutchpy.urls.scope import Scope

MAX_EXAMPLES = 20_000

_STORED = {"parse_data": ["title", "language", "outlinks"], "parse_text": ["text"]}


class Example(NamedTuple):
    words: Counter[str]
    landmarks: set[str]  # of the pages that it links to


def _example(
    title: str, text: str, language: str | None, links: Iterable[Sequence[Any]]
) -> Example:
    """`links` has the values of each of a page's outlinks."""
    urls, anchors = [], []
    for url, anchor, _, tag in links:
        anchors.append(anchor)
        if tag == "a":
            urls.append(url)
    return Example(count_words(title, text, anchors, language), set(map(landmark_of, urls)))


class Examples:
    """Reads the examples. `skipped` counts those that are of no use, by reason."""

    def __init__(
        self, settings: Settings, reading: Callable[[], AbstractContextManager[Snapshot]]
    ) -> None:
        self.skipped: Counter[str] = Counter()
        self._settings = settings
        self._reading = reading

    def read(self, sources: list[str]) -> list[Example]:
        """A copy is left out, or cross-validation would test on what it trained on."""
        found: dict[frozenset[tuple[str, int]], Example] = {}
        for source in sources:
            for example in self._files(source) if os.path.isdir(source) else self._pages(source):
                key = frozenset(example.words.items())
                if key in found or not key:
                    self.skipped["copy" if key else "no_text"] += 1
                elif len(found) == MAX_EXAMPLES:
                    raise UsageError(f"give at most {MAX_EXAMPLES:,} examples of each kind.")
                else:
                    found[key] = example
        return [found[key] for key in sorted(found, key=sorted)]

    def _files(self, folder: str) -> Iterator[Example]:
        parser = PageParser(self._settings, Scope(self._settings))
        try:
            for path in files_in(folder):
                try:
                    with open(path, "rb") as file:
                        body = file.read(self._settings.fetch.max_bytes)
                except OSError as error:
                    raise UsageError(f"cannot read {path}: {error.strerror}. Check it.") from None
                kind = "text/html" if path.lower().endswith((".html", ".htm", ".xhtml")) else ""
                page = parser.parse(Page("http://example.invalid/", kind, {}, body))
                if page.failure:
                    self.skipped[page.failure] += 1
                else:
                    document, links = page.document, page.links.outlinks
                    yield _example(document.title, document.text, document.language, links)
        finally:
            parser.close()

    def _pages(self, source: str) -> Iterator[Example]:
        parser, urls = SeedParser(self._settings), set()
        for _, lines in read_seed_chunks([source]):
            for line in lines["text"].to_pylist():
                try:
                    urls |= set() if is_ignored(line) else {parser.parse(line).url}
                except RejectedUrlError as error:
                    self.skipped[error.reason] += 1
        if not urls:
            return
        self.skipped["not_crawled"] += len(urls)
        with self._reading() as snapshot, snapshot.sql() as sql:
            wanted = sql.bind(pa.table({"url": pa.array(urls, schemas.TEXT)}))
            pages = f"""
                SELECT url, content_segment FROM {snapshot.table(CRAWLDB).scan_near(sql, wanted)}
                SEMI JOIN {wanted} USING (url) WHERE content_segment IS NOT NULL AND parsed"""
            for rows in with_stored_columns(snapshot, sql, pages, _STORED):
                self.skipped["not_crawled"] -= len(rows)
                for row in rows.to_pylist():
                    links = [tuple(link.values()) for link in row["outlinks"]]
                    yield _example(row["title"], row["text"], row["language"], links)


MIN_EXAMPLES = 3

_FOLDS = 5
_CHANCE = 0.15  # the share of examples that may link to a page by chance
_MAX_VOCABULARY = 100_000
# A keyword that is a twentieth of a page's vector makes it an even bet: twice in a long page.
_KEYWORD_WEIGHT, _KEYWORD_BIAS = 70.0, -3.5


class Trained(NamedTuple):
    topic: Topic
    precision: float
    recall: float


def from_examples(relevant: list[Example], irrelevant: list[Example]) -> Trained:
    examples = [example.words for example in relevant + irrelevant]
    labels = np.array([1] * len(relevant) + [0] * len(irrelevant))
    pages_with = Counter(word for counts in examples for word in counts if not word.isdigit())
    commonest = sorted(pages_with.items(), key=lambda item: (-item[1], item[0]))[:_MAX_VOCABULARY]
    idf = {word: 1 + math.log((1 + len(examples)) / (1 + count)) for word, count in commonest}
    rarest = 1 + math.log((1 + len(examples)) / 2)
    vectorizer = DictVectorizer()
    vectors = vectorizer.fit_transform(word_shares(counts, idf, rarest) for counts in examples)
    vectors.indices, vectors.indptr = (
        vectors.indices.astype(np.int32),
        vectors.indptr.astype(np.int32),
    )
    svm = LinearSVC(class_weight="balanced", random_state=0)
    folds = StratifiedKFold(
        min(_FOLDS, len(relevant), len(irrelevant)), shuffle=True, random_state=0
    )
    margins = cross_val_predict(svm, vectors, labels, cv=folds, method="decision_function")
    # Platt's scaling, from margins of pages that the SVM had not seen to a chance. However many
    # examples there are of each kind, it expects a third of a crawl's pages to be on the topic.
    spread = max(float(margins.std()), 1e-6)
    balance = {1: len(labels) / len(relevant) / 3, 0: 2 * len(labels) / len(irrelevant) / 3}
    scaling = LogisticRegression(alpha=1 / 3, class_weight=balance).fit(
        margins[:, None] / spread, labels
    )
    slope = float(scaling.coef_[0, 0]) / spread
    if slope <= 0:
        raise UsageError(
            "the relevant examples cannot be told from the irrelevant ones. Add more of each, and "
            "check that they are in the right place."
        )
    precision, recall, _, _ = precision_recall_fscore_support(
        labels, scaling.predict(margins[:, None] / spread), average="binary", zero_division=0
    )
    svm.fit(vectors, labels)
    weights = dict(zip(vectorizer.feature_names_, (slope * svm.coef_[0]).tolist(), strict=True))
    bias = slope * float(svm.intercept_[0]) + float(scaling.intercept_[0])
    topic = Topic(1, bias, rarest, idf, weights, _landmarks(relevant, irrelevant))
    return Trained(topic, float(precision), float(recall))


def _landmarks(relevant: list[Example], irrelevant: list[Example]) -> dict[str, float]:
    """Examples link to their neighbours, and to the index pages above them, whatever those say."""
    ours, theirs = (
        Counter(name for example in some for name in sorted(example.landmarks))
        for some in (relevant, irrelevant)
    )
    return {
        name: (share := count / len(relevant)) / (share + theirs[name] / len(irrelevant) + _CHANCE)
        for name, count in ours.most_common(_MAX_VOCABULARY)
    }


def from_keywords(lists: list[str]) -> Topic:
    """Commas part the keywords, or else spaces do. The words of a phrase share its weight."""
    weights: dict[str, float] = {}
    for text in lists:
        phrases = re.split("[,;，、\n]", text)
        for words in map(split_words, phrases):
            share = len(words) if len(phrases) > 1 or len(lists) > 1 else 1
            for word in words:
                weights[word] = max(weights.get(word, 0), _KEYWORD_WEIGHT / share)
    if not weights:
        raise UsageError("`keywords=` has no words. Write them as: `keywords='oak,acorn,bark'`")
    return Topic(1, _KEYWORD_BIAS, 1.0, dict.fromkeys(weights, 1.0), weights)

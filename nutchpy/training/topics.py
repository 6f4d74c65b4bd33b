"""Making a topic from examples, or from keywords."""

import math
import re
from collections import Counter
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.svm import LinearSVC

from nutchpy.errors import UsageError
from nutchpy.focus.model import Topic, word_shares
from nutchpy.focus.segmenting import split_words

MIN_EXAMPLES = 3

_FOLDS = 5
_MAX_VOCABULARY = 100_000
# A keyword that is a twentieth of a page's vector makes it an even bet: twice in a long page.
_KEYWORD_WEIGHT, _KEYWORD_BIAS = 70.0, -3.5


class Trained(NamedTuple):
    topic: Topic
    precision: float
    recall: float


def from_examples(relevant: list[Counter[str]], irrelevant: list[Counter[str]]) -> Trained:
    examples = relevant + irrelevant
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
    scaling = LogisticRegression(C=3, class_weight=balance).fit(margins[:, None] / spread, labels)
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
    return Trained(Topic(1, bias, rarest, idf, weights), float(precision), float(recall))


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
        raise UsageError("--keywords has no words. Write them as: --keywords 'oak, acorn, bark'")
    return Topic(1, _KEYWORD_BIAS, 1.0, dict.fromkeys(weights, 1.0), weights)

"""How well search answers the queries in queries.tsv, beside plain stemmed BM25.

A model wrote the queries and labelled their pages from the manuals' contents, before any search
was run. Only the half marked `tuning` was used to choose weights.
"""

import math
import statistics
from collections import defaultdict
from pathlib import Path

import tantivy
from tantivy import Filter, Occur, Query, Tokenizer

from benchmarks import manuals
from benchmarks.indexing import crawl_sites, labelled_queries
from benchmarks.measure import report
from benchmarks.nginx import serve_folders
from nutchpy import Crawl
from nutchpy.words import analyzer

MANUALS = {
    "python": manuals.PYTHON,
    "postgresql": manuals.POSTGRESQL,
    "en": manuals.HANDBOOK / "en-US",
    "de": manuals.HANDBOOK / "de-DE",
    "fr": manuals.HANDBOOK / "fr-FR",
    "ar": manuals.HANDBOOK / "ar-MA",
}
STEMMERS = {"de": "german", "fr": "french", "ar": "arabic"}


def relevance(work: Path, runs: int) -> None:
    """nDCG@10 on the half of the labelled queries that was kept aside."""
    _measure(work, "aside")


def relevance_tuning(work: Path, runs: int) -> None:
    """The same on the half that may be tuned on."""
    _measure(work, "tuning")


def ndcg(urls: list[str], query: dict[str, str], origin: str) -> float:
    gains = {
        f"{origin}/{page}.html": gain
        for column, gain in (("useful", 1), ("best", 3))
        for page in query[column].split()
    }

    def discounted(values: list[int]) -> float:
        return sum(gain / math.log2(rank) for rank, gain in enumerate(values[:10], 2))

    return discounted([gains.get(url, 0) for url in urls]) / discounted(
        sorted(gains.values(), reverse=True)
    )


class PlainBm25:
    """Title and text in one field. It is told the language of each query, and stems all by it."""

    def __init__(self, pages: list[dict], language: str) -> None:
        stop_words = [] if language == "arabic" else [Filter.stopword(language)]
        self.analyzer = analyzer(
            Tokenizer.simple(), Filter.lowercase(), *stop_words, Filter.stemmer(language)
        )
        builder = tantivy.SchemaBuilder()
        builder.add_text_field("url", stored=True, tokenizer_name="raw")
        builder.add_text_field("text", tokenizer_name="stemmed")
        self.index = tantivy.Index(builder.build())
        self.index.register_tokenizer("stemmed", self.analyzer)
        with self.index.writer() as writer:
            for page in pages:
                text = f"{page['title']}\n{page['text']}"
                writer.add_document(tantivy.Document(url=page["url"], text=text))
        self.index.reload()

    def search(self, text: str) -> list[str]:
        words = self.analyzer.analyze(text)
        terms = [(Occur.Should, Query.term_query(self.index.schema, "text", w)) for w in words]
        searcher = self.index.searcher()
        hits = searcher.search(Query.boolean_query(terms), 10).hits
        return [searcher.doc(address)["url"][0] for _, address in hits]


def _measure(work: Path, half: str) -> None:
    folders = [manuals.require(path, manuals.PACKAGES).resolve() for path in MANUALS.values()]
    with serve_folders(folders) as origins:
        crawl = Crawl(crawl_sites(work, origins))
    crawl.index()
    pages = crawl.pages(columns=["url", "title", "text"]).read_all().to_pylist()
    peers = {name: PlainBm25(pages, name) for name in ("english", *STEMMERS.values())}
    origin_of, scores = dict(zip(MANUALS, origins, strict=True)), defaultdict(list)
    for query in labelled_queries():
        if query["half"] == half:
            language, origin = STEMMERS.get(query["manual"], "english"), origin_of[query["manual"]]
            ours = [hit.url for hit in crawl.search(query["query"]).hits]
            plain = peers[language].search(query["query"])
            for group in ("all", query["kind"], language):
                scores[group].append((ndcg(ours, query, origin), ndcg(plain, query, origin)))
    for group, pairs in scores.items():
        ours, plain = (statistics.mean(column) for column in zip(*pairs, strict=True))
        margin = 0.1 if group == "all" else 0
        result = f"{ours:.3f}, plain BM25 {plain:.3f}"
        report(f"{group}, {len(pairs)} queries", result, f"+{margin}", ours >= plain + margin)

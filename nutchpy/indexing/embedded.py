"""The embedded search index as a destination."""

import math
from datetime import datetime
from functools import cached_property
from urllib.parse import unquote

import tantivy

from nutchpy.config.settings import MB, Settings
from nutchpy.indexing.destination import DestinationError, Document, Refusals
from nutchpy.search.index import (
    LAYOUT,
    SCHEMA,
    create_index,
    explained_damage,
    layout_of,
    open_index,
    place_of,
    title_key,
)
from nutchpy.words import indexed, symbols

_HEAP = 256 * MB


class Embedded:
    def __init__(self, folder: str, settings: Settings, ranked_pages: int) -> None:
        self._folder = folder
        self._threads = min(settings.run.worker_count, 8)
        self._ranked_pages = ranked_pages

    def prepare(self) -> bool:
        if layout_of(self._folder) != LAYOUT:
            create_index(self._folder)
        return self._holds_documents()

    def add(self, documents: list[Document]) -> Refusals:
        for page in documents:
            if self._had_documents:  # one run sends no URL twice
                self._writer.delete_documents_by_term("url", page["url"])
            self._call("add_document", self._document(page))
        return {}

    def delete(self, urls: list[str]) -> Refusals:
        for url in urls:
            self._writer.delete_documents_by_term("url", url)
        return {}

    def delete_older(self, field: str, values: list[str], moment: datetime) -> int:
        return 0  # a rebuild begins with an empty folder

    def count(self, crawl_id: str, since: datetime) -> int:
        newer = tantivy.Query.range_query(
            SCHEMA, "indexed_at", tantivy.FieldType.Float, since.timestamp(), math.inf
        )
        with explained_damage(self._folder):
            return int(open_index(self._folder).searcher().search(newer, 1).count)  # type: ignore[attr-defined]

    def commit(self) -> None:
        if "_writer" in vars(self):
            self._call("commit")

    def close(self) -> None:
        if "_writer" in vars(self):
            self._writer.wait_merging_threads()
            del self._writer

    @cached_property
    def _had_documents(self) -> bool:
        return self._holds_documents()

    def _holds_documents(self) -> bool:
        return open_index(self._folder).searcher().num_docs > 0

    @cached_property
    def _writer(self) -> tantivy.IndexWriter:
        writer = open_index(self._folder).writer(_HEAP, self._threads)
        writer.garbage_collect_files()  # a killed run leaves files whose names would be used again
        return writer

    def _call(self, method: str, *arguments: object) -> None:
        try:
            getattr(self._writer, method)(*arguments)
        except ValueError as error:
            del self._writer
            raise DestinationError(f"it cannot be written ({error}). Check the disk") from None

    def _document(self, page: Document) -> tantivy.Document:
        title, place = indexed(page["title"] or ""), place_of(page["url"])
        anchors = page["anchors"] or []
        headings = "\n".join(page["headings"] or [])
        labels, language = page["host"].split("."), (page["language"] or "").lower()
        rank = page["link_rank"] * self._ranked_pages if page["link_rank"] else page["score"]
        texts = {
            "url": [page["url"]],
            "title": [title],
            "accented_title": [title],
            "whole_title": [title_key(title)],
            "text": [indexed(page["text"])],
            "headings": [indexed(headings)],
            "symbols": [" ".join(symbols(page["text"]))],
            "title_symbols": [" ".join(symbols("\n".join([title, headings, *anchors])))],
            "summary": [indexed(page["description"] or "")],
            "anchors": map(indexed, anchors),
            "address": [indexed(unquote(place))],
            "place": [place],
            "site": [".".join(labels[start:]) for start in range(len(labels))],
            "language": {language, language.partition("-")[0]},
        }
        document = tantivy.Document()
        for name, values in texts.items():
            for value in values:
                document.add_text(name, value)
        document.add_bytes("shown_title", (page["title"] or "").encode())
        document.add_bytes("shown_text", page["text"].encode())
        if page["published"]:
            document.add_float("published", page["published"].toordinal())
        # Tantivy multiplies by log2(2 + weight): 1 for an unknown page, 1.4 at a rank of 100.
        document.add_float("weight", math.log1p(max(rank, 0)) / 7)
        document.add_float("indexed_at", page["indexed_at"].timestamp())
        return document

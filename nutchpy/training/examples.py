"""Training examples: files in a folder, or a list of URLs that the crawl has."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

import pyarrow as pa

from nutchpy import schemas
from nutchpy.config.settings import Settings
from nutchpy.document import Page
from nutchpy.errors import UsageError
from nutchpy.exporting.stored import with_stored_columns
from nutchpy.focus.model import count_words
from nutchpy.parsing.page import PageParser
from nutchpy.parsing.sandbox import close_sandbox
from nutchpy.seeds.lines import SeedParser, is_ignored
from nutchpy.seeds.sources import files_in, read_seed_chunks
from nutchpy.storage.tables import CRAWLDB
from nutchpy.storage.versions import Snapshot
from nutchpy.urls.normalize import RejectedUrlError
from nutchpy.urls.scope import Scope

MAX_EXAMPLES = 20_000

_STORED = {"parse_data": ["title", "language"], "parse_text": ["text"]}


class Examples:
    """Reads them as counts of words. `skipped` counts those that are of no use, by reason."""

    def __init__(
        self, settings: Settings, reading: Callable[[], AbstractContextManager[Snapshot]]
    ) -> None:
        self.skipped: Counter[str] = Counter()
        self._settings = settings
        self._reading = reading

    def read(self, sources: list[str]) -> list[Counter[str]]:
        """A copy is left out, or cross-validation would test on what it trained on."""
        found: dict[frozenset[tuple[str, int]], Counter[str]] = {}
        for source in sources:
            for counts in self._files(source) if os.path.isdir(source) else self._pages(source):
                key = frozenset(counts.items())
                if key in found or not counts:
                    self.skipped["copy" if counts else "no_text"] += 1
                elif len(found) == MAX_EXAMPLES:
                    raise UsageError(f"give at most {MAX_EXAMPLES:,} examples of each kind.")
                else:
                    found[key] = counts
        return [found[key] for key in sorted(found, key=sorted)]

    def _files(self, folder: str) -> Iterator[Counter[str]]:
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
                    document = page.document
                    yield count_words(document.title, page.text.decode(), document.language)
        finally:
            close_sandbox()

    def _pages(self, source: str) -> Iterator[Counter[str]]:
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
            sql.bind("wanted", pa.table({"url": pa.array(urls, schemas.TEXT)}))
            pages = f"""
                SELECT url, content_segment FROM {snapshot.table(CRAWLDB).scan_near(sql, "wanted")}
                SEMI JOIN wanted USING (url) WHERE content_segment IS NOT NULL AND parsed"""
            for rows in with_stored_columns(snapshot, sql, pages, _STORED):
                self.skipped["not_crawled"] -= len(rows)
                for row in rows.to_pylist():
                    yield count_words(row["title"], row["text"], row["language"])

"""The methods that rank, index and search."""

import pyarrow as pa

from nutchpy import reports
from nutchpy.api.base import CrawlBase, OneOrMany, listed
from nutchpy.errors import UsageError, require_extra


class IndexMethods(CrawlBase):
    def documents(self, since: int = 0) -> pa.RecordBatchReader:
        """`pages` with `deleted` and `version`: what changed after the highest `version` seen."""
        from nutchpy.db.pages import DOCUMENTS, documents

        return self._stream(DOCUMENTS, lambda snapshot: documents(snapshot, int(since)))

    def index(
        self, segments: OneOrMany | None = None, *, to: str | None = None, full: bool = False
    ) -> reports.IndexReport:
        """Send a destination, by default the embedded index, what it lacks."""
        from nutchpy.indexing.run import index

        if full and segments:
            raise UsageError("--full rebuilds from the whole crawl. Name no segments with it.")
        settings = self._settings_with({"index.to": to})
        self._progress.start("index", None)
        with (
            self._reading(settings) as snapshot,
            self._running(snapshot) as runner,
        ):
            chosen = [snapshot.segment(item) for item in listed(segments or ())]
            return index(snapshot, runner, chosen, full)

    def search(self, query: str, *, limit: int = 10, page: int = 1) -> reports.SearchReport:
        """Ask the embedded index. A query has words, "phrases", site:HOST and lang:CODE."""
        from nutchpy.search.index import index_folder
        from nutchpy.search.query import search

        if self._store.is_remote:
            from nutchpy.indexing.run import require_own_index

            with self._reading() as snapshot:
                require_own_index(snapshot)
        return search(index_folder(self._store), query, limit, page)

    def linkrank(self, *, damping: float = 0.85) -> reports.LinkRankReport:
        """PageRank over the LinkDB, written to the CrawlDB's `link_rank`."""
        require_extra("linkrank", "scipy", "linkrank")
        from nutchpy.tools.linkrank import linkrank

        if not 0 < damping <= 0.99:
            raise UsageError("--damping must be above 0, and at most 0.99.")
        with self._writing(stage="linkrank") as (writer, _):
            return linkrank(writer, damping)

    def graph(self, level: str = "page") -> pa.RecordBatchReader:
        """The edges between pages or hosts: `source`, `target` and `weight`."""
        from nutchpy.tools.read import EDGES, graph

        return self._stream(EDGES, lambda snapshot: graph(snapshot, level))

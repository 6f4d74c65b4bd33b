"""A fetch's results: appended to a journal at once, sealed into large Parquet files later."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy import schemas
from nutchpy.config.settings import MB
from nutchpy.fetching.assignments import Lease
from nutchpy.fetching.fetchlist import finished_rows
from nutchpy.runtime.processes import TaskLink
from nutchpy.schemas import Row
from nutchpy.storage.journal import Journal, journals_in, read_journal, remove_journal
from nutchpy.storage.parquet import in_groups, parquet_writer, write_parquet
from nutchpy.storage.rewrite import is_among
from nutchpy.storage.segment import SegmentFolder

_UPLOAD_EVERY = 2.0
_BUFFER_BYTES = 1 * MB
_BUFFER_ROWS = 4096
_ROW_GROUP_BYTES = 2 * MB
_FILE_BYTES = 64 * MB
_FILE_ROWS = 65_536


# A result is a row of crawl_fetch, and also of content if it has a body.
RESULTS = pa.unify_schemas([schemas.CRAWL_FETCH, schemas.CONTENT])


class ResultLog:
    def __init__(self, segment: SegmentFolder, lease: Lease) -> None:
        self._segment = segment
        self._lease = lease
        self._journal = self._new_journal()
        self._buffer: list[Row] = []
        self._buffered_bytes = 0
        self._sealer = ThreadPoolExecutor(1)
        self._sealing: list[Future[None]] = []

    def add(self, results: list[Row]) -> None:
        """Buffer results that are saved together or not at all, so that a killed redirect chain
        starts over.
        """
        self._buffer += results
        self._buffered_bytes += sum(result["size"] for result in results)
        if self._buffered_bytes > _BUFFER_BYTES or len(self._buffer) > _BUFFER_ROWS:
            self.save()

    def save(self) -> None:
        if self._buffer:
            rows, self._buffer, self._buffered_bytes = self._buffer, [], 0
            self._journal.append(rows)
        self._journal.flush()
        if self._journal.bytes > _FILE_BYTES or self._journal.rows > _FILE_ROWS:
            self._seal_in_background()
            self._journal = self._new_journal()
        while self._sealing and self._sealing[0].done():
            self._sealing.pop(0).result()

    def finish(self) -> None:
        self.save()
        self._seal_in_background()
        for sealing in self._sealing:
            sealing.result()

    def close(self) -> None:
        self._sealer.shutdown(wait=False, cancel_futures=True)
        self._journal.close()

    def _new_journal(self) -> Journal:
        return Journal(self._segment.store, self._segment.work(), RESULTS, _UPLOAD_EVERY)

    def _seal(self, journal: Journal) -> None:
        self._lease.require()  # so whoever else may seal it has seen the same rows
        seal(self._segment, journal.path)

    def _seal_in_background(self) -> None:
        self._journal.close()
        self._sealing.append(self._sealer.submit(self._seal, self._journal))


def recover(segment: SegmentFolder, link: TaskLink) -> None:
    """Seal what stopped tasks left. One that was cut off may have saved URLs that others have."""
    for journal in journals_in(segment.store, segment.work()):
        if sealed_name(journal) in segment.written("crawl_fetch"):
            remove_journal(segment.store, journal)
        else:
            chunks = [chunk for rows in finished_rows(segment, ["url"]) for chunk in rows[0].chunks]
            seal(segment, journal, pa.chunked_array(chunks, schemas.TEXT).combine_chunks().sort())


def seal(segment: SegmentFolder, journal: str, without: pa.Array | None = None) -> None:
    """Turn a journal into Parquet. The files take its name, so sealing again after a kill adds no
    second copy.
    """
    store = segment.store
    name = sealed_name(journal)
    fetches = []
    with ExitStack() as stack:
        content = None
        for rows in in_groups(read_journal(store, journal, RESULTS), _ROW_GROUP_BYTES):
            if without:
                rows = rows.filter(pc.invert(is_among(rows["url"], without)))
            # Copied, since a view would keep the bodies beside it in memory.
            fetches.append(rows.select(schemas.CRAWL_FETCH.names).take(pa.arange(0, len(rows))))
            pages = rows.select(schemas.CONTENT.names)
            if rows["body"].null_count:  # a filter copies even when it keeps every row
                pages = pages.filter(rows["body"].is_valid())
            if len(pages):
                content = content or stack.enter_context(
                    parquet_writer(store, segment.path("content", name), schemas.CONTENT)
                )
                content.write_table(pages)
    if fetches:
        write_parquet(store, segment.path("crawl_fetch", name), pa.concat_tables(fetches))
    remove_journal(store, journal)


def sealed_name(journal: str) -> str:
    return journal.rpartition("/")[2].replace(".journal", ".parquet")

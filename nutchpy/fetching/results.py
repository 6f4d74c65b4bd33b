"""A fetch's results: appended to a journal as they came, and sealed into large Parquet files."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nutchpy import schemas
from nutchpy.codings import decode_body
from nutchpy.config.settings import GB, MB
from nutchpy.fetching.assignments import Lease
from nutchpy.fetching.fetchlist import finished_rows
from nutchpy.runtime.processes import TaskLink, TaskStoppedError
from nutchpy.schemas import Row
from nutchpy.storage.journal import Journal, journals_in, read_journal, remove_journal
from nutchpy.storage.parquet import parquet_writer, write_parquet
from nutchpy.storage.rewrite import is_among
from nutchpy.storage.segment import SegmentFolder

_UPLOAD_EVERY = 2.0
_BUFFER_BYTES = 1 * MB
_BUFFER_ROWS = 4096
_ROW_GROUP_BYTES = 2 * MB
_FILE_BYTES = 64 * MB
_FILE_ROWS = 65_536
_MOST_UNSEALED_BYTES = 24 * MB


# A result is a row of crawl_fetch, and also of content if it has a body. With `codings`, that body
# is still compressed.
RESULTS = pa.unify_schemas(
    [schemas.CRAWL_FETCH, schemas.CONTENT, pa.schema({"codings": schemas.TEXT})]
)


class ResultLog:
    """Parquet is written from memory, on a thread. A journal is read only after a stop."""

    def __init__(self, segment: SegmentFolder, lease: Lease) -> None:
        self._segment = segment
        self._lease = lease
        self._buffer: list[Row] = []
        self._buffered_bytes = 0
        self._thread = ThreadPoolExecutor(1)
        self._jobs: deque[tuple[Future[None], int]] = deque()  # with the bytes that each holds
        self._begin_file()

    def add(self, results: list[Row]) -> None:
        """Buffer results that are saved together or not at all, so that a killed redirect chain
        starts over. One whose body is compressed also has it as `decoded`.
        """
        self._buffer += results
        self._buffered_bytes += sum(result["size"] for result in results)
        if self._buffered_bytes > _BUFFER_BYTES or len(self._buffer) > _BUFFER_ROWS:
            self.save()

    def save(self) -> None:
        if self._buffer:
            rows, size = self._buffer, self._buffered_bytes
            self._buffer, self._buffered_bytes = [], 0
            bodies = [row.pop("decoded", row.get("body")) for row in rows]
            table = self._journal.append(rows)
            decoded = bodies if table["codings"].null_count < len(rows) else None
            self._jobs.append((self._thread.submit(self._files.add, table, decoded), size))
            self._file_bytes += size
        self._journal.flush()
        if self._file_bytes > _FILE_BYTES or self._journal.rows > _FILE_ROWS:
            self._end_file()
            self._begin_file()
        while self._jobs and (
            self._jobs[0][0].done() or sum(size for _, size in self._jobs) > _MOST_UNSEALED_BYTES
        ):
            self._jobs.popleft()[0].result()

    def finish(self) -> None:
        self.save()
        self._end_file()
        for job, _ in self._jobs:
            job.result()

    def close(self) -> None:
        self._thread.submit(self._files.close)
        self._thread.shutdown(wait=False)
        self._journal.close()

    def _begin_file(self) -> None:
        self._journal = Journal(self._segment.store, self._segment.work(), RESULTS, _UPLOAD_EVERY)
        self._files = _Files(self._segment, self._journal.path)
        self._file_bytes = 0

    def _end_file(self) -> None:
        self._journal.close()
        self._jobs.append((self._thread.submit(self._seal, self._files), 0))

    def _seal(self, files: _Files) -> None:
        with closing(files):
            self._lease.require()  # so whoever else may seal it has seen the same rows
            files.seal()


class _Files:
    """The Parquet for one journal. It takes that one's name, so sealing again after a kill adds no
    second copy.
    """

    def __init__(self, segment: SegmentFolder, journal: str) -> None:
        self._segment = segment
        self._journal = journal
        self._name = sealed_name(journal)
        self._fetches: list[pa.Table] = []
        self._pages: list[pa.Table] = []
        self._content: pq.ParquetWriter | None = None
        self._open = ExitStack()
        self._is_whole = True

    def add(self, rows: pa.Table, decoded: list[bytes | None] | None) -> None:
        was_whole, self._is_whole = self._is_whole, False
        # Copied, since a view would keep the bodies beside it in memory.
        self._fetches.append(rows.select(schemas.CRAWL_FETCH.names).take(pa.arange(0, len(rows))))
        pages = rows.select(schemas.CONTENT.names)
        if decoded:
            place = schemas.CONTENT.get_field_index("body")
            pages = pages.set_column(place, "body", pa.array(decoded, pa.binary()))
        if pages["body"].null_count:  # a filter copies even when it keeps every row
            pages = pages.filter(pages["body"].is_valid())
        self._pages += [pages] if len(pages) else []
        if sum(table["body"].nbytes for table in self._pages) >= _ROW_GROUP_BYTES:
            self._write_pages()
        self._is_whole = was_whole

    def seal(self) -> None:
        if not self._is_whole:  # a write failed, which is reported; the journal has every row
            return
        store = self._segment.store
        self._write_pages()
        self._open.close()
        if self._fetches:
            fetches = pa.concat_tables(self._fetches)
            write_parquet(store, self._segment.path("crawl_fetch", self._name), fetches)
        remove_journal(store, self._journal)

    def close(self) -> None:
        """Drop what was not sealed."""
        with suppress(TaskStoppedError), self._open:
            raise TaskStoppedError

    def _write_pages(self) -> None:
        if self._pages:
            path = self._segment.path("content", self._name)
            self._content = self._content or self._open.enter_context(
                parquet_writer(self._segment.store, path, schemas.CONTENT)
            )
            self._content.write_table(pa.concat_tables(self._pages))
            self._pages = []


def recover(segment: SegmentFolder, link: TaskLink) -> None:
    """Seal what stopped tasks left. One that was cut off may have saved URLs that others have."""
    for journal in journals_in(segment.store, segment.work()):
        if sealed_name(journal) in segment.written("crawl_fetch"):
            remove_journal(segment.store, journal)
        else:
            chunks = [chunk for rows in finished_rows(segment, ["url"]) for chunk in rows[0].chunks]
            saved = pa.chunked_array(chunks, schemas.TEXT).combine_chunks().sort()
            _seal_journal(segment, journal, saved)


def _seal_journal(segment: SegmentFolder, journal: str, without: pa.Array) -> None:
    with closing(_Files(segment, journal)) as files:
        for rows in read_journal(segment.store, journal, RESULTS):
            if without:
                rows = rows.filter(pc.invert(is_among(rows["url"], without)))
            pairs = zip(rows["body"].to_pylist(), rows["codings"].to_pylist(), strict=True)
            decoded = [
                decode_body(body, codings, GB, is_cut=False)[0] if codings else body
                for body, codings in pairs
            ]
            files.add(rows, decoded)
        files.seal()


def sealed_name(journal: str) -> str:
    return journal.rpartition("/")[2].replace(".journal", ".parquet")

"""Rows that may be too many for memory, handed out as they are read."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any, Self

import pyarrow as pa

from nutchpy.errors import UsageError


class Stream:
    """Arrow record batches, which can be read once.

    Loop over it for the batches, or call `read_all()` for an Arrow table and `to_pandas()` for a
    DataFrame. Polars and DuckDB take it as it is: `polars.DataFrame(stream)`.
    """

    def __init__(
        self, schema: pa.Schema, batches: Iterator[pa.RecordBatch], close: Callable[[], None]
    ) -> None:
        self.schema = schema
        self._batches: Iterator[pa.RecordBatch] | None = batches
        self._close = close

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> pa.RecordBatch:
        if self._batches is None:
            raise UsageError(
                "this stream has been read already. Call the method again for a new one, or keep "
                "its rows: table = stream.read_all()"
            )
        try:
            return next(self._batches)
        except StopIteration:
            self.close()
            raise

    read_next_batch = __next__

    def read_all(self) -> pa.Table:
        """The remaining rows as one Arrow table."""
        return pa.Table.from_batches(list(self), self.schema)

    def to_pandas(self, **options: Any) -> Any:
        """The remaining rows as a DataFrame. The options are those of Arrow's `to_pandas`."""
        if find_spec("pandas") is None:
            raise UsageError("a DataFrame needs pandas. Install it with: pip install pandas")
        return self.read_all().to_pandas(**options)

    read_pandas = to_pandas

    def to_reader(self) -> pa.RecordBatchReader:
        """The remaining rows as Arrow's own kind of stream."""
        return pa.RecordBatchReader.from_batches(self.schema, self)

    def close(self) -> None:
        """Stop reading, and let go of the crawl's files."""
        self._batches = None
        self._close()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_reader().__arrow_c_stream__(requested_schema)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return (
            f"<Stream of {', '.join(self.schema.names)}. "
            "Read it once: .read_all() for an Arrow table, .to_pandas() for a DataFrame.>"
        )

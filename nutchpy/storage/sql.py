"""DuckDB, held to the command's memory and kept off the network."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from nutchpy.clock import latest_plausible
from nutchpy.config.settings import RunSettings
from nutchpy.errors import UsageError
from nutchpy.schemas import Row
from nutchpy.storage.store import Store, unique_name
from nutchpy.urls.hosts import AUTHORITY_SQL, HOST_SQL, SITE_SQL

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

BATCH_ROWS = 65_536
_OWN_TYPES = re.compile(r"\b(INTERVAL|BIGNUM|BIT|UNION|VARIANT|TIME WITH TIME ZONE)\b")

_MACROS = f"""
    CREATE MACRO authority_of(url) AS {AUTHORITY_SQL};
    CREATE MACRO host_of(url) AS {HOST_SQL};
    CREATE MACRO path_of(url) AS regexp_extract(url, '^https?://[^/]+([^?]*)', 1);
    CREATE MACRO site(host) AS {SITE_SQL};
    CREATE MACRO moment(seconds) AS make_timestamptz(CAST(seconds * 1e6 AS BIGINT));
    CREATE MACRO later(start, seconds) AS
        make_timestamptz(epoch_us(start) + CAST(seconds * 1e6 AS BIGINT));
    -- Sums of floats depend on the order of the rows. This one adds integers: the score in units
    -- of 2^-20, and the remainder in units of 2^-80.
    CREATE MACRO exact_sum(score) AS (
        sum(floor(score * 2 ** 20)::BIGINT)::DOUBLE
        + sum(((score * 2 ** 20 - floor(score * 2 ** 20)) * 2 ** 60)::BIGINT)::DOUBLE / 2 ** 60
    ) / 2 ** 20;
"""


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def one_of(*words: str) -> str:
    """A list for SQL's IN."""
    return f"({', '.join(map(literal, words))})"


def in_true_order(moment: str) -> str:
    """SQL by which to sort past times. One from a clock that ran ahead counts as the oldest."""
    return f"({moment} <= moment({latest_plausible()}), {moment})"


def _columns_by_name(schema: pa.Schema) -> str:
    columns = ", ".join(
        f"'{field.name}': {{name: '{field.name}', type: '{_type_name(field.type)}', "
        "default_value: NULL}"
        for field in schema
    )
    return f"MAP {{{columns}}}"


def _type_name(kind: pa.DataType) -> str:
    if pa.types.is_map(kind):
        return f"MAP({_type_name(kind.key_type)}, {_type_name(kind.item_type)})"
    if pa.types.is_list(kind):
        return f"{_type_name(kind.value_type)}[]"
    if pa.types.is_struct(kind):
        return f"STRUCT({', '.join(f'{item.name} {_type_name(item.type)}' for item in kind)})"
    if pa.types.is_date(kind):
        return "DATE"
    return "TIMESTAMPTZ" if pa.types.is_timestamp(kind) else str(kind)  # DuckDB knows the others


class Sql:
    """A connection. Queries name their parameters as `$name`.

    A relation, here and in the callers, is text that can follow FROM: a name, or a query in
    brackets.
    """

    def __init__(self, store: Store, connection: DuckDBPyConnection) -> None:
        self._store = store
        self._connection = connection
        self._numbers = count()

    def scan(
        self, paths: Iterable[str], schema: pa.Schema | None = None, store: Store | None = None
    ) -> str:
        """A relation over files of the crawl, with `file_index` and `file_row_number`.

        With a `schema`, the files may be older than some of its columns, which are then null.
        """
        files = ", ".join(literal((store or self._store).sql_location(path)) for path in paths)
        columns = f", schema = {_columns_by_name(schema)}" if schema else ""
        return f"read_parquet([{files}], hive_partitioning = false{columns})"

    def temp(self, query: str, **parameters: object) -> str:
        """Keep a query's rows until the session ends. Returns the name of that relation."""
        name = f"rows_{next(self._numbers)}"
        self.run(f"CREATE TEMP TABLE {name} AS {query}", **parameters)
        return name

    def bind(self, rows: pa.Table | pa.RecordBatchReader, name: str | None = None) -> str:
        """Let queries read Arrow rows. Returns the name of that relation."""
        name = name or f"rows_{next(self._numbers)}"
        self._connection.register(name, rows)
        return name

    def count(self, relation: str) -> int:
        return int(self.value(f"SELECT count(*) FROM {relation}"))

    def run(self, query: str, **parameters: object) -> None:
        self._connection.execute(query, parameters or None)

    def rows(self, query: str, **parameters: object) -> list[tuple[Any, ...]]:
        return self._connection.execute(query, parameters or None).fetchall()

    def value(self, query: str, **parameters: object) -> Any:
        return self.rows(query, **parameters)[0][0]

    def counts(self, query: str) -> dict[str, int]:
        """The rows of a query for a name and a count, as a dict with the largest first."""
        return dict(sorted(self.rows(query), key=lambda row: (-row[1], row[0])))

    def table(self, query: str, **parameters: object) -> pa.Table:
        return self._connection.sql(query, params=parameters or None).to_arrow_table()

    def stream(self, query: str, batch_rows: int = BATCH_ROWS) -> pa.RecordBatchReader:
        """A query's rows in batches. The stream is valid until this connection's next query."""
        return self._connection.sql(query).to_arrow_reader(batch_rows)

    def each(self, query: str) -> Iterator[Row]:
        """A query's rows one by one, with few of them in memory."""
        for batch in self.stream(query, 256):
            yield from batch.to_pylist()

    def check_pattern(self, pattern: str) -> None:
        import duckdb

        try:
            self.value("SELECT regexp_matches('', $pattern)", pattern=pattern)
        except duckdb.InvalidInputException as error:
            problem = str(error).partition("Error: ")[2]
            raise UsageError(f"fix the regular expression {pattern!r}: {problem}") from None

    def kinds_of(self, query: str) -> list[str]:
        """The kind of each statement in it, such as SELECT."""
        return [statement.type.name for statement in self._connection.extract_statements(query)]

    def plain_stream(self, query: str) -> pa.RecordBatchReader:
        """Stream a query's rows, with text in place of the types that only DuckDB can show."""
        rows = self._connection.sql(query)
        columns = [
            f"#{number}::TEXT" if _OWN_TYPES.search(str(kind)) else f"#{number}"
            for number, kind in enumerate(rows.types, start=1)
        ]
        stream = rows.project(", ".join(columns)).to_arrow_reader(BATCH_ROWS)
        schema = pa.schema(zip(rows.columns, stream.schema.types, strict=True))
        renamed = (batch.rename_columns(schema.names) for batch in stream)
        return pa.RecordBatchReader.from_batches(schema, renamed)

    @contextmanager
    def session(self) -> Iterator[Sql]:
        """Another connection within the same memory, with temporary tables of its own."""
        with self._connection.cursor() as cursor:
            cursor.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield Sql(self._store, cursor)

    def close(self) -> None:
        self._connection.close()


def connect(
    store: Store, run: RunSettings, spill_folder: str, memory_share: float, threads: int
) -> Sql:
    import duckdb  # fetch and parse do without it

    connection = duckdb.connect(
        config={
            "memory_limit": f"{int(run.memory_bytes * memory_share)}B",
            "threads": threads,
            "temp_directory": os.path.join(spill_folder, f"nutchpy-{unique_name()}"),
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "preserve_insertion_order": False,
            "enable_external_file_cache": False,
            # Its per-group heaps do not spill, so many hosts would exhaust the memory.
            "disabled_optimizers": "top_n_window_elimination",
        }
    )
    store.attach(connection)
    connection.execute(_MACROS)
    return Sql(store, connection)

"""Large databases without the crawling: made-up URLs, and made-up results for a fetch list."""

import time
from pathlib import Path

import duckdb

from nutchpy import Crawl, schemas
from nutchpy.db.catalog import TABLES
from nutchpy.storage import open_store
from nutchpy.storage.parquet import parquet_writer
from nutchpy.storage.store import Store, unique_name
from nutchpy.storage.versions import writing

# 100,000 hosts, of which host 0 holds a fifth of the URLs.
MACROS = """
CREATE MACRO host_number(n) AS if(n % 5 = 0, 0, 1 + hash(n) % 99999);
CREATE MACRO host_name(h) AS 'www.site' || h || '.example';
CREATE MACRO url_on(h, n) AS
    'https://' || host_name(h) || '/section-' || n % 37 || '/article-' || n;
CREATE MACRO url_number(n) AS url_on(host_number(n), n);
"""


def connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect().execute(MACROS)


def write_seeds(path: Path, count: int) -> None:
    connect().execute(f"COPY (SELECT url_number(range) FROM range({count})) TO '{path}' (HEADER 0)")


def pretend_fetched(folder: Path, urls: int, links: int, one_site: bool = False) -> None:
    """Finish the newest segment. Each page links to `links` URLs, about half of them new."""
    with writing(open_store(str(folder)), Crawl(folder).settings, TABLES) as writer:
        segment = writer.segments()[-1]
        listed = f"'{segment.location}/crawl_generate/*.parquet'"
        number = f"(hash(url, i) % {2 * urls})::BIGINT"
        host = "regexp_extract(host, '[0-9]+')" if one_site else f"host_number({number})"
        now = int(time.time() * 1e6)
        queries = {
            "crawl_fetch": f"""
                SELECT url, host, score, depth, 'fetched' AS status, 200 AS http_status,
                       make_timestamptz({now}) AS fetched_at, true AS listed FROM {listed}""",
            "parse_data": f"""
                SELECT url, md5(url) AS signature, false AS noindex,
                       [{{url: url_on({host}, {number}), anchor: 'Article ' || i, nofollow: false,
                         tag: 'a'}} FOR i IN range({links})] AS outlinks FROM {listed}""",
            "crawl_parse": f"""
                SELECT url_on({host}, {number}) AS url, host_name({host}) AS host, l.url AS source,
                       1 / {links} AS share FROM {listed} l, range({min(links, 20)}) t(i)""",
        }
        files = {part: [f"{unique_name()}.parquet"] for part in queries}
        for part, query in queries.items():
            _write(writer.store, segment.path(part, files[part][0]), part, query)
        state = segment.state
        state.manifest = segment.save_manifest(segment.with_files(files))
        state.stage, state.revision, state.fetched_from, state.fetched_until = "parsed", 1, now, now
        writer.commit()


def _write(store: Store, path: str, part: str, query: str) -> None:
    schema, connection = schemas.SEGMENT_PARTS[part], connect()
    connection.register("blank", schema.empty_table())
    rows = connection.sql(f"FROM blank UNION ALL BY NAME ({query})")
    with parquet_writer(store, path, schema) as out:
        for batch in rows.to_arrow_reader(2048 if part == "parse_data" else 65_536):
            out.write_batch(batch.cast(schema))

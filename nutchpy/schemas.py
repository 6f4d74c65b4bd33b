"""The columns of every stored table. docs/formats.md describes them.

A column can be added to any of these with no migration: it is null in rows that were stored before
it.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

Row = dict[str, Any]  # values by column name

TEXT = pa.string()
TIME = pa.timestamp("us", "UTC")
TEXTS = pa.list_(TEXT)
CLUES = pa.list_(pa.int64())
IS_JSON = {b"format": b"json"}  # marks a field of JSON text, which JSON output need not quote
TEXT_MAP = pa.map_(TEXT, TEXT)

CRAWLDB = pa.schema(
    {
        "url": TEXT,
        "host": TEXT,
        "status": TEXT,
        "reason": TEXT,
        "http_status": pa.int32(),
        "depth": pa.int32(),
        "parent": TEXT,
        "score": pa.float64(),
        "retries": pa.int32(),
        "first_fetched_at": TIME,
        "fetched_at": TIME,
        "next_fetch": TIME,
        "fetch_interval": pa.float64(),
        "interval_from": TEXT,
        "failing_since": TIME,
        "excluded_by": TEXT,
        "settled_at": TIME,
        "live_since": TIME,
        "changed_at": TIME,
        "signature": TEXT,
        "details_digest": TEXT,
        "body_digest": TEXT,
        "etag": TEXT,
        "last_modified": TEXT,
        "redirect_to": TEXT,
        "canonical": TEXT,
        "noindex": pa.bool_(),
        "parsed": pa.bool_(),
        "content_segment": TEXT,
        "copy_of": TEXT,
        "duplicate_of": TEXT,
        "sitemap": TEXT,
        "lastmod": TIME,
        "changed_version": pa.int64(),
        "link_rank": pa.float64(),
        "relinked_version": pa.int64(),
        "relevance": pa.float64(),
        "off_topic": pa.bool_(),
        "off_topic_steps": pa.int32(),
        "found_on": TEXT,
        "promise": pa.float64(),
        "clues": CLUES,
        "priority": pa.float64(),
        "focus_cycle": pa.int32(),
        "metadata": TEXT_MAP,
        "export_since": TIME,
        "lost_at": TIME,
        "aside_segment": TEXT,
        "held_runs": pa.int32(),
        "held_because": TEXT,
        "compared_digest": TEXT,
        "is_like_canonical": pa.bool_(),
        "text_digest": TEXT,
        "gist": TEXT,
        "goes_last": pa.bool_(),
    }
)

FORGOTTEN = pa.schema(
    {
        "url": TEXT,
        "host": TEXT,
        "forgotten_at": TIME,
        "changed_version": pa.int64(),
        "export_since": TIME,
    }
)

GIVEN_SITEMAPS = pa.schema({"url": TEXT, "host": TEXT})

PAGE_COUNTS = ("new", "changed", "gone", "held", "failed")
_HOST_OUTCOME = pa.struct({"host": TEXT, "outcome": TEXT, "reason": TEXT, "pages": pa.int64()})
RUNS = pa.schema(
    {
        "id": TEXT,
        "command": TEXT,
        "began": TIME,
        "seconds": pa.float64(),
        "exit_status": pa.int32(),
        "message": TEXT,
        **dict.fromkeys(PAGE_COUNTS, pa.int64()),
        "hosts": pa.list_(_HOST_OUTCOME),
    }
)

_LINK = {"url": TEXT, "anchor": TEXT, "nofollow": pa.bool_(), "tag": TEXT}
OUTLINK = pa.struct(_LINK)
LINKDB = pa.schema({"url": TEXT, "source": TEXT} | _LINK)

ROBOTS_COPY = pa.struct(
    {"origin": TEXT, "fetched_at": TIME, "http_status": pa.int32(), "body": pa.binary()}
)
HOSTDB = pa.schema(
    {
        "host": TEXT,
        "scope": TEXT,
        "revision": pa.int64(),
        "requests": pa.int64(),
        "failures": pa.int64(),
        "crawl_delay": pa.float64(),
        "next_request": TIME,
        "postponed_until": TIME,
        "postponed_reason": TEXT,
        "postponements": pa.int32(),
        "robots": pa.list_(ROBOTS_COPY),
        "updated_at": TIME,
        "rendering": pa.map_(TEXT, pa.int32()),
        "folders": TEXTS,
    }
)

CRAWL_GENERATE = pa.schema(
    {
        "url": TEXT,
        "host": TEXT,
        "score": pa.float64(),
        "depth": pa.int32(),
        "etag": TEXT,
        "last_modified": TEXT,
    }
)

CRAWL_FETCH = pa.schema(
    {
        "url": TEXT,
        "host": TEXT,
        "status": TEXT,
        "http_status": pa.int32(),
        "reason": TEXT,
        "fetched_at": TIME,
        "retry_at": TIME,
        "truncated": pa.bool_(),
        "attempts": pa.int32(),
        "size": pa.int64(),
        "content_type": TEXT,
        "listed": pa.bool_(),
        "redirect_to": TEXT,
        "redirect_host": TEXT,
        "etag": TEXT,
        "last_modified": TEXT,
        "score": pa.float64(),
        "depth": pa.int32(),
    }
)

CONTENT = pa.schema(
    {
        "url": TEXT,
        "content_type": TEXT,
        "headers": TEXT_MAP,
        "body": pa.binary(),
        "http_status": pa.int32(),
        "fetched_at": TIME,
        "truncated": pa.bool_(),
        "score": pa.float64(),
        "depth": pa.int32(),
        "served_from": TEXT,
    }
)

CRAWL_PARSE = pa.schema(
    {
        "url": TEXT,
        "host": TEXT,
        "source": TEXT,
        "anchor": TEXT,
        "share": pa.float64(),
        "score": pa.float64(),
        "depth": pa.int32(),
        "promise": pa.float64(),
        "clues": CLUES,
    }
)

PARSE_DATA = pa.schema(
    {
        "url": TEXT,
        "reason": TEXT,
        "content_type": TEXT,
        "title": TEXT,
        "description": TEXT,
        "canonical": TEXT,
        "language": TEXT,
        "noindex": pa.bool_(),
        "nofollow": pa.bool_(),
        "signature": TEXT,
        "details_digest": TEXT,
        "body_digest": TEXT,
        "headings": TEXTS,
        "json_ld": TEXTS,
        "fields": TEXT,
        "outlinks": pa.list_(OUTLINK),
        "relevance": pa.float64(),
        "off_topic": pa.bool_(),
        "author": TEXT,
        "published": pa.date32(),
        "modified": pa.date32(),
        "text_settings": TEXT,
        "text_digest": TEXT,
        "gist": TEXT,
    }
)
PARSE_TEXT = pa.schema({"url": TEXT, "text": TEXT})

SEGMENT_PARTS = {
    "crawl_generate": CRAWL_GENERATE,
    "crawl_fetch": CRAWL_FETCH,
    "content": CONTENT,
    "crawl_parse": CRAWL_PARSE,
    "parse_data": PARSE_DATA,
    "parse_text": PARSE_TEXT,
}


# What exports and indexes get of a page.
PAGES = pa.schema(
    [
        ("url", TEXT),
        ("host", TEXT),
        ("title", TEXT),
        ("text", TEXT),
        ("description", TEXT),
        ("language", TEXT),
        ("content_type", TEXT),
        ("fetched_at", TIME),
        ("digest", TEXT),
        ("score", pa.float64()),
        ("link_rank", pa.float64()),
        ("depth", pa.int32()),
        ("anchors", TEXTS),
        ("metadata", TEXT_MAP),
        ("headings", TEXTS),
        pa.field("json_ld", TEXTS, metadata=IS_JSON),
        pa.field("fields", TEXT, metadata=IS_JSON),
        ("author", TEXT),
        ("published", pa.date32()),
        ("modified", pa.date32()),
    ]
)


MARKDOWN_FIELD = pa.field("markdown", TEXT)  # which is made on demand, and never stored
CHUNKS = pa.schema({"id": TEXT, "url": TEXT, "title": TEXT, "headings": TEXTS, "text": TEXT})


def to_table(rows: Sequence[Row], schema: pa.Schema) -> pa.Table:
    """Build a table from rows of named values. A column that a row leaves out is null."""
    if not rows:
        return schema.empty_table()
    assert rows[0].keys() <= set(schema.names), "a row names a column that is not declared"
    return pa.Table.from_struct_array(pa.array(rows, pa.struct(schema))).cast(schema)


def subset(schema: pa.Schema, names: Iterable[str]) -> pa.Schema:
    return pa.schema([schema.field(name) for name in names])


def conformed(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """Give rows just the schema's columns. Those that they lack are null."""
    present = set(rows.schema.names)
    columns = [
        rows[field.name].cast(field.type)
        if field.name in present
        else pa.nulls(len(rows), field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)

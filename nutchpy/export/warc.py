"""Stored responses as WARC 1.1."""

import io
import re
from http.client import responses
from typing import IO, Any

from warcio import StatusAndHeaders, WARCWriter

from nutchpy.db.crawldb.status import CRAWLDB, HAS_FILE, REDIRECTS
from nutchpy.db.pages import with_stored_columns
from nutchpy.export.formats import python_rows
from nutchpy.storage.versions import Snapshot
from nutchpy.version import VERSION

_STORED = {"content": ["headers", "body", "http_status", "fetched_at", "truncated"]}
# These describe the bytes as they were sent, and the stored body is decoded and may be cut.
_OF_THE_TRANSFER = {"content-length", "content-encoding", "transfer-encoding", "content-md5"}
_OF_THE_TRANSFER |= {"digest", "content-digest", "repr-digest"}
_CONTROLS = re.compile(r"[\x00-\x1f\x7f]")


class _ExactHeaders(StatusAndHeaders):  # type: ignore[misc]
    """Headers that stay as they were sent. warcio would percent-encode all that is not ASCII."""

    def to_ascii_bytes(self, filter_func: Any = None) -> bytes:
        return bytes(self.to_bytes(filter_func, encoding="latin-1"))


def write_warc(snapshot: Snapshot, out: IO[bytes], compressed: bool) -> int:
    writer, count = WARCWriter(out, gzip=compressed, warc_version="1.1"), 0
    about = {"software": f"nutchpy {VERSION}", "format": "WARC File Format 1.1", "robots": "obey"}
    writer.write_record(writer.create_warcinfo_record("", about))
    with snapshot.sql() as sql:
        live = f"""
            SELECT url, content_segment FROM {snapshot.table(CRAWLDB).scan(sql)} WHERE {HAS_FILE}"""
        for rows in with_stored_columns(snapshot, sql, live, _STORED):
            for some in python_rows(rows.to_reader()):
                for row in some:
                    writer.write_record(_record(writer, row))
            count += len(rows)
        for row in sql.each(f"""
            SELECT url, status, http_status, fetched_at, redirect_to
            FROM {snapshot.table(CRAWLDB).scan(sql)} WHERE status IN {REDIRECTS} ORDER BY url"""):
            writer.write_record(_record(writer, row | _as_redirect(row)))
    return count


def _as_redirect(row: dict[str, Any]) -> dict[str, Any]:
    """Only a redirect's target is stored, which is all that a replay needs to follow a link."""
    status = row["http_status"] if 300 <= (row["http_status"] or 0) < 400 else 302
    headers = {"location": row["redirect_to"]}
    return {"http_status": status, "headers": headers, "body": b"", "truncated": False}


def _record(writer: WARCWriter, row: dict[str, Any]) -> object:
    body, status = row["body"], row["http_status"]
    headers = [
        (f"x-archive-orig-{name}" if name in _OF_THE_TRANSFER else name, _CONTROLS.sub(" ", value))
        for name, values in row["headers"].items()
        for value in values.split("\n")
    ]
    head = _ExactHeaders(
        f"{status} {responses.get(status, 'OK')}",
        [*headers, ("content-length", str(len(body)))],
        protocol="HTTP/1.1",
    )
    fields = {"WARC-Date": f"{row['fetched_at']:%Y-%m-%dT%H:%M:%S.%fZ}"}
    if row["truncated"]:
        fields["WARC-Truncated"] = "length"
    return writer.create_warc_record(
        row["url"],
        "response",
        payload=io.BytesIO(body),
        length=len(body),
        http_headers=head,
        warc_headers_dict=fields,
    )

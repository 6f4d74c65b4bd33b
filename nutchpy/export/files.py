"""Saving collected files in a folder, under names that are safe on any system."""

import hashlib
import json
import mimetypes
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from email.message import Message
from typing import Any
from urllib.parse import unquote

import msgspec
import pyarrow as pa

from nutchpy.db.crawldb.status import CRAWLDB, HAS_FILE
from nutchpy.db.pages import with_stored_columns
from nutchpy.errors import UsageError
from nutchpy.export.formats import output_file
from nutchpy.media import BINARY, HTML_TYPES, MARKDOWN, OFFICE_TYPES, media_type
from nutchpy.reports import File
from nutchpy.storage.sql import Sql
from nutchpy.storage.versions import Snapshot
from nutchpy.urls.hosts import host_of
from nutchpy.urls.scope import extension_of

LISTING = "files.jsonl"

_STORED = {"content": ["content_type", "headers", "body", "truncated"]}
_UNLISTED_TYPES = {kind: [name] for name, kind in OFFICE_TYPES.items()} | {
    "application/x-zip-compressed": ["zip"]
}
_MAX_NAME_BYTES = 100


def save_files(snapshot: Snapshot, folder: str, types: frozenset[str]) -> Counter[str]:
    """Save the files of these types, or with none all but HTML.

    Returns how many were `saved`, and how many were not for each reason.
    """
    counts: Counter[str] = Counter()
    make_folder(folder)
    with snapshot.sql() as sql, output_file(os.path.join(folder, LISTING)) as listing:
        live = f"""
            SELECT url, content_segment FROM {snapshot.table(CRAWLDB).scan(sql)}
            WHERE {HAS_FILE}"""
        for rows in with_stored_columns(snapshot, sql, live, _STORED):
            for row in rows.to_pylist():
                kind = media_type(row["content_type"], row["body"])
                name = _offered_name(row)
                if not (extension := _wanted_extension(name, kind, types)):
                    counts["other_type"] += 1
                elif row["truncated"]:
                    counts["truncated"] += 1
                else:
                    path = save_file(folder, row["url"], name, extension, row["body"])
                    entry = {"url": row["url"], "file": path, "content_type": kind}
                    listing.write(msgspec.json.encode(entry) + b"\n")
                    counts["saved"] += 1
    return counts


def read_files(snapshot: Snapshot, sql: Sql, relation: str) -> Iterator[File]:
    """Those of a relation with `url` and `content_segment`, named as `save_files` names them."""
    query = f"SELECT url, content_segment FROM {relation}"
    for rows in with_stored_columns(snapshot, sql, query, _STORED):
        for row in rows.to_pylist():
            name, kind = _offered_name(row), media_type(row["content_type"], row["body"])
            extension = _wanted_extension(name, kind, frozenset()) or "html"
            yield File(row["url"], _safe_path(row["url"], name, extension), row["body"])


def save_markdown(pages: Iterable[pa.RecordBatch], folder: str) -> int:
    """Save each page with front matter. The files of an earlier export that are outdated go."""
    make_folder(folder)
    outdated = _listed_markdown(folder)
    count = 0
    with output_file(os.path.join(folder, LISTING)) as listing:
        for page in (row for batch in pages for row in batch.to_pylist()):
            markdown, url = page.pop("markdown"), page["url"]
            # A JSON string is a YAML one too, so no title can break out of its line.
            front = "".join(
                f"{name}: {msgspec.json.encode(value).decode()}\n"
                for name, value in page.items()
                if value
            )
            name = re.sub(r"\.(?:html?|php|aspx?)$", "", name_in(url))
            path = save_file(folder, url, name, "md", f"---\n{front}---\n\n{markdown}\n".encode())
            entry = {"url": url, "file": path, "content_type": MARKDOWN, "is_converted": True}
            listing.write(msgspec.json.encode(entry) + b"\n")
            outdated.discard(path)
            count += 1
        for path in outdated:
            with suppress(FileNotFoundError):
                os.remove(os.path.join(folder, path))
    return count


def _listed_markdown(folder: str) -> set[str]:
    """The files that an earlier export wrote, by its listing and by the form of their names."""
    with (
        suppress(OSError, ValueError, KeyError, AttributeError),
        open(os.path.join(folder, LISTING), "rb") as file,
    ):
        paths = (entry["file"] for entry in map(json.loads, file) if entry.get("is_converted"))
        return set(filter(re.compile(r"\w[\w.-]*/[\w.-]+-[0-9a-f]{12}\.md").fullmatch, paths))
    return set()


def _offered_name(row: dict[str, Any]) -> str:
    headers = Message()
    # Headers are stored as Latin-1, and servers mostly mean UTF-8.
    offer = dict(row["headers"]).get("content-disposition", "").encode("latin-1")
    headers["Content-Disposition"] = offer.decode(errors="replace")
    return str(headers.get_filename() or name_in(row["url"])).replace("?", "_")


def name_in(url: str) -> str:
    return unquote(url.partition("?")[0].rstrip("/").rpartition("/")[2]).replace("/", "_")


def _wanted_extension(offered: str, kind: str, types: frozenset[str]) -> str | None:
    """An error page at a PDF's address is no PDF, and a PDF at /download?id=3 is one."""
    if kind in HTML_TYPES:
        return "html" if types & {"html", "htm"} else None
    by_type = [] if kind == BINARY else mimetypes.guess_all_extensions(kind)
    by_type = _UNLISTED_TYPES.get(kind) or [name.lstrip(".") for name in by_type]
    own = extension_of(offered)
    is_generic = kind in (BINARY, "text/plain") or own in by_type or own in types
    candidates = [name for name in ([own] if is_generic else []) + by_type + [own] if name]
    if types:
        return next((name for name in candidates if name in types), None)
    return next(iter(candidates), "bin")


def save_file(folder: str, url: str, name: str, extension: str, body: bytes) -> str:
    """Save under a safe form of `name`, in a folder for the host. Returns the relative path."""
    path = _safe_path(url, name, extension)
    make_folder(os.path.join(folder, os.path.dirname(path)))
    with output_file(os.path.join(folder, path)) as file:
        file.write(body)
    return path


def _safe_path(url: str, name: str, extension: str) -> str:
    name = re.split(r"[/\\]", name)[-1]
    stem = name[: -len(extension) - 1] if name.lower().endswith(f".{extension}") else name
    digest = hashlib.sha256(url.encode()).hexdigest()[:12]
    return f"{_safe(host_of(url))}/{_safe(stem)}-{digest}.{_safe(extension)[:10]}"


def _safe(name: str) -> str:
    name = re.sub(r"[^\w.-]+", "_", name).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
    name = name.strip("._-") or "file"
    return f"_{name}" if re.match(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)", name) else name


def make_folder(path: str) -> None:
    try:
        os.makedirs(path, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make {path}: {error.strerror}. Choose another folder.") from None

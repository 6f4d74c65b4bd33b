"""Saving collected files in a folder, under names that are safe on any system."""

import hashlib
import mimetypes
import os
import re
from collections import Counter
from email.message import Message
from typing import Any
from urllib.parse import unquote

import msgspec

from nutchpy.db.crawldb.status import CRAWLDB, HAS_FILE
from nutchpy.db.pages import with_stored_columns
from nutchpy.errors import UsageError
from nutchpy.export.formats import output_file
from nutchpy.parsing.markup import BINARY, DOCX, HTML_TYPES, media_type
from nutchpy.storage.versions import Snapshot
from nutchpy.urls.scope import extension_of

LISTING = "files.jsonl"

_STORED = {"content": ["content_type", "headers", "body", "truncated"]}
_UNLISTED_TYPES = {DOCX: ["docx"], "application/x-zip-compressed": ["zip"]}
_MAX_NAME_BYTES = 100


def save_files(snapshot: Snapshot, folder: str, types: frozenset[str]) -> Counter[str]:
    """Save the files of these types, or with none all but HTML.

    Returns how many were `saved`, and how many were not for each reason.
    """
    counts: Counter[str] = Counter()
    make_folder(folder)
    with snapshot.sql() as sql, output_file(os.path.join(folder, LISTING)) as listing:
        live = f"""
            SELECT url, host, content_segment FROM {snapshot.table(CRAWLDB).scan(sql)}
            WHERE {HAS_FILE}"""
        for rows in with_stored_columns(snapshot, sql, live, _STORED):
            for row in rows.to_pylist():
                kind = media_type(row["content_type"], row["body"])
                if not (extension := _wanted_extension(_offered_name(row), kind, types)):
                    counts["other_type"] += 1
                elif row["truncated"]:
                    counts["truncated"] += 1
                else:
                    path = _save(folder, row["url"], row["host"], extension, row["body"])
                    entry = {"url": row["url"], "file": path, "content_type": kind}
                    listing.write(msgspec.json.encode(entry) + b"\n")
                    counts["saved"] += 1
    return counts


def _offered_name(row: dict[str, Any]) -> str:
    headers = Message()
    headers["Content-Disposition"] = dict(row["headers"]).get("content-disposition", "")
    return str(headers.get_filename() or row["url"])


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


def _save(folder: str, url: str, host: str, extension: str, body: bytes) -> str:
    name = unquote(url.partition("?")[0].rpartition("/")[2])
    stem = name[: -len(extension) - 1] if name.lower().endswith(f".{extension}") else name
    digest = hashlib.sha256(url.encode()).hexdigest()[:12]
    path = f"{_safe(host)}/{_safe(stem)}-{digest}.{_safe(extension)[:10]}"
    make_folder(os.path.join(folder, _safe(host)))
    with output_file(os.path.join(folder, path)) as file:
        file.write(body)
    return path


def _safe(name: str) -> str:
    name = re.sub(r"[^\w.-]+", "_", name).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
    name = name.strip("._-") or "file"
    return f"_{name}" if re.match(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)", name) else name


def make_folder(path: str) -> None:
    try:
        os.makedirs(path, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make {path}: {error.strerror}. Choose another folder.") from None

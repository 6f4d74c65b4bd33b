"""Solr, through its JSON update handler and its Schema API."""

import re
from datetime import datetime
from functools import cached_property
from typing import Any

from nutchpy.config.settings import Settings
from nutchpy.export.formats import as_text
from nutchpy.indexing.destination import BatchRefusedError, Document, Refusals, document_id
from nutchpy.indexing.server import Server

# The types are those of the _default configset, which would guess wrongly from the first page.
_TYPES = {
    "string": "url host language content_type digest crawl_id",
    "text_general": """
        title text description anchors headings json_ld author markdown metadata_* field_*
    """,
    "pdate": "fetched_at indexed_at published modified",
    "pdouble": "boost link_rank",
    "pint": "depth",
}
_LISTS = {"anchors", "headings", "json_ld", "field_*"}
_OWN_NAMES = ("field_", "metadata_")
_SEARCHED = "_text_"  # by a query that names no field
_PROSE = ("title", "text", "description", "anchors")
_JSON = {"wt": "json"}


class Solr:
    def __init__(self, address: str, settings: Settings) -> None:
        self._server = Server(address, settings, "solr+http://host:8983/solr/core")

    def prepare(self) -> bool:
        present = {*self._fields, *self._patterns}
        commands: dict[str, list[object]] = {}
        for kind, names in _TYPES.items():
            for name in (name for name in names.split() if name not in present):
                commands.setdefault("add-dynamic-field" if "*" in name else "add-field", []).append(
                    {"name": name, "type": kind, "stored": True, "multiValued": name in _LISTS}
                )
        copies = self._schema.get("copyFields", [])
        if _SEARCHED in self._fields and not any(copy["dest"] == _SEARCHED for copy in copies):
            commands["add-copy-field"] = [{"source": name, "dest": _SEARCHED} for name in _PROSE]
        if commands:
            self._server.ask("POST", "/schema", commands, query=_JSON)
            del self._schema, self._fields, self._patterns
        self.commit()
        return bool(self._count("*:*"))

    def add(self, documents: list[Document]) -> Refusals:
        pages = [_flat(page) for page in documents]
        # In Nutch's schema `content` has the text, and `text` is an unstored copy for searching.
        if "content" in self._fields and self._fields.get("text", {}).get("stored") is False:
            for page in pages:
                page["content"] = page.pop("text", "")
        self._declare({name for page in pages for name in page if name.startswith(_OWN_NAMES)})
        return self._update(pages)

    def delete(self, urls: list[str]) -> Refusals:
        return self._update({"delete": [document_id(url) for url in urls]})

    def delete_older(self, field: str, values: list[str], moment: datetime) -> int:
        before = self._count("*:*")  # Solr does not say how many it deleted
        # A field of words would take blog.shop.test for shop.test, but an id is a whole URL.
        is_exact = field != "host" or self._is_string(field)
        chosen = _any_of(field, values) if is_exact else _ids_on(values)
        self._update({"delete": {"query": f"+{chosen} -{_since(moment)}"}})
        self.commit()
        return max(before - self._count("*:*"), 0)

    def count(self, crawl_id: str, since: datetime) -> int:
        return self._count(f"+{_any_of('crawl_id', [crawl_id])} +{_since(since)}")

    def commit(self) -> None:
        self._update({"commit": {}})

    def close(self) -> None:
        self._server.close()

    @cached_property
    def _schema(self) -> dict[str, Any]:
        return dict(self._server.ask("GET", "/schema", query=_JSON).get("schema", {}))

    @cached_property
    def _fields(self) -> dict[str, dict[str, Any]]:
        return {item["name"]: item for item in self._schema.get("fields", [])}

    @cached_property
    def _patterns(self) -> list[str]:
        return [item["name"] for item in self._schema.get("dynamicFields", [])]

    def _declare(self, names: set[str]) -> None:
        """A pattern such as `*_point` would claim `field_selling_point` for a type of its own."""
        endings = tuple(pattern[1:] for pattern in self._patterns if pattern.startswith("*_"))
        for name in sorted(names - self._fields.keys()):
            if name.endswith(endings):
                is_list = name.startswith("field_")
                field = {
                    "name": name,
                    "type": "text_general",
                    "stored": True,
                    "multiValued": is_list,
                }
                # Another worker may have been first.
                self._server.ask(
                    "POST", "/schema", {"add-field": field}, query=_JSON, allowed=[400]
                )
                self._fields[name] = field

    def _is_string(self, field: str) -> bool:
        kind = self._fields.get(field, {"type": "string"}).get("type")
        classes = {item["name"]: item["class"] for item in self._schema.get("fieldTypes", [])}
        return bool(classes.get(kind, "").endswith(".StrField"))

    def _count(self, query: str) -> int:
        # A replica may lag behind, which would look like lost documents.
        options = {"q": query, "rows": "0", "shards.preference": "replica.leader:true"}
        found = self._server.ask("GET", "/select", query=_JSON | options)
        return int(found.get("response", {}).get("numFound", 0))

    def _update(self, body: object) -> Refusals:
        """One bad document fails the request, unless the core's update chain is a tolerant one."""
        answer = self._server.ask("POST", "/update", body, query=_JSON)
        if errors := answer.get("responseHeader", {}).get("errors"):
            raise BatchRefusedError("bad_request", str(errors[0].get("message")))
        return {}


def _any_of(field: str, values: list[str]) -> str:
    quoted = ('"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"' for value in values)
    return f"{field}:({' OR '.join(quoted)})"


def _ids_on(hosts: list[str]) -> str:
    escaped = (re.sub(r"[^A-Za-z0-9]", r"\\\g<0>", host) for host in hosts)
    patterns = (rf"/https?:\/\/{host}(:[0-9]+)?\/.*/" for host in escaped)
    return f"id:({' OR '.join(patterns)})"


def _since(moment: datetime) -> str:
    return f'indexed_at:["{as_text(moment)}" TO *]'


def _flat(page: Document) -> Document:
    """Solr would read an object as an atomic update, and keeps the name `score` for itself."""
    flat: Document = {"id": document_id(page["url"])} | page
    flat["boost"] = flat.pop("score")
    for prefix, values in (("metadata", flat.pop("metadata")), ("field", flat.pop("fields"))):
        for name, value in (values or {}).items():
            if value is not None:
                texts = list(map(as_text, value)) if isinstance(value, list) else as_text(value)
                flat[f"{prefix}_{re.sub(r'[^A-Za-z0-9_]', _escaped, name)}"] = texts
    return {name: value for name, value in flat.items() if value not in (None, [])}


def _escaped(match: re.Match[str]) -> str:
    return "_" if match[0].isascii() else f"u{ord(match[0]):04x}"

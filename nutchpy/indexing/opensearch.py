"""OpenSearch and Elasticsearch, whose bulk protocol is the same."""

import time
from datetime import datetime

import msgspec

from nutchpy.config.settings import Settings
from nutchpy.indexing.destination import (
    DestinationError,
    Document,
    Refusal,
    Refusals,
    UnavailableError,
    document_id,
)
from nutchpy.indexing.server import TRANSIENT_STATUSES, Server

_USUAL_REFRESH = 1.5  # seconds
_TYPES = {
    "text": "title text description anchors headings author",
    "date": "fetched_at indexed_at published modified",
    "double": "score link_rank",
    "integer": "depth",
    "object": "metadata fields",
}
_MAPPINGS = {
    # Or one value that looks like a date would have all later pages refused for theirs.
    "date_detection": False,
    "properties": {name: {"type": kind} for kind, names in _TYPES.items() for name in names.split()}
    | {
        name: {"type": "keyword", "ignore_above": 8191}  # Lucene's terms end at 32,766 bytes
        for name in ("url", "host", "language", "content_type", "digest", "crawl_id")
    }
    | {name: {"type": "text", "index": False} for name in ("json_ld", "markdown")},
}


class OpenSearch:
    def __init__(self, address: str, settings: Settings) -> None:
        kind = address.partition(":")[0].partition("+")[0]
        self._server = Server(address, settings, f"{kind}+http://host:9200/name")

    def prepare(self) -> bool:
        if self._server.ask("GET", "/_count", allowed=[404]) is None:
            self._server.ask("PUT", body={"mappings": _MAPPINGS})
        else:  # an index of an earlier release would take the dates for text
            dates = {name: {"type": "date"} for name in ("published", "modified")}
            self._server.ask("PUT", "/_mapping", {"properties": dates}, allowed=[400, 403])
            self.commit()
        return bool(self._server.ask("GET", "/_count").get("count"))

    def add(self, documents: list[Document]) -> Refusals:
        lines = [
            line
            for page in documents
            for line in ({"index": {"_id": document_id(page["url"])}}, _undotted(page))
        ]
        return self._bulk([page["url"] for page in documents], lines)

    def delete(self, urls: list[str]) -> Refusals:
        return self._bulk(urls, [{"delete": {"_id": document_id(url)}} for url in urls])

    def delete_older(self, field: str, values: list[str], moment: datetime) -> int:
        if not self._is_keyword(field):
            return self._delete_by_id(field, values, moment)
        query = {"bool": {"filter": {"terms": {field: values}}, "must_not": _since(moment)}}
        answer = self._server.ask("POST", "/_delete_by_query", {"query": query})
        if answer.get("failures") or answer.get("timed_out"):
            raise UnavailableError("it did not delete all outdated documents")
        return int(answer.get("deleted", 0))

    def count(self, crawl_id: str, since: datetime) -> int:
        query = {"bool": {"filter": [{"term": {"crawl_id": crawl_id}}, _since(since)]}}
        return int(self._server.ask("POST", "/_count", {"query": query}).get("count", 0))

    def commit(self) -> None:
        if self._server.ask("POST", "/_refresh", allowed=[403]) is None:
            # A role that may only write can still ask for a refresh along with a change.
            nothing = b'{"delete": {"_id": "nutchpy-refresh"}}\n'
            self._server.ask("POST", "/_bulk", nothing, query={"refresh": "true"})
            time.sleep(_USUAL_REFRESH)  # that covers one shard, and the others follow by themselves

    def close(self) -> None:
        self._server.close()

    def _is_keyword(self, field: str) -> bool:
        """Whether a field matches whole values. If not, `shop.test` finds `my-shop.test`."""
        indexes = self._server.ask("GET", f"/_mapping/field/{field}").values()
        found = [
            index["mappings"].get(field, {}).get("mapping", {}).get(field) for index in indexes
        ]
        return all(mapping and mapping.get("type") == "keyword" for mapping in found)

    def _delete_by_id(self, field: str, values: list[str], moment: datetime) -> int:
        """Search by words, and delete the hits whose stored value is exactly one of `values`."""
        phrases = [{"match_phrase": {field: value}} for value in values]
        query = {"bool": {"filter": {"bool": {"should": phrases}}, "must_not": _since(moment)}}
        search = {"query": query, "_source": [field], "size": 1000, "sort": ["_doc"]}
        page, deleted = self._server.ask("POST", "/_search", search, query={"scroll": "5m"}), 0
        while hits := page["hits"]["hits"]:
            ids = [hit["_id"] for hit in hits if hit["_source"].get(field) in values]
            if ids and self._bulk(ids, [{"delete": {"_id": key}} for key in ids]):
                raise UnavailableError("it did not delete all outdated documents")
            deleted += len(ids)
            further = {"scroll": "5m", "scroll_id": page["_scroll_id"]}
            page = self._server.ask("POST", "/../_search/scroll", further)
        return deleted

    def _bulk(self, urls: list[str], lines: list[Document]) -> Refusals:
        answer = self._server.ask("POST", "/_bulk", msgspec.json.Encoder().encode_lines(lines))
        if len(items := answer.get("items", [])) != len(urls):
            raise DestinationError("its answer does not list every document. Check the address")
        refusals = {}
        for url, item in zip(urls, items, strict=True):
            (result,) = item.values()
            if error := result.get("error"):  # deleting what is not there gives 404, but no error
                status, message = result["status"], str(error.get("reason"))
                if status in (401, 403, 404):  # about the index, not the document
                    raise DestinationError(f"it answered {status}: {message}. Check the index")
                is_passing = status in TRANSIENT_STATUSES or status == 409
                refusals[url] = Refusal(error.get("type", "error"), message, is_passing)
        return refusals


def _undotted(page: Document) -> Document:
    """A dot makes an object, so `team.name` could not stand beside `team`."""
    return page | {
        part: {name.replace(".", "_"): value for name, value in page[part].items()}
        for part in ("metadata", "fields")
        if page.get(part)
    }


def _since(moment: datetime) -> Document:
    return {"range": {"indexed_at": {"gte": moment}}}

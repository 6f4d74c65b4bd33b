"""One plug-in of each kind. docs/plugins.md says how to switch them on."""

import json
import sqlite3
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from nutchpy.config.settings import Settings
from nutchpy.document import Document, Page


class ShortQueries:
    """Keeps out of faceted listings."""

    def __init__(self, settings: Settings) -> None:
        self.most = settings.plugins.options.get("max_parameters", 2)

    def reject(self, url: str) -> str | None:
        return "long_query" if url.partition("?")[2].count("=") > self.most else None


class NoIndexHtml:
    def __init__(self, settings: Settings) -> None:
        pass

    def normalize(self, url: str) -> str:
        return url.removesuffix("index.html") if url.endswith("/index.html") else url


class JsonFeed:
    def __init__(self, settings: Settings) -> None:
        pass

    def parse(self, page: Page) -> Document:
        feed = json.loads(page.body)
        document = Document(page.base_url, title=feed["title"], text=feed.get("description", ""))
        for item in feed["items"]:
            document.add_link(item["url"], item.get("title", ""))
        return document


class WordyAnchors:
    """A headline counts for more than "Next"."""

    def __init__(self, settings: Settings) -> None:
        pass

    def weigh(self, document: Document, links: Mapping[str, str]) -> list[float]:
        return [1 + len(anchor.split()) for anchor in links.values()]


class Sqlite:
    """For `--to sqlite:///path/to/pages.db`."""

    def __init__(self, address: str, settings: Settings) -> None:
        self.database = sqlite3.connect(address.removeprefix("sqlite://"), timeout=60)

    def prepare(self) -> bool:
        self.database.execute(
            "CREATE TABLE IF NOT EXISTS pages "
            "(url PRIMARY KEY, host, title, text, crawl_id, indexed_at)"
        )
        return bool(self.database.execute("SELECT 1 FROM pages LIMIT 1").fetchall())

    def add(self, documents: list[dict[str, Any]]) -> dict[str, Any]:
        rows = [page | {"indexed_at": page["indexed_at"].timestamp()} for page in documents]
        values = ":url, :host, :title, :text, :crawl_id, :indexed_at"
        self._change(f"REPLACE INTO pages VALUES ({values})", rows)
        return {}

    def delete(self, urls: list[str]) -> dict[str, Any]:
        self._change("DELETE FROM pages WHERE url = ?", [(url,) for url in urls])
        return {}

    def delete_older(self, field: str, values: list[str], moment: datetime) -> int:
        rows = [(value, moment.timestamp()) for value in values]
        return self._change(f"DELETE FROM pages WHERE {field} = ? AND indexed_at < ?", rows)

    def count(self, crawl_id: str, since: datetime) -> int:
        query = "SELECT count(*) FROM pages WHERE crawl_id = ? AND indexed_at >= ?"
        return self.database.execute(query, (crawl_id, since.timestamp())).fetchone()[0]

    def commit(self) -> None:
        pass

    def close(self) -> None:
        self.database.close()

    def _change(self, statement: str, rows: list[Any]) -> int:
        with self.database:
            return self.database.executemany(statement, rows).rowcount

"""Keep a store of chunks in step with a crawl. Usage: sync_chunks.py CRAWL_FOLDER STORE.sqlite

SQLite stands where your vector store would, and `embed` where your model would.
"""

import sqlite3
import sys

from nutchpy import Crawl


def embed(text: str) -> bytes:
    return text.encode()


folder, path = sys.argv[1:]
with sqlite3.connect(path) as store:  # one transaction, so the version never runs ahead
    store.execute("CREATE TABLE IF NOT EXISTS chunks (id PRIMARY KEY, url, text, vector)")
    store.execute("CREATE INDEX IF NOT EXISTS by_url ON chunks (url)")
    store.execute("CREATE TABLE IF NOT EXISTS versions (version PRIMARY KEY)")
    (since,) = store.execute("SELECT coalesce(max(version), 0) FROM versions").fetchone()
    embedded = 0
    for batch in Crawl(folder).chunks(size=1000, since=since):
        rows = batch.to_pylist()
        vectors = {}
        for url in {row["url"] for row in rows}:
            vectors.update(store.execute("SELECT id, vector FROM chunks WHERE url = ?", [url]))
            store.execute("DELETE FROM chunks WHERE url = ?", [url])
        for row in rows:
            store.execute("INSERT OR IGNORE INTO versions VALUES (?)", [row["version"]])
            if row["deleted"]:
                continue
            if row["id"] not in vectors:  # an id stays the same while its chunk does
                vectors[row["id"]] = embed(row["text"])
                embedded += 1
            chunk = [row["id"], row["url"], row["text"], vectors[row["id"]]]
            store.execute("INSERT INTO chunks VALUES (?, ?, ?, ?)", chunk)
print(f"{embedded} chunks embedded")

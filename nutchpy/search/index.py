"""The Tantivy index in a crawl's own folder."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import tantivy

from nutchpy.errors import StorageError, UsageError
from nutchpy.storage.store import Store
from nutchpy.words import ACCENTED, PLAIN

# Marks the folder as ours to empty. Another layout gets another name, and is then rebuilt.
_MARK_PREFIX = "nutchpy-layout-"
LAYOUT = 2


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for name in ("title", "headings", "text", "summary", "anchors", "address"):
        builder.add_text_field(name, tokenizer_name="plain")
    builder.add_text_field("accented_title", tokenizer_name="accented")
    for name in ("symbols", "title_symbols"):
        builder.add_text_field(name, tokenizer_name="whitespace", index_option="freq")
    for name in ("url", "place", "site", "language", "whole_title"):
        builder.add_text_field(name, name == "url", tokenizer_name="raw", index_option="basic")
    for name in ("shown_title", "shown_text"):
        builder.add_bytes_field(name, stored=True)
    for name in ("weight", "indexed_at", "published"):
        builder.add_float_field(name, fast=True)
    return builder.build()


SCHEMA = _schema()


def index_folder(store: Store) -> str:
    return store.local.location("index")


def create_index(folder: str) -> None:
    empty_folder(folder)
    open(os.path.join(folder, f"{_MARK_PREFIX}{LAYOUT}"), "w").close()
    tantivy.Index(SCHEMA, folder)


def open_index(folder: str) -> tantivy.Index:
    if not layout_of(folder):
        raise UsageError(
            f"there is no search index in {folder}. Build it with: nutchpy index --to embedded"
        )
    with explained_damage(folder), _lockable(folder) as place:
        index = tantivy.Index.open(place)
        index.config_reader("manual")
    index.register_tokenizer("plain", PLAIN)
    index.register_tokenizer("accented", ACCENTED)
    return index


@contextmanager
def _lockable(folder: str) -> Iterator[str]:
    """Tantivy takes a lock while it opens an index. A read-only one is opened through links."""
    if os.access(folder, os.W_OK):
        yield folder
        return
    with tempfile.TemporaryDirectory() as links:
        for name in os.listdir(folder):
            if not name.endswith(".lock"):
                os.symlink(os.path.abspath(os.path.join(folder, name)), os.path.join(links, name))
        yield links


def layout_of(folder: str) -> int | None:
    """None if there is no index that this release can read."""
    if os.path.exists(os.path.join(folder, "meta.json")):
        for layout in range(1, LAYOUT + 1):
            if os.path.exists(os.path.join(folder, f"{_MARK_PREFIX}{layout}")):
                return layout
    return None


@contextmanager
def explained_damage(folder: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:  # a panic in Rust is no `Exception`
        if not (isinstance(error, ValueError) or type(error).__name__ == "PanicException"):
            raise
        raise StorageError(
            f"the index in {folder} is damaged ({error}). With this command's --dir, run: "
            "nutchpy index --to embedded --full"
        ) from None


def empty_folder(folder: str) -> None:
    os.makedirs(folder, exist_ok=True)
    names = os.listdir(folder)
    if names and not any(name.startswith(_MARK_PREFIX) for name in names):
        raise UsageError(f"{folder} holds files that are not nutchpy's. Move them elsewhere.")
    for name in sorted(
        names, key=lambda name: (name != "meta.json", name.startswith(_MARK_PREFIX))
    ):
        path = os.path.join(folder, name)
        (shutil.rmtree if os.path.isdir(path) else os.remove)(path)


def title_key(text: str) -> str:
    """The same for titles that differ only in case, accents and punctuation."""
    return hashlib.md5(" ".join(PLAIN.analyze(text)).encode(), usedforsecurity=False).hexdigest()


def place_of(address: str) -> str:
    """What `site:` compares: an address without its scheme and `www.`."""
    return address.partition("://")[2].removeprefix("www.")


def has_page(folder: str, url: str) -> bool:
    """A damaged index has none."""
    with suppress(StorageError, UsageError), explained_damage(folder):
        index = open_index(folder)
        query = tantivy.Query.term_query(index.schema, "url", url, "basic")
        return bool(index.searcher().search(query, 1).hits)
    return False

"""Pages as Markdown, made from their stored bodies only when someone asks for it."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from functools import cache, partial
from itertools import islice

import pyarrow as pa

from nutchpy import schemas
from nutchpy.config.settings import MB, Settings
from nutchpy.db.pages import BODY_PLACES, read_bodies
from nutchpy.document import Page
from nutchpy.errors import require_extra
from nutchpy.parsing.page import text_recipe
from nutchpy.parsing.readers import DocumentReader
from nutchpy.progress import NoProgress
from nutchpy.runtime.processes import TaskLink
from nutchpy.runtime.runner import LocalRunner
from nutchpy.schemas import MARKDOWN_FIELD, PAGES, TEXT, Row
from nutchpy.storage.store import Store
from nutchpy.storage.versions import Snapshot

log = logging.getLogger(__name__)

_NEEDED = schemas.subset(PAGES, ["url", "content_type", "text"])
_BATCHES_A_TASK = 4
_TASKS_AT_ONCE = 8  # for each worker
_SMALL_JOB = 2 * MB  # of text, which takes about as long as starting the workers would


def source_schema(schema: pa.Schema) -> pa.Schema:
    """The columns to read so that `add_markdown` can give those of `schema`."""
    require_extra("markdown", "turbohtml", "Markdown")
    stored = pa.schema([field for field in schema if field != MARKDOWN_FIELD])
    return pa.unify_schemas([stored, _NEEDED, BODY_PLACES])


def add_markdown(
    snapshot: Snapshot, batches: Iterator[pa.RecordBatch], schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    """Add the column `markdown`, with the help of workers unless the job is small."""
    workers = snapshot.settings.run.worker_count
    groups = iter(lambda: list(islice(batches, _BATCHES_A_TASK)), [])
    with closing(LocalRunner(workers, NoProgress())) as runner:
        while some := list(islice(groups, workers * _TASKS_AT_ONCE)):
            tasks = [
                partial(_task, snapshot.store, snapshot.settings, group, schema) for group in some
            ]
            text_bytes = sum(batch["text"].nbytes for group in some for batch in group)
            for done in runner.run(tasks, small=text_bytes < _SMALL_JOB):
                yield from done


def _task(
    store: Store,
    settings: Settings,
    batches: list[pa.RecordBatch],
    schema: pa.Schema,
    link: TaskLink,
) -> list[pa.RecordBatch]:
    return list(with_markdown(store, settings, batches, schema))


def with_markdown(
    store: Store, settings: Settings, batches: Iterable[pa.RecordBatch], schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    """Add the column `markdown` in this process. A deleted page has none."""
    with ExitStack() as stack:

        @cache
        def reader(recipe: str | None) -> DocumentReader:
            """Markdown holds what the stored text does, unless this command chooses otherwise."""
            is_stored = recipe and not text_recipe(settings.parse)
            chosen = (
                settings.changed("parse", **json.loads(recipe or "")) if is_stored else settings
            )
            return stack.enter_context(closing(DocumentReader(chosen)))

        for batch in batches:
            rows = batch.select(["url", "content_type", "text", "text_settings"]).to_pylist()
            by_url = {row["url"]: row for row in rows}
            for page in read_bodies(store, batch.filter(batch["body_file"].is_valid())):
                row = by_url[page.url]
                row["markdown"] = _markdown_of(reader(row["text_settings"]), page, row)
            column = pa.array([row.get("markdown") for row in rows], TEXT)
            yield batch.append_column(MARKDOWN_FIELD, column).select(schema.names)


def _markdown_of(reader: DocumentReader, page: Page, row: Row) -> str:
    """The stored text serves for a format that has no structure, or a page that now fails."""
    from nutchpy.parsing.markdown import text_as_markdown

    try:
        markdown = reader.markdown(page, row["content_type"])
    except Exception as error:
        log.debug("No Markdown for %s", page.url, exc_info=error)
        markdown = None
    return text_as_markdown(row["text"]) if markdown is None else markdown

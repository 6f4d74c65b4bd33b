"""A crawl's place and settings, and opening it for one call."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

import pyarrow as pa

from nutchpy.config.load import SETTINGS_FILE, load_settings
from nutchpy.config.settings import Settings
from nutchpy.plugins import check_plugins
from nutchpy.progress import NoProgress, Progress
from nutchpy.runtime.runner import LocalRunner, Runner
from nutchpy.storage.failures import explained_failures
from nutchpy.storage.store import Store, open_store
from nutchpy.storage.versions import Snapshot, Writer, reading, writing

if TYPE_CHECKING:
    from nutchpy.fetching.driver import Fetcher
    from nutchpy.fetching.task import Cookies

T = TypeVar("T")
PathLike = str | os.PathLike[str]
OneOrMany = PathLike | Iterable[PathLike]


class CrawlBase:
    def __init__(
        self,
        directory: PathLike = ".",
        settings: Mapping[str, object] | None = None,
        *,
        progress: Progress | None = None,
    ) -> None:
        self._store = open_store(os.fspath(directory))
        self._overrides = dict(settings or {})
        self._progress = progress or NoProgress()
        self._cookies: Cookies = {}
        with explained_failures():
            has_file = self._store.exists(SETTINGS_FILE)
            self._settings_file = self._store.read(SETTINGS_FILE) if has_file else None
        self.settings = self._settings_with({})
        check_plugins(self.settings)

    @property
    def directory(self) -> str:
        return self._store.root

    def _settings_with(
        self, options: Mapping[str, object], defaults: Mapping[str, object] | None = None
    ) -> Settings:
        given = {key: value for key, value in options.items() if value is not None}
        folder = os.getcwd() if self._store.is_remote else self.directory
        return load_settings(self._settings_file, self._overrides | given, folder, defaults)

    @contextmanager
    def _writing(
        self,
        settings: Settings | None = None,
        *,
        create: bool = False,
        stage: str = "",
        store: Store | None = None,
    ) -> Iterator[tuple[Writer, Runner]]:
        settings = settings or self.settings
        with (
            explained_failures(),
            writing(store or self._store, settings, create=create) as writer,
            self._running(writer) as runner,
        ):
            if stage:
                self._progress.start(stage, None)
            yield writer, runner

    @contextmanager
    def _running(self, snapshot: Snapshot) -> Iterator[Runner]:
        run = snapshot.settings.run
        if run.scheduler:
            from nutchpy.runtime.dask import ClusterRunner

            snapshot.cluster = ClusterRunner(snapshot.store, snapshot.settings, self._progress)
        with closing(snapshot.cluster or LocalRunner(run.worker_count, self._progress)) as runner:
            yield runner

    @contextmanager
    def _fetching(
        self,
        settings: Settings | None = None,
        *,
        create: bool = False,
        until: float = math.inf,
        store: Store | None = None,
    ) -> Iterator["Fetcher"]:
        from nutchpy.fetching.driver import Fetcher
        from nutchpy.fetching.routes import check_access

        check_access(self.settings)
        if (path := self.settings.access.cookies_file) and not self._cookies:
            from nutchpy.fetching.cookies import read_cookie_file

            self._cookies = read_cookie_file(path)
        with self._writing(settings, create=create, store=store) as (writer, runner):
            yield Fetcher(writer, runner, self._cookies, until)

    @contextmanager
    def _reading(self, settings: Settings | None = None) -> Iterator[Snapshot]:
        with explained_failures(), reading(self._store, settings or self.settings) as snapshot:
            yield snapshot

    def _stream(
        self, schema: pa.Schema | None, read: Callable[[Snapshot], Iterator[pa.RecordBatch]]
    ) -> pa.RecordBatchReader:
        """The version that is current now stays readable until the stream ends or is dropped."""

        def batches() -> Iterator[pa.RecordBatch]:
            with self._reading() as snapshot:
                yield from read(snapshot)

        stream = batches()
        first = list(islice(stream, 1))  # now, so that bad arguments fail now
        return pa.RecordBatchReader.from_batches(schema or first[0].schema, chain(first, stream))


def started(items: Iterator[T]) -> Iterator[T]:
    """Take the first item now, so that bad arguments fail before anything else happens."""
    return chain(list(islice(items, 1)), items)


def listed(items: OneOrMany) -> list[str]:
    return [
        os.fspath(item) for item in ([items] if isinstance(items, str | os.PathLike) else items)
    ]

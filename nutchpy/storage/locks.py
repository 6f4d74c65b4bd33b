"""Operating-system locks, which die with their holder: one writer, any number of readers."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from filelock import FileLock, Timeout

from nutchpy.errors import CrawlBusyError
from nutchpy.storage.store import Store, unique_name

_LOCKS = "crawldb/locks"


def writer_lock(store: Store) -> AbstractContextManager[None]:
    return _exclusive(store, "writer", f"the crawl in {store.root}")


def index_lock(store: Store, key: str, destination: str) -> AbstractContextManager[None]:
    return _exclusive(store, f"index-{key}", destination)


@contextmanager
def _exclusive(store: Store, name: str, place: str) -> Iterator[None]:
    try:
        held = _lock(store, name).acquire(timeout=0.2)  # a reader may be repairing the views
    except Timeout:
        raise CrawlBusyError(
            f"another nutchpy command is writing to {place}. "
            "Wait for it to finish, or stop it, then run this one again."
        ) from None
    with held:
        yield


@contextmanager
def reader_pin(store: Store, version: int) -> Iterator[None]:
    """Keep the files of `version` from being swept."""
    name = f"{version}-{unique_name()}"
    with ExitStack() as stack:
        with suppress(OSError):  # a crawl on read-only media can be read all the same
            stack.callback(_forget, store, name)
            stack.enter_context(_lock(store, name))
        yield


def pinned_versions(store: Store) -> set[int]:
    pinned = set()
    for name in store.names(_LOCKS):
        if name[0].isdigit():
            try:
                with _lock(store, name).acquire(blocking=False):
                    _forget(store, name)  # its reader was killed
            except (Timeout, PermissionError):
                pinned.add(int(name.partition("-")[0]))
    return pinned


def _lock(store: Store, name: str) -> FileLock:
    return FileLock(store.location(f"{_LOCKS}/{name}"), thread_local=False)


def _forget(store: Store, name: str) -> None:
    with suppress(OSError):
        store.remove(f"{_LOCKS}/{name}")

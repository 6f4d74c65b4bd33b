"""One writer and any number of readers: by the operating system's locks, or on S3 by leases."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, TypeGuard

from filelock import FileLock, Timeout

from nutchpy.errors import CrawlBusyError
from nutchpy.storage.store import Store, unique_name

if TYPE_CHECKING:
    from nutchpy.storage.s3 import S3Store

_LOCKS = "crawldb/locks"


def writer_lock(store: Store, lease: float) -> AbstractContextManager[bool]:
    """Gives whether the last writer's lease ran out, so that it may still be alive."""
    return _exclusive(store, "writer", f"the crawl in {store.root}", lease)


def index_lock(store: Store, key: str, place: str, lease: float) -> AbstractContextManager[bool]:
    return _exclusive(store, f"index-{key}", place, lease)


@contextmanager
def _exclusive(store: Store, name: str, place: str, lease: float) -> Iterator[bool]:
    with ExitStack() as stack:
        try:
            if _is_s3(store):
                from nutchpy.storage.leases import leased

                was_taken_over = stack.enter_context(leased(store, name, lease))
            else:  # with a moment's patience, for a reader may be repairing the views
                stack.enter_context(_lock(store, name).acquire(timeout=0.2))
                was_taken_over = False
        except (Timeout, CrawlBusyError):
            raise CrawlBusyError(
                f"another nutchpy command is writing to {place}. "
                "Wait for it to finish, or stop it, then run this one again."
            ) from None
        yield was_taken_over


@contextmanager
def reader_pin(store: Store, version: int) -> Iterator[None]:
    """Keep the files of `version` from being swept."""
    name = f"{version}-{unique_name()}"
    with ExitStack() as stack:
        if _is_s3(store):
            from nutchpy.storage.leases import pinned

            stack.enter_context(pinned(store, name))
        else:
            with suppress(OSError):  # a crawl on read-only media can be read all the same
                stack.callback(_forget, store, name)
                stack.enter_context(_lock(store, name))
        yield


def is_being_written(store: Store) -> bool:
    if _is_s3(store):
        from nutchpy.storage.leases import is_leased

        return is_leased(store, "writer")
    try:
        with _lock(store, "writer").acquire(blocking=False):
            return False
    except Timeout:
        return True
    except OSError:  # read-only media
        return False


def pinned_versions(store: Store) -> set[int]:
    if _is_s3(store):
        from nutchpy.storage.leases import live_pins

        names = live_pins(store)
    else:
        names = [
            name for name in store.names(_LOCKS) if name[0].isdigit() and _is_held(store, name)
        ]
    return {int(name.partition("-")[0]) for name in names}


def _is_s3(store: Store) -> "TypeGuard[S3Store]":
    return store.is_remote


def _is_held(store: Store, name: str) -> bool:
    try:
        with _lock(store, name).acquire(blocking=False):
            _forget(store, name)  # its reader was killed
    except (Timeout, PermissionError):
        return True
    return False


def _lock(store: Store, name: str) -> FileLock:
    return FileLock(store.location(f"{_LOCKS}/{name}"), thread_local=False)


def _forget(store: Store, name: str) -> None:
    with suppress(OSError):
        store.remove(f"{_LOCKS}/{name}")

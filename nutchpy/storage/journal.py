"""Append-only files of Arrow batches. A torn end, as a kill or a full disk leaves, is ignored.

S3 cannot append, so there a journal is a run of numbered, compressed objects.
"""

import struct
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count

import pyarrow as pa

from nutchpy.config.settings import MB
from nutchpy.storage.store import Store, unique_name

_HEADER = struct.Struct("<QI4x")  # length and checksum, padded to keep what follows aligned
_PART_BYTES = 8 * MB
_PARTS_WAITING = 8
_uploader = ThreadPoolExecutor(1)  # one thread, so that all journals arrive in the order written


class Journal:
    """On S3, rows may wait `patience` seconds for others to be uploaded with."""

    def __init__(self, store: Store, folder: str, patience: float = 0) -> None:
        self.path = f"{folder}/{unique_name()}.journal"
        self.bytes = 0
        self.rows = 0
        self._upload = _Upload(store, self.path, patience) if store.is_remote else None
        self._out = self._upload or store.local.append(self.path)

    def append(self, table: pa.Table) -> None:
        """The rows outlive the process, all of them or none: on a disk, once this returns."""
        (batch,) = table.combine_chunks().to_batches()
        frame = batch.serialize()
        self._out.write(_HEADER.pack(len(frame), zlib.crc32(frame)))
        self._out.write(frame)
        self.flush()
        self.bytes += len(frame)
        self.rows += len(batch)

    def flush(self) -> None:
        self._out.flush()

    def close(self) -> None:
        self._out.close()

    def wait(self) -> None:
        """After `close`, until the store has all of it."""
        if self._upload:
            self._upload.wait(0)


class _Upload:
    def __init__(self, store: Store, path: str, patience: float) -> None:
        self._store, self._path, self._patience = store, path, patience
        self._pending = bytearray()
        self._last_sent = time.monotonic()
        self._numbers = count()
        self._sending: list[Future[None]] = []

    def write(self, data: bytes) -> None:
        self._pending += data

    def flush(self) -> None:
        if len(self._pending) > _PART_BYTES or time.monotonic() >= self._last_sent + self._patience:
            self.close()
        self.wait(_PARTS_WAITING)

    def close(self) -> None:
        if self._pending:
            path = _part(self._path, next(self._numbers))
            self._sending.append(_uploader.submit(self._send, path, self._pending))
            self._pending, self._last_sent = bytearray(), time.monotonic()

    def wait(self, may_remain: int) -> None:
        while len(self._sending) > may_remain or (self._sending and self._sending[0].done()):
            self._sending.pop(0).result()

    def _send(self, path: str, data: bytearray) -> None:
        packed = pa.BufferOutputStream()
        with pa.CompressedOutputStream(packed, "lz4") as out:
            out.write(data)
        self._store.write(path, packed.getvalue())


def journals_in(store: Store, folder: str) -> list[str]:
    names = {name.partition(".")[0] for name in store.names(folder) if ".journal" in name}
    return [f"{folder}/{name}.journal" for name in sorted(names)]


def remove_journal(store: Store, path: str) -> None:
    """Its first part goes first, and without that the rest is never read."""
    folder, _, own = path.rpartition("/")
    for name in store.names(folder):
        if name.startswith(own):
            store.remove(f"{folder}/{name}")


def read_journal(store: Store, path: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """In either form, since a crawl may have been copied from one kind of store to the other."""
    if store.exists(path):
        with store.open(path) as file:
            yield from _frames(file, schema)
        return
    for number in count():
        try:
            packed = pa.BufferReader(store.read(_part(path, number)))
        except FileNotFoundError:
            return
        yield from _frames(pa.BufferReader(pa.CompressedInputStream(packed, "lz4").read()), schema)


def follow_journal(location: str, schema: pa.Schema, offset: int) -> tuple[pa.Table, int]:
    """What a running task has added to a local journal, and where that ends.

    It is mapped and not checked, so that columns which are not used are never read.
    """
    with pa.memory_map(location) as file:
        file.seek(offset)
        batches = []
        for batch in _frames(file, schema, is_checked=False):
            batches.append(batch)
            offset = file.tell()
    return pa.Table.from_batches(batches, schema), offset


def _part(path: str, number: int) -> str:
    return f"{path}.{number:06d}"


def _frames(
    file: pa.NativeFile, schema: pa.Schema, is_checked: bool = True
) -> Iterator[pa.RecordBatch]:
    size = file.size()
    while len(header := file.read(_HEADER.size)) == _HEADER.size:
        length, checksum = _HEADER.unpack(header)
        if not 0 < length <= size - file.tell():
            return
        frame = file.read_buffer(length)
        if is_checked and zlib.crc32(frame) != checksum:
            return
        yield pa.ipc.read_record_batch(frame, schema)

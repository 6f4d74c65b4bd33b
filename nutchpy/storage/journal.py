"""Append-only files of Arrow batches. A torn end, as a kill or a full disk leaves, is ignored.

S3 cannot append, so there a journal is a run of numbered, compressed objects.
"""

import struct
from collections.abc import Iterator, Sequence
from itertools import count

import pyarrow as pa
from isal.isal_zlib import crc32

from nutchpy.schemas import Row, conformed, to_table
from nutchpy.storage.formats import format_1_journal_schema
from nutchpy.storage.store import Store, unique_name

_HEADER = struct.Struct("<QI4x")  # length and checksum, padded to keep what follows aligned


class Journal:
    """The first frame is the schema, so that a later release with more columns can read it."""

    def __init__(
        self, store: Store, folder: str, schema: pa.Schema, upload_every: float = 0
    ) -> None:
        self.path = f"{folder}/{unique_name()}.journal"
        self.rows = 0
        self._schema = schema
        self._out = store.append(self.path, upload_every)

    def append(self, rows: Sequence[Row]) -> pa.Table:
        """The rows outlive the process, all of them or none: on a disk, once this returns."""
        if not self.rows:
            self._write(self._schema.serialize())
        table = to_table(rows, self._schema).combine_chunks()
        (batch,) = table.to_batches()
        self._write(batch.serialize())
        self.flush()
        self.rows += len(rows)
        return table

    def flush(self) -> None:
        self._out.flush()

    def close(self) -> None:
        """Return once the store has all of it."""
        self._out.close()

    def _write(self, frame: pa.Buffer) -> None:
        self._out.write(_HEADER.pack(len(frame), crc32(frame)))
        self._out.write(frame)


def journals_in(store: Store, folder: str) -> list[str]:
    names = {name.partition(".")[0] for name in store.names(folder) if ".journal" in name}
    return [f"{folder}/{name}.journal" for name in sorted(names)]


def remove_journal(store: Store, path: str) -> None:
    """Remove a journal. Its first part goes first, and without that the rest is never read."""
    folder, _, own = path.rpartition("/")
    for name in store.names(folder):
        if name.startswith(own):
            store.remove(f"{folder}/{name}")


def read_journal(store: Store, path: str, schema: pa.Schema) -> Iterator[pa.Table]:
    """The rows of each whole frame, with today's columns."""
    stored = None
    for frame in _stored_frames(store, path):
        message = pa.ipc.read_message(frame)
        if message.type == "schema":
            stored = pa.ipc.read_schema(message)
        else:
            batch = pa.ipc.read_record_batch(message, stored or format_1_journal_schema(schema))
            yield conformed(pa.Table.from_batches([batch]), schema)


def follow_journal(location: str, offset: int) -> tuple[list[pa.RecordBatch], int]:
    """What a running task has added to a local journal since `offset`, and where that ends.

    The file is mapped and not checked, so that columns which are not used are never read.
    """
    batches = []
    with pa.memory_map(location) as file:
        frames = _frames(file, is_checked=False)
        first = next(frames, None)
        if first is not None and pa.ipc.read_message(first).type == "schema":
            schema = pa.ipc.read_schema(first)
            file.seek(max(offset, file.tell()))
            for frame in frames:
                batches.append(pa.ipc.read_record_batch(frame, schema))
                offset = file.tell()
    return batches, offset


def part_path(path: str, number: int) -> str:
    """One object of a journal that is kept in parts."""
    return f"{path}.{number:06d}"


def _stored_frames(store: Store, path: str) -> Iterator[pa.Buffer]:
    """A crawl may have been copied between a disk and S3, so any store may have either form."""
    if store.exists(path):
        with store.open(path) as file:
            yield from _frames(file)
        return
    for number in count():
        try:
            packed = pa.BufferReader(store.read(part_path(path, number)))
        except FileNotFoundError:
            return
        yield from _frames(pa.BufferReader(pa.CompressedInputStream(packed, "lz4").read()))


def _frames(file: pa.NativeFile, is_checked: bool = True) -> Iterator[pa.Buffer]:
    size = file.size()
    while len(header := file.read(_HEADER.size)) == _HEADER.size:
        length, checksum = _HEADER.unpack(header)
        if not 0 < length <= size - file.tell():
            return
        frame = file.read_buffer(length)
        if is_checked and crc32(frame) != checksum:
            return
        yield frame

"""Append-only files of Arrow batches. A torn end, as a kill or a full disk leaves, is ignored."""

import struct
import zlib
from collections.abc import Iterator

import pyarrow as pa

from nutchpy.storage.store import Store, unique_name

_HEADER = struct.Struct("<QI")  # length and checksum


class Journal:
    def __init__(self, store: Store, folder: str) -> None:
        self.path = f"{folder}/{unique_name()}.journal"
        self.bytes = 0
        self.rows = 0
        self._file = store.append(self.path)

    def append(self, table: pa.Table) -> None:
        """Once this returns, the rows outlive the process, all of them or none."""
        (batch,) = table.combine_chunks().to_batches()
        frame = batch.serialize()
        self._file.write(_HEADER.pack(len(frame), zlib.crc32(frame)))
        self._file.write(frame)
        self._file.flush()
        self.bytes += len(frame)
        self.rows += len(batch)

    def close(self) -> None:
        self._file.close()


def journals_in(store: Store, folder: str) -> list[str]:
    return [f"{folder}/{name}" for name in store.names(folder) if name.endswith(".journal")]


def read_journal(store: Store, path: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    with store.open(path) as file:
        size = file.size()
        while len(header := file.read(_HEADER.size)) == _HEADER.size:
            length, checksum = _HEADER.unpack(header)
            if not 0 < length <= size - file.tell():
                return
            frame = file.read_buffer(length)
            if zlib.crc32(frame) != checksum:
                return
            yield pa.ipc.read_record_batch(frame, schema)

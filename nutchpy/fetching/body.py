"""Bodies: held on disk while they arrive, and decompressed within a limit."""

import zlib

import pyarrow as pa

from nutchpy.storage.local import LocalStore
from nutchpy.storage.store import unique_name
from nutchpy.textfiles import GZIP_MAGIC

ACCEPT_ENCODING = "gzip, deflate, br, zstd"

_MEMORY_BYTES = 128 * 1024
_READ_BYTES = 256 * 1024
_MAX_CODINGS = 3
_ARROW_CODECS = {"br": "brotli", "zstd": "zstd"}


class BadEncodingError(Exception):
    """A compressed body is damaged or ends early."""


class Spool:
    """Hundreds of large downloads at once must cost neither memory nor open files."""

    def __init__(self, store: LocalStore, folder: str) -> None:
        self.size = 0
        self._store = store
        self._folder = folder
        self._path: str | None = None
        self._chunks: list[bytes] = []
        self._spilled = 0

    def add(self, chunk: bytes) -> None:
        if self.size - self._spilled > _MEMORY_BYTES:
            self._path = self._path or f"{self._folder}/{unique_name()}.body"
            with self._store.append(self._path) as file:
                file.writelines(self._chunks)
            self._chunks, self._spilled = [], self.size
        self._chunks.append(chunk)
        self.size += len(chunk)

    def read(self) -> bytes:
        spilled = [self._store.read(self._path)] if self._path else []
        return b"".join(spilled + self._chunks)

    def discard(self) -> None:
        if self._path:
            self._store.remove(self._path)


def decode_body(data: bytes, codings: str, limit: int, is_cut: bool) -> tuple[bytes, bool]:
    """Undo Content-Encoding. Returns at most `limit` bytes, and whether there was more."""
    names = codings.lower().replace(",", " ").split()
    for name in reversed(names[-_MAX_CODINGS:] if data else []):
        if name in _ARROW_CODECS:
            data, is_whole = _read_with_arrow(data, _ARROW_CODECS[name], limit)
        elif name == "deflate" or (name in ("gzip", "x-gzip") and data.startswith(GZIP_MAGIC)):
            data, is_whole = inflate(data, limit)
        else:  # identity, a charset in the wrong header, or plain text announced as gzip
            continue
        is_cut = is_cut or len(data) > limit
        if not (is_whole or is_cut):
            raise BadEncodingError
    return data[:limit], is_cut or len(data) > limit


def inflate(data: bytes, limit: int) -> tuple[bytes, bool]:
    """Up to `limit` + 1 bytes of gzip, zlib or bare deflate, and whether the stream was whole."""
    has_header = data.startswith(GZIP_MAGIC) or (
        data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
    )
    output = bytearray()
    position = 0
    while True:
        member = zlib.decompressobj(47 if has_header else -15)
        # In slices, or each of many tiny members would copy all that follows it.
        while not member.eof:
            piece = data[position : position + 16_384]
            try:
                output += member.decompress(piece, limit + 1 - len(output))
            except zlib.error:
                return bytes(output), False
            if len(output) > limit or not piece:
                return bytes(output), False
            position += len(piece) - len(member.unused_data)
        if not data.startswith(GZIP_MAGIC, position):
            return bytes(output), True


def _read_with_arrow(data: bytes, codec: str, limit: int) -> tuple[bytes, bool]:
    output = bytearray()
    try:
        stream = pa.CompressedInputStream(pa.BufferReader(data), codec)
        while len(output) <= limit and (piece := stream.read(_READ_BYTES)):
            output += piece
    except (OSError, pa.ArrowException):
        return bytes(output), False
    return bytes(output), True

"""Undoes Content-Encoding, within a limit on size."""

import pyarrow as pa
from isal import isal_zlib

from nutchpy.textfiles import GZIP_MAGIC

_READ_BYTES = 256 * 1024
_MAX_CODINGS = 3
_ARROW_CODECS = {"br": "brotli", "zstd": "zstd"}


class BadEncodingError(Exception):
    """A compressed body is damaged or ends early."""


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
    is_zlib = data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
    window = 31 if data.startswith(GZIP_MAGIC) else 15 if is_zlib else -15
    output: list[bytes] = []
    position, room, step = 0, limit + 1, len(data)
    while True:
        member = isal_zlib.decompressobj(window)
        while not member.eof:
            piece = data[position : position + step]
            try:
                output.append(member.decompress(piece, room))
            except isal_zlib.error:  # type: ignore[misc]
                return b"".join(output), False
            room -= len(output[-1])
            if not (room and piece):
                return b"".join(output), False
            position += len(piece) - len(member.unused_data)
        if not data.startswith(GZIP_MAGIC, position):
            return b"".join(output), True
        step = 16_384  # or each of many tiny members would copy all that follows it


def _read_with_arrow(data: bytes, codec: str, limit: int) -> tuple[bytes, bool]:
    output = bytearray()
    try:
        stream = pa.CompressedInputStream(pa.BufferReader(data), codec)
        while len(output) <= limit and (piece := stream.read(_READ_BYTES)):
            output += piece
    except OSError, pa.ArrowException:
        return bytes(output), False
    return bytes(output), True

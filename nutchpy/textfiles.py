"""Files that people type or save: UTF-8, or whatever their byte-order mark says."""

import gzip
import io
from typing import IO, Any, cast

from w3lib.encoding import read_bom

GZIP_MAGIC = b"\x1f\x8b"


def gunzipped(file: IO[bytes]) -> Any:
    """A binary stream with `peek`. The first bytes decide, never a name or a header."""
    stream = io.BufferedReader(cast(io.RawIOBase, file))
    return gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(GZIP_MAGIC) else stream


def open_typed_file(file: IO[bytes], errors: str = "strict") -> IO[str]:
    """Stream a possibly gzipped file as text, with every kind of line ending read as \\n."""
    stream = gunzipped(file)
    encoding, mark = read_bom(stream.peek(4)[:4])
    stream.read(len(mark or b""))
    return io.TextIOWrapper(stream, encoding or "utf-8", errors)


def decode_typed_file(data: bytes) -> str:
    return open_typed_file(io.BytesIO(data)).read()

"""Stored files for the browser. They are attachments, so no crawled script runs in the console."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import StreamingResponse

from nutchpy.crawl import Crawl
from nutchpy.reports import File
from nutchpy.web.api import Address, Words

_BYTES = "application/octet-stream"


def download_routes(crawl: Crawl) -> APIRouter:
    router = APIRouter()

    @router.get("/file", response_class=Response)
    def file(url: Address) -> Response:
        """One download of the list `files`."""
        with closing(crawl.files(url)) as files:
            for found in files if url else ():
                name = found.path.rpartition("/")[2]
                return Response(found.body, media_type=_BYTES, headers=_attachment(name))
        raise HTTPException(404, "the crawl has no such file. Choose one from the list.")

    @router.get("/files.zip", response_class=Response)
    def archive(site: Words = "") -> Response:
        """All of them, or those of a site."""
        files = crawl.files(site=site)
        started = chain(list(islice(files, 1)), files)  # so that an error comes before the headers
        return StreamingResponse(_zipped(started), 200, _attachment("files.zip"), _BYTES)

    return router


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


class _Pipe(io.RawIOBase):
    """It cannot seek, so an archive is written straight through."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def write(self, data: bytes, /) -> int:  # type: ignore[override]
        self.pieces.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        pieces, self.pieces = self.pieces, []
        return b"".join(pieces)


def _zipped(files: Iterable[File]) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:
        for file in files:
            archive.writestr(file.path, file.body)
            yield pipe.drain()
    yield pipe.drain()

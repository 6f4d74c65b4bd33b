"""The methods that only read a crawl. They work while another command writes."""

import os
from datetime import datetime
from typing import IO

import pyarrow as pa

from nutchpy import reports
from nutchpy.api.base import CrawlBase, PathLike
from nutchpy.errors import UsageError


class ReadingMethods(CrawlBase):
    def export(
        self, output: PathLike | IO[bytes], *, format: str | None = None, collect: str | None = None
    ) -> reports.ExportReport:
        """Write out the pages: in the format that a file's name asks for, or else as JSON Lines."""
        from nutchpy.export.formats import format_of
        from nutchpy.export.run import FORMATS, export, export_files, export_warc

        out = os.fspath(output) if isinstance(output, str | os.PathLike) else output
        format = format or format_of(out if isinstance(out, str) else None, FORMATS[:-1], "jsonl")
        if format not in FORMATS:
            raise UsageError(f"there is no format {format!r}. Choose from: {', '.join(FORMATS)}.")
        if format == "files":
            if not isinstance(out, str):
                raise UsageError("--format files writes a folder. Name it with -o FOLDER.")
            with self._reading(self._settings_with({"scope.collect": collect})) as snapshot:
                return export_files(snapshot, out)
        if collect:
            raise UsageError("--collect chooses among files. Add --format files.")
        with self._reading() as snapshot:
            return export_warc(snapshot, out) if format == "warc" else export(snapshot, out, format)

    def pages(self) -> pa.RecordBatchReader:
        """The newest version of each live, canonical, indexable page, as a stream."""
        from nutchpy.db.pages import PAGES, exported_pages

        return self._stream(PAGES, exported_pages)

    def path(self, table: str = "crawldb", segment: PathLike | None = None) -> list[str]:
        """Where the current version's files of a database, or of a part of segments, are."""
        from nutchpy.tools.read import Selection, files_of

        wanted = Selection(table, None if segment is None else os.fspath(segment))
        with self._reading() as snapshot:
            return files_of(snapshot, wanted)

    def stats(self) -> reports.CrawlDbStats:
        from nutchpy.tools.read import crawldb_stats

        with self._reading() as snapshot:
            return crawldb_stats(snapshot)

    def link_stats(self) -> reports.LinkDbStats:
        from nutchpy.tools.read import linkdb_stats

        with self._reading() as snapshot:
            return linkdb_stats(snapshot)

    def segments(self, segment: PathLike | None = None) -> pa.Table:
        """Each segment's size, and the stage that it waits for."""
        from nutchpy.tools.read import list_segments

        with self._reading() as snapshot:
            return list_segments(snapshot, None if segment is None else os.fspath(segment))

    def readdb(
        self, url: str | None = None, *, status: str | None = None, regex: str | None = None
    ) -> pa.Table:
        return self.scan("crawldb", url=url, status=status, regex=regex).read_all()

    def readlinkdb(self, url: str | None = None, *, regex: str | None = None) -> pa.Table:
        """All links, or those that point to `url`."""
        return self.scan("linkdb", url=url, regex=regex).read_all()

    def readseg(
        self, segment: PathLike | None = None, part: str = "crawl_fetch", *, url: str | None = None
    ) -> pa.Table:
        return self.scan(part, segment=segment, url=url).read_all()

    def scan(
        self,
        table: str,
        *,
        segment: PathLike | None = None,
        url: str | None = None,
        status: str | None = None,
        regex: str | None = None,
    ) -> pa.RecordBatchReader:
        """A database or a part of segments as a stream, for what is too large to be one table."""
        from nutchpy.tools.read import Selection, select

        wanted = Selection(
            table, None if segment is None else os.fspath(segment), url, status, regex
        )
        return self._stream(wanted.schema, lambda snapshot: select(snapshot, wanted))

    def host_stats(self) -> reports.HostDbStats:
        from nutchpy.tools.read import hostdb_stats

        with self._reading() as snapshot:
            return hostdb_stats(snapshot)

    def readhostdb(self, host: str | None = None) -> pa.Table:
        return self.hosts(host).read_all()

    def hosts(self, host: str | None = None) -> pa.RecordBatchReader:
        """Each host's row, or one's, with its URLs counted by status, as a stream."""
        from nutchpy.tools.read import HOSTS, hosts

        return self._stream(HOSTS, lambda snapshot: hosts(snapshot, host))

    def changes(self, since: PathLike | datetime | None = None) -> pa.RecordBatchReader:
        """Pages new, changed and gone after a segment or a moment; by default in the last run."""
        from nutchpy.tools.read import CHANGES, changes

        start = os.fspath(since) if isinstance(since, os.PathLike) else since
        return self._stream(CHANGES, lambda snapshot: changes(snapshot, start))

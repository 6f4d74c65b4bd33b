"""What each of Nutch's commands does here."""

import os
from collections.abc import Callable
from contextlib import redirect_stdout
from io import TextIOWrapper

import pyarrow as pa
import typer

from nutchpy.arguments import Part
from nutchpy.cli.command import Call
from nutchpy.cli.pipeline import NOTHING_DUE
from nutchpy.cli.reading import show_record, show_rows
from nutchpy.cli.rows import print_record
from nutchpy.config.load import read_overrides, setting_types
from nutchpy.crawl import Crawl
from nutchpy.db.crawldb.status import check_status
from nutchpy.errors import UsageError
from nutchpy.export.files import make_folder
from nutchpy.export.formats import output_file, python_rows
from nutchpy.nutch.arguments import Arguments, as_number
from nutchpy.nutch.properties import translate
from nutchpy.storage.sql import literal

_STATUS_CODES = (
    "unfetched",
    "fetched",
    "gone",
    "redir_temp",
    "redir_perm",
    "notmodified",
    "duplicate",
)
_DUMP = "part-r-00000"
_PART_FLAGS: dict[Part, str] = {
    "crawl_generate": "-nogenerate",
    "crawl_fetch": "-nofetch",
    "content": "-nocontent",
    "crawl_parse": "-noparse",
    "parse_data": "-noparsedata",
    "parse_text": "-noparsetext",
}
_NO_RULES, _NO_REWRITES = {"scope.rules": ()}, {"urls.rewrites": ()}


class NutchCommands:
    def __init__(self, call: Call, arguments: Arguments) -> None:
        self._call, self._given, self._flags = call, arguments, arguments.flags

    def inject(self) -> None:
        self._given.take("crawldb")
        seeds = self._given.take_any()
        crawl = self._open()
        self._call.show(crawl.inject(seeds))
        if "-filternormalizeall" in self._flags:
            self._call.show(crawl.refilter())

    def generate(self) -> None:
        self._given.take("crawldb")
        self._given.take("segments")
        top_n = self._given.number("-topn")
        report = self._open().generate(
            top_n=None if top_n is None else min(int(top_n), 2**31 - 1),
            add_days=self._given.number("-adddays") or 0,
        )
        self._call.show(report)
        if report.segment is None:
            raise typer.Exit(NOTHING_DUE)

    def fetch(self) -> None:
        segment, threads = self._given.take_segment(), self._given.number("-threads")
        limit = {} if threads is None else {"fetch.connections": int(threads)}
        self._call.show(self._open(**limit).fetch(segment))

    def parse(self) -> None:
        segment = self._given.take_segment()
        self._call.show(self._open().parse(segment))

    def updatedb(self) -> None:
        self._given.take("crawldb")
        segments = self._given.take_segments()
        self._call.show(self._open().updatedb(segments))
        filters, normalises = "-filter" in self._flags, "-normalize" in self._flags
        if filters or normalises:
            spared = ({} if filters else _NO_RULES) | ({} if normalises else _NO_REWRITES)
            self._call.show(self._open(**spared).refilter())

    def invertlinks(self) -> None:
        self._given.take("linkdb")
        segments = self._given.take_segments()
        self._call.show(self._open().invertlinks(segments))

    def dedup(self) -> None:
        self._given.take("crawldb")
        if (group := self._given.value("-group") or "none").lower() != "none":
            raise UsageError(
                f"dedup -group {group} has no counterpart: copies are found across hosts."
            )
        self._call.show(self._open().dedup())

    def index(self) -> None:
        if "-nocrawldb" in self._flags:
            self._given.notes.append("-nocrawldb has no effect: the CrawlDB says what is live.")
        else:
            self._given.take("crawldb")
        if linkdb := self._given.value("-linkdb"):
            self._given.note_folder(linkdb, "linkdb")
        if "-deletegone" not in self._flags:
            self._given.notes.append("Pages that are gone are deleted even without -deleteGone.")
        segments = self._given.take_segments()
        self._call.show(self._open().index(segments))

    def clean(self) -> None:
        self._given.take("crawldb")
        self._given.notes.append("clean also sends the pages that the index lacks.")
        self._call.show(self._open().index())

    def readdb(self) -> None:
        given = self._given
        given.take("crawldb")
        least = (
            as_number(given.take_any(), "-topN") if given.paths and "-topn" in self._flags else 0
        )
        crawl = self._open()
        if "-stats" in self._flags:
            self._show_stats(crawl)
        elif url := given.value("-url"):
            show_record(self._call, url, [crawl.scan("crawldb", url=url)], "the CrawlDB")
        elif folder := given.value("-dump"):
            crawl.scan("crawldb", regex=self._whole_match()).close()  # explains a bad pattern
            self._dump(crawl.sql(f"FROM crawldb WHERE {self._wanted_rows()} ORDER BY url"), folder)
        elif "-topn" in self._flags:
            best = f"ORDER BY score DESC, url LIMIT {max(int(given.number('-topn') or 0), 0)}"
            rows = crawl.sql(f"SELECT score, url FROM crawldb WHERE score >= {least} {best}")
            _write_text(self._flags["-topn"][1], _DUMP, lambda: _print_pairs(rows))
        else:
            raise given.usage_error()

    def readlinkdb(self) -> None:
        self._given.take("linkdb")
        crawl = self._open()
        if url := self._given.value("-url"):
            show_rows(crawl.scan("linkdb", url=url), "table", None, ["source", "anchor"])
        elif folder := self._given.value("-dump"):
            self._dump(crawl.scan("linkdb", regex=self._whole_match()), folder)
        else:
            raise self._given.usage_error()

    def readseg(self) -> None:
        if "-list" in self._flags:
            segments = self._given.take_segments()
            crawl = self._open()
            listed = (
                pa.concat_tables(map(crawl.segments, segments)) if segments else crawl.segments()
            )
            show_rows(listed.to_reader(), "table", None)
            return
        if ("-dump" in self._flags) == ("-get" in self._flags):
            raise self._given.usage_error()
        segment, last = self._given.take_segment(), self._given.take_any()
        crawl, url = self._open(), last if "-get" in self._flags else None

        def show() -> None:
            for part in (part for part, flag in _PART_FLAGS.items() if flag not in self._flags):
                print(f"{part}::\n")
                _print_records(crawl.scan(part, segment=segment, url=url))

        show() if url else _write_text(last, "dump", show)

    def _open(self, **more: object) -> Crawl:
        """Once every path is taken. `-D` takes nutchpy's own settings too."""
        given = self._given
        if given.paths:
            raise given.usage_error()
        own = [f"{name}={value}" for name, value in given.properties if name in setting_types()]
        settings, notes = translate({k: v for k, v in given.properties if k not in setting_types()})
        settings |= read_overrides(own) | more
        if given.command in ("inject", "parse"):
            settings |= _NO_RULES if "-nofilter" in self._flags else {}
            settings |= _NO_REWRITES if "-nonormalize" in self._flags else {}
        for note in given.notes + notes:
            self._call.progress.note(note)
        self._call.directory = given.directory
        return self._call.open(settings)

    def _show_stats(self, crawl: Crawl) -> None:
        """In Nutch's words, which scripts look for."""
        stats = crawl.stats()
        print(f"TOTAL urls:\t{stats.urls}")
        print(f"min score:\t{stats.min_score}\nmax score:\t{stats.max_score}")
        for status, count in stats.statuses.items():
            code = _STATUS_CODES.index(status) + 1 if status in _STATUS_CODES else "-"
            print(f"status {code} (db_{status}):\t{count}")
        if "-sort" in self._flags:
            by_host = "SELECT host, status, count(*) AS urls FROM crawldb GROUP BY ALL ORDER BY ALL"
            show_rows(crawl.sql(by_host), "table", None)

    def _wanted_rows(self) -> str:
        given = self._given
        tests = [
            f"retries >= {given.number('-retry', 0)}",
            f"random() < {given.number('-sample', 1)}",
        ]
        if status := given.value("-status"):
            check_status(status := status.lower().removeprefix("db_"))
            tests.append(f"status = '{status}'")
        if pattern := self._whole_match():
            tests.append(f"regexp_matches(url, {literal(pattern)})")
        return " AND ".join(tests)

    def _whole_match(self) -> str | None:
        pattern = self._given.value("-regex")
        return pattern and f"^(?:{pattern})$"

    def _dump(self, rows: pa.RecordBatchReader, folder: str) -> None:
        format = (self._given.value("-format") or "normal").lower()
        if format == "normal":
            _write_text(folder, _DUMP, lambda: _print_records(rows))
        elif format in ("csv", "json"):
            make_folder(folder)
            show_rows(rows, {"json": "jsonl"}.get(format, format), os.path.join(folder, _DUMP))
        else:
            raise UsageError(f"-format {format} has no counterpart. Choose normal, csv or json.")


def _write_text(folder: str, name: str, show: Callable[[], None]) -> None:
    make_folder(folder)
    with (
        output_file(os.path.join(folder, name)) as file,
        TextIOWrapper(file, "utf-8") as text,
        redirect_stdout(text),
    ):
        show()


def _print_records(rows: pa.RecordBatchReader) -> None:
    for row in (row for some in python_rows(rows) for row in some):
        row |= {"body": row["body"].decode(errors="replace")} if "body" in row else {}
        print_record(row, as_json=False, width=None)
        print()


def _print_pairs(rows: pa.RecordBatchReader) -> None:
    for row in (row for some in python_rows(rows) for row in some):
        print(*row.values(), sep="\t")

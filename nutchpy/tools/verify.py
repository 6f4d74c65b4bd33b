"""verify: reads every file that the crawl needs, and sets aside those that are damaged."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from nutchpy.db.catalog import TABLES
from nutchpy.db.crawldb.duplicates import update_copies
from nutchpy.db.crawldb.status import CRAWLDB, unfetched_columns
from nutchpy.db.hostdb import seed_hosts
from nutchpy.errors import StorageError
from nutchpy.reasons import Reason
from nutchpy.reports import VerifyReport
from nutchpy.schemas import SEGMENT_PARTS
from nutchpy.storage.formats import FORMAT
from nutchpy.storage.parquet import open_parquet
from nutchpy.storage.rewrite import Upsert, rewrite
from nutchpy.storage.segment import Segment
from nutchpy.storage.store import Store
from nutchpy.storage.sweep import mark_untidy
from nutchpy.storage.versions import Snapshot, Writer

_REPARSED = "it is parsed again from the stored content"
_REPAIRS = {
    "crawldb": "its rows are rebuilt from the segments; inject your seeds again afterwards",
    "linkdb": "its links are rebuilt from the segments",
    "hostdb": "the seeds' hosts are restored, and robots.txt is fetched again",
    "crawldb/forgotten": "an index may keep forgotten pages, until `index --full`",
    "crawldb/sitemaps": "give your sitemaps to `sitemap` again",
    "manifest": "the segment's pages are fetched again",
    "content": "its pages are fetched again",
    "crawl_generate": "the list is dropped, and what was not fetched stays due",
    "crawl_fetch": "that record of attempts is dropped",
} | dict.fromkeys(("crawl_parse", "parse_data", "parse_text"), _REPARSED)


@dataclass(frozen=True, slots=True)
class _File:
    kind: str  # a database, a part of a segment, or its manifest
    path: str
    segment: str | None = None
    rows: int | None = None


def verify(snapshot: Snapshot) -> VerifyReport:
    return _inspect(snapshot)[0]


def repair(writer: Writer) -> VerifyReport:
    """Drop the damaged files. Segments that lost something then wait for the stages that make it
    again.
    """
    report, damaged = _inspect(writer)
    if not damaged:
        if writer.upgrade(TABLES):
            writer.commit()
        return VerifyReport(files=report.files)
    lost = {file.path for file in damaged}
    kinds = {file.kind for file in damaged}
    for kind in TABLES:
        table = writer.table(kind)
        files = [file for file in table.files if table.path(file) not in lost]
        writer.set_files(kind, files)
    writer.upgrade(TABLES)  # only now, since it reads every file
    for name in sorted({file.segment for file in damaged if file.segment}):
        _repair_segment(writer, writer.segment(name), [f for f in damaged if f.segment == name])
    for segment in writer.segments():
        if "crawldb" in kinds:
            segment.state.updated = 0
        if "linkdb" in kinds:
            segment.state.inverted = 0
    if "hostdb" in kinds:
        with writer.sql() as sql:
            seeds = f"""(FROM {writer.table(CRAWLDB).scan(sql)}
                WHERE depth = 0 AND reason IS DISTINCT FROM '{Reason.PRIVATE_ADDRESS}')"""
            seed_hosts(writer, sql, seeds)
    update_copies(writer)
    writer.commit()
    notes = [f"{writer.store.location(file.path)}: {_REPAIRS[file.kind]}." for file in damaged]
    return VerifyReport(files=report.files, repaired=len(damaged), notes=notes)


def _inspect(snapshot: Snapshot) -> tuple[VerifyReport, list[_File]]:
    store = snapshot.store
    files = [
        _File(kind.name, snapshot.table(kind).path(file), rows=file.rows)
        for kind in TABLES
        for file in snapshot.table(kind).files
    ]
    faults: dict[_File, str] = {}
    for segment in snapshot.segments():
        try:
            files += [
                _File(part, path, segment.name)
                for part in SEGMENT_PARTS
                for path in segment.files(part)
            ]
        except StorageError:
            path = segment.path(".manifests", segment.state.manifest)
            faults[_File("manifest", path, segment.name)] = (
                "damaged" if store.exists(path) else "missing"
            )
    with ThreadPoolExecutor(snapshot.settings.run.worker_count) as pool:
        found = pool.map(partial(_fault, store), files)
        faults |= {file: fault for file, fault in zip(files, found, strict=True) if fault}
    notes = [
        f"{store.location(file.path)} is {fault}. Restore it from a backup, or run "
        f"`nutchpy verify --repair`: {_REPAIRS[file.kind]}."
        for file, fault in faults.items()
    ]
    damaged = [store.location(file.path) for file in faults]
    if snapshot.state.format < FORMAT or any(snapshot.table(kind).missing for kind in TABLES):
        notes.append(
            f"An earlier nutchpy stored this crawl, in format {snapshot.state.format}. That is no "
            "damage: it can be read as it is, and the next command that writes will upgrade it."
        )
    report = VerifyReport(
        files=len(files), format=snapshot.state.format, damaged=damaged, notes=notes
    )
    return report, list(faults)


def _fault(store: Store, file: _File) -> str | None:
    """Read a whole file, which checks every checksum. An older file may lack later columns."""
    if not store.exists(file.path):
        return "missing"
    schema = {kind.name: kind.schema for kind in TABLES}.get(file.kind) or SEGMENT_PARTS[file.kind]
    try:
        with open_parquet(store, file.path) as parquet:
            groups = range(parquet.num_row_groups)
            rows = sum(len(parquet.read_row_group(index, use_threads=False)) for index in groups)
            is_whole = rows == parquet.metadata.num_rows and file.rows in (None, rows)
            return (
                None
                if is_whole and parquet.schema_arrow.names[:2] == schema.names[:2]
                else "damaged"
            )
    except PermissionError:
        raise
    except OSError, ValueError, pa.ArrowException:
        return "damaged"


def _repair_segment(writer: Writer, segment: Segment, damaged: list[_File]) -> None:
    kinds, lost = {file.kind for file in damaged}, {file.path for file in damaged}
    state = segment.state
    if "manifest" in kinds or state.stage == "generated":
        writer.remove_segment(segment)
        _forget_content(writer, segment, [])
        return
    mark_untidy(segment)
    files = {
        part: [name for name in names if segment.path(part, name) not in lost]
        for part, names in segment.manifest.files.items()
    }
    if kinds - {"crawl_generate", "crawl_fetch"}:
        state.stage = "fetched"
        files |= {part: [] for part, repair in _REPAIRS.items() if repair == _REPARSED}
    state.manifest = segment.save_manifest(segment.with_files(files))
    if "content" in kinds:
        _forget_content(writer, segment, writer.segment(segment.name).files("content"))


def _forget_content(writer: Writer, segment: Segment, intact: list[str]) -> None:
    """Mark as never fetched those pages of a segment that are in no `intact` file."""
    with writer.sql() as sql:
        saved = f"AND url NOT IN (SELECT url FROM {sql.scan(intact)})" if intact else ""
        lost = sql.stream(f"""
            SELECT url FROM {writer.table(CRAWLDB).scan(sql)}
            WHERE content_segment = '{segment.name}' {saved} ORDER BY url""")
        query = f"""
            SELECT url, host, depth, parent, score, fetch_interval, interval_from, metadata,
                   sitemap, {unfetched_columns(time.time())}, '{Reason.DAMAGED_FILE}' AS reason
            FROM old"""
        rewrite(writer, CRAWLDB, lost, Upsert(query))

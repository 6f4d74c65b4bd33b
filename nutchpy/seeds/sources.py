"""Files, folders, URLs and standard input, as numbered seed lines in bounded chunks."""

import csv
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy.errors import UsageError, without_login
from nutchpy.seeds.lines import is_ignored, looks_like_address
from nutchpy.seeds.sheets import find_sheet
from nutchpy.textfiles import open_typed_file
from nutchpy.urls.hosts import has_public_suffix, is_ip_address

ARGUMENTS = "the arguments"
_CHUNK_CHARACTERS = 8 * 1024**2
_CHUNK_ROWS = 100_000
_LONGEST_LINE = 1024**2
_HEAD_LINES = 50
_MAX_EXPANSION = 1_000_000

Chunk = tuple[str, pa.Table]  # where it is from; `line` and `text`


def read_seed_chunks(sources: Iterable[str], expand: bool = False) -> Iterator[Chunk]:
    """Read seeds in chunks. Every source is checked before the first is read."""
    for name, rows in _read_sources(sources):
        for some in _numbered(_expanded(name, rows)) if expand else [rows]:
            yield name, some


def _expanded(name: str, rows: pa.Table) -> Iterator[tuple[int, str]]:
    """Braces in each line's address, as a shell expands them: {1..50}, {01..12}, {a,b}."""
    import bracex

    for number, line in zip(rows["line"].to_pylist(), rows["text"].to_pylist(), strict=True):
        address, tab, pairs = line.strip().partition("\t")
        if "{" not in address or is_ignored(line):
            yield number, line
            continue
        try:
            for url in bracex.iexpand(address, limit=_MAX_EXPANSION):
                yield number, url + tab + pairs
        except bracex.ExpansionLimitException, RecursionError, OverflowError:
            raise UsageError(
                f"{name}, line {number}: the pattern gives over {_MAX_EXPANSION:,} URLs. Split it."
            ) from None


def _read_sources(sources: Iterable[str]) -> Iterator[Chunk]:
    files, addresses = [], []
    for source in sources:
        if os.path.isdir(source):
            files += files_in(source)
        elif source == "-" or os.path.exists(source):
            files.append(source)
        elif _is_address(source):
            addresses.append(source)
        else:
            raise UsageError(
                f"there is no file or folder {without_login(source)!r}. Check the name; "
                "if it is a web address, start it with https://"
            )
    for rows in _numbered(enumerate(addresses, start=1)):
        yield ARGUMENTS, rows
    for path in files:
        name = "standard input" if path == "-" else path
        try:
            with open(os.dup(sys.stdin.fileno()) if path == "-" else path, "rb") as file:
                for rows in _read(name, open_typed_file(file, errors="replace")):
                    yield name, rows
        except (OSError, EOFError, zlib.error, csv.Error) as error:
            cause = getattr(error, "strerror", None) or error
            raise UsageError(f"cannot read {name}: {cause}. Check the file.") from None


def files_in(folder: str) -> list[str]:
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        visible = [name for name in names if not (name.startswith(".") or name.endswith("~"))]
        found += [os.path.join(parent, name) for name in sorted(visible)]
    return found


def _is_address(argument: str) -> bool:
    """A mistyped `seeds.txt` must not become https://seeds.txt/."""
    if "://" in argument:
        return True
    authority = argument.partition("/")[0].lower()
    return looks_like_address(argument) and (
        ":" in authority
        or authority == "localhost"
        or is_ip_address(authority)
        or has_public_suffix(authority)
    )


def _read(name: str, text: IO[str]) -> Iterator[pa.Table]:
    blocks = _blocks(name, text)
    first = next(blocks, "")
    if first.startswith(("PK\x03\x04", "%PDF", "\ufffd\ufffd\x11")):
        raise UsageError(f"{name} is not a text file. Save it as CSV, or as one URL a line.")
    blocks = chain([first], blocks)
    if sheet := find_sheet(name, first.split("\n", _HEAD_LINES)[:_HEAD_LINES]):
        lines = (line + "\n" for block in blocks for line in block.split("\n"))
        yield from _numbered(sheet.seed_lines(lines))
        return
    start = 1
    for block in blocks:
        texts = pc.split_pattern(pa.array([block]), "\n").flatten()
        yield pa.table({"line": pa.arange(start, start + len(texts)), "text": texts})
        start += len(texts)


def _blocks(name: str, text: IO[str]) -> Iterator[str]:
    """Whole lines, without the last one's ending."""
    while block := text.read(_CHUNK_CHARACTERS):
        rest = text.readline(_LONGEST_LINE)
        if len(rest) == _LONGEST_LINE:
            raise UsageError(f"{name} has a line of over 1 MB. A seed list has one URL a line.")
        yield (block + rest).removesuffix("\n")


def _numbered(lines: Iterable[tuple[int, str]]) -> Iterator[pa.Table]:
    lines = iter(lines)
    while rows := list(islice(lines, _CHUNK_ROWS)):
        texts = [text.encode(errors="replace") for _, text in rows]
        yield pa.table({"line": [number for number, _ in rows], "text": pa.array(texts, "utf8")})

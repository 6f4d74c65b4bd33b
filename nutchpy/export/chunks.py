"""Cuts pages' Markdown into chunks: at each heading, then between blocks, lines, sentences,
words.
"""

import hashlib
import re
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import pyarrow as pa
from selectolax.lexbor import LexborHTMLParser

from nutchpy.document import squeeze
from nutchpy.schemas import Row, to_table

SMALLEST_CHUNK = 50

_HEADING = re.compile(r"(#{1,6}) +(.*)")
_FENCE = re.compile(r"[ >]*(?:[-*+] +|\d+[.)] +)*(`{3,}(?=[^`\n]*$)|~{3,})", re.MULTILINE)
_TABLE_HEAD = re.compile(r"\|.*\n\|[-:| ]+\n")
_HAS_MARKUP = re.compile(r"[\\*_`\[<&~]")
_CUTS = [re.compile(cut) for cut in ("\n(?! )", "\n", r"[.!?] |[。！？]", " ")]


def chunk_pages(
    pages: Iterable[pa.RecordBatch], size: int, schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    """The chunks of each batch of pages. In a stream of changes, a page with none is deleted."""
    for batch in pages:
        rows: list[Row] = []
        for page in batch.to_pylist():
            markdown = page.pop("markdown") or ""
            seen: Counter[str] = Counter()
            for headings, text in split_markdown(markdown, size):
                content = "\0".join([page["url"], page["title"] or "", *headings, text])
                seen[content] += 1  # a page may say the same thing twice
                digest = hashlib.sha256(f"{content}\0{seen[content]}".encode()).digest()
                chunk_id = str(uuid.UUID(bytes=digest[:16], version=5))  # which every store takes
                rows.append(page | {"id": chunk_id, "headings": headings, "text": text})
            if not seen and "deleted" in page:
                rows.append(page | {"deleted": True})
        yield from to_table(rows, schema).to_batches() if rows else ()


def split_markdown(markdown: str, size: int) -> Iterator[tuple[list[str], str]]:
    """Pieces of at most `size` characters, each with the headings that lead to it."""
    for headings, lead, blocks in _sections(markdown):
        text = lead
        for block in blocks:
            is_bare = bool(text) and text is lead  # a heading should not stand alone
            room = size - len(text) - 2 if is_bare and len(text) < size // 2 else size
            for piece in _pieces(block, size, room):
                if text and len(text) + 2 + len(piece) > size:
                    yield from ((headings, part) for part in _cut(text, size, size))
                    text = ""
                text = f"{text}\n\n{piece}" if text else piece
        yield from ((headings, part) for part in _cut(text, size, size))


def _sections(markdown: str) -> Iterator[tuple[list[str], str, list[str]]]:
    """Each section's path, its heading with any empty ones just above it, and its blocks."""
    path: dict[int, str] = {}
    lead: list[str] = []
    blocks: list[str] = []
    for block in _blocks(markdown):
        if not (heading := _HEADING.fullmatch(block)):
            blocks.append(block)
            continue
        if blocks:
            yield list(path.values()), "\n\n".join(lead), blocks
            lead, blocks = [], []
        level = len(heading[1])
        path = {outer: text for outer, text in path.items() if outer < level}
        path[level] = _plain(heading[2])
        lead.append(block)
    yield list(path.values()), "\n\n".join(lead), blocks


def _blocks(markdown: str) -> Iterator[str]:
    """Blank lines part blocks, except within fenced code."""
    lines: list[str] = []
    fence = ""
    for line in markdown.split("\n"):
        if fence:
            fence = "" if line.strip(" >") == fence else fence
        elif opening := _FENCE.match(line):
            fence = opening[1]
        if line or fence:
            lines.append(line)
        elif lines:
            yield "\n".join(lines)
            lines = []
    if lines:
        yield "\n".join(lines)


def _pieces(block: str, size: int, room: int) -> list[str]:
    """Cut a block that is too long. Each piece of code gets its fences, and of a table its head."""
    if len(block) <= size:
        return [block]
    before = after = ""
    if (fence := _FENCE.match(block)) and block.endswith(fence[1]) and "\n" in block:
        before, after = block[: block.index("\n") + 1], block[block.rindex("\n") :]
    elif head := _TABLE_HEAD.match(block):
        before = head[0]
    if (frame := len(before) + len(after)) > room // 2:
        return list(_cut(block, size, room))
    inner = block[len(before) : len(block) - len(after)]
    return [before + piece + after for piece in _cut(inner, size - frame, room - frame)]


def _cut(text: str, size: int, room: int) -> Iterator[str]:
    """Cut at the best place that fills a good part of a piece. The first may take only `room`."""
    start = 0
    while len(text) - start > room:
        ends = (
            [match.end() for match in cut.finditer(text, start + room // 3, start + room + 1)]
            for cut in _CUTS
        )
        end = min(next((some[-1] for some in ends if some), start + room), start + room + 1)
        if len(piece := text[start:end].rstrip()) > room:
            piece, end = piece[:room], start + room
        if piece:
            yield piece
        start, room = end, size
    if text[start:].strip():
        yield text[start:]


def _plain(heading: str) -> str:
    if not _HAS_MARKUP.search(heading):
        return heading
    return squeeze(LexborHTMLParser(_renderer().renderInline(heading[:1000])).text())


@cache
def _renderer() -> Any:
    from markdown_it import MarkdownIt

    return MarkdownIt()

"""Seed lists saved from a spreadsheet, turned into plain seed lines."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from nutchpy.errors import UsageError
from nutchpy.seeds.lines import is_ignored, looks_like_address
from nutchpy.urls.hosts import has_public_suffix

_DELIMITERS = "\t,;|"
_PICTURE = r"(?<![a-z])(image|img|logo|(fav)?icon|photo|picture|thumb(nail)?|avatar)(?![a-z])"
_URL = r"^(seed|start)?[ _-]?ur[li]s?$"
_SOME_URL = rf"^(?!.*{_PICTURE}).*(?<![a-z])ur[li]s?$"
_LINK = r"^(links?|href|seeds?|web ?site|home ?page|web address|loc)$"
_URL_HEADINGS = [  # in order of preference
    re.compile(pattern, re.IGNORECASE)
    for pattern in (_URL, f"{_SOME_URL}|{_LINK}", r"^(address|site|domain|host|page)$")
]
_SAYS_URL = re.compile(f"{_URL}|{_SOME_URL}", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Sheet:
    delimiter: str
    url_column: int
    headings: list[str]
    first_row: int  # lines before it are titles and the header

    def seed_lines(self, lines: Iterable[str]) -> Iterator[tuple[int, str]]:
        """Each row's line number, and its cells as a URL and key=value pairs."""
        rows = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        end = 0
        for cells in rows:
            number, end = end + 1, rows.line_num
            if number <= self.first_row or _is_ignored_row(cells):
                continue
            cells = [" ".join(cell.split()) for cell in cells]
            if cells == self.headings:  # repeated where files were joined
                continue
            pairs = [
                f"{self.headings[index]}={cell}" if index < len(self.headings) else cell
                for index, cell in enumerate(cells)
                if cell and index != self.url_column
            ]
            address = "".join(cells[self.url_column : self.url_column + 1]) or "(no URL)"
            if len(self.headings) == 1:  # its commas belong to the address
                address, pairs = self.delimiter.join(cells), []
            yield number, "\t".join([address, *pairs])


def find_sheet(name: str, head: list[str]) -> Sheet | None:
    """The layout of a table, judged by its first lines, or None for a plain list."""
    is_named_csv = name.lower().removesuffix(".gz").endswith(".csv")
    above: list[tuple[int, str]] = []
    for number, line in enumerate(head, start=1):
        delimiter = _delimiter(line)
        if _is_ignored_row(_cells(line, delimiter)) if is_named_csv else is_ignored(line):
            continue
        if _is_above_the_rows(_cells(line, delimiter)):
            above.append((number, line))
        elif not is_named_csv and _is_under_a_title(above, head[number - 1 :]):
            return None
        elif sheet := _under_header(name, above, line):
            return sheet
        else:
            return _without_header(number, line, delimiter, is_named_csv)
    return None


def _is_ignored_row(cells: list[str]) -> bool:
    """A first cell such as `#` or `#1` is no comment, unless it hides an address."""
    is_numbering = len(cells) > 1 and re.match(r"#(\d+\b(?!\.\d)|$)", cells[0].strip())
    return is_ignored("".join(cells)) and not is_numbering


def _is_under_a_title(above: list[tuple[int, str]], rows: list[str]) -> bool:
    """A list under words such as `URLs, one per line`, whose commas belong to its addresses."""
    listed = [row for row in rows if looks_like_address(row)]
    return (
        bool(above and ", " in above[-1][1] and looks_like_address(rows[0]))
        and any(len(_cells(row, _delimiter(row))) == 1 for row in listed)
        and not any(", " in row for row in listed)
    )


def _is_above_the_rows(cells: list[str]) -> bool:
    """A heading such as `nutch.score` looks like a host, but not beside one such as `url`."""
    addresses = [cell for cell in cells if looks_like_address(cell)]
    others = [cell for cell in cells if cell not in addresses]
    may_be_hosts = any(has_public_suffix(cell.lower()) for cell in addresses)
    headings = [_SAYS_URL] if may_be_hosts else _URL_HEADINGS
    names_a_column = any(pattern.search(cell) for pattern in headings for cell in others)
    return not addresses or (
        names_a_column and not any(re.search("[/:]", cell) for cell in addresses)
    )


def _under_header(name: str, above: list[tuple[int, str]], row: str) -> Sheet | None:
    # The nearest line, unless it is a row with no address, or one of units, under a plain header.
    plain_headers = [item for item in above if _is_plain_header(item[1], row)]
    for number, line in reversed(plain_headers or above):
        delimiter = _delimiter(line)
        headings, cells = _cells(line, delimiter), _cells(row, delimiter)
        candidates = [
            i for i, cell in enumerate(cells[: len(headings)]) if looks_like_address(cell)
        ]
        for pattern in _URL_HEADINGS:
            named = [index for index, heading in enumerate(headings) if pattern.search(heading)]
            if pattern is not _URL_HEADINGS[0] and candidates:  # "Link" may hold a link's text
                named = [index for index in named if index in candidates]
            if len(named) == 1:
                return Sheet(delimiter if len(headings) > 1 else "\t", named[0], headings, number)
            if named:
                candidates = named
                break
        if len(headings) == len(cells) > 1 and candidates:
            if len(candidates) > 1:
                names = " and ".join(repr(headings[index]) for index in candidates)
                raise UsageError(
                    f"{name}, line {number}: the columns {names} could each hold the seeds. "
                    "Name the right one, and only that one, url."
                )
            return Sheet(delimiter, candidates[0], headings, number)
    return None


def _is_plain_header(line: str, row: str) -> bool:
    """Whether it has a heading such as `url` over the row's address."""
    headings, cells = (_cells(text, _delimiter(line)) for text in (line, row))
    return len(headings) > 1 and any(
        looks_like_address(cell) and any(pattern.search(heading) for pattern in _URL_HEADINGS)
        for heading, cell in zip(headings, cells, strict=False)
    )


def _without_header(number: int, row: str, delimiter: str, is_named_csv: bool) -> Sheet | None:
    cells = _cells(row, delimiter)
    column = next(index for index, cell in enumerate(cells) if looks_like_address(cell))
    if len(cells) > 1 and (is_named_csv or (column > 0 and delimiter != "\t")):
        return Sheet(delimiter, column, [], number - 1)
    return None


def _delimiter(line: str) -> str:
    return max(_DELIMITERS, key=lambda mark: len(_cells(line, mark)))


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line[:65_536]], delimiter=delimiter, skipinitialspace=True), [])
    return [" ".join(cell.split()) for cell in cells]

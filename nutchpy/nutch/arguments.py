"""Nutch's command lines: paths, flags with one dash, and -D properties."""

import os
import posixpath
from dataclasses import dataclass, field
from typing import NamedTuple

from nutchpy.errors import UsageError

_FILTERING = "-noFilter -noNormalize"
_PARTS = "-nocontent -nofetch -nogenerate -noparse -noparsedata -noparsetext"


class Syntax(NamedTuple):
    """Flags, with a ! for each value that follows. Any other flag would change the result."""

    usage: str
    flags: str = ""
    needless: str = ""  # nutchpy does the same, or better, without them


SYNTAX = {
    "inject": Syntax("CRAWLDB URL_DIR", f"{_FILTERING} -filterNormalizeAll"),
    "generate": Syntax(
        "CRAWLDB SEGMENTS_DIR",
        "-topN! -adddays!",
        "-numFetchers! -maxNumSegments! -hostdb! -noFilter -noNorm -force",
    ),
    "fetch": Syntax("SEGMENT", "-threads!"),
    "parse": Syntax("SEGMENT", _FILTERING),
    "updatedb": Syntax(
        "CRAWLDB (SEGMENT... | -dir SEGMENTS_DIR)", "-dir! -filter -normalize", "-force"
    ),
    "invertlinks": Syntax(
        "LINKDB (SEGMENT... | -dir SEGMENTS_DIR)", "-dir!", f"{_FILTERING} -force"
    ),
    "dedup": Syntax("CRAWLDB", "-group!", "-compareOrder!"),
    "readdb": Syntax(
        "CRAWLDB (-stats | -url URL | -topN N OUT_DIR [MIN] | -dump OUT_DIR)",
        "-stats -sort -url! -topN!! -dump! -format! -regex! -status! -retry! -sample!",
    ),
    "readseg": Syntax(
        "(-dump SEGMENT OUT_DIR | -list (SEGMENT... | -dir SEGMENTS_DIR) | -get SEGMENT URL)",
        f"-dump -list -get -dir! {_PARTS}",
        "-recode",
    ),
    "readlinkdb": Syntax("LINKDB (-dump OUT_DIR | -url URL)", "-dump! -regex! -url!"),
    "index": Syntax(
        "CRAWLDB (SEGMENT... | -dir SEGMENTS_DIR)",
        "-dir! -linkdb! -deleteGone -nocrawldb",
        "-noCommit -filter -normalize",
    ),
    "clean": Syntax("CRAWLDB", "", "-noCommit"),
}


@dataclass
class Arguments:
    command: str
    paths: list[str] = field(default_factory=list)
    flags: dict[str, list[str]] = field(default_factory=dict)  # in lower case
    properties: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    directory: str | None = None  # the crawl that the paths so far lie in

    def usage_error(self) -> UsageError:
        return UsageError(f"write: nutchpy nutch {self.command} {SYNTAX[self.command].usage}")

    def value(self, flag: str) -> str | None:
        return next(iter(self.flags.get(flag, [])), None)

    def number(self, flag: str, default: float | None = None) -> float | None:
        return default if (text := self.value(flag)) is None else as_number(text, flag)

    def take(self, folder: str) -> None:
        """The next path, which must be this folder of the crawl."""
        self.note_folder(self.take_any(), folder)

    def take_any(self) -> str:
        if not self.paths:
            raise self.usage_error()
        return self.paths.pop(0)

    def take_segment(self) -> str:
        path = self.take_any().replace(os.sep, "/").rstrip("/")
        self.note_folder(posixpath.dirname(path) or ".", "segments")
        return path

    def take_segments(self) -> list[str] | None:
        """All paths that are left. None stands for every segment."""
        segments = [self.take_segment() for _ in list(self.paths)]
        if folder := self.value("-dir"):
            self.note_folder(folder, "segments")
            return None
        if not segments:
            raise self.usage_error()
        return segments

    def note_folder(self, path: str, name: str) -> None:
        whole = path.rstrip("/") if "://" in path else os.path.abspath(path)
        directory, found = os.path.split(whole)
        if found != name or self.directory not in (None, directory):
            expected = os.path.join(self.directory or directory, name)
            raise UsageError(
                f"{path} has no counterpart: a crawl is one folder that holds crawldb, linkdb and "
                f"segments under just those names. Write {expected}"
            )
        self.directory = directory


def read_arguments(words: list[str]) -> Arguments:
    command, *rest = words or [""]
    if command not in SYNTAX:
        raise UsageError(
            f"Nutch's command {command!r} has no counterpart here. Choose one of "
            f"{', '.join(SYNTAX)}, or see `nutchpy --help` for nutchpy's own."
        )
    syntax, arguments = SYNTAX[command], Arguments(command)
    counts = {
        f.rstrip("!").lower(): f.count("!") for f in f"{syntax.flags} {syntax.needless}".split()
    }
    needless = syntax.needless.lower().replace("!", "").split()
    while rest:
        word = rest.pop(0)
        if word.startswith("-D"):
            name, equals, value = (word[2:] or (rest.pop(0) if rest else "")).partition("=")
            if not equals:
                raise UsageError("-D takes NAME=VALUE, such as -D fetcher.server.delay=2")
            arguments.properties.append((name, value))
        elif not word.startswith("-") or word == "-":
            arguments.paths.append(word)
        elif (count := counts.get(word.lower())) is None:
            raise UsageError(f"{command} {word} has no counterpart in nutchpy. Leave it out.")
        elif len(rest) < count:
            raise UsageError(f"{command} {word} needs a value.")
        else:
            arguments.flags[word.lower()], rest = rest[:count], rest[count:]
            if word.lower() in needless:
                arguments.notes.append(f"{word} has no effect in nutchpy.")
    return arguments


def as_number(text: str, flag: str) -> float:
    try:
        if abs(number := float(text)) < 1e19:
            return number
    except ValueError:
        pass
    raise UsageError(f"{flag} {text}: give a number.")

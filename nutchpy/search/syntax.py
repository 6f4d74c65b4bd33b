"""What a person types, taken apart. Nothing is a syntax error."""

import re
from dataclasses import dataclass
from datetime import date

MAX_QUERY = 1000

_PARTS = re.compile(
    r"""(?P<minus>(?<!\S)-(?=[^\W\d_]\w|["“”„]))?
        (?: (?P<filter>site|lang|after|before):["“”]?(?P<value>[^\s"“”]+)["“”]?
          | ["“”„](?P<phrase>[^"“”]*)["“”]?
          | (?P<word>[^\s"“”„，。、；：！？،؛؟]+) )""",
    re.VERBOSE | re.IGNORECASE,
)
# The l' of l'école and the 's of user's are words of their own, too slight to search for.
_CLITIC = re.compile(r"^(?:[cdjlmnst]|qu|dell|all|nell|un)['’](?=\w\w)|(?<=\w\w)['’]s$", re.I)
_DATE = re.compile(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?")


@dataclass(frozen=True)
class Part:
    kind: str  # word, phrase, or the name of a filter
    text: str
    is_excluded: bool
    start: int  # where the text stands in the query


def read_query(query: str) -> list[Part]:
    parts = []
    for match in _PARTS.finditer(query[:MAX_QUERY].encode(errors="replace").decode()):
        group = "value" if match["filter"] else "word" if match["word"] else "phrase"
        text = match[group]
        if group == "word" and any(map(str.isalnum, text)):
            text = _CLITIC.sub("", text.rstrip("?!,;"))
        start = match.start(group) + match[group].find(text)
        parts.append(Part((match["filter"] or group).lower(), text, bool(match["minus"]), start))
    return parts


def start_of(period: str) -> date | None:
    """The first day of a year, month or day, if it is one."""
    if not (match := _DATE.fullmatch(period)):
        return None
    year, month, day = (int(number) for number in match.groups("1"))
    try:
        return date(year, month, day)
    except ValueError:
        return None

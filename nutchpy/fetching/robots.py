"""robots.txt as RFC 9309 defines it, with Crawl-delay and Sitemap lines."""

import codecs
import math
import re
import string
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from nutchpy.db.hostdb import HOSTDB, read_hosts
from nutchpy.media import HTML_TYPES, media_type
from nutchpy.storage.versions import Snapshot
from nutchpy.urls.hosts import host_of, origin_of, site_of
from nutchpy.urls.normalize import tidy_escapes
from nutchpy.urls.origins import origins_ignoring

MAX_ROBOTS_BYTES = 512 * 1024

_FIELD = re.compile(rb"([A-Za-z][A-Za-z -]{2,20})[ \t]*:(.*)")
_AGENT = re.compile(r"[a-z0-9_.-]+")
_LITERAL = "".join(set(string.punctuation) - set("\"'<>`{}^|"))


@dataclass(slots=True)
class Robots:
    """What one file says to one crawler.

    The rules are packed, since a task holds those of thousands of hosts, and a file may have
    20,000.
    """

    rules: str  # a line each, the strongest first: + or - and then the pattern
    line_numbers: Sequence[int]
    crawl_delay: float
    sitemaps: list[str]

    def forbidding_line(self, url: str) -> int | None:
        """The number of the Disallow line that decides against a normalised URL, if one does."""
        if not self.rules or (path := url[url.index("/", 8) :]) == "/robots.txt":
            return None
        path = _comparable(path.replace("*", "%2A").replace("$", "%24"))
        for rule, number in zip(self.rules.split("\n"), self.line_numbers, strict=True):
            pattern = rule[1:]
            if path.startswith(pattern) or (
                ("*" in pattern or "$" in pattern) and _matches(pattern, path)
            ):
                return None if rule[0] == "+" else number
        return None


def parse_robots(body: bytes, agent: str) -> Robots:
    rules: dict[str, list[tuple[str, int]]] = {}  # by addressee: this agent, or *
    delays: dict[str, float] = {}
    sitemaps = []
    # A Crawl-delay is for the agents just above it, though it does not end their group of rules.
    group, delay_group = set[str](), set[str]()
    is_in_agents = follows_agent = False
    for number, line in enumerate(_lines(body), start=1):
        if not (match := _FIELD.fullmatch(line)):
            continue
        name, value = match[1].lower().translate(None, b"- "), match[2].strip()
        if name == b"useragent":
            addressed = _addressed(value, agent)
            group = group | addressed if is_in_agents else addressed
            delay_group = delay_group | addressed if follows_agent else addressed
            is_in_agents = follows_agent = True
            for addressee in addressed:
                rules.setdefault(addressee, [])
        elif name in (b"allow", b"disallow"):
            is_in_agents = follows_agent = False
            for addressee in group if value else ():
                rules[addressee].append(
                    (("+" if name == b"allow" else "-") + _comparable(value), number)
                )
        elif name == b"crawldelay":
            follows_agent = False
            for addressee in delay_group:
                delays[addressee] = max(delays.get(addressee, 0), _seconds(value))
        elif name == b"sitemap":
            sitemaps.append(value.decode(errors="replace"))
    addressee = agent if agent in rules else "*"
    ours = sorted(rules.get(addressee, []), key=lambda rule: (-len(rule[0]), rule[0][0] == "-"))
    numbers = array("I", (number for _, number in ours))
    return Robots("\n".join(rule for rule, _ in ours), numbers, delays.get(addressee, 0), sitemaps)


def is_web_page(body: bytes) -> bool:
    """Whether the answer for robots.txt is a page, such as a maintenance notice."""
    has_rules = re.search(rb"(?im)^[ \t]*user-agent[ \t]*:", body)
    return not has_rules and media_type("", body) in HTML_TYPES


def _lines(body: bytes) -> list[bytes]:
    return [
        line.partition(b"#")[0].strip() for line in body.removeprefix(codecs.BOM_UTF8).splitlines()
    ]


def _addressed(value: bytes, agent: str) -> set[str]:
    token = _AGENT.match(value.decode("latin-1").lower())
    if token and token[0] == agent.lower():
        return {agent}
    return {"*"} if value.split()[:1] == [b"*"] else set()


def _matches(pattern: str, path: str) -> bool:
    """Match a pattern with wildcards. Leftmost matching never backtracks, so no pattern is slow."""
    first, *pieces = pattern.removesuffix("$").replace("$", "%24").split("*")
    if not path.startswith(first):
        return False
    position = len(first)
    for piece in pieces:
        if (found := path.find(piece, position)) < 0:
            return False
        position = found + len(piece)
    if not pattern.endswith("$"):
        return True
    return path.endswith(pieces[-1]) if pieces else position == len(path)


def _comparable(path: str | bytes) -> str:
    return tidy_escapes(quote(path, safe=_LITERAL))


def _seconds(value: bytes) -> float:
    try:
        seconds = float(value.replace(b",", b".").rstrip(b"s"))
    except ValueError:
        return 0
    return 0 if math.isnan(seconds) else seconds


def robots_verdict(snapshot: Snapshot, url: str) -> str | None:
    """What the stored copy of a site's robots.txt says of a URL, in words. None if there is no
    copy.
    """
    if origin_of(url) in origins_ignoring(snapshot.settings, "robots"):
        return "allowed (access.sites says to ignore robots.txt here)"
    for row in read_hosts(snapshot.table(HOSTDB), [site_of(host_of(url))]):
        for copy in (item for item in row["robots"] or [] if item["origin"] == origin_of(url)):
            robots = parse_robots(copy["body"], snapshot.settings.agent.name)
            if number := robots.forbidding_line(url):
                line = _lines(copy["body"])[number - 1].decode(errors="replace")
                return f"forbidden by line {number}: {line}"
            delay = f", Crawl-delay {robots.crawl_delay:g}" if robots.crawl_delay else ""
            return f"allowed (robots.txt answered {copy['http_status']}{delay})"
    return None

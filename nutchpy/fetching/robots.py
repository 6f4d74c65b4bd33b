"""robots.txt as RFC 9309 defines it, with Crawl-delay and Sitemap lines."""

import codecs
import math
import re
import string
from dataclasses import dataclass, field
from urllib.parse import quote

from nutchpy.db.hostdb import read_hosts
from nutchpy.storage.tables import HOSTDB
from nutchpy.storage.versions import Snapshot
from nutchpy.urls.hosts import host_of, origin_of, site_of
from nutchpy.urls.normalize import tidy_escapes

MAX_ROBOTS_BYTES = 512 * 1024

_FIELD = re.compile(rb"([A-Za-z][A-Za-z -]{2,20})[ \t]*:(.*)")
_AGENT = re.compile(r"[a-z0-9_.-]+")
_LITERAL = "".join(set(string.punctuation) - set("\"'<>`{}^|"))


@dataclass(frozen=True, slots=True)
class Rule:
    allows: bool
    line_number: int
    line: str
    length: int
    pieces: list[str]  # the text between wildcards
    anchored: bool

    def matches(self, path: str) -> bool:
        """Leftmost matching needs no backtracking, so no pattern can make this slow."""
        pieces = self.pieces
        if not path.startswith(pieces[0]):
            return False
        position = len(pieces[0])
        if len(pieces) == 1:
            return not self.anchored or position == len(path)
        for piece in pieces[1:]:
            if (found := path.find(piece, position)) < 0:
                return False
            position = found + len(piece)
        return not self.anchored or path.endswith(pieces[-1])


@dataclass(slots=True)
class Robots:
    """What one file says to one crawler."""

    rules: list[Rule] = field(default_factory=list)
    crawl_delay: float = 0
    sitemaps: list[str] = field(default_factory=list)

    def forbidding_rule(self, url: str) -> Rule | None:
        """The Disallow line that decides against a normalised URL, if one does."""
        if not self.rules or (path := url[url.index("/", 8) :]) == "/robots.txt":
            return None
        path = _comparable(path.replace("*", "%2A").replace("$", "%24"))
        for rule in self.rules:
            if rule.matches(path):
                return None if rule.allows else rule
        return None


def parse_robots(body: bytes, agent: str) -> Robots:
    own, anyone = Robots(), Robots()
    is_named = False
    group: list[Robots] = []
    reading_agents = False
    sitemaps = []
    for number, raw in enumerate(body.removeprefix(codecs.BOM_UTF8).splitlines(), start=1):
        line = raw.partition(b"#")[0].strip()
        if not (match := _FIELD.fullmatch(line)):
            continue
        name, value = match[1].lower().translate(None, b"- "), match[2].strip()
        if name == b"useragent":
            if not reading_agents:
                group, reading_agents = [], True
            token = _AGENT.match(value.decode("latin-1").lower())
            if token and token[0] == agent.lower():
                group.append(own)
                is_named = True
            elif value.split()[:1] == [b"*"]:
                group.append(anyone)
        elif name in (b"allow", b"disallow"):
            reading_agents = False
            if value and group:
                rule = _rule(name == b"allow", value, number, line)
                for robots in {id(robots): robots for robots in group}.values():
                    robots.rules.append(rule)
        elif name == b"crawldelay":
            for robots in group:
                robots.crawl_delay = max(robots.crawl_delay, _seconds(value))
        elif name == b"sitemap":
            sitemaps.append(value.decode(errors="replace"))
    robots = own if is_named else anyone
    robots.rules.sort(key=lambda rule: (-rule.length, not rule.allows))
    robots.sitemaps = sitemaps
    return robots


def _rule(allows: bool, value: bytes, number: int, line: bytes) -> Rule:
    pattern = _comparable(value)
    pieces = pattern.removesuffix("$").replace("$", "%24").split("*")
    text = line.decode(errors="replace")
    return Rule(allows, number, text, len(pattern), pieces, pattern.endswith("$"))


def _comparable(path: str | bytes) -> str:
    return tidy_escapes(quote(path, safe=_LITERAL))


def _seconds(value: bytes) -> float:
    try:
        seconds = float(value.replace(b",", b".").rstrip(b"s"))
    except ValueError:
        return 0
    return 0 if math.isnan(seconds) else seconds


def robots_verdict(snapshot: Snapshot, url: str) -> str | None:
    """None if there is no copy."""
    for row in read_hosts(snapshot.table(HOSTDB), [site_of(host_of(url))]):
        for copy in (item for item in row["robots"] or [] if item["origin"] == origin_of(url)):
            robots = parse_robots(copy["body"], snapshot.settings.agent.name)
            if rule := robots.forbidding_rule(url):
                return f"forbidden by line {rule.line_number}: {rule.line}"
            delay = f", Crawl-delay {robots.crawl_delay:g}" if robots.crawl_delay else ""
            return f"allowed (robots.txt answered {copy['http_status']}{delay})"
    return None

"""One line of a seed list: a URL, then optional tab-separated key=value pairs."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from nutchpy.config.settings import MAX_INTERVAL, Settings
from nutchpy.config.units import parse_duration
from nutchpy.errors import UsageError
from nutchpy.reasons import Reason
from nutchpy.urls.hosts import host_of, is_ip_address
from nutchpy.urls.normalize import Normalizer, RejectedUrlError
from nutchpy.urls.scope import Scope

_MAX_SCORE = 1e6
_PADDING = " \t\r\xa0\u200b\ufeff\u3000"
_WRAPPERS = {'"': '"', "'": "'", "<": ">", "“": "”"}
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.IGNORECASE)
_BARE_HOST = re.compile(
    r"(?://)?(?P<host>localhost|\[[0-9a-f:]+\]|\d{1,3}(?:\.\d{1,3}){3}"
    r"|(?:[\w-]+\.)+(?:[^\W\d_]{2,}|xn--[\w-]+)\.?)(?::(?P<port>\d+))?(?:[/?#]|$)",
    re.IGNORECASE,
)
# A password may hold a slash. What comes before its colon is then no name that a host would have.
_LOGIN = re.compile(
    r"(?:[a-z][a-z0-9+.-]*:)?//(?:[^/]*@|(?!localhost:)[^/.:\[]+:.*[^/]@|[^/:\[]+:\d*[^\d/?#].*@)"
    r"|(?!mailto:|localhost:)[^/:.\[]+:(?!//).*[^/]@",
    re.IGNORECASE,
)
_SECOND_URL = re.compile(r"(?:\s|[,;|]\s*)https?://", re.IGNORECASE)
_BULLET = re.compile(r"^(?:[-*•]|\d+[.)]) +(?=https?://)")
_DECIMAL_COMMA = re.compile(r",(?!\d{3}\b)")  # 1,000 could be either
_TRAILER = re.compile(r"\s+(?=#|[\w.-]+=)")

ADVICE = {
    Reason.INVALID_URL: "not a web address",
    Reason.SCHEME: "only http and https are fetched",
    Reason.URL_TOO_LONG: "longer than urls.max_length",
    Reason.RULE: "rejected by scope.rules",
    "login_in_url": "a login in a URL would be stored; put it in access.sites instead",
    "several_urls": "more than one address; put each on its own line",
    "not_utf8": "not UTF-8; save the file as UTF-8",
    "bad_score": f"nutch.score must be a number from 0 to {_MAX_SCORE:.0f}, written like 2.5",
    "bad_interval": "nutch.fetchInterval must be a number of seconds, up to ten years",
}


class Seed(NamedTuple):
    url: str
    host: str
    score: float
    fetch_interval: float | None
    interval_from: str | None
    metadata: list[tuple[str, str]] | None


def advice_on(error: RejectedUrlError) -> str:
    return error.detail or ADVICE.get(error.reason, f"a filter rejects it ({error.reason})")


def is_ignored(line: str) -> bool:
    return line.strip(_PADDING + ",;")[:1] in ("", "#")


def looks_like_address(text: str) -> bool:
    text = _unwrap(text)
    return text.lower().startswith(("http://", "https://")) or bool(_BARE_HOST.match(text))


class SeedParser:
    def __init__(self, settings: Settings) -> None:
        self._normalize = Normalizer(settings)
        self._scope = Scope(settings)

    def parse(self, line: str) -> Seed:
        """Read one line, or raise `RejectedUrlError`, which `advice_on` explains."""
        if "\ufffd" in line or "\0" in line:
            raise RejectedUrlError("not_utf8")
        first, *pairs = _BULLET.sub("", line.strip(_PADDING)).split("\t")
        address, *typed_pairs = _TRAILER.split(first)
        url = self._normalize(with_scheme(_unwrap(address)))
        if reason := self._scope.reject_seed(url):
            is_plugins = reason == Reason.PLUGIN_ERROR
            raise RejectedUrlError(reason, self._scope.warnings[-1] if is_plugins else "")
        return _with_metadata(url, typed_pairs + pairs)


def typed_url(settings: Settings, url: str) -> str:
    """The normalised form of an address that was given as an option."""
    try:
        return normalised_address(settings, url)
    except RejectedUrlError as error:
        raise UsageError(f"cannot use that address: {advice_on(error)}.") from None


def normalised_address(settings: Settings, text: str) -> str:
    return Normalizer(settings)(with_scheme(_unwrap(text)))


def _unwrap(text: str) -> str:
    text = text.strip(_PADDING)
    if text and text[-1] == _WRAPPERS.get(text[0]):
        return text[1:-1].strip(_PADDING)
    return text


def with_scheme(address: str) -> str:
    if _SECOND_URL.search(address.partition("?")[0]) or re.search(r"\shttps?://", address):
        raise RejectedUrlError("several_urls")
    if _LOGIN.match(address):
        raise RejectedUrlError("login_in_url")
    if _SCHEME.match(address):
        if " " in address.partition("://")[0]:  # a title such as "Seeds: my list"
            raise RejectedUrlError(Reason.INVALID_URL)
        return address
    if not (bare := _BARE_HOST.match(address)):
        raise RejectedUrlError(Reason.INVALID_URL)
    is_local = is_ip_address(bare["host"]) or bare["host"].lower() == "localhost"
    is_secure = bare["port"] in ("443", "8443") or not (bare["port"] or is_local)
    return ("https://" if is_secure else "http://") + address.removeprefix("//")


def _with_metadata(url: str, pairs: list[str]) -> Seed:
    score, interval, interval_from = 1.0, None, None
    metadata = {}
    for pair in pairs:
        if pair.strip().startswith("#"):
            break
        key, equals, value = (part.strip(_PADDING) for part in pair.partition("="))
        if not equals and looks_like_address(key) and "://" in key:
            raise RejectedUrlError("several_urls")
        if key.lower() == "nutch.score":
            score = _number(value, float, _MAX_SCORE, "bad_score")
        elif key.lower() in ("nutch.fetchinterval", "nutch.fetchinterval.fixed"):
            if interval_from != "seed_fixed":
                interval = _number(value, parse_duration, MAX_INTERVAL, "bad_interval")
                interval_from = "seed_fixed" if key.lower().endswith("fixed") else "seed"
        elif key and equals:
            metadata[key] = value
    return Seed(url, host_of(url), score, interval, interval_from, list(metadata.items()) or None)


def _number(text: str, parse: Callable[[str], float], largest: float, reason: str) -> float:
    try:
        number = parse(_DECIMAL_COMMA.sub(".", text))
    except ValueError:
        number = math.nan
    if not 0 <= number <= largest:
        raise RejectedUrlError(reason)
    return number

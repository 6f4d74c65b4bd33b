"""One spelling for each address, merging only what is surely the same page."""

import re
import string
from collections import deque

from ada_url import join_url, normalize_url

from nutchpy import plugins
from nutchpy.config.settings import Settings, UrlSettings
from nutchpy.reasons import Reason
from nutchpy.urls.hosts import host_of, site_of

# A URL of this shape with no dropped parameter is its own normal form, which lets whole columns
# skip `Normalizer`. The syntax is common to Python and RE2.
_LABEL = r"[a-z0-9]+(?:-[a-z0-9]+)*"
_SEGMENT = r"[A-Za-z0-9_~-][A-Za-z0-9_~.-]*"
_OCTET = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_HOST = rf"(?:(?:{_LABEL}\.)+[a-z]+|(?:{_OCTET}\.){{3}}{_OCTET})"
_PORT = r"(?::(?:[1-9]|[1-5][0-9])[0-9]{3})?"
_QUERY = r"(?:\?[A-Za-z0-9_~.=&+%-]+)?"
PLAIN_URL = rf"^https?://{_HOST}{_PORT}/(?:{_SEGMENT}/)*(?:{_SEGMENT})?{_QUERY}$"

_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_ESCAPE = re.compile(r"%([0-9A-Fa-f]{2})")
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_ROUTE = re.compile(r"#!?/[^#?\s][^#?]*(?:\?(?!id=)[^#]+)?")
_JSESSIONID = re.compile(r";jsessionid=[^/;]*", re.IGNORECASE)


class RejectedUrlError(ValueError):
    """A reference that is no crawlable address."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.detail = detail


def resolve(reference: str, base: str | None = None) -> str:
    """The absolute URL that a browser would make of `reference`."""
    try:
        return normalize_url(reference) if base is None else join_url(base, reference)
    except ValueError:
        raise RejectedUrlError(Reason.INVALID_URL) from None


def request_form(reference: str, base: str | None = None) -> str:
    """The http(s) URL as it goes to a server: resolved, with no fragment or login."""
    url = resolve(reference, base).partition("#")[0]
    if not url.startswith(("http://", "https://")):
        raise RejectedUrlError(Reason.SCHEME)
    if "@" in url and (login_end := url.find("@", 0, url.index("/", 8))) > 0:
        return url[: url.index(":") + 3] + url[login_end + 1 :]
    return url


def route_of(reference: str) -> str:
    """The `#/guide` with which a script picks a page, without a place in that page. Or nothing."""
    found = _ROUTE.match(reference, max(reference.find("#"), 0)) if "#" in reference else None
    return resolve(found[0], "http://a/").removeprefix("http://a/") if found else ""


def tidy_escapes(path: str) -> str:
    """Decode escapes that mean nothing and write the rest in upper case (RFC 3986, 6.2.2)."""
    if "%" not in path or _STRAY_PERCENT.search(path):  # decoding next to one could forge escapes
        return path
    return _ESCAPE.sub(_tidy_escape, path)


def _tidy_escape(match: re.Match[str]) -> str:
    character = chr(int(match[1], 16))
    return character if character in _UNRESERVED else match[0].upper()


def dropped_names(settings: UrlSettings) -> str:
    """A pattern for the names in `urls.drop_params`."""
    names = [re.escape(name).replace(r"\*", "[^=&]*") for name in settings.drop_params]
    return "|".join(names) or "#"  # which no query holds


class Rewrites:
    def __init__(self, settings: Settings) -> None:
        self._rewrites = [(re.compile(pattern), new) for pattern, new in settings.urls.rewrites]

    def normalize(self, url: str) -> str:
        for pattern, replacement in self._rewrites:
            url = pattern.sub(replacement, url)
        return url


class Normalizer:
    def __init__(self, settings: Settings) -> None:
        self._is_dropped = re.compile(dropped_names(settings.urls), re.IGNORECASE).fullmatch
        self._max_length = settings.urls.max_length
        self.warnings: deque[str] = deque(maxlen=plugins.SHOWN_WARNINGS)
        names = list(settings.plugins.url_normalizers)
        if settings.urls.rewrites:
            names.insert(0, "rewrites")
        self._steps: list[plugins.UrlNormalizer] = [
            plugins.create("url_normalizers", name, settings) for name in names
        ]

    def __call__(self, reference: str, base: str | None = None) -> str:
        """Resolve and normalise, or raise `RejectedUrlError`."""
        url = self.tidy(request_form(reference, base))
        for step in self._steps if len(url) <= self._max_length else ():
            try:
                url = step.normalize(url).strip()  # which also shows that it is text
            except Exception as error:
                self.warnings.append(plugins.failure_warning(step, url, error))
                raise RejectedUrlError(Reason.PLUGIN_ERROR, self.warnings[-1]) from None
            url = self.tidy(request_form(url))
        url += route_of(reference)
        if len(url) > self._max_length:
            raise RejectedUrlError(Reason.URL_TOO_LONG)
        return url

    def tidy(self, url: str) -> str:
        """Normalise a URL only in ways that surely leave it the same page, in the same folder."""
        if route := route_of(url):
            return self.tidy(url.partition("#")[0]) + route
        address, mark, query = url.partition("?")
        if ";" in address or "%" in address:
            # Resolved again, because what is left of "..;jsessionid=1" is a dot segment.
            address = request_form(tidy_escapes(_JSESSIONID.sub("", address)))
        if not query:
            return address + mark
        kept = [pair for pair in query.split("&") if not self._is_dropped(pair.partition("=")[0])]
        return f"{address}?{'&'.join(kept)}" if kept else address


def site_named(text: str, *, with_port: bool = False) -> str:
    """The site of a host or an address as typed. What is neither matches no site."""
    try:
        url = request_form(text if "://" in text else f"http://{text}")
    except RejectedUrlError:
        return text
    return site_of(url.split("/")[2] if with_port else host_of(url))

"""Cookies: the jars of one fetch task, and cookies.txt. They are never written to a crawl.

The standard library's reader demands one exact first line, and its errors quote the secret.
"""

import re
import zlib
from http.cookiejar import Cookie, CookieJar, DefaultCookiePolicy
from types import SimpleNamespace
from typing import Any
from urllib.request import Request

from nutchpy.errors import SettingsError
from nutchpy.fetching.task import Cookies
from nutchpy.textfiles import open_typed_file
from nutchpy.urls.hosts import domain_of, host_of, is_ip_address
from nutchpy.urls.normalize import RejectedUrlError, request_form

_MAX_COOKIE_LENGTH = 4096
_MAX_COOKIES = 180  # for one domain, as in browsers
_FEW_COOKIES, _MAX_HEADER = 30, 7000  # servers refuse a request whose headers pass 8 KB
_MAX_JARS = 20_000
_CONTROL = re.compile(rb"[\0-\x08\n-\x1f\x7f]")


class CookieJars:
    """A jar for each registered domain: one for all gets slower with every host it has seen."""

    def __init__(self, earlier: Cookies) -> None:
        self._earlier = earlier
        self._jars: dict[str, CookieJar] = {}
        self._changed: set[str] = set()

    def header_for(self, url: str) -> bytes | None:
        if not (self._jars or self._earlier):
            return None
        domain = domain_of(host_of(url))
        if domain not in self._jars and domain not in self._earlier:
            return None
        request = Request(url)
        self._jar(domain).add_cookie_header(request)
        pairs = request.get_header("Cookie", "").encode(errors="surrogateescape").split(b"; ")
        while len(pairs) > _FEW_COOKIES and sum(map(len, pairs)) + 2 * len(pairs) > _MAX_HEADER:
            del pairs[len(pairs) // 2]
        return b"; ".join(pairs)

    def accept(self, url: str, set_cookie_values: list[bytes]) -> None:
        host = host_of(url)
        # The jar refuses a domain that browsers read as the host's own.
        own_domain = "|" + re.escape(host) if "." not in host or is_ip_address(host) else ""
        needless = re.compile(rf"(?i);\s*domain\s*=\s*\.?(?:{own_domain})\s*(?=;|$)")
        values = [
            needless.sub("", value.decode(errors="surrogateescape"))
            for value in set_cookie_values
            if len(value) <= _MAX_COOKIE_LENGTH and not _CONTROL.search(value)
        ]
        headers = SimpleNamespace(get_all=lambda name, _: values if name == "Set-Cookie" else [])
        response: Any = SimpleNamespace(info=lambda: headers)
        domain = domain_of(host)
        jar = self._jar(domain)
        jar.extract_cookies(response, Request(url))
        # The first ones hold the login and the last ones the latest state, so the middle goes.
        for cookie in list(jar)[_MAX_COOKIES // 2 : -_MAX_COOKIES // 2]:
            jar.clear(cookie.domain, cookie.path, cookie.name)
        self._changed.add(domain)

    def changed(self) -> Cookies:
        return {domain: list(self._jars[domain]) for domain in self._changed}

    def _jar(self, domain: str) -> CookieJar:
        jar = self._jars.pop(domain, None)
        if jar is None:
            jar = CookieJar(
                DefaultCookiePolicy(strict_ns_domain=DefaultCookiePolicy.DomainStrictNonDomain)
            )
            for cookie in self._earlier.get(domain, []):
                jar.set_cookie(_as_the_jar_names_it(cookie))
        self._jars[domain] = jar
        if len(self._jars) > _MAX_JARS:
            oldest = next(iter(self._jars))
            del self._jars[oldest]
            self._changed.discard(oldest)
        return jar


def _as_the_jar_names_it(cookie: Cookie) -> Cookie:
    """Rename a cookie's host with no dot: the jar knows localhost as localhost.local."""
    if "." not in cookie.domain.lstrip("."):
        cookie.domain += ".local"
    return cookie


_MAX_CHARACTERS = 16 * 1024**2
_HTTP_ONLY = "#httponly_"
_LINE = re.compile(
    r"(?P<domain>[^\s/]+)\s+(?P<subdomains>TRUE|FALSE)\s+(?P<path>/[^\t]{0,2000}?)\s+"
    r"(?P<secure>TRUE|FALSE)\s+(?:(?P<expires>-?[0-9]{1,20})(?:\.[0-9]*)?\s+)?"
    r"(?P<name>(?<=\t)[^\t;=\ufffd]+(?=\t)|[^\s;=\ufffd]+)(?:\s+(?P<value>[^;\ufffd]*))?",
    re.IGNORECASE,
)


def read_cookie_file(path: str) -> Cookies:
    try:
        with open(path, "rb") as file:
            text = open_typed_file(file, errors="replace").read(_MAX_CHARACTERS + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise SettingsError(f"access.cookies_file: cannot read {path}: {cause}.") from None
    if len(text) > _MAX_CHARACTERS:
        raise SettingsError(f"{path} is over 16 MB. Export only the cookies of the crawled sites.")
    cookies: Cookies = {}
    is_first = True
    for number, line in enumerate(text.split("\n"), start=1):
        line = line.strip().removeprefix("\ufeff")
        line = line[len(_HTTP_ONLY) :] if line.lower().startswith(_HTTP_ONLY) else line
        if not line or line.startswith("#"):
            continue
        if cookie := _cookie(line):
            cookies.setdefault(domain_of(cookie.domain.lstrip(".")), []).append(cookie)
        elif not is_first or re.search(r"\b(TRUE|FALSE)\b|^[\[{]", line, re.IGNORECASE):
            raise SettingsError(
                f"{path}, line {number}: not a cookie. Export in the Netscape format: domain, "
                "TRUE or FALSE, path, TRUE or FALSE, expiry in seconds, name and value, parted "
                "by tabs."
            )
        is_first = False  # only the first line may be a title
    if not cookies:
        raise SettingsError(f"{path} holds no cookies. Export them in the Netscape format.")
    return cookies


def _cookie(line: str) -> Cookie | None:
    if len(line) > 16_384 or not (found := _LINE.fullmatch(re.sub(r"[ \t]*\t[ \t]*", "\t", line))):
        return None
    if not (found["name"] + (found["value"] or "")).isprintable():
        return None
    name = found["domain"].lstrip(".")
    try:
        host = host_of(
            request_form(f"http://[{name}]/" if name.count(":") > 1 else f"http://{name}/")
        )
    except RejectedUrlError:
        return None
    subdomains = found["subdomains"].upper() == "TRUE"
    expires = int(found["expires"] or 0)
    return Cookie(
        version=0,
        name=found["name"],
        value=found["value"] or "",
        port=None,
        port_specified=False,
        domain=f".{host}" if subdomains else host,
        domain_specified=subdomains,
        domain_initial_dot=subdomains,
        path=found["path"],
        path_specified=True,
        secure=found["secure"].upper() == "TRUE",
        expires=expires if expires > 0 else None,
        discard=False,
        comment=None,
        comment_url=None,
        rest={},
    )

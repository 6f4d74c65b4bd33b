"""One task's cookies. They are never written to a crawl."""

from email.message import Message
from http.cookiejar import Cookie, CookieJar, DefaultCookiePolicy
from types import SimpleNamespace
from typing import Any
from urllib.request import Request

from nutchpy.fetching.task import Cookies
from nutchpy.urls.hosts import domain_of, host_of

_MAX_COOKIE_LENGTH = 4096
_MAX_COOKIES = 180  # for one domain, as in browsers
_MAX_JARS = 20_000


class CookieJars:
    """A jar for each registered domain: one for all gets slower with every host it has seen."""

    def __init__(self, earlier: Cookies) -> None:
        self._earlier = earlier
        self._jars: dict[str, CookieJar] = {}
        self._changed: set[str] = set()

    def header_for(self, url: str) -> str | None:
        if not (self._jars or self._earlier):
            return None
        domain = domain_of(host_of(url))
        if domain not in self._jars and domain not in self._earlier:
            return None
        request = Request(url)
        self._jar(domain).add_cookie_header(request)
        return request.get_header("Cookie")

    def accept(self, url: str, set_cookie_values: list[str]) -> None:
        headers = Message()
        for value in set_cookie_values:
            if len(value) <= _MAX_COOKIE_LENGTH and value.isascii() and value.isprintable():
                headers["Set-Cookie"] = value
        response: Any = SimpleNamespace(info=lambda: headers)
        domain = domain_of(host_of(url))
        jar = self._jar(domain)
        jar.extract_cookies(response, Request(url))
        for cookie in list(jar)[_MAX_COOKIES:]:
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
    """It knows a host with no dot, such as localhost, as localhost.local."""
    if "." not in cookie.domain.lstrip("."):
        cookie.domain += ".local"
    return cookie

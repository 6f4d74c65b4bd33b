"""Cookies, in memory for the length of one fetch."""

from email.message import Message
from http.cookiejar import CookieJar, DefaultCookiePolicy
from types import SimpleNamespace
from typing import Any
from urllib.request import Request

from nutchpy.urls.hosts import domain_of, host_of

_MAX_COOKIE_LENGTH = 4096
_MAX_COOKIES = 180  # for one domain, as in browsers
_MAX_JARS = 20_000


class CookieJars:
    """A jar for each registered domain: one for all gets slower with every host it has seen."""

    def __init__(self) -> None:
        self._jars: dict[str, CookieJar] = {}

    def header_for(self, url: str) -> str | None:
        jar = self._jars.get(domain_of(host_of(url))) if self._jars else None
        if jar is None:
            return None
        request = Request(url)
        jar.add_cookie_header(request)
        return request.get_header("Cookie")

    def accept(self, url: str, set_cookie_values: list[str]) -> None:
        headers = Message()
        for value in set_cookie_values:
            if len(value) <= _MAX_COOKIE_LENGTH and value.isascii() and value.isprintable():
                headers["Set-Cookie"] = value
        response: Any = SimpleNamespace(info=lambda: headers)
        jar = self._jar(host_of(url))
        jar.extract_cookies(response, Request(url))
        for cookie in list(jar)[_MAX_COOKIES:]:
            jar.clear(cookie.domain, cookie.path, cookie.name)

    def _jar(self, host: str) -> CookieJar:
        domain = domain_of(host)
        jar = self._jars.pop(domain, None)
        if jar is None:
            host_only = DefaultCookiePolicy.DomainStrictNonDomain
            jar = CookieJar(DefaultCookiePolicy(strict_ns_domain=host_only))
        self._jars[domain] = jar
        if len(self._jars) > _MAX_JARS:
            del self._jars[next(iter(self._jars))]
        return jar

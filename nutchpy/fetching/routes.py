"""How requests to an origin leave this machine: through which proxy, with which headers."""

import base64
import ipaddress
import ssl
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import httpx

from nutchpy.config.load import check_header_text, proxy_url, with_secrets
from nutchpy.config.settings import Settings, SiteAccess
from nutchpy.errors import SettingsError, require_extra
from nutchpy.urls.hosts import host_of, site_of
from nutchpy.urls.normalize import RejectedUrlError, request_form
from nutchpy.urls.origins import sites_by_origin
from nutchpy.version import VERSION

ACCEPT_ENCODING = "gzip, deflate, br, zstd"
_KEY = "access.sites"


def check_access(settings: Settings) -> None:
    """Check logins, proxies and certificates. It needs the secrets, so only a fetch calls it."""
    headers_by_origin(settings)
    for site in settings.access.sites:
        for value in site.login.fields.values() if site.login else ():
            with_secrets(value, _KEY)
        try:
            request_form(site.login.url if site.login else "", site.origin)
        except RejectedUrlError:
            raise SettingsError(
                f"{_KEY}: the login.url of {site.origin} is no web address."
            ) from None
    if settings.render.is_on:
        require_extra("render", "playwright", "Rendering")
    for proxy in settings.fetch.proxy:
        proxy_url(proxy, "fetch.proxy")
    if path := settings.fetch.ca_file:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
        except OSError as error:
            cause = "holds no certificate" if isinstance(error, ssl.SSLError) else "cannot be read"
            raise SettingsError(f"fetch.ca_file: {path} {cause}. Name a PEM file.") from None


def headers_by_origin(settings: Settings) -> dict[str, dict[str, str]]:
    origins: dict[str, dict[str, str]] = {}
    for origin, site in sites_by_origin(settings):
        origins.setdefault(origin, {}).update(_headers(site))
    return origins


def _headers(site: SiteAccess) -> dict[str, str]:
    headers = {name: with_secrets(value, _KEY).strip() for name, value in site.headers.items()}
    if site.bearer:
        headers["Authorization"] = f"Bearer {with_secrets(site.bearer, _KEY).strip()}"
    if site.basic:
        if ":" not in (login := with_secrets(site.basic, _KEY)):
            raise SettingsError(
                f'{_KEY}: write the basic login of {site.origin} as "user:password".'
            )
        headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    for name, value in headers.items():
        check_header_text(f"{_KEY}: {name}", value)
    return headers


@dataclass(frozen=True, slots=True)
class Route:
    headers: httpx.Headers
    proxy: str | None


class Routes:
    def __init__(self, settings: Settings) -> None:
        agent = settings.agent
        contact = f" (+{agent.contact})" if agent.contact else ""
        self._user_agents = agent.user_agents or [f"{agent.name}/{VERSION}{contact}"]
        self._own_headers = headers_by_origin(settings)
        self._proxies = [proxy_url(proxy, "fetch.proxy") for proxy in settings.fetch.proxy]
        self._environment = getproxies_environment()

    def route(self, origin: str, is_anonymous: bool = False) -> Route:
        headers = httpx.Headers(
            {
                "Host": origin.partition("://")[2],
                "User-Agent": _assigned(self._user_agents, host_of(f"{origin}/")),
                "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
                "Accept-Language": "*",
                "Accept-Encoding": ACCEPT_ENCODING,
            }
        )
        headers.update(None if is_anonymous else self._own_headers.get(origin))
        return Route(headers, self._proxy_for(origin))

    def _proxy_for(self, origin: str) -> str | None:
        scheme, _, authority = origin.partition("://")
        host = host_of(f"{origin}/")
        name = scheme if scheme in self._environment else "all"
        if not (self._proxies or name in self._environment) or self._is_direct(authority, host):
            return None
        if self._proxies:
            return _assigned(self._proxies, host)
        return proxy_url(self._environment[name], f"{name.upper()}_PROXY")

    def _is_direct(self, authority: str, host: str) -> bool:
        """Whether NO_PROXY names the host, or a network that holds it."""
        for entry in self._environment.get("no", "").split(","):
            with suppress(ValueError):
                if ipaddress.ip_address(host.strip("[]")) in ipaddress.ip_network(entry.strip()):
                    return True
        return bool(proxy_bypass_environment(authority, self._environment))


def _assigned(choices: Sequence[str], host: str) -> str:
    """A host always gets the same one, so that no refusal is ever dodged."""
    return choices[zlib.crc32(site_of(host).encode()) % len(choices)]

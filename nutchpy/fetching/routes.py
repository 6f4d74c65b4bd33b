"""How requests to an origin leave this machine: through which proxy, with which headers."""

import ipaddress
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import httpx

from nutchpy.config.checks import proxy_url
from nutchpy.config.settings import Settings
from nutchpy.fetching.access import headers_by_origin
from nutchpy.fetching.body import ACCEPT_ENCODING
from nutchpy.urls.hosts import host_of, site_of
from nutchpy.version import VERSION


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

    def route(self, origin: str) -> Route:
        headers = httpx.Headers(
            {
                "User-Agent": _assigned(self._user_agents, host_of(f"{origin}/")),
                "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
                "Accept-Encoding": ACCEPT_ENCODING,
            }
        )
        headers.update(self._own_headers.get(origin))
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

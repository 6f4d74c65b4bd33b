"""Whether a normalised URL belongs to the crawl, and if not, why."""

import hashlib
from collections.abc import Iterable

import msgspec

from nutchpy import plugins
from nutchpy.config.settings import Settings
from nutchpy.urls.filters import extension_of, file_types
from nutchpy.urls.hosts import domain_of, site_of


def scope_digest(settings: Settings) -> str:
    """Marks URLs that these settings exclude, so that other settings get a fresh look at them."""
    deciding = (settings.scope, settings.plugins.url_filters, settings.plugins.options)
    return hashlib.sha256(msgspec.json.encode(deciding)).hexdigest()[:12]


class Scope:
    def __init__(self, settings: Settings, sites: Iterable[str] = ()) -> None:
        self._mode = mode = settings.scope.mode
        self._group_of = domain_of if mode == "domain" else site_of
        self._groups = {domain_of(site) for site in sites} if mode == "domain" else set(sites)
        self._collected = file_types(settings.scope.collect)
        names = ("media", "traps", "rules", *settings.plugins.url_filters)
        self._filters = [plugins.create("url_filters", name, settings) for name in names]

    def collects(self, url: str) -> bool:
        return bool(self._collected) and extension_of(url) in self._collected

    def add(self, host: str) -> None:
        self._groups.add(self._group_of(host))

    def reject(self, url: str, host: str) -> str | None:
        """Say why a discovered URL is not fetched, or return None to keep it."""
        if self._mode != "web" and self._group_of(host) not in self._groups:
            return "out_of_scope"
        return _first_refusal(self._filters, url)

    def reject_seed(self, url: str) -> str | None:
        """Only the user's own rules and filters stand above a seed."""
        return _first_refusal(self._filters[2:], url)


def _first_refusal(filters: list[plugins.UrlFilter], url: str) -> str | None:
    for item in filters:
        try:
            if reason := item.reject(url):
                return reason.strip()  # which also shows that it is text
        except Exception as error:
            plugins.complaints.append(plugins.complaint(item, url, error))
            return plugins.PLUGIN_ERROR
    return None

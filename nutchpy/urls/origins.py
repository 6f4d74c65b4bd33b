"""What the user has set for single origins."""

from collections.abc import Iterator

from nutchpy.config.settings import Settings, SiteAccess
from nutchpy.errors import SettingsError
from nutchpy.urls.hosts import origin_of
from nutchpy.urls.normalize import RejectedUrlError, request_form


def sites_by_origin(settings: Settings) -> Iterator[tuple[str, SiteAccess]]:
    for site in settings.access.sites:
        try:
            yield origin_of(request_form(site.origin)), site
        except RejectedUrlError:
            raise SettingsError(f"access.sites: check the spelling of {site.origin}.") from None


def origins_ignoring(settings: Settings, directive: str) -> frozenset[str]:
    return frozenset(
        origin for origin, site in sites_by_origin(settings) if directive in site.ignore
    )

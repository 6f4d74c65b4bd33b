"""The headers and logins that the settings give to single origins."""

import base64
import ssl

from nutchpy.config.checks import check_header_text, proxy_url, with_secrets
from nutchpy.config.settings import Settings, SiteAccess
from nutchpy.errors import SettingsError
from nutchpy.urls.hosts import origin_of
from nutchpy.urls.normalize import RejectedUrlError, request_form

_KEY = "access.sites"


def check_access(settings: Settings) -> None:
    """Before the first request, and only then, since it needs the secrets."""
    headers_by_origin(settings)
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
    for site in settings.access.sites:
        try:
            origin = origin_of(request_form(site.origin))
        except RejectedUrlError:
            raise SettingsError(f"{_KEY}: check the spelling of {site.origin}.") from None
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

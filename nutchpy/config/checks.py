"""Checks on settings that their types cannot express."""

import os
import re
from urllib.parse import urlsplit

from nutchpy.config.settings import Settings, SiteAccess
from nutchpy.errors import SettingsError
from nutchpy.extras import require_extra

PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")

_ORIGIN = re.compile(r"https?://[^/?#@*\s]+/?", re.IGNORECASE)
_HEADER_NAME = re.compile(r"[A-Za-z0-9_.-]+")
_OWN_HEADERS = {"host", "content-length", "transfer-encoding", "connection", "range"}


def check_settings(settings: Settings) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]*", settings.agent.name):
        raise SettingsError(
            "agent.name is the one word that robots.txt files call this crawler: use letters, "
            "digits, - and _. An address or a description belongs in agent.contact."
        )
    check_header_text("agent.contact", settings.agent.contact or "")
    for user_agent in settings.agent.user_agents:
        check_header_text("agent.user_agents", user_agent)
    for site in settings.access.sites:
        _check_site(site)
    if settings.schedule.min_interval > settings.schedule.max_interval:
        raise SettingsError("schedule.min_interval is above schedule.max_interval. Lower it.")
    for rule in settings.scope.rules:
        if not rule.startswith(("+", "-")):
            raise SettingsError(f"scope.rules: start {rule!r} with + (accept) or - (reject).")
        check_pattern("scope.rules", rule[1:])
    for pattern, replacement in settings.urls.rewrites:
        check_pattern("urls.rewrites", pattern, replacement)
    for proxy in settings.fetch.proxy:
        if "${" not in proxy:  # only a command that fetches needs the secrets
            proxy_url(proxy, "fetch.proxy")
    for extraction in settings.extract.rules:
        from nutchpy.config.selectors import compile_fields

        check_pattern("extract.rules", extraction.url)
        compile_fields(extraction.fields)
    if settings.parse.main_text:
        require_extra("main-text", "trafilatura", "parse.main_text")
    if settings.focus.enabled:
        require_extra("focus", "underthesea", "focus.enabled")
    if settings.run.scheduler:
        require_extra("cluster", "distributed", "run.scheduler")


def _check_site(site: SiteAccess) -> None:
    if not _ORIGIN.fullmatch(site.origin):
        raise SettingsError(
            "access.sites: an origin is a scheme, a host and perhaps a port, with no path, login "
            'or wildcard, such as "https://example.com".'
        )
    if site.basic and site.bearer:
        raise SettingsError(f"access.sites: give {site.origin} either basic or bearer, not both.")
    for name in site.headers:
        if not _HEADER_NAME.fullmatch(name) or name.lower() in _OWN_HEADERS:
            raise SettingsError(f"access.sites: {name!r} is no header that can be set. Remove it.")


def check_header_text(key: str, text: str) -> None:
    if not (text.isascii() and text.isprintable()):
        raise SettingsError(f"{key} is sent in a header: use one line of ASCII.")


def check_pattern(key: str, pattern: str, replacement: str = "") -> None:
    try:
        re.sub(pattern, replacement, "")
    except (re.error, IndexError) as error:
        raise SettingsError(f"{key}: fix the regular expression {pattern!r}: {error}.") from None


def with_secrets(text: str, key: str) -> str:
    """Fill in each `${NAME}` from the environment."""
    try:
        return re.sub(r"\$\{(\w+)\}", lambda match: os.environ[match[1]], text)
    except KeyError as error:
        raise SettingsError(f"{key}: set the environment variable {error.args[0]}.") from None


def proxy_url(text: str, key: str) -> str:
    """A proxy's full address. The message leaves it out, since it may hold a password."""
    url = with_secrets(text, key)
    url = url if "://" in url else f"http://{url}"
    try:
        parts = urlsplit(url)
        if parts.scheme in PROXY_SCHEMES and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise SettingsError(
        f"{key} is not a proxy address. Write http://host:port or socks5://user:password@host:port,"
        " with any special characters of the login percent-encoded."
    )

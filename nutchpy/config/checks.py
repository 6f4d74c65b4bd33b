"""Checks on settings that their types cannot express."""

import os
import re
from urllib.parse import urlsplit

from nutchpy.config.settings import Settings
from nutchpy.errors import SettingsError

PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")


def check_settings(settings: Settings) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]*", settings.agent.name):
        raise SettingsError(
            "agent.name is the one word that robots.txt files call this crawler: use letters, "
            "digits, - and _. An address or a description belongs in agent.contact."
        )
    check_header_text("agent.contact", settings.agent.contact or "")
    for rule in settings.scope.rules:
        if not rule.startswith(("+", "-")):
            raise SettingsError(f"scope.rules: start {rule!r} with + (accept) or - (reject).")
        check_pattern("scope.rules", rule[1:])
    for pattern, replacement in settings.urls.rewrites:
        check_pattern("urls.rewrites", pattern, replacement)
    if settings.fetch.ca_file and not os.path.isfile(settings.fetch.ca_file):
        raise SettingsError(f"fetch.ca_file: there is no file {settings.fetch.ca_file}.")
    for proxy in settings.fetch.proxy:
        proxy_url(proxy, "fetch.proxy")
    if settings.run.scheduler:
        raise SettingsError("run.scheduler: this version runs on one machine. Leave it unset.")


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

"""Reads nutchpy.toml and overrides into settings, and checks what their types cannot express."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import inspect

from nutchpy.config.settings import Settings, SiteAccess
from nutchpy.config.units import parse_duration, parse_size
from nutchpy.errors import SettingsError, require_extra
from nutchpy.textfiles import decode_typed_file

SETTINGS_FILE = "nutchpy.toml"
_MAX_FILE_BYTES = 4 * 1024**2
_UNIT_PARSERS = {"duration": parse_duration, "size": parse_size}
SECRET_KEYS = {"fetch.proxy", "access.sites", "index.to", "plugins.options"}
_ATTRIBUTE_SELECTOR = re.compile(r"\[[a-z][\w-]*(?:\]|[~|^$*]?=)")  # which no TOML list starts like
PATH_KEYS = {"fetch.ca_file", "access.cookies_file"}


def load_settings(
    file: bytes | None,
    overrides: Mapping[str, object],
    folder: str = "",
    defaults: Mapping[str, object] | None = None,
) -> Settings:
    """Combine the settings file of `folder` with typed values, or text as after `-D`."""
    sections: dict[str, dict[str, object]] = {}
    layers = (
        ("", defaults or {}),
        (f"{SETTINGS_FILE}: ", _parse_toml(file or b"")),
        ("", overrides),
    )
    for origin, values in layers:
        for key, value in _flatten(values):
            try:
                checked = _convert(key, value)
            except SettingsError as error:
                raise SettingsError(f"{origin}{error}") from None
            if key in PATH_KEYS and isinstance(checked, str):
                checked = os.path.join(folder if origin else "", os.path.expanduser(checked))
            section, name = key.split(".")
            sections.setdefault(section, {})[name] = checked
    settings = msgspec.convert(sections, Settings, from_attributes=True)
    check_settings(settings)
    return settings


def checked_overrides(overrides: Mapping[str, object]) -> dict[str, object]:
    return {key: _convert(key, value) for key, value in _flatten(overrides)}


def read_overrides(assignments: list[str]) -> dict[str, object]:
    """Read `-D` arguments. Repeats of a list's key add to it; otherwise the last one counts."""
    overrides: dict[str, object] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise SettingsError("-D takes KEY=VALUE with no spaces, such as -D fetch.delay=2")
        ((key, _),) = _flatten({key: text})
        value, earlier = _convert(key, text), overrides.get(key)
        is_repeat = isinstance(value, tuple) and isinstance(earlier, tuple)
        overrides[key] = earlier + value if is_repeat else value  # type: ignore[operator]
    return overrides


@cache
def setting_types() -> dict[str, Any]:
    """The annotation of each dotted key."""
    return {
        f"{section.name}.{field.name}": field.type
        for section in msgspec.structs.fields(Settings)
        for field in msgspec.structs.fields(section.type)
    }


def _parse_toml(data: bytes) -> dict[str, Any]:
    if len(data) > _MAX_FILE_BYTES:
        raise SettingsError(f"{SETTINGS_FILE} is over 4 MB. Seeds belong in a seed file.")
    try:
        return tomllib.loads(decode_typed_file(data))
    except UnicodeDecodeError:
        raise SettingsError(f"{SETTINGS_FILE} is not UTF-8. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(
            f"{SETTINGS_FILE} is not valid TOML: {error}. Text needs quotes, "
            "and a pattern with backslashes needs 'single quotes'."
        ) from None


def _flatten(values: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in values.items():
        key = prefix + name.strip().lower().replace("-", "_")
        if isinstance(value, Mapping) and not prefix and key not in setting_types():
            yield from _flatten(value, f"{key}.")
        else:
            yield key, value


def _convert(key: str, value: object) -> object:
    types = setting_types()
    if key not in types:
        same_name = [known for known in types if known.split(".")[1] == key.split(".")[-1]]
        nearest = same_name or difflib.get_close_matches(key, types, n=1, cutoff=0)
        raise SettingsError(f"unknown setting {key!r}. Did you mean {nearest[0]!r}?")
    kind = inspect.type_info(types[key])
    try:
        typed = _from_text(value, kind) if isinstance(value, str) else value
        return msgspec.convert(typed, types[key], strict=False, from_attributes=True)
    except (ValueError, msgspec.ValidationError) as error:
        shown = "" if key in SECRET_KEYS else f" = {value!r}"
        if isinstance(kind, inspect.LiteralType):
            raise SettingsError(
                f"{key}{shown}: choose one of {', '.join(map(str, kind.values))}."
            ) from None
        raise SettingsError(f"{key}{shown}: {error}.") from None


def _from_text(text: str, kind: inspect.Type) -> object:
    """Read text in the way that the setting's type suggests."""
    word = text.strip().lower()
    match kind:
        case inspect.UnionType():
            return None if word in ("", "none") else _from_text(text, kind.types[0])
        case inspect.Metadata(extra={"unit": unit}):
            return _UNIT_PARSERS[unit](text)
        case inspect.Metadata(extra={"css": True}):
            return [text] if _ATTRIBUTE_SELECTOR.match(word) else _from_text(text, kind.type)
        case inspect.VarTupleType() | inspect.DictType():
            if word.startswith(("[", "{")):
                with suppress(tomllib.TOMLDecodeError):
                    return tomllib.loads(f"value = {text}")["value"]
                raise ValueError("""expected a TOML value such as ['a', 'b']""")
            return [text] if word else {} if isinstance(kind, inspect.DictType) else []
        case inspect.LiteralType() | inspect.BoolType():
            return word
    return text.strip()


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
    _check_selectors("parse.content", settings.parse.content)
    _check_selectors("parse.exclude", settings.parse.exclude)
    _check_selectors("render.wait_for", tuple(filter(None, [settings.render.wait_for])))
    for pattern in settings.render.patterns:
        check_pattern("render.patterns", pattern)
    if settings.focus.enabled:
        require_extra("focus", "underthesea", "focus.enabled")
    if settings.run.scheduler:
        require_extra("cluster", "distributed", "run.scheduler")


def _check_selectors(key: str, selectors: tuple[str, ...]) -> None:
    for selector in selectors:
        from selectolax.lexbor import LexborHTMLParser, SelectolaxError

        try:
            LexborHTMLParser("").css(selector)
        except SelectolaxError:
            raise SettingsError(
                f'{key}: {selector!r} is no CSS selector. Write one such as "main" or ".advert".'
            ) from None


def _check_site(site: SiteAccess) -> None:
    if not _ORIGIN.fullmatch(site.origin):
        raise SettingsError(
            "access.sites: an origin is a scheme, a host and perhaps a port, with no path, login "
            'or wildcard, such as "https://example.com".'
        )
    if site.basic and site.bearer:
        raise SettingsError(f"access.sites: give {site.origin} either basic or bearer, not both.")
    if site.login and site.login.expect:
        _check_selectors("access.sites: login.expect", (site.login.expect,))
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
        f"{key} is not a proxy address. Write http://host:port or socks5://host:port,"
        " with any special characters of a login before the host percent-encoded."
    )

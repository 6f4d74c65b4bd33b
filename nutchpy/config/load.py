"""Reads nutchpy.toml and overrides into checked settings."""

import difflib
import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from nutchpy.config.checks import check_settings
from nutchpy.config.settings import Settings
from nutchpy.config.units import parse_duration, parse_size
from nutchpy.errors import SettingsError
from nutchpy.textfiles import decode_typed_file

SETTINGS_FILE = "nutchpy.toml"
_MAX_FILE_BYTES = 4 * 1024**2
_UNIT_PARSERS = {"duration": parse_duration, "size": parse_size}
_SECRET_KEYS = {"fetch.proxy", "access.sites", "index.to", "plugins.options"}
_PATH_KEYS = {"fetch.ca_file", "access.cookies_file"}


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
            if key in _PATH_KEYS and isinstance(checked, str):
                checked = os.path.join(folder if origin else "", os.path.expanduser(checked))
            section, name = key.split(".")
            sections.setdefault(section, {})[name] = checked
    settings = msgspec.convert(sections, Settings, from_attributes=True)
    check_settings(settings)
    return settings


def read_overrides(assignments: list[str]) -> dict[str, object]:
    """`-D` arguments. Repeats of a list's key add to it; of any other key the last one counts."""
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
        shown = "" if key in _SECRET_KEYS else f" = {value!r}"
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
        case inspect.VarTupleType() | inspect.DictType():
            if word.startswith(("[", "{")):
                with suppress(tomllib.TOMLDecodeError):
                    return tomllib.loads(f"value = {text}")["value"]
                raise ValueError("""expected a TOML value such as ['a', 'b']""")
            return [text] if word else []
        case inspect.LiteralType() | inspect.BoolType():
            return word
    return text.strip()

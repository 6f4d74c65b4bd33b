"""Settings that were given for one command, in forms that may be stored or shown."""

import os
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from nutchpy.config.load import PATH_KEYS, SECRET_KEYS, checked_overrides

# An address is no secret if all that could be one is still to be read from the environment.
_HAS_SECRET = re.compile(r"(?<!\})@|\?")


def storable(overrides: Mapping[str, object]) -> tuple[dict[str, Any], list[str]]:
    """The settings that hold no secret, as JSON has them, and the keys of the others."""
    kept, secret_keys = {}, []
    for key, value in checked_overrides(overrides).items():
        plain = msgspec.to_builtins(value)
        is_address = key in ("fetch.proxy", "index.to") and not _HAS_SECRET.search(str(plain))
        if key in SECRET_KEYS and plain and not is_address:
            secret_keys.append(key)
        else:
            is_path = key in PATH_KEYS and plain
            kept[key] = os.path.abspath(os.path.expanduser(plain)) if is_path else plain
    return kept, secret_keys

"""Parts that are installed only on request."""

from importlib.util import find_spec

from nutchpy.errors import UsageError


def require_extra(extra: str, module: str, feature: str) -> None:
    if find_spec(module) is None:
        raise UsageError(
            f"{feature} needs the {extra} extra. Install it with: pip install 'nutchpy[{extra}]' "
            f"(in a clone: pip install '.[{extra}]')"
        )

"""Links that are known to lead to no content. The rules are in traps.toml."""

import re
import tomllib
from collections import Counter
from functools import cache
from pathlib import Path

from nutchpy.config.settings import Settings
from nutchpy.errors import SettingsError
from nutchpy.reasons import Reason

_FLAGS = re.IGNORECASE | re.VERBOSE


@cache
def _rules() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("traps.toml").read_text())


class Traps:
    def __init__(self, settings: Settings) -> None:
        self._limits = settings.scope
        allowed = set(settings.scope.allow_traps)
        if unknown := allowed - {"all", *_rules()}:
            raise SettingsError(
                f"scope.allow_traps: there is no rule {min(unknown)!r}. Choose from: all, "
                f"{', '.join(_rules())}."
            )
        rules = {name: rule for name, rule in _rules().items() if not allowed & {name, "all"}}
        self._addresses, self._parameters, self._paths = (
            {name: re.compile(rule[kind], _FLAGS) for name, rule in rules.items() if kind in rule}
            for kind in ("address", "parameter", "path")
        )

    def reject(self, url: str) -> str | None:
        return Reason.TRAP if self._address_rule(url) else self._endless_path(url)

    def plain_form(self, url: str) -> str:
        """A URL without the parameters that only pick a view of its page."""
        address, _, query = url.partition("?")
        if not query:
            return url
        kept = [pair for pair in query.split("&") if not self._parameter_rule(address, pair)]
        return f"{address}?{'&'.join(kept)}" if kept else address

    def deciding_rule(self, url: str) -> str | None:
        address, _, query = url.partition("?")
        views = (self._parameter_rule(address, pair) for pair in query.split("&"))
        return self._address_rule(url) or next(filter(None, views), None)

    def _address_rule(self, url: str) -> str | None:
        start = url.index("/", 8)
        for name, pattern in self._addresses.items():
            if pattern.search(url, start):
                return name
        return None

    def _parameter_rule(self, address: str, pair: str) -> str | None:
        for name, rule in self._parameters.items():
            if rule.fullmatch(pair) and (
                name not in self._paths or self._paths[name].search(address)
            ):
                return name
        return None

    def _endless_path(self, url: str) -> str | None:
        limits = self._limits
        if url.count("/") - 2 <= min(limits.max_repeats, limits.max_path_depth):
            return None
        segments = url.partition("?")[0].split("/")[3:]
        if len(segments) > limits.max_path_depth:
            return Reason.PATH_TOO_DEEP
        if len(segments) - len(set(segments)) >= limits.max_repeats:
            # Short numbers repeat in honest paths, such as /2001/01/01/01/01/.
            names = Counter(name for name in segments if not (name.isdigit() and len(name) < 3))
            if max(names.values(), default=0) > limits.max_repeats:
                return Reason.REPEATED_PATH
        return None

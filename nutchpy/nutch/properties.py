"""Nutch's properties as settings."""

import re
from collections.abc import Callable, Mapping
from urllib.parse import quote

from nutchpy.config.load import load_settings
from nutchpy.config.settings import GB
from nutchpy.errors import SettingsError


def _boolean(text: str) -> bool:
    return {"true": True, "false": False}[text.lower()]


def _unless_negative(convert: Callable[[int], object]) -> Callable[[str], object]:
    return lambda text: None if int(text) < 0 else convert(int(text))


def _schedule(text: str) -> str:
    modes = {"DefaultFetchSchedule": "fixed", "AdaptiveFetchSchedule": "adaptive"}
    return modes[text.rpartition(".")[2]]


# Each property's setting, and the way to its value.
DIRECT: dict[str, tuple[str, Callable[[str], object]]] = {
    "http.agent.name": ("agent.name", lambda text: re.sub(r"[^\w.-]+", "-", text)),
    "http.agent.email": ("agent.contact", str),
    "http.agent.url": ("agent.contact", str),
    "http.timeout": ("fetch.timeout", lambda text: max(6 * int(text) / 1000, 60)),
    "http.time.limit": ("fetch.timeout", lambda text: 60 if int(text) < 0 else int(text)),
    "http.content.limit": ("fetch.max_bytes", lambda text: GB if int(text) < 0 else int(text)),
    "fetcher.server.delay": ("fetch.delay", float),
    "fetcher.threads.fetch": ("fetch.connections", int),
    "fetcher.threads.per.queue": ("fetch.per_host", int),
    "fetcher.max.crawl.delay": (
        "fetch.max_wait",
        lambda text: 3600 if int(text) < 0 else int(text),
    ),
    "fetcher.timelimit.mins": ("fetch.time_limit", _unless_negative(lambda minutes: 60 * minutes)),
    "generate.max.count": ("generate.max_per_host", _unless_negative(int)),
    "db.fetch.interval.default": ("schedule.interval", float),
    "db.fetch.schedule.class": ("schedule.mode", _schedule),
    "db.fetch.schedule.adaptive.min_interval": ("schedule.min_interval", float),
    "db.fetch.schedule.adaptive.max_interval": ("schedule.max_interval", float),
    "db.max.outlink.length": ("urls.max_length", int),
    "scoring.depth.max": ("scope.max_hops", lambda text: int(text) - 1),
    "parser.timeout": ("parse.timeout", lambda text: 3600 if int(text) < 0 else int(text)),
    "tika.extractor": ("parse.main_text", {"none": False, "boilerpipe": True}.__getitem__),
    "solr.server.url": (
        "index.to",
        lambda text: "solr+" + re.sub("(//[^:/]*):.*@", r"\1:${NUTCH_SOLR_PASSWORD}@", text),
    ),
}
# What nutchpy does in any case, and so carries with no setting.
ALWAYS = {
    "http.tls.certificates.check": "true",
    "fetcher.queue.mode": "byhost",
    "fetcher.store.content": "true",
    "fetcher.parse": "false",
    "generate.count.mode": "host",
    "generate.update.crawldb": "true",
    "db.ignore.internal.links": "false",
    "db.max.outlinks.per.page": "-1",
    "db.update.additions.allowed": "true",
    "db.update.purge.404": "false",
    "linkdb.ignore.internal.links": "false",
    "parser.skip.truncated": "false",
    "indexer.delete.robots.noindex": "true",
}
_VARIABLE = re.compile(r"\$\{([^}\s]+)\}")
_MAX_SUBSTITUTIONS = 20
_PROXY_PASSWORD = "${NUTCH_PROXY_PASSWORD}"


def translate(properties: Mapping[str, str]) -> tuple[dict[str, object], list[str]]:
    """The settings, and a note on each property that they do not carry as it is."""
    left, notes = expanded(properties)
    settings: dict[str, object] = {}

    def carry(name: str, key: str, convert: Callable[[], object]) -> None:
        try:
            value = convert()
            load_settings(None, {key: value})
            settings[key] = value
        except (ValueError, KeyError, SettingsError) as error:
            cause = error if isinstance(error, SettingsError) else "its value cannot be used."
            notes.append(f"{name} is not carried: {cause}")

    for name, (key, convert) in DIRECT.items():
        if text := left.pop(name, None):
            if key in settings:
                notes.append(f"{name} takes the place of another property in {key}.")
            carry(name, key, lambda convert=convert, text=text: convert(text))  # type: ignore[misc]
            if name == "http.agent.name" and settings.get(key, text) != text:
                notes.append(f"{name} became {settings[key]!r}, since robots.txt needs one word.")
    if external := left.pop("db.ignore.external.links", None):
        by_domain = left.pop("db.ignore.external.links.mode", "").lower() == "bydomain"
        near = "domain" if by_domain else "host"
        carry(
            "db.ignore.external.links", "scope.mode", lambda: near if _boolean(external) else "web"
        )
    if settings.get("fetch.per_host", 1) != 1 and (
        least := left.pop("fetcher.server.min.delay", "")
    ):
        carry("fetcher.server.min.delay", "fetch.delay", lambda: float(least))
    if proxy := _proxy(left):
        carry("http.proxy.host", "fetch.proxy", lambda: [proxy])
    variables = re.findall(r"\$\{(NUTCH_\w+)\}", str(settings))
    notes += [f"A password is not carried: set the variable {name}." for name in variables]
    unknown = [name for name, value in left.items() if ALWAYS.get(name) != value.lower()]
    return settings, notes + [f"{name} is not carried: it has no counterpart." for name in unknown]


def expanded(properties: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Put other properties in place of each `${name}`, and note the names that are unknown."""
    values, notes = {}, []
    for name, value in properties.items():
        for _ in range(_MAX_SUBSTITUTIONS):
            value = _VARIABLE.sub(lambda use: properties.get(use[1], use[0]), value, count=1)
        if _VARIABLE.search(value):
            notes.append(f"{name} is not carried: it uses a variable that no property defines.")
        elif value.strip():
            values[name] = value.strip()
    return values, notes


def _proxy(left: dict[str, str]) -> str | None:
    if not (host := left.pop("http.proxy.host", None)):
        return None
    scheme = "socks5" if left.pop("http.proxy.type", "").upper() == "SOCKS" else "http"
    user, password = left.pop("http.proxy.username", ""), left.pop("http.proxy.password", "")
    login = f"{quote(user, safe='')}:{_PROXY_PASSWORD if password else ''}@" if user else ""
    return f"{scheme}://{login}{host}:{left.pop('http.proxy.port', 8080)}"

"""What a plug-in must offer, and the one door through which all come, the built-in ones too.

A plug-in is a class, or any callable, that takes the crawl's `Settings`. A destination
(`nutchpy.indexing.destination.Destination`) takes its address first. They inherit nothing.
"""

import logging
from collections.abc import Mapping, Sequence
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol

from nutchpy.config.settings import Settings
from nutchpy.errors import NutchpyError, SettingsError
from nutchpy.media import HTML_TYPES, OFFICE_TYPES, PDF, SITEMAP_TYPES

if TYPE_CHECKING:
    from nutchpy.document import Document, Page


log = logging.getLogger(__name__)

SHOWN_WARNINGS = 3


class UrlFilter(Protocol):
    def reject(self, url: str) -> str | None:
        """Say in a word why a normalised URL is not fetched, or return None to keep it."""


class UrlNormalizer(Protocol):
    def normalize(self, url: str) -> str:
        """The one spelling of an absolute URL. Given its own result, it returns that."""


class Parser(Protocol):
    def parse(self, page: Page) -> Document: ...


class Scoring(Protocol):
    def weigh(self, document: Document, links: Mapping[str, str]) -> Sequence[float]:
        """A weight for each queued URL and its anchor. The page's score is shared out by them."""


_METHODS = {
    "url_filters": "reject",
    "url_normalizers": "normalize",
    "parsers": "parse",
    "scoring": "weigh",
}
_HTML, _PLAIN = "nutchpy.parsing.html:HtmlParser", "nutchpy.parsing.plain:PlainParser"
BUILT_IN = {
    "url_filters": {
        "media": "nutchpy.urls.scope:Media",
        "traps": "nutchpy.urls.traps:Traps",
        "unsafe": "nutchpy.urls.scope:Unsafe",
        "rules": "nutchpy.urls.scope:Rules",
    },
    "url_normalizers": {"rewrites": "nutchpy.urls.normalize:Rewrites"},
    "parsers": {
        **dict.fromkeys(HTML_TYPES, _HTML),
        **dict.fromkeys(("text/plain", "text/x-rst"), _PLAIN),
        **dict.fromkeys(
            ("text/markdown", "text/x-markdown"), "nutchpy.parsing.plain:MarkdownParser"
        ),
        **dict.fromkeys(SITEMAP_TYPES, "nutchpy.parsing.sitemap:SitemapParser"),
        PDF: "nutchpy.parsing.pdf:PdfParser",
        **dict.fromkeys(OFFICE_TYPES.values(), "nutchpy.parsing.office:OfficeParser"),
    },
    "scoring": {"opic": "nutchpy.db.crawldb.scoring:EqualShares"},
    "destinations": {
        **dict.fromkeys(("opensearch", "elasticsearch"), "nutchpy.indexing.opensearch:OpenSearch"),
        "solr": "nutchpy.indexing.solr:Solr",
        "mongodb": "nutchpy.indexing.mongodb:MongoDb",
    },
}


@cache
def installed() -> dict[str, dict[str, str]]:
    """The installed plug-ins by kind and name, from the entry point groups `nutchpy.KIND`."""
    from importlib.metadata import entry_points

    found = entry_points()
    return {
        kind: {point.name: point.value for point in found.select(group=f"nutchpy.{kind}")}
        for kind in BUILT_IN
    }


def locate(kind: str, name: str, chosen: Mapping[str, str] | None = None) -> str | None:
    """Where its code is, as `module:Name`. `chosen` are the settings' own names of this kind."""
    if chosen and name in chosen:
        return spelled_out(kind, chosen[name])
    return BUILT_IN[kind].get(name) or installed()[kind].get(name)


def spelled_out(kind: str, name: str) -> str:
    """Turn a plug-in's name in the settings into `module:Name`, unless it is that already."""
    if place := name if ":" in name else locate(kind, name):
        return place
    known = ", ".join([*BUILT_IN[kind], *installed()[kind]])
    raise SettingsError(
        f"plugins.{kind}: there is no {name!r}. Install it, write module:Name, or choose: {known}."
    )


def load(kind: str, place: str) -> Any:
    try:
        return resolve_name(place)
    except NutchpyError:
        raise
    except Exception as error:
        raise SettingsError(
            f"plugins.{kind}: cannot load {place} ({error!r}). Install it, or put its folder on "
            "PYTHONPATH."
        ) from None


def create(kind: str, name: str, settings: Settings) -> Any:
    factory = load(kind, spelled_out(kind, name))
    try:
        plugin = factory(settings)
        getattr(plugin, _METHODS[kind])
    except SettingsError:
        raise
    except Exception as error:
        raise SettingsError(
            f"plugins.{kind}: {name} must take the settings, and have a method "
            f"{_METHODS[kind]} ({error!r})."
        ) from None
    return plugin


def named_in(settings: Settings) -> list[tuple[str, str]]:
    """The kind and name of each plug-in that the settings add."""
    chosen = settings.plugins
    names = {
        "url_filters": chosen.url_filters,
        "url_normalizers": chosen.url_normalizers,
        "parsers": chosen.parsers.values(),
        "scoring": {chosen.scoring} - {"opic"},
        "destinations": chosen.destinations.values(),
    }
    return [(kind, name) for kind, some in names.items() for name in some]


def check_plugins(settings: Settings) -> None:
    if settings.scope.allow_traps:
        create("url_filters", "traps", settings)
    for kind, name in named_in(settings):
        if kind in _METHODS:
            create(kind, name, settings)
        else:
            load(kind, spelled_out(kind, name))


def failure_warning(plugin: object, url: str, error: BaseException) -> str:
    """Log that a plug-in raised, and return the same words for a summary."""
    warning = f"The plug-in {type(plugin).__name__} failed on {url[:200]}: {repr(error)[:300]}"
    log.debug("%s", warning, exc_info=error)
    return warning

"""Whether a normalised URL belongs to the crawl, and if not, why."""

import hashlib
import re
from collections import deque
from collections.abc import Iterable, Mapping
from functools import partial

import msgspec

from nutchpy import plugins
from nutchpy.config.settings import Settings
from nutchpy.reasons import Reason
from nutchpy.urls.hosts import domain_of, site_of
from nutchpy.urls.traps import Traps

_MEDIA = """
    apng avif bmp eps gif heic ico jpeg jpg png psd svg svgz tif tiff webp wmf
    css js mjs map wasm eot otf ttf woff woff2
    3gp aac avi flac flv m4a m4v mid mkv mov mp3 mp4 mpeg mpg oga ogg ogv opus swf wav webm wma wmv
    7z apk bin bz2 cab deb dmg exe gz iso jar msi rar rpm tar tbz2 tgz whl xz zip zst
"""
MEDIA_EXTENSIONS = frozenset(_MEDIA.split())
# Pages about a file, or about something whose name looks like one's; and packed sitemaps.
_NAMED_LIKE_MEDIA = re.compile(
    r"""/(?:wiki|index\.php|tags?|tagged|topics?|categor(?:y|ies)|packages?)/[^/]+$
      | /(?:File|Image)(?::|%3A)[^/]+$ | /blob/ | \.xml\.gz$ | /sitemap[^/]*\.gz$
      | /(?:node|vue|react|next|nuxt|three|d3|chart|express|angular|ember|backbone)\.js$""",
    re.IGNORECASE | re.VERBOSE,
)


def extension_of(url: str) -> str:
    name = url.partition("?")[0].rpartition("/")[2]
    return name.rpartition(".")[2].lower() if "." in name else ""


def file_types(lists: Iterable[str]) -> frozenset[str]:
    """The last extensions in `pdf, .ZIP` or `*.tar.gz`."""
    names = [name for text in lists for name in text.lower().replace(",", " ").split()]
    return frozenset(name.rpartition(".")[2] for name in names) - {""}


class Media:
    def __init__(self, settings: Settings) -> None:
        self._skipped = MEDIA_EXTENSIONS - file_types(settings.scope.collect)

    def reject(self, url: str) -> str | None:
        if extension_of(url) not in self._skipped:
            return None
        return None if _NAMED_LIKE_MEDIA.search(url.partition("?")[0]) else Reason.MEDIA


class Rules:
    def __init__(self, settings: Settings) -> None:
        self._rules = [(rule, re.compile(rule[1:])) for rule in settings.scope.rules]
        self.is_exclusive = {rule[0] for rule in settings.scope.rules} == {"+"}

    def reject(self, url: str) -> str | None:
        return Reason.RULE if self._rules and (self.deciding_rule(url) or "+")[0] == "-" else None

    def deciding_rule(self, url: str) -> str | None:
        return next((rule for rule, pattern in self._rules if pattern.search(url)), None)


_LOG_OUT = (
    r"(?:log|sign)[-_]?(?:out|off)|abmelden|ausloggen|d(?:e|%C3%A9)connexion|cerrar[-_]?sesion"
)
_DELETE = r"delete|destroy|remove|trash|unsubscribe"
_SCRIPT = r"(?:\.(?:php|aspx?|jsp|do|action|cgi|cfm|pl))?"
_ID = r"(?:\d+|[0-9a-f-]{24,36})"
_UNSAFE_WORD = re.compile(f"{_LOG_OUT}|{_DELETE}".lower())
_UNSAFE_ANYWHERE = re.compile(
    rf"""[/=][^/=&]+(?::|%3A)(?:UserLogout|Abmelden|D%C3%A9connexion)\b
      | [?&;](?:action|act|do|mode|op|cmd|task|a|route)=(?:[\w/]+[./_])?
        (?:{_LOG_OUT}|{_DELETE})(?![a-z])
      | [?&;](?:{_LOG_OUT}|{_DELETE})(?:=|&|$)
      | /(?:{_DELETE}){_SCRIPT}/?\?(?:.*&)?\w*id=""",
    re.IGNORECASE | re.VERBOSE,
)
_UNSAFE_PATH = re.compile(
    rf"""/(?:(?:user|account|do)[-_]?)?(?:{_LOG_OUT}){_SCRIPT}(?:/[\w-]*\d[\w-]*)?/?$
      | /{_ID}/(?:{_DELETE})/?$ | /(?:{_DELETE})/{_ID}/?$""",
    re.IGNORECASE | re.VERBOSE,
)
# Under these, /logout is a page about logging out.
_READING_FOLDER = re.compile(
    r"/(?:docs?|documentation|manual|reference|guides?|help|wiki|blog|tags?|topics?|glossary)/",
    re.IGNORECASE,
)


class Unsafe:
    """Links that would end the crawl's session, or delete something, if they were requested."""

    def __init__(self, settings: Settings) -> None:
        pass

    def reject(self, url: str) -> str | None:
        if not _UNSAFE_WORD.search(url.lower()):
            return None
        target = url[url.index("/", 8) :]
        path = target.partition("?")[0]
        is_action = _UNSAFE_PATH.search(path) and not _READING_FOLDER.search(path)
        return Reason.UNSAFE_LINK if is_action or _UNSAFE_ANYWHERE.search(target) else None


def scope_digest(settings: Settings) -> str:
    """Marks URLs that these settings exclude, so that other settings get a fresh look at them."""
    deciding = (settings.scope, settings.plugins.url_filters, settings.plugins.options)
    return hashlib.sha256(msgspec.json.encode(deciding)).hexdigest()[:12]


def folder_of(url: str) -> str:
    """The folder that a seed stands for. A last name with no dot is taken for a folder's."""
    path = url[url.index("/", 8) :].partition("?")[0]
    parent, _, name = path.rpartition("/")
    is_file = not name or re.search(r"\.[A-Za-z]\w{1,4}$", name)
    return f"{parent}/" if is_file else f"{path}/"


class Scope:
    """`folders` has the seeds' folders for each site. A site with none is in scope as a whole."""

    def __init__(
        self,
        settings: Settings,
        sites: Iterable[str] = (),
        folders: Mapping[str, tuple[str, ...]] | None = None,
    ) -> None:
        self._mode = mode = settings.scope.mode
        self._group_of = domain_of if mode == "domain" else site_of
        self._groups = {domain_of(site) for site in sites} if mode == "domain" else set(sites)
        self._folders = dict(folders or {})
        self._collected = file_types(settings.scope.collect)
        self.warnings: deque[str] = deque(maxlen=plugins.SHOWN_WARNINGS)
        create = partial(plugins.create, "url_filters", settings=settings)
        self.rules: Rules = create("rules")
        self.traps: Traps = create("traps")
        self._own_filters = [self.rules, *map(create, settings.plugins.url_filters)]
        self._filters = [*map(create, ("media", "unsafe")), self.traps, *self._own_filters]

    def collects(self, url: str) -> bool:
        return bool(self._collected) and extension_of(url) in self._collected

    def add(self, host: str) -> None:
        self._groups.add(self._group_of(host))

    def reject(self, url: str, host: str, *, is_seeds_target: bool = False) -> str | None:
        """Say why a discovered URL is not fetched, or return None to keep it.

        Where a seed redirects need not lie in the wanted section, any more than the seed itself.
        """
        if self._mode != "web" and self._group_of(host) not in self._groups:
            return Reason.OUT_OF_SCOPE
        if not is_seeds_target:
            if self._folders and (folders := self._folders.get(site_of(host))):
                path = url[url.index("/", 8) :].partition("?")[0]
                if not f"{path}/".startswith(folders):
                    return Reason.OUTSIDE_PATH
            if self.rules.is_exclusive and not self.rules.deciding_rule(url):
                return Reason.RULE
        return self._first_rejection(self._filters, url)

    def reject_seed(self, url: str) -> str | None:
        """Say why a seed is not fetched. Only the user's own rules and filters can reject one."""
        return self._first_rejection(self._own_filters, url)

    def _first_rejection(self, filters: list[plugins.UrlFilter], url: str) -> str | None:
        for item in filters:
            try:
                if reason := item.reject(url):
                    return reason.strip()  # which also shows that it is text
            except Exception as error:
                self.warnings.append(plugins.failure_warning(item, url, error))
                return Reason.PLUGIN_ERROR
        return None

"""Every setting, with its type, bounds and default. docs/settings.md describes them."""

import os
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from nutchpy.clock import DAY

MB = 1024**2
GB = 1024**3
MAX_INTERVAL = 3650 * DAY

_DURATION = {"unit": "duration"}
_SIZE = {"unit": "size"}
Seconds = Annotated[float, Meta(ge=0, le=MAX_INTERVAL, extra=_DURATION)]
PositiveSeconds = Annotated[float, Meta(gt=0, le=MAX_INTERVAL, extra=_DURATION)]
Selectors = Annotated[tuple[str, ...], Meta(extra={"css": True})]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1, le=2**31 - 1)]

TRACKING_PARAMS = tuple(
    """
    utm_* gclid gclsrc dclid gbraid wbraid fbclid msclkid yclid twclid ttclid igshid mc_cid mc_eid
    _ga _gl _hsenc _hsmi mkt_tok phpsessid jsessionid aspsessionid* sessionid sessid cfid cftoken
    oscsid zenid
    """.split()
)


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class AgentSettings(Section, frozen=True):
    name: str = "nutchpy"
    contact: str | None = None
    user_agents: tuple[str, ...] = ()


class FormLogin(Section, frozen=True):
    url: str
    fields: Annotated[dict[str, str], Meta(min_length=1)]
    expect: str | None = None


class SiteAccess(Section, frozen=True):
    origin: str
    headers: dict[str, str] = {}
    basic: str | None = None
    bearer: str | None = None
    login: FormLogin | None = None
    ignore: tuple[Literal["noindex", "nofollow", "robots"], ...] = ()


class AccessSettings(Section, frozen=True):
    sites: tuple[SiteAccess, ...] = ()
    cookies_file: str | None = None


class ScopeSettings(Section, frozen=True):
    mode: Literal["path", "host", "domain", "web"] = "host"
    max_hops: Annotated[int, Meta(ge=0, le=2**31 - 1)] | None = None
    rules: tuple[str, ...] = ()
    collect: tuple[str, ...] = ()
    max_path_depth: Count = 32
    max_repeats: Count = 3
    allow_traps: tuple[str, ...] = ()
    low_yield: bool = True
    keep_copies: bool = False


class UrlSettings(Section, frozen=True):
    drop_params: tuple[str, ...] = TRACKING_PARAMS
    rewrites: tuple[tuple[str, str], ...] = ()
    max_length: Annotated[int, Meta(ge=32, le=65_000)] = 8192


class ScheduleSettings(Section, frozen=True):
    mode: Literal["fixed", "adaptive"] = "fixed"
    interval: Seconds = 30 * DAY
    min_interval: Seconds = 60.0
    max_interval: Seconds = 365 * DAY


class GenerateSettings(Section, frozen=True):
    order: Literal["score", "breadth"] = "score"
    top_n: Count = 1_000_000
    max_per_host: Count | None = None
    sites: tuple[str, ...] = ()


class FetchSettings(Section, frozen=True):
    delay: Seconds = 1.0
    per_host: Count = 1
    per_domain: Count = 8
    connections: Count = 512
    max_wait: Seconds = 60.0
    timeout: PositiveSeconds = 60.0
    max_bytes: Annotated[int, Meta(ge=1, le=GB, extra=_SIZE)] = 32 * MB
    attempts: Annotated[int, Meta(ge=1, le=20)] = 3
    time_limit: PositiveSeconds | None = None
    allow_private: bool = False
    proxy: tuple[str, ...] = ()
    ca_file: str | None = None


class RenderSettings(Section, frozen=True):
    mode: Literal["off", "auto", "always"] = "off"
    patterns: tuple[str, ...] = ()
    wait_for: str | None = None
    timeout: PositiveSeconds = 20.0
    browser: str | None = None

    @property
    def is_on(self) -> bool:
        return self.mode != "off" or bool(self.patterns)


class ParseSettings(Section, frozen=True):
    main_text: bool = True
    content: Selectors = ()
    exclude: Selectors = ()
    timeout: PositiveSeconds = 30.0
    max_memory: Annotated[int, Meta(ge=256 * MB, extra=_SIZE)] = 640 * MB


class FieldRule(Section, frozen=True):
    css: str | None = None
    xpath: str | None = None
    attribute: str | None = None
    many: bool = False
    format: Literal["text", "html", "markdown"] = "text"
    fields: dict[str, str | FieldRule] = {}


class ExtractRule(Section, frozen=True):
    fields: dict[str, str | FieldRule]
    url: str = ""


class ExtractSettings(Section, frozen=True):
    rules: tuple[ExtractRule, ...] = ()


class IndexSettings(Section, frozen=True):
    to: str | None = None
    markdown: bool = False
    batch_bytes: Annotated[int, Meta(ge=65_536, le=15 * MB, extra=_SIZE)] = 5 * MB
    max_wait: Seconds = 60.0


class FocusSettings(Section, frozen=True):
    enabled: bool = False
    threshold: Fraction = 0.5
    max_off_topic: Annotated[int, Meta(ge=0, le=1000)] = 2
    learn: bool = True
    exploration: Fraction = 0.02
    seed: Annotated[int, Meta(ge=0, le=2**31 - 1)] = 0


class PluginSettings(Section, frozen=True):
    url_filters: tuple[str, ...] = ()
    url_normalizers: tuple[str, ...] = ()
    parsers: dict[str, str] = {}
    scoring: str = "opic"
    destinations: dict[str, str] = {}
    options: dict[str, Any] = {}


class RunSettings(Section, frozen=True):
    memory: Annotated[int, Meta(ge=512 * MB, extra=_SIZE)] | None = None
    workers: Annotated[int, Meta(ge=1, le=1024)] | None = None
    scheduler: str | None = None
    lease: Annotated[float, Meta(ge=1, le=3600, extra=_DURATION)] = 15.0

    @property
    def memory_bytes(self) -> int:
        return self.memory or max(2 * GB, _cores() * _WORKER_MEMORY)

    @property
    def worker_count(self) -> int:
        return self.workers or max(1, min(_cores(), self.memory_bytes // _WORKER_MEMORY))


class Settings(Section, frozen=True):
    agent: AgentSettings = AgentSettings()
    access: AccessSettings = AccessSettings()
    scope: ScopeSettings = ScopeSettings()
    urls: UrlSettings = UrlSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    generate: GenerateSettings = GenerateSettings()
    fetch: FetchSettings = FetchSettings()
    render: RenderSettings = RenderSettings()
    parse: ParseSettings = ParseSettings()
    extract: ExtractSettings = ExtractSettings()
    index: IndexSettings = IndexSettings()
    focus: FocusSettings = FocusSettings()
    plugins: PluginSettings = PluginSettings()
    run: RunSettings = RunSettings()

    def changed(self, section: str, **values: object) -> Settings:
        return replace(self, **{section: replace(getattr(self, section), **values)})


_WORKER_MEMORY = 512 * MB


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1

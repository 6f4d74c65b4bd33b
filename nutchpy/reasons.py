"""The words that say where a URL stands, and why. They are stored, and are in docs/rules.md."""

from enum import StrEnum
from typing import Self


class Status(StrEnum):
    """The `status` of a row of the CrawlDB, or of a fetch result."""

    UNFETCHED = "unfetched"
    FETCHED = "fetched"
    NOTMODIFIED = "notmodified"
    REDIR_TEMP = "redir_temp"
    REDIR_PERM = "redir_perm"
    GONE = "gone"
    DUPLICATE = "duplicate"
    ROBOTS_DENIED = "robots_denied"
    FAILED = "failed"
    # Only a fetch result has these two. They leave the row's own status as it is.
    DEFERRED = "deferred"
    EXCLUDED = "excluded"


class Reason(StrEnum):
    """Why a URL was skipped, failed or waits. A URL filter may give a word of its own instead."""

    meaning: str

    def __new__(cls, word: str, meaning: str = "") -> Self:
        reason = str.__new__(cls, word)
        reason._value_, reason.meaning = word, meaning
        return reason

    INVALID_URL = "invalid_url", "it is not a valid address"
    SCHEME = "scheme", "only http and https are fetched"
    URL_TOO_LONG = "url_too_long", "it is longer than urls.max_length"
    OUT_OF_SCOPE = (
        "out_of_scope",
        "its host is outside the scope; inject a seed there, or widen scope.mode",
    )
    OUTSIDE_PATH = (
        "outside_path",
        "it is outside the seeds' folders; inject a seed there, or set scope.mode to host",
    )
    RULE = "rule", "scope.rules leaves it out"
    TRAP = "trap", "it is a known kind of link that gives no content; see scope.allow_traps"
    LOW_YIELD = (
        "low_yield",
        "URLs of its shape on this host gave nothing new; inject it, or set scope.low_yield=false",
    )
    MAX_HOPS = "max_hops", "it is more than scope.max_hops links from a seed"
    MEDIA = "media", "it looks like an image, a script, media or an archive; see --collect"
    EMBEDDED = "embedded", "pages only embed it, and do not link to it; see --collect"
    NOFOLLOW = "nofollow", "every link to it is marked nofollow"
    PATH_TOO_DEEP = "path_too_deep", "its path is deeper than scope.max_path_depth"
    REPEATED_PATH = "repeated_path", "its path repeats itself more than scope.max_repeats times"
    OFF_TOPIC = "off_topic", "it is off the topic, or lies too far behind pages that are"
    ROBOTS = "robots", "robots.txt forbids it"
    ROBOTS_UNAVAILABLE = (
        "robots_unavailable",
        "the site's robots.txt answers 429 or 5xx, so nothing may be fetched",
    )
    CRAWL_DELAY = "crawl_delay", "the site's Crawl-delay is longer than fetch.max_wait"
    NOT_FOUND = "not_found", "the server says that there is no such page"
    UNAUTHORIZED = "unauthorized", "the server wants a login; see access.sites"
    FORBIDDEN = "forbidden", "the server refuses it"
    RATE_LIMITED = "rate_limited", "the server asks for fewer requests"
    UNAVAILABLE = "unavailable", "the server is unavailable"
    SERVER_ERROR = "server_error", "the server failed"
    HTTP_ERROR = "http_error", "the server answered with an error"
    DNS = "dns", "the host's name does not resolve; check its spelling and the network"
    REFUSED = "refused", "the host refuses connections; check the port, and that its server runs"
    UNREACHABLE = "unreachable", "the host cannot be reached; check the network and any proxy"
    TLS = "tls", "the TLS handshake failed; the port may speak plain HTTP, or TLS older than 1.2"
    TLS_EXPIRED = (
        "tls_expired",
        "its certificate has expired or is not valid yet; check this machine's clock, or ask the "
        "site to renew it",
    )
    TLS_UNKNOWN_ISSUER = (
        "tls_unknown_issuer",
        "its certificate is from a private authority, or the server leaves out an intermediate "
        "one; put that certificate in fetch.ca_file",
    )
    TLS_WRONG_NAME = (
        "tls_wrong_name",
        "its certificate is for another host; use the name that the certificate has",
    )
    TIMEOUT = "timeout", "no whole answer came within fetch.timeout"
    RESET = "reset", "the connection was broken off"
    BAD_RESPONSE = "bad_response", "the answer is not HTTP"
    CUT_OFF = "cut_off", "the body ended early"
    BAD_ENCODING = "bad_encoding", "the body's compression is damaged"
    BAD_REDIRECT = "bad_redirect", "it redirects to no usable address"
    REDIRECT_LOOP = "redirect_loop", "it redirects in a loop"
    PRIVATE_ADDRESS = (
        "private_address",
        "its host has a private address and is no seed; see fetch.allow_private",
    )
    PROXY_AUTH = "proxy_auth", "the proxy refused the login"
    PROXY_UNREACHABLE = "proxy_unreachable", "the proxy cannot be reached"
    TUNNEL_REFUSED = "tunnel_refused", "the proxy could not or would not reach the site"
    SIGN_IN_PAGE = "sign_in_page", "it shows the site's sign-in form"
    RENDER_TIMEOUT = (
        "render_timeout",
        "it did not settle, or show render.wait_for, within render.timeout",
    )
    RENDER_FAILED = "render_failed", "it crashed its tab, or took too much of run.memory"
    RENDER_INCOMPLETE = "render_incomplete", "a script or data from its own site could not be had"
    TRUNCATED = "truncated", "it was cut at fetch.max_bytes"
    UNSUPPORTED_TYPE = (
        "unsupported_type",
        "no parser reads its type; export --format files saves it",
    )
    PARSE_ERROR = "parse_error", "it could not be parsed"
    PARSE_TIMEOUT = "parse_timeout", "parsing it took longer than parse.timeout"
    PARSE_MEMORY = "parse_memory", "parsing it took more than parse.max_memory"
    PARSER_CRASHED = "parser_crashed", "it crashed its parser"
    ENCRYPTED = "encrypted", "it needs a password"
    DAMAGED_FILE = "damaged_file", "its stored copy was damaged, so it is to be fetched again"
    PLUGIN_ERROR = "plugin_error", "a plug-in failed on it; `nutchpy check URL` shows how"
    SOFT_404 = "soft_404", "the server answers 200, but the page says that there is no such page"
    SITEMAP = "sitemap", "it is a sitemap or a feed, and is read only for its links"
    NEEDS_JAVASCRIPT = (
        "needs_javascript",
        "it is only a shell for scripts; run `nutchpy crawl --render`",
    )
    RENDERED_EMPTY = (
        "rendered_empty",
        "it stays empty in a browser; robots.txt may forbid its scripts, which -vv shows",
    )
    NOINDEX = "noindex", "it asks not to be indexed"
    SELF_LINK = "self_link", "it links to its own page"
    REPEATED_LINK = "repeated_link", "its page has the same link already"
    REFRESH = "refresh", "it redirects by a refresh"
    UNSAFE_LINK = (
        "unsafe_link",
        "following it could log out or delete something; inject it as a seed if it is a page",
    )
    TOO_MANY_LINKS = "too_many_links", "its page has more links than are kept"
    CHALLENGE = "challenge", "a bot wall answered in its place; ask the site to let this crawler in"
    HELD = "held", "most of its host's pages went at once, so its last good content is kept"


# These were read well, but are no content.
NOT_CONTENT = (Reason.SOFT_404, Reason.SITEMAP, Reason.NEEDS_JAVASCRIPT, Reason.RENDERED_EMPTY)
TLS_FAILURES = (Reason.TLS, Reason.TLS_EXPIRED, Reason.TLS_UNKNOWN_ISSUER, Reason.TLS_WRONG_NAME)


def meaning(reason: str) -> str:
    """A reason as part of a sentence, followed by its word."""
    try:
        return f"{Reason(reason).meaning} ({reason})"
    except ValueError:
        return reason

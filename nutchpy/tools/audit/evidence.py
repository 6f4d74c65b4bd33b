"""The relations that the checks read. Most are small, so that few checks read a whole database."""

from nutchpy.db.crawldb.status import CRAWLDB, EXPORTED, REDIRECTS
from nutchpy.db.crawldb.yields import ALIKE, with_shapes
from nutchpy.db.linkdb import LINKDB
from nutchpy.reasons import Reason
from nutchpy.storage.segment import scan_segments
from nutchpy.storage.sql import Sql, one_of
from nutchpy.storage.versions import Snapshot

_LOGIN = (Reason.UNAUTHORIZED, Reason.SIGN_IN_PAGE)
# The site turned this crawler away, or the trouble was on our side. A visitor may well get in.
_REFUSALS = one_of(
    *_LOGIN,
    Reason.FORBIDDEN,
    Reason.CHALLENGE,
    Reason.RATE_LIMITED,
    Reason.PRIVATE_ADDRESS,
    Reason.PROXY_AUTH,
    Reason.PROXY_UNREACHABLE,
    Reason.TUNNEL_REFUSED,
    Reason.RENDER_TIMEOUT,
    Reason.RENDER_FAILED,
    Reason.RENDER_INCOMPLETE,
)
IS_REFUSED = f"coalesce(reason IN {_REFUSALS}, false)"

_MACROS = r"""
    -- For a regular expression within TOML's single quotes.
    CREATE TEMP MACRO escaped(text) AS
        replace(regexp_replace(text, '[^A-Za-z0-9/:_%=,&''-]', '\\\0', 'g'), chr(39), '\x27');
    -- It matches the URL with any numbers in its path and any values in its query.
    CREATE TEMP MACRO pattern_of(url) AS '^' || escaped(regexp_extract(url, '^https?://[^/]+'))
        || regexp_replace(escaped(path_of(url)), '[0-9]+', '[0-9]+', 'g')
        || replace(escaped(regexp_replace(regexp_extract(url, '[?].*'), '=[^&]*', '=', 'g')),
                   '=', '=[^&]*') || '$';
    CREATE TEMP MACRO rejecting(pattern) AS 'scope.rules = [''-' || pattern || ''']';
"""


def gather(snapshot: Snapshot, sql: Sql) -> dict[str, str]:
    """`notable` has the rows that a check may be about, and `links` the links to them."""
    crawldb = snapshot.table(CRAWLDB).scan(sql)
    notable = sql.temp(f"""
        SELECT url, host, status, reason, http_status, depth, parent, redirect_to, canonical,
               is_like_canonical, sitemap, goes_last, reason IN {one_of(*_LOGIN)} AS needs_login,
               status = 'unfetched' AND first_fetched_at IS NOT NULL AND excluded_by IS NULL
                   AS is_put_off
        FROM {crawldb} WHERE reason IS NOT NULL OR status IN {REDIRECTS} OR goes_last
            OR canonical IS NOT NULL OR sitemap IS NOT NULL""")
    redirects = _redirects(sql, notable)
    dead = f"""(
        SELECT url AS goal, http_status, reason FROM {notable} WHERE status IN ('gone', 'failed')
            AND reason <> 'redirect_loop' AND NOT {IS_REFUSED})"""
    return {
        "crawldb": crawldb,
        "notable": notable,
        "links": sql.temp(f"""
            SELECT url, source FROM {snapshot.table(LINKDB).scan(sql)} SEMI JOIN (
                FROM {notable} WHERE status IN ('gone', 'failed') OR status IN {REDIRECTS}
                    OR sitemap IS NOT NULL
            ) USING (url)"""),
        "redirects": redirects,
        "looping": f"(SELECT url FROM {notable} WHERE reason = 'redirect_loop')",
        # Each address that ends at a dead `goal`.
        "broken": sql.temp(f"""
            SELECT goal AS url, * FROM {dead} UNION ALL
            SELECT url, d.* FROM {redirects} JOIN {dead} d ON goal = path[-1]"""),
        "titles": _titles(snapshot, sql, crawldb),
        "traps": _traps(sql, crawldb, notable),
    }


def _redirects(sql: Sql, notable: str) -> str:
    """A relation of each redirect, with the whole `path` that it takes."""
    return sql.temp(f"""
        WITH RECURSIVE
        moves AS MATERIALIZED (SELECT url, redirect_to FROM {notable} WHERE status IN {REDIRECTS}),
        walk AS (
            SELECT url, [redirect_to] AS path, redirect_to = url AS is_loop FROM moves
            UNION ALL
            SELECT w.url, list_append(path, m.redirect_to),
                   m.redirect_to = w.url OR list_contains(path, m.redirect_to)
            FROM walk w JOIN moves m ON m.url = path[-1] WHERE NOT is_loop AND len(path) < 20)
        FROM walk QUALIFY len(path) = max(len(path)) OVER (PARTITION BY url)""")


def _titles(snapshot: Snapshot, sql: Sql, crawldb: str) -> str:
    """A relation of the title of each exported HTML page."""
    return sql.temp(f"""
        SELECT url, host, coalesce(title, '') AS title, language[:2] AS language
        FROM {scan_segments(sql, snapshot.segments(), "parse_data")}
        JOIN (SELECT url, host, content_segment AS segment FROM {crawldb} WHERE {EXPORTED})
        USING (url, segment) WHERE contains(content_type, 'html')""")


def _traps(sql: Sql, crawldb: str, notable: str) -> str:
    """A relation of the shapes that `updatedb` found barren, with a rule for each if it is safe."""
    sql.run(_MACROS)
    on_those_hosts = f"""(
        SELECT url, host, parent, goes_last, gist, status <> 'unfetched' AS is_tried,
               {EXPORTED} AS is_exported
        FROM {crawldb} WHERE host IN (SELECT host FROM {notable} WHERE goes_last))"""
    rows = sql.temp(f"SELECT *, pattern_of(url) AS pattern FROM {with_shapes(on_those_hosts)}")
    return sql.temp(f"""
        WITH pages AS (
            -- Those that differ only in their own address and date are no content.
            SELECT pattern, parent FROM {rows} WHERE is_exported
            QUALIFY gist IS NULL OR count(*) OVER (PARTITION BY shape, gist) < {ALIKE}),
        needed AS (
            SELECT pattern FROM pages
            UNION SELECT r.pattern FROM pages p JOIN {rows} r ON r.url = p.parent
            -- A trap breeds its own links. What other pages link to may yet be content.
            UNION SELECT r.pattern FROM {rows} r LEFT JOIN {rows} p ON p.url = r.parent
                  WHERE NOT r.is_tried AND p.shape IS DISTINCT FROM r.shape)
        SELECT shape, host, count(*) FILTER (is_tried) AS tried,
               count(*) FILTER (goes_last AND NOT is_tried) AS waiting,
               min(url) FILTER (goes_last AND NOT is_tried) AS example,
               if(min(pattern) = max(pattern) AND NOT bool_or(pattern IN (FROM needed)),
                  rejecting(min(pattern)), NULL) AS setting
        FROM {rows} GROUP BY shape, host HAVING waiting > 0""")

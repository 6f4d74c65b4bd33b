"""Learns which shapes of URL on a host give nothing new, and makes the rest of them wait.

It is worked out afresh from the CrawlDB, so neither a kill nor the number of workers changes it.
"""

from nutchpy.db.crawldb.status import CRAWLDB, HAS_FILE, REDIRECTS
from nutchpy.reasons import Reason, Status
from nutchpy.storage.rewrite import rewrite, set_columns
from nutchpy.storage.sql import Sql, one_of
from nutchpy.storage.versions import Writer

SAMPLE = 8  # URLs of a shape that must give nothing before the rest wait
_DOUBT = 3  # and before the rest go last
_SAMPLED_SHARE = 20  # one in so many of a large shape is tried all the same
ALIKE = 3  # URLs that make a shape of their own, and pages that make a text a template
_CATCH_ALL_COPIES = 5
_LONGEST_WAY = 12
_IS_WAITING = f"(status = '{Status.UNFETCHED}' AND depth > 0 AND sitemap IS NULL)"
_IS_NO_CONTENT = f"coalesce(reason IN {one_of(Reason.SOFT_404, Reason.SITEMAP)}, false)"
_MAY_BE_BARREN = f"""(
    noindex OR duplicate_of IS NOT NULL OR copy_of IS NOT NULL OR gist IS NOT NULL
    OR status IN {REDIRECTS} OR {_IS_NO_CONTENT})"""
# The values of these choose what a page does. Those of others only choose what it is about.
_VERBS = "a|act|action|cmd|controller|do|format|mode|op|option|route|tab|task|type|view"


def with_shapes(rows: str) -> str:
    """Rows with their `shape`: the URL without its numbers and values.

    A name that few URLs share is left out too, unless it is at the top of a site. Such a shape
    `is_loose`.
    """
    return f"""(
        SELECT * EXCLUDE (place, names),
               count(*) OVER (PARTITION BY host, place, names) < {ALIKE}
                   AND (names <> '' OR regexp_matches(place, '^/[^/]+/.')) AS is_loose,
               host || if(is_loose, regexp_replace(place, '[^/]*/?$', '*'), place) || '?' || names
                   AS shape
        FROM (
            SELECT *, regexp_replace(path_of(url), '[0-9a-f]{{16,}}|[0-9]+', '0', 'g') AS place,
                   array_to_string(list_sort(list_distinct(regexp_extract_all(
                       regexp_extract(url, '[?].*'),
                       '[?&;]((?:{_VERBS})=[A-Za-z_/.-]*|[A-Za-z_]*)', 1))), '&') AS names
            FROM {rows}))"""


def beyond_the_sample(crawldb: str, listed: str) -> str:
    """A query for the `url`s of a fetch list that should wait until a sample has shown their worth.

    Only queries multiply so fast that one cycle could spend most of a crawl on them.
    """
    rows = f"""(
        SELECT url, host, status, depth, sitemap, fetched_at,
               {HAS_FILE} AND NOT {_IS_NO_CONTENT} AS has_given
        FROM {crawldb} WHERE contains(url, '?')
            AND host IN (SELECT host FROM {listed} WHERE contains(url, '?')))"""
    return f"""
        SELECT url FROM (
            SELECT *, bool_or(has_given) OVER (PARTITION BY shape) AS is_proven,
                   count(fetched_at) OVER (PARTITION BY shape) AS tried
            FROM {with_shapes(rows)})
        WHERE {_IS_WAITING} AND NOT is_proven AND tried < {SAMPLE}
            AND url IN (SELECT url FROM {listed})
        QUALIFY row_number() OVER (PARTITION BY shape ORDER BY md5_number_lower(url)) > {SAMPLE}"""


def update_yields(writer: Writer, sql: Sql, results: str) -> int:
    """Judge the shapes on the hosts of `results` again. Returns how many URLs newly wait."""
    if not writer.settings.scope.low_yield:
        return 0
    crawldb = writer.table(CRAWLDB).scan(sql)
    hosts = sql.temp(f"""
        SELECT host FROM {crawldb} WHERE host IN (SELECT host FROM {results}) GROUP BY 1
        HAVING bool_or(goes_last) OR count(*) FILTER ({_MAY_BE_BARREN}) >= {_DOUBT}
            AND bool_or({_IS_WAITING})""")
    if not sql.count(hosts):
        return 0
    # What a host's URLs lead to may lie on another.
    is_near = f"host IN (FROM {hosts}) OR host_of(parent) IN (FROM {hosts})"
    rows = _judged(sql, f"(FROM {crawldb} WHERE {is_near})")
    verdicts = sql.temp(f"""
        WITH frontiers AS (
            -- A calendar has events at first, and then none. So a shape counts from its last gain.
            SELECT shape, count(*) AS size,
                   coalesce(max(if(is_loose, 1e9, depth)) FILTER (gains), -1) AS last_gain
            FROM {rows} GROUP BY 1),
        beyond AS (
            SELECT *, count(*) FILTER (is_tried) OVER (PARTITION BY shape) AS barren
            FROM {rows} JOIN frontiers USING (shape) WHERE depth > last_gain),
        doubted AS (
            SELECT url, true AS goes_last,
                   barren >= {SAMPLE} AND barren + row_number() OVER (
                       PARTITION BY shape ORDER BY md5_number_lower(url)
                   ) > {SAMPLE} + size // {_SAMPLED_SHARE} AS waits
            FROM beyond WHERE is_waiting AND barren >= {_DOUBT})
        SELECT url, d.goes_last, r.goes_last AS went_last, r.reason AS old_reason,
               if(waits, coalesce(r.reason, '{Reason.LOW_YIELD}'),
                  nullif(r.reason, '{Reason.LOW_YIELD}')) AS new_reason
        FROM {rows} r LEFT JOIN doubted d USING (url) WHERE r.host IN (FROM {hosts})""")
    changes = sql.stream(f"""
        SELECT url, goes_last, new_reason AS reason FROM {verdicts}
        WHERE (goes_last, new_reason) IS DISTINCT FROM (went_last, old_reason) ORDER BY url""")
    rewrite(writer, CRAWLDB, changes, set_columns)
    newly = f"new_reason = '{Reason.LOW_YIELD}' AND old_reason IS NULL"
    return sql.count(f"(FROM {verdicts} WHERE {newly})")


def _judged(sql: Sql, crawldb: str) -> str:
    """A relation of URLs by shape. One `gains` if it is new content, or lies on the way to some."""
    shaped = sql.temp(f"""
        FROM {
        with_shapes(f'''(
            SELECT url, host, depth, parent, reason, goes_last, duplicate_of, copy_of,
                   {_IS_WAITING} AS is_waiting, coalesce(gist, text_digest) AS gist,
                   content_segment IS NOT NULL OR status IN {REDIRECTS} AS is_tried,
                   content_segment IS NOT NULL AND NOT noindex AND NOT {_IS_NO_CONTENT} AS is_page
            FROM {crawldb})''')
    }""")
    # A page that answers at any address breeds ever new folders, if its links are relative.
    sql.run(f"""
        UPDATE {shaped} s SET shape = host || ' behind a catch-all', is_loose = true
        FROM (SELECT url, shape FROM {shaped} WHERE gist IS NOT NULL AND depth > 0
              WINDOW copies AS (PARTITION BY host, gist)
              QUALIFY count(*) OVER copies >= {_CATCH_ALL_COPIES}
                  AND count(DISTINCT regexp_extract(path_of(url), '[^/]+/?$')) OVER copies > 1) p
        WHERE s.parent = p.url AND s.shape <> p.shape""")
    # A folder of copies may be another version of a manual, with a few pages changed.
    rows = sql.temp(f"""
        SELECT *, is_page
            AND (duplicate_of IS NULL AND copy_of IS NULL OR NOT contains(url, '?'))
            AND (gist IS NULL OR count(*) OVER (PARTITION BY shape, gist) < {ALIKE}) AS is_new
        FROM {shaped}""")
    return sql.temp(f"""
        WITH RECURSIVE
        barren AS (
            SELECT shape FROM {rows} GROUP BY 1
            HAVING count(*) FILTER (is_tried) >= {_DOUBT} AND NOT bool_or(is_new)),
        ways AS (
            -- An untried URL gives hope for the way to it, unless it is more of the same.
            SELECT parent AS url, if(is_new, '', shape) AS goal, 1 AS steps FROM {rows}
            WHERE is_new OR is_waiting AND shape NOT IN (FROM barren)
            UNION
            SELECT parent, goal, steps + 1 FROM ways JOIN {rows} USING (url)
            WHERE steps < {_LONGEST_WAY} AND NOT is_new)
        SELECT *, is_new OR EXISTS (FROM ways WHERE ways.url = r.url AND goal <> r.shape) AS gains
        FROM {rows} r""")

"""The audit's checks. Each query gives all its cases, the worst first, and each fault once.

They read the relations of `evidence.py`, by name after a `$`.
"""

from typing import NamedTuple

_MAX_LISTED = 1000  # pages of one case
_LINKED_FROM = f"""
    coalesce(list_sort(list(DISTINCT source) FILTER (source IS NOT NULL))[:{_MAX_LISTED}], [])
    AS linked_from"""
_TRAP_ADVICE = (
    "Those that were tried gave nothing new, so the rest go last or wait. Where they only lead to "
    "more of themselves, a setting is given: add it, then run `nutchpy updatedb --refilter`."
)


class Check(NamedTuple):
    title: str
    advice: str
    query: str


CHECKS = {
    "broken_links": Check(
        "Broken links",
        "Mend or remove these links on the pages that hold them.",
        f"""
        SELECT goal AS url, http_status, reason, count(DISTINCT source) AS pages,
               coalesce(list_sort(list(DISTINCT l.url) FILTER (l.url <> goal)), [])
                   AS redirected_from,
               {_LINKED_FROM}
        FROM $broken b JOIN $links l ON l.url = b.url GROUP BY goal, http_status, reason
        ORDER BY pages DESC, goal""",
    ),
    "redirect_chains": Check(
        "Redirect chains",
        "Point the first address, and the links to it, straight at the last.",
        f"""
        WITH chains AS (
            FROM $redirects WHERE len(path) > 1 AND NOT is_loop
                AND path[-1] NOT IN (FROM $looping) AND url NOT IN (SELECT path[1] FROM $redirects)
                AND path[-1] NOT IN (SELECT goal FROM $broken SEMI JOIN $links USING (url)))
        SELECT c.url, len(path) AS hops, count(DISTINCT source) AS pages, path AS through,
               {_LINKED_FROM}
        FROM (SELECT *, unnest([url] || path[:-2]) AS step FROM chains) c
        LEFT JOIN $links l ON l.url = step GROUP BY c.url, path ORDER BY hops DESC, c.url""",
    ),
    "redirect_loops": Check(
        "Redirect loops",
        "These never reach a page.",
        f"""
        WITH ways AS (
            SELECT url, [url] || path AS way FROM $redirects
            WHERE is_loop OR path[-1] IN (FROM $looping)
            UNION ALL SELECT url, [url] FROM $looping),
        rings AS (
            SELECT url, list_sort(list_distinct(way[list_position(way, way[-1]):])) AS ring
            FROM ways)
        SELECT ring[1] AS url, ring[2:] AS through, {_LINKED_FROM}
        FROM rings LEFT JOIN $links USING (url) GROUP BY ring ORDER BY ring""",
    ),
    "missing_titles": Check(
        "Missing titles",
        "Give each of these pages a title.",
        "SELECT url FROM $titles WHERE title = '' ORDER BY url",
    ),
    "repeated_titles": Check(
        "Repeated titles",
        "Give each page of a host its own title, or name one of them as canonical.",
        f"""
        SELECT title, count(*) AS pages, list_sort(list(url))[:{_MAX_LISTED}] AS urls FROM (
            -- A folder and its index.html are one page.
            SELECT host, title, language, min(url) AS url FROM $titles t
            SEMI JOIN (SELECT host, title FROM $titles GROUP BY ALL HAVING count(*) > 1)
            USING (host, title) WHERE title <> ''
            GROUP BY host, title, language, regexp_replace(
                t.url, '(?i)^https?://[^/]+|/((index|default)[.][a-z]+)?$', '', 'g'))
        GROUP BY host, title, language HAVING pages > 1 ORDER BY pages DESC, urls""",
    ),
    "soft_404s": Check(
        "Likely soft 404s",
        "These say that there is no such page, but the server reports success.",
        "SELECT url, parent AS found_on FROM $notable WHERE reason = 'soft_404' ORDER BY url",
    ),
    "needs_javascript": Check(
        "Pages that need JavaScript",
        "These are only shells for scripts. Run `nutchpy crawl --render` to get their content.",
        "SELECT url FROM $notable WHERE reason = 'needs_javascript' ORDER BY url",
    ),
    "canonical_problems": Check(
        "Canonical problems",
        "A canonical link should name a live, indexable copy of its page, which names no other.",
        """
        SELECT c.url, c.canonical, CASE
                   -- One on a site that is not crawled may well be right, as a mirror's is.
                   WHEN t.url IS NULL
                       THEN if(host_of(c.canonical) = c.host, 'not_in_the_crawl', NULL)
                   WHEN t.status = 'unfetched' THEN NULL
                   WHEN t.content_segment IS NULL THEN t.status
                   WHEN t.noindex THEN 'noindex'
                   WHEN NOT c.is_like_canonical THEN 'different_page'
                   WHEN t.canonical = c.url THEN 'loop'
                   WHEN t.canonical IS NOT NULL THEN 'chain' END AS problem
        FROM (FROM $notable WHERE canonical IS NOT NULL) c
        LEFT JOIN $crawldb t ON t.url = c.canonical
        WHERE problem IS NOT NULL ORDER BY c.url""",
    ),
    "orphans": Check(
        "Orphans",
        "A sitemap lists these, and no crawled page links to them.",
        """
        SELECT url, sitemap FROM $notable c
        ANTI JOIN $links USING (url) ANTI JOIN $redirects r ON r.path[-1] = c.url
        WHERE sitemap IS NOT NULL AND depth > 0 ORDER BY url""",
    ),
    "failures": Check(
        "Other failures, by host and reason",
        "Ask why of an example to see what to do.",
        """
        SELECT host, reason, count(*) AS urls, min(url) AS example FROM $notable
        WHERE reason <> 'redirect_loop' AND (status = 'failed' OR is_put_off) AND NOT needs_login
            AND url NOT IN (SELECT goal FROM $broken SEMI JOIN $links USING (url))
        -- A site may keep a few pages to its members. Many, or a seed, mean that it keeps us out.
        GROUP BY ALL HAVING reason <> 'forbidden' OR urls >= 5 OR min(depth) = 0
        ORDER BY urls DESC, host, reason""",
    ),
    "queue_parameters": Check(
        "Parameters that lead to nothing new",
        _TRAP_ADVICE,
        """
        SELECT regexp_extract(shape, '[?](.*)', 1) AS parameter, host, tried, waiting, example,
               setting
        FROM $traps WHERE contains(example, '?') ORDER BY waiting DESC, example""",
    ),
    "queue_paths": Check(
        "Paths that lead to nothing new",
        _TRAP_ADVICE,
        """
        SELECT rtrim(shape, '?') AS path, tried, waiting, example, setting
        FROM $traps WHERE NOT contains(example, '?') ORDER BY waiting DESC, example""",
    ),
}

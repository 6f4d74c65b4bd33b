"""Holds: when most of a host's pages would go at once, the crawl does not believe it yet.

A held row keeps its last good content. The answer that would have replaced it counts as a failure,
and stays in the row's `aside_segment`, from where `accept` can apply it.
"""

import logging
from itertools import groupby

import pyarrow as pa

from nutchpy.clock import DAY, micros
from nutchpy.db.crawldb.likeness import Text, find_stand_in
from nutchpy.db.crawldb.scoring import LONGEST_CHAIN
from nutchpy.db.crawldb.status import CRAWLDB, INDEXABLE, SETTLING
from nutchpy.db.crawldb.tombstones import remove_urls
from nutchpy.db.crawldb.update import apply_results, fail_results, results_of
from nutchpy.db.linkdb import LINKDB, restore_links
from nutchpy.db.pages import load_texts
from nutchpy.reasons import Reason, Status
from nutchpy.storage.segment import Segment, scan_segments
from nutchpy.storage.sql import Sql, literal
from nutchpy.storage.versions import Writer

log = logging.getLogger(__name__)

_MASS = 5  # pages; fewer are "a few", unless they are most of a small site
_MASS_ON_A_SMALL_SITE = 3
_LASTING_RUNS, _LASTING_SPAN = 3, 7 * DAY
# A limit such as --top-n spreads one bad night over several segments.
_EARLIER_SEGMENTS, _ONE_NIGHT = 5, DAY / 2
_SAMPLE, _SMALLEST_SAMPLE = 12, 5
_IS_ANSWER = f"(r.status IN {SETTLING} OR r.status = '{Status.NOTMODIFIED}')"


def hold_mass_losses(writer: Writer, sql: Sql, segment: Segment, results: str, known: str) -> None:
    """Turn the results that are part of a mass loss into failures, before they are applied.

    `known` has the stored rows of the `results`.
    """
    crawldb = writer.table(CRAWLDB).scan(sql)
    hosts = sql.temp(f"""
        SELECT host FROM {results} r JOIN (SELECT url, signature FROM {known} WHERE {INDEXABLE}) k
        USING (url) WHERE {_IS_ANSWER} GROUP BY host HAVING 2 * count_if(
            status <> '{Status.NOTMODIFIED}' AND r.signature IS DISTINCT FROM k.signature
        ) > count(*)
        UNION
        SELECT host FROM {crawldb} SEMI JOIN {results} USING (host) WHERE held_runs IS NOT NULL""")
    if not sql.count(hosts):
        return
    rows = f"(FROM {crawldb} SEMI JOIN {hosts} USING (host))"
    answers = _gather_answers(writer, sql, segment, results, rows, hosts)
    _find_stand_ins(writer, sql, answers)
    held = _judge(sql, answers, rows)
    if not sql.count(held):
        return
    earlier = f"(FROM {held} WHERE NOT is_current AND held_runs IS NULL)"
    if sql.count(earlier):
        _hold_earlier_losses(writer, sql, earlier)
        _forget_what_they_led_to(writer, sql, earlier, results)
    current = f"(FROM {held} WHERE is_current)"
    sql.run(f"""
        UPDATE {results} r SET is_forced = has_lasted, held_because = if(has_lasted, NULL, fault)
        FROM {current} h WHERE h.url = r.url;
        DELETE FROM {results} WHERE NOT listed AND held_because IS NULL
            AND url IN (SELECT unnest(through) FROM {current} WHERE NOT has_lasted)""")
    fail_results(sql, results, "held_because IS NOT NULL", literal(Reason.HELD))
    for host, count in sql.rows(
        f"SELECT host, count(*) FROM {results} WHERE held_because IS NOT NULL GROUP BY 1"
    ):
        log.info("Holding %d pages of %s", count, host)


def _gather_answers(
    writer: Writer, sql: Sql, segment: Segment, results: str, rows: str, hosts: str
) -> str:
    """What the hosts answered in this segment and just before it, and what is wrong with that.

    `page` is where an answer's redirects ended, and `good_segment` has the content it would
    replace, if that was fit for an index. `fault` completes "N pages ..." in a message.
    """
    night = segment.state.fetched_from - micros(_ONE_NIGHT)
    recent = [
        item.name
        for item in writer.segments()
        if item.state.updated and night < item.state.fetched_until <= segment.state.fetched_from
    ][-_EARLIER_SEGMENTS:]
    aside = sql.rows(f"SELECT DISTINCT aside_segment FROM {rows} WHERE held_runs IS NOT NULL")
    names = sorted({*recent, *(name for (name,) in aside)} & writer.state.segments.keys())
    earlier = (
        results_of(writer, sql, list(map(writer.segment, names)))
        if names
        else f"(FROM {results} LIMIT 0)"
    )
    found = sql.temp(f"""
        FROM (FROM {results} UNION ALL FROM {earlier})
        WHERE NOT listed OR host IN (FROM {hosts})""")
    return sql.temp(
        f"""
        WITH RECURSIVE
        asked AS (
            SELECT url, r.host, segment, r.fetched_at, held_runs, lost_at,
                   segment = $current AS is_current,
                   is_current OR held_runs IS NOT NULL AS is_unapplied,
                   if(is_unapplied,
                      r.status <> '{Status.NOTMODIFIED}' AND CASE WHEN c.content_segment IS NULL
                          THEN (r.status, r.redirect_to) IS DISTINCT FROM (c.status, c.redirect_to)
                          ELSE r.signature IS DISTINCT FROM c.signature END,
                      changed_at = r.fetched_at) AS has_changed,
                   CASE WHEN has_changed AND NOT is_unapplied
                        THEN if(list_contains($segments, aside_segment), aside_segment, NULL)
                        WHEN is_indexable THEN content_segment END AS good_segment,
                   is_unapplied AND content_segment IS NOT NULL AND c.body_digest IS NULL
                       AS was_empty
            FROM {found} r JOIN (SELECT *, {INDEXABLE} AS is_indexable FROM {rows}) c USING (url)
            WHERE {_IS_ANSWER} AND (
                segment = $current OR held_runs IS NOT NULL AND aside_segment = segment
                OR held_runs IS NULL AND c.fetched_at = r.fetched_at
                   AND first_fetched_at < r.fetched_at)),
        walk AS (
            SELECT url, segment, url AS page, []::TEXT[] AS through FROM asked
            UNION ALL
            SELECT w.url, w.segment, redirect_to, list_append(through, redirect_to)
            FROM walk w JOIN {found} r ON r.url = page AND r.segment = w.segment
            WHERE redirect_to IS NOT NULL AND len(through) < {LONGEST_CHAIN}),
        ends AS (
            FROM walk QUALIFY len(through) = max(len(through)) OVER (PARTITION BY url, segment))
        SELECT a.*, page, through, coalesce(p.status = '{Status.FETCHED}', false) AS has_page,
               -- A sign-in page has the address that was asked for in its query.
               if(has_page OR path_of(page) = path_of(a.url), page, split_part(page, '?', 1))
                   AS place,
               CASE WHEN has_changed IS NOT TRUE THEN NULL
                    WHEN p.status = '{Status.GONE}' THEN 'answer ' || p.http_status
                    WHEN p.status = '{Status.ROBOTS_DENIED}' THEN 'are forbidden by robots.txt'
                    WHEN has_page AND p.noindex THEN 'say noindex'
                    WHEN has_page AND (p.is_empty AND NOT was_empty OR NOT p.parsed
                                       AND good_segment IS NOT NULL) THEN 'are empty'
               END AS own_fault,
               CASE WHEN page <> a.url AND has_changed AND (own_fault IS NOT NULL OR count_if(
                        page <> a.url AND has_changed) OVER (PARTITION BY a.host, place) > 1)
                    THEN 'redirect to ' || split_part(page, '?', 1) ELSE own_fault END AS fault
        FROM asked a JOIN ends USING (url, segment)
        LEFT JOIN {found} p ON p.url = page AND p.segment = a.segment""",
        current=segment.name,
        segments=list(writer.state.segments),
    )


def _find_stand_ins(writer: Writer, sql: Sql, answers: str) -> None:
    """Give a fault to the changed pages that have turned alike. Most hosts cost only a sample."""
    changed = f"(FROM {answers} WHERE has_changed AND has_page AND fault IS NULL)"
    sample = sql.temp(f"""
        FROM {changed} WHERE good_segment IS NOT NULL
        QUALIFY row_number() OVER (PARTITION BY host ORDER BY segment DESC, md5(url))
            <= if(is_current, {_SAMPLE}, {_SMALLEST_SAMPLE})""")
    texts = load_texts(
        writer,
        sql,
        f"""(
        SELECT url, good_segment AS content_segment FROM {sample}
        UNION SELECT page, segment FROM {sample})""",
    )
    pairs = sql.each(f"""
        SELECT host, old, new FROM {sample} s
        JOIN {texts} old ON old.url = s.url AND old.content_segment = good_segment
        JOIN {texts} new ON new.url = page AND new.content_segment = segment
        ORDER BY host, s.url""")
    stand_ins = {
        host: stand_in
        for host, rows in groupby(pairs, key=lambda row: row["host"])
        if (stand_in := find_stand_in([(Text.of(row["old"]), Text.of(row["new"])) for row in rows]))
    }
    if not stand_ins:
        return
    suspects = (
        f"(FROM {changed} SEMI JOIN {sql.bind(pa.table({'host': list(stand_ins)}))} USING (host))"
    )
    texts = load_texts(
        writer, sql, f"(SELECT DISTINCT page AS url, segment AS content_segment FROM {suspects})"
    )
    alike = [
        {"url": row["url"], "segment": row["segment"], "title": stand_ins[row["host"]].title[:80]}
        for row in sql.each(f"""
            SELECT host, s.url, segment, new FROM {suspects} s
            JOIN {texts} new ON new.url = page AND new.content_segment = segment""")
        if stand_ins[row["host"]].matches(Text.of(row["new"]))
    ]
    if alike:
        sql.run(f"""
            UPDATE {answers} a SET fault = 'show the same page, "' || title || '"'
            FROM {sql.bind(pa.Table.from_pylist(alike))} s
            WHERE s.url = a.url AND s.segment = a.segment""")


def _judge(sql: Sql, answers: str, rows: str) -> str:
    """The faulty answers of the hosts on which they add up to a mass loss."""
    return sql.temp(f"""
        WITH healthy AS (
            SELECT host, max(segment) AS healthy_segment, bool_or(is_current) AS is_healthy FROM (
                SELECT host, segment, is_current FROM {answers} WHERE good_segment IS NOT NULL
                GROUP BY ALL HAVING 2 * count(fault) <= count(*))
            GROUP BY host),
        faults AS (
            SELECT a.* FROM {answers} a LEFT JOIN healthy USING (host)
            WHERE fault IS NOT NULL AND is_healthy IS NOT TRUE
                AND (is_unapplied OR good_segment IS NOT NULL
                                     AND segment > coalesce(healthy_segment, ''))),
        masses AS (
            SELECT host FROM (
                SELECT host, count(DISTINCT url) AS lost, count_if(NOT is_unapplied) AS gone
                FROM faults WHERE good_segment IS NOT NULL GROUP BY host)
            JOIN (SELECT host, count_if({INDEXABLE}) AS pages FROM {rows} GROUP BY host)
            USING (host)
            WHERE lost >= {_MASS} OR lost >= {_MASS_ON_A_SMALL_SITE} AND 2 * lost > pages + gone)
        SELECT *, coalesce(held_runs + 1 >= {_LASTING_RUNS}
                           AND later(lost_at, {_LASTING_SPAN}) <= fetched_at, false) AS has_lasted
        FROM faults SEMI JOIN masses USING (host)""")


def _hold_earlier_losses(writer: Writer, sql: Sql, losses: str) -> None:
    """Undo what the same bad night did in earlier segments, when it was too early to tell."""
    good = _stored_results(writer, sql, f"(SELECT url, good_segment AS segment FROM {losses})")
    sql.run(f"UPDATE {good} SET is_forced = true")
    apply_results(writer, sql, good)
    bad = _stored_results(writer, sql, losses)
    sql.run(f"UPDATE {bad} r SET held_because = fault FROM {losses} h WHERE h.url = r.url")
    fail_results(sql, bad, "true", literal(Reason.HELD))
    apply_results(writer, sql, bad)
    for (name,) in sql.rows(f"SELECT DISTINCT segment FROM {losses}"):
        writer.segment(name).state.has_withheld = True
    restore_links(writer, sql, losses)


def _forget_what_they_led_to(writer: Writer, sql: Sql, losses: str, results: str) -> None:
    """Remove the URLs that only those answers brought in, such as a sign-in page."""
    names = sql.rows(f"SELECT DISTINCT segment FROM {losses}")
    queued = scan_segments(sql, [writer.segment(name) for (name,) in names], "crawl_parse")
    found = sql.temp(f"""
        SELECT unnest(through) AS url FROM {losses} UNION
        SELECT q.url FROM {queued} q JOIN {losses} h
        ON q.source = page AND q.segment = h.segment""")
    new = sql.temp(f"""
        SELECT url FROM {writer.table(CRAWLDB).scan_near(sql, found)} SEMI JOIN {found} USING (url)
        WHERE parent IS NOT NULL AND sitemap IS NULL AND coalesce(
            first_fetched_at >= (SELECT min(fetched_at) FROM {losses}), true)
        EXCEPT
        SELECT url FROM {writer.table(LINKDB).scan_near(sql, found)}
        WHERE source NOT IN (
            FROM {found} UNION SELECT url FROM {results} EXCEPT SELECT url FROM {losses})""")
    remove_urls(writer, sql, new)
    sql.run(f"DELETE FROM {results} WHERE url IN (FROM {new})")


def accept_holds(writer: Writer, sql: Sql, held: str) -> None:
    """Apply the answers that were set aside for these rows of the CrawlDB."""
    answers = _stored_results(writer, sql, f"(SELECT url, aside_segment AS segment FROM {held})")
    sql.run(f"UPDATE {answers} SET is_forced = true")
    apply_results(writer, sql, answers)
    restore_links(writer, sql, answers)


def _stored_results(writer: Writer, sql: Sql, wanted: str) -> str:
    """The results that a relation names by `url` and `segment`."""
    names = sql.rows(f"SELECT DISTINCT segment FROM {wanted}")
    results = results_of(writer, sql, [writer.segment(name) for (name,) in names])
    return sql.temp(f"FROM {results} SEMI JOIN {wanted} USING (url, segment)")

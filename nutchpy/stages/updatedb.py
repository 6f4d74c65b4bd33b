"""updatedb: folds a segment's results and new links into the CrawlDB."""

import logging
from contextlib import closing

import pyarrow as pa

from nutchpy.db.crawldb.duplicates import update_copies, without_endless_canonicals
from nutchpy.db.crawldb.holds import hold_mass_losses
from nutchpy.db.crawldb.scoring import contributions
from nutchpy.db.crawldb.status import CRAWLDB, SETTLING
from nutchpy.db.crawldb.update import (
    TRANSIENT_PARSE_FAILURES,
    apply_results,
    fail_results,
    results_of,
)
from nutchpy.db.crawldb.yields import update_yields
from nutchpy.db.hostdb import HOSTDB, sites_in_scope
from nutchpy.db.linkdb import restore_links
from nutchpy.db.pages import RESPONSES, pages_in, with_stored_columns
from nutchpy.document import RECIPE_TAG
from nutchpy.reasons import Reason, Status
from nutchpy.reports import UpdateReport
from nutchpy.runtime.delegation import delegated
from nutchpy.schemas import TEXT
from nutchpy.storage.rewrite import Upsert, rewrite, set_columns
from nutchpy.storage.segment import Segment, scan_segments
from nutchpy.storage.sql import Sql
from nutchpy.storage.versions import Writer
from nutchpy.urls.scope import Scope

log = logging.getLogger(__name__)


@delegated
def updatedb(writer: Writer, segment: Segment) -> UpdateReport:
    segment.require("parsed")
    state = segment.state
    if state.updated == state.revision:
        return UpdateReport(notes=[f"The CrawlDB has segment {segment.name} already."])
    rows_before = writer.table(CRAWLDB).rows
    max_hops = writer.settings.scope.max_hops
    # `changes --since SEGMENT` must leave out what that very segment changed.
    at = None if state.updated else state.fetched_until / 1e6
    with writer.sql() as sql:
        results = sql.temp(f"FROM {results_of(writer, sql, [segment])}")
        known = sql.temp(f"""
            FROM {writer.table(CRAWLDB).scan_near(sql, results)} SEMI JOIN {results} USING (url)""")
        _carry_signatures_over(writer, sql, results, known)
        withheld = _withhold(writer, sql, segment, results, known)
        links = scan_segments(sql, [segment], "crawl_parse")
        links = _without_unconfirmed_hosts(writer, sql, segment, results, known, links)
        links = without_endless_canonicals(writer, sql, results, links)
        linked = contributions(sql, results, known, links, max_hops)
        dropped = {"max_hops": 0 if max_hops is None else sql.count(linked.too_far)}
        report = UpdateReport(
            segments=[segment.name],
            updated=sql.count(results),
            held=sql.count(f"(FROM {results} WHERE held_because IS NOT NULL)"),
        )
        apply_results(writer, sql, results, linked, at)
        if state.inverted and sql.count(withheld):  # invertlinks came first, and believed them
            restore_links(writer, sql, withheld)
        if writer.settings.focus.enabled:
            from nutchpy.focus.frontier import refocus

            dropped["off_topic"] = refocus(writer, sql, segment, results)
    update_copies(writer, at, f"content_segment = '{segment.name}'")
    with writer.sql() as sql:
        hosts = scan_segments(sql, [segment], "crawl_fetch")
        dropped[Reason.LOW_YIELD] = update_yields(writer, sql, hosts)
    state.updated = state.revision
    writer.commit()
    added = writer.table(CRAWLDB).rows - rows_before
    log.info("Updated %d URLs from segment %s, and added %d", report.updated, segment.name, added)
    return report + UpdateReport(added=added, dropped=dropped)


def _carry_signatures_over(writer: Writer, sql: Sql, results: str, known: str) -> None:
    """Give a row its new signature where only the way of making text differs, and not the page.

    To tell, the stored body is parsed in the new way. That is needed once, after an upgrade or a
    change of settings.
    """
    unsure = sql.temp(f"""
        SELECT url, k.content_segment, r.signature, r.body_digest = k.body_digest AS is_same
        FROM {results} r JOIN {known} k USING (url)
        WHERE r.signature[:{RECIPE_TAG}] <> k.signature[:{RECIPE_TAG}]
            AND r.fetched_at > k.settled_at AND k.content_segment IS NOT NULL""")
    if not sql.count(unsure):
        return
    from nutchpy.parsing.page import PageParser

    same = []
    with closing(PageParser(writer.settings, Scope(writer.settings))) as parser:
        changed = f"FROM {unsure} WHERE is_same IS NOT TRUE"
        for rows in with_stored_columns(writer, sql, changed, RESPONSES):
            for page, signature in zip(pages_in(rows), rows["signature"].to_pylist(), strict=True):
                if parser.parse(page).signature == signature:
                    same.append(page.url)
    carried = sql.temp(f"""
        SELECT url, signature FROM {unsure}
        WHERE is_same OR url IN (FROM {sql.bind(pa.table({"url": pa.array(same, TEXT)}))})""")
    sql.run(f"UPDATE {known} k SET signature = c.signature FROM {carried} c WHERE c.url = k.url")
    rewrite(writer, CRAWLDB, sql.stream(f"FROM {carried} ORDER BY url"), set_columns)


def _withhold(writer: Writer, sql: Sql, segment: Segment, results: str, known: str) -> str:
    """Keep back the results that must not replace a page. Returns a relation of their `url`s."""
    before = sql.temp(f"SELECT url FROM {results} WHERE status IN {SETTLING}")
    if segment.state.updated:
        # It was parsed again. What was withheld the first time, or is outdated, stays out.
        sql.run(f"""
            DELETE FROM {results} r WHERE NOT EXISTS (
                FROM {known} k WHERE k.url = r.url AND (
                    k.settled_at = r.fetched_at OR k.held_runs IS NULL
                    AND k.fetched_at = r.fetched_at))""")
    unread = f"""reason IN {TRANSIENT_PARSE_FAILURES} AND url IN (
        SELECT url FROM {known} WHERE parsed AND content_segment <> '{segment.name}')"""
    fail_results(sql, results, unread, "reason")
    if not segment.state.updated:
        hold_mass_losses(writer, sql, segment, results, known)
    withheld = sql.temp(
        f"FROM {before} EXCEPT SELECT url FROM {results} WHERE status IN {SETTLING}"
    )
    segment.state.has_withheld |= sql.count(withheld) > 0
    return withheld


def _without_unconfirmed_hosts(
    writer: Writer, sql: Sql, segment: Segment, results: str, known: str, links: str
) -> str:
    """Take back the hosts that a seed's redirect brought into scope on what may be a bad night.

    A host stays if the redirect is permanent, if the seed never had a page of its own, or if
    several pages moved there. Returns `links` without those to the others.
    """
    hostdb = writer.table(HOSTDB)
    if not (joined := [site for site, way in sites_in_scope(hostdb).items() if way == "redirect"]):
        return links
    fetches = scan_segments(sql, [segment], "crawl_fetch")
    hosts = sql.temp(f"""
        SELECT site(redirect_host) AS host FROM {fetches}
        SEMI JOIN {sql.bind(pa.table({"site": joined}))} ON site(redirect_host) = site
        EXCEPT
        SELECT site(redirect_host) FROM {results} r LEFT JOIN {known} k USING (url)
        WHERE site(redirect_host) <> site(r.host) GROUP BY 1
        HAVING count(DISTINCT r.redirect_to) > 1
            OR bool_or(r.status = '{Status.REDIR_PERM}' OR k.content_segment IS NULL
                                                           AND k.lost_at IS NULL)
        EXCEPT
        SELECT site(host) FROM {writer.table(CRAWLDB).scan(sql)}""")
    if not sql.count(hosts):
        return links
    sql.run(f"""
        DELETE FROM {results} WHERE site(host) IN (FROM {hosts});
        UPDATE {results} SET redirect_host = NULL, reason = '{Reason.OUT_OF_SCOPE}'
        WHERE site(redirect_host) IN (FROM {hosts})""")
    rewrite(
        writer,
        HOSTDB,
        sql.stream(f"FROM {hosts} ORDER BY host"),
        Upsert("SELECT * REPLACE (NULL AS scope) FROM old"),
    )
    segment.state.has_withheld = True
    return f"(FROM {links} WHERE site(host) NOT IN (FROM {hosts}))"

"""why: the whole story of one address, from what is stored. It sends no request."""

import time
from dataclasses import replace
from typing import Any

from nutchpy.clock import latest_plausible, micros
from nutchpy.db.crawldb import schedule
from nutchpy.db.crawldb.status import CRAWLDB, WHY_NOT_EXPORTED
from nutchpy.db.crawldb.tombstones import FORGOTTEN
from nutchpy.db.hostdb import HOSTDB, load_scope
from nutchpy.db.linkdb import FOLLOWED_TAGS
from nutchpy.errors import without_login
from nutchpy.fetching.robots import robots_verdict
from nutchpy.reasons import Reason, Status, meaning
from nutchpy.reports import Attempt, Link, WhyReport
from nutchpy.search.index import has_page, index_folder
from nutchpy.seeds.lines import normalised_address
from nutchpy.storage.parquet import rows_where
from nutchpy.storage.versions import Snapshot
from nutchpy.tools.lists import listing
from nutchpy.tools.next_steps import with_next_step
from nutchpy.urls.hosts import host_of, origin_of, site_of
from nutchpy.urls.normalize import RejectedUrlError

_SHOWN_INLINKS = 50
_LONGEST_CHAIN = 50
_LONGEST_COMPARED = 300
_ATTEMPT = ("status", "http_status", "reason", "attempts")

Row = dict[str, Any]


def why(snapshot: Snapshot, given: str) -> WhyReport:
    try:
        url = normalised_address(snapshot.settings, given)
    except RejectedUrlError as error:
        verdict = f"Never crawled: {meaning(error.reason)}."
        report = WhyReport(url=without_login(given), verdict=verdict, reason=error.reason)
        return with_next_step(report, is_held=False)
    crawldb = snapshot.table(CRAWLDB)
    if not (row := crawldb.row(url)) and given != url and (row := crawldb.row(given)):
        url = given  # stored under other rules than today's
    scope, host = load_scope(snapshot.table(HOSTDB), snapshot.settings), host_of(url)
    is_seed = bool(row and row["depth"] == 0)
    rejection = scope.reject_seed(url) if is_seed else scope.reject(url, host)
    trap = None if is_seed else scope.traps.deciding_rule(url)
    rejection = rejection or (Reason.TRAP if trap and not row else None)
    inlinks = listing(snapshot, "inlinks", url, "", _SHOWN_INLINKS, 0)
    report = WhyReport(
        url=url,
        verdict="",
        scope=rejection or "in_scope",
        rule=trap if rejection == Reason.TRAP else scope.rules.deciding_rule(url),
        robots=robots_verdict(snapshot, url),
        attempts=_attempts(snapshot, url, row),
        inlink_count=inlinks.total,
        inlinks=[Link(**link) for link in inlinks.rows],
    )
    if snapshot.waiting_for("invertlinks"):
        report = replace(report, notes=["The newest links are missing until invertlinks has run."])
    return with_next_step(
        _of_known(snapshot, report, row) if row else _of_unknown(snapshot, report, rejection),
        is_held=bool(row and row["held_runs"]),
    )


def _of_known(snapshot: Snapshot, report: WhyReport, row: Row) -> WhyReport:
    with snapshot.sql() as sql:
        one = sql.bind(next(snapshot.table(CRAWLDB).rows_of(report.url)))
        is_due = schedule.is_due(snapshot.settings, time.time())
        ((left_out, due),) = sql.rows(f"SELECT {WHY_NOT_EXPORTED}, {is_due} FROM {one}")
    host = snapshot.table(HOSTDB).row(site_of(row["host"])) or {}
    until, postponed = host.get("postponed_until"), None
    if (
        until
        and until.timestamp() > time.time()
        and host["updated_at"].timestamp() < latest_plausible()
    ):
        postponed = f"until {until:%Y-%m-%d %H:%M:%S} UTC: {meaning(host['postponed_reason'])}"
    max_hops = snapshot.settings.scope.max_hops
    is_too_far = max_hops is not None and row["depth"] > max_hops
    report = replace(
        report,
        known=True,
        status=row["status"],
        reason=row["reason"] or (Reason.MAX_HOPS if is_too_far else None),
        depth=row["depth"],
        chain=_chain(snapshot, row),
        due=bool(due),
        next_fetch=row["next_fetch"],
        postponed=postponed,
        exported=left_out is None,
        left_out=left_out,
        searchable=has_page(index_folder(snapshot.store), report.url),
        see=row["redirect_to"] or row["copy_of"] or row["duplicate_of"],
    )
    return replace(report, verdict=_verdict(report, row))


def _verdict(report: WhyReport, row: Row) -> str:
    cause = meaning(report.reason or report.status or "")
    match report.left_out:
        case _ if row["held_runs"]:
            kept = "Exported as it last was" if report.exported else "Not exported"
            return f"{kept}. It is held, since most of its host's pages {row['held_because']}."
        case None if report.status == Status.FAILED:
            return f"Exported as it last was. Its last fetch failed: {cause}."
        case None if not report.searchable:
            return "Fetched and exported, but not in the search index."
        case None:
            return "Fetched and exported."
        case Status.UNFETCHED if report.reason:
            return f"Not fetched: {cause}."
        case Status.UNFETCHED if report.attempts:
            return "Tried, and waiting for updatedb."
        case Status.UNFETCHED if report.scope != "in_scope":
            return f"Queued, but today's settings exclude it: {meaning(report.scope or '')}."
        case Status.UNFETCHED if report.postponed:
            return f"Queued, but its host is postponed {report.postponed}."
        case Status.UNFETCHED:
            return "Queued, and not fetched yet."
        case Status.REDIR_TEMP | Status.REDIR_PERM:
            return f"Not exported: it redirects to {row['redirect_to']}"
        case "canonical":
            return f"Not exported: it names {row['copy_of']} as its canonical page."
        case "duplicate":
            return f"Not exported: it is a duplicate of {row['duplicate_of']}"
        case "off_topic":
            return f"Not exported: it is off the topic (relevance {row['relevance']:.2f})."
    return f"Not exported: {meaning('noindex') if report.left_out == 'noindex' else cause}."


def _of_unknown(snapshot: Snapshot, report: WhyReport, rejection: str | None) -> WhyReport:
    links = report.inlinks
    sources = [row for link in links[:5] if (row := snapshot.table(CRAWLDB).row(link.url))]
    nearest = min(sources, key=lambda row: row["depth"], default=None)
    followed = [link for link in links if not link.nofollow]
    max_hops = snapshot.settings.scope.max_hops
    if not rejection and links and not followed:
        rejection = "nofollow"
    elif not rejection and followed and not any(link.tag in FOLLOWED_TAGS for link in followed):
        rejection = Reason.EMBEDDED
    elif not rejection and nearest and max_hops is not None and nearest["depth"] >= max_hops:
        rejection = Reason.MAX_HOPS
    if rejection:
        verdict = f"{'Linked to, but not' if links else 'Not'} queued: {meaning(rejection)}."
        if rejection == Reason.TRAP:
            verdict += f" The rule is {report.rule}."
    elif trace := snapshot.table(FORGOTTEN).row(report.url):
        verdict = f"Forgotten at {trace['forgotten_at']:%Y-%m-%d %H:%M:%S} UTC."
    elif links:
        verdict = "Linked to, but not queued: it was forgotten, or the settings were others then."
    elif report.robots and report.robots.startswith("forbidden"):
        verdict, rejection = f"Not known, and {meaning(Reason.ROBOTS)}.", Reason.ROBOTS
    else:
        verdict = "Not known: no crawled page links to it."
    chain = [*_chain(snapshot, nearest), report.url] if nearest else []
    return replace(
        report,
        verdict=verdict,
        reason=rejection,
        chain=chain,
        similar=_similar(snapshot, report.url),
    )


def _chain(snapshot: Snapshot, row: Row) -> list[str]:
    """The URLs that lead from a seed or a sitemap to this row, redirects included."""
    crawldb, chain = snapshot.table(CRAWLDB), [row["url"]]
    while row["parent"] and row["parent"] not in chain and len(chain) < _LONGEST_CHAIN:
        steps, parent = [row["parent"]], crawldb.row(row["parent"])
        step = parent
        while step and step["redirect_to"] not in (None, *steps, *chain):
            steps.append(step["redirect_to"])
            step = crawldb.row(step["redirect_to"])
        chain[:0] = steps
        if not parent:
            return chain
        row = parent
    return [row["sitemap"], *chain] if row["sitemap"] and row["depth"] else chain


def _similar(snapshot: Snapshot, url: str) -> list[str]:
    """Known URLs of the same site that differ in scheme, port, case or a few characters."""
    crawldb, site = snapshot.table(CRAWLDB), site_of(host_of(url))
    starts = [f"{scheme}://{www}{site}" for scheme in ("http", "https") for www in ("", "www.")]
    paths = {path for start in starts for path in crawldb.paths_between(start, f"{start};")}
    rest = url.removeprefix(origin_of(url)).lower()
    if not paths or len(rest) > _LONGEST_COMPARED:
        return []
    with snapshot.sql() as sql:
        # The distance is slow, so two quick tests come before it.
        found = sql.rows(
            f"""
            SELECT url FROM (
                SELECT url, status, lower(regexp_replace(url, '^https?://[^/]+', '')) AS rest,
                       CASE WHEN abs(length(rest) - length($rest)) <= $slips
                                AND jaro_similarity(rest, $rest) > 0.75
                            THEN damerau_levenshtein(rest, $rest) END AS slips
                FROM {crawldb.scan(sql, sorted(paths))} WHERE host IN ($site, 'www.' || $site))
            WHERE slips <= $slips ORDER BY slips, status <> 'fetched', url LIMIT 5""",
            site=site,
            rest=rest,
            slips=1 if len(rest) < 8 else 2,
        )
    return [other for (other,) in found]


def _attempts(snapshot: Snapshot, url: str, row: Row | None) -> list[Attempt]:
    """A URL's attempts, from the unfinished segments and those of the time when it was tried."""
    first, last = (
        micros(row[name].timestamp()) if row and row[name] else 0
        for name in ("first_fetched_at", "fetched_at")
    )
    attempts = []
    for segment in snapshot.segments():
        state = segment.state
        if not state.updated:
            paths = segment.written_paths("crawl_fetch")
        elif state.fetched_from <= max(first, last) + 1 and state.fetched_until >= first - 1:
            paths = segment.files("crawl_fetch")
        else:
            continue
        attempts += [
            Attempt(item["fetched_at"], segment.name, *(item[name] for name in _ATTEMPT))
            for rows in rows_where(snapshot.store, paths, "url", url)
            for item in rows.to_pylist()
        ]
    return sorted(attempts, key=lambda attempt: attempt.at)

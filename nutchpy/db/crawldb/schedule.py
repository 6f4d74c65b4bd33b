"""When a URL is due, and what holds a due URL back. The rules are SQL over CrawlDB rows."""

import time
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from nutchpy.clock import DAY, latest_plausible
from nutchpy.config.settings import ScheduleSettings, Settings
from nutchpy.db.crawldb.status import CRAWLDB
from nutchpy.db.hostdb import HOSTDB, MAX_PAUSE, is_postponed
from nutchpy.reasons import Reason, Status
from nutchpy.storage.segment import Segment
from nutchpy.storage.sql import Sql, literal, one_of
from nutchpy.storage.versions import Snapshot
from nutchpy.urls.normalize import site_named
from nutchpy.urls.scope import scope_digest

FAILURES_UNTIL_GONE = 3
FAILING_SPAN_UNTIL_GONE = 30 * DAY

SECOND_LOOKS_SPAN = 7 * DAY  # for which a page that lost its content is asked for sooner
_IS_ON_SCHEDULE = f"status NOT IN {one_of(Status.UNFETCHED, Status.FAILED)} AND lost_at IS NULL"
_AFTER_A_CHANGE, _AFTER_NO_CHANGE = 0.8, 1.4
_MAX_MOVES = 10
_EARLY = 0.02  # of an interval, and of a day at most: a job never starts at quite the same time
_HEAD_START = 0.3  # of the time for which a page has stood still


class Round(NamedTuple):
    """One run of a crawl that repeats every `period` seconds."""

    began: float
    period: float


def is_due(settings: Settings, now: float, round: Round | None = None) -> str:
    """SQL for whether a row is due. A shorter interval or another scope in today's settings counts
    for stored rows too.
    """
    due = f"{_is_due_by(settings.schedule, now)} OR excluded_by <> '{scope_digest(settings)}'"
    due += f" OR {_was_set_by_a_wrong_clock()}"
    if settings.render.mode != "off":
        due += f" OR reason = '{Reason.NEEDS_JAVASCRIPT}'"
    if round:  # also what would fall due before the next one
        soon = _is_due_by(settings.schedule, round.began + round.period)
        is_earlier = f"status <> '{Status.UNFETCHED}' AND fetched_at < moment({round.began})"
        due += f" OR ({soon} AND {is_earlier})"
    if settings.scope.low_yield:
        waits = f"reason = '{Reason.LOW_YIELD}' AND depth > 0 AND sitemap IS NULL"
        due = f"({due}) AND ({waits}) IS NOT TRUE"
    if settings.focus.enabled:
        due = f"({due}) AND NOT {is_too_far_off_topic(settings)}"
    max_hops = settings.scope.max_hops
    return f"({due})" if max_hops is None else f"({due}) AND depth <= {max_hops}"


def turn_in(round: Round, settings: Settings) -> str:
    """SQL for the round in which a URL fell due. Earlier rounds go first, since by score alone a
    page limit would starve all but the best.
    """
    turn = f"floor((epoch(next_fetch) - {round.began}) / {round.period})"
    return f"if(status = '{Status.UNFETCHED}', -1e9, {turn})" if settings.focus.enabled else turn


def is_too_far_off_topic(settings: Settings) -> str:
    steps = f"coalesce(off_topic_steps, 0) > {settings.focus.max_off_topic}"
    return f"(status = '{Status.UNFETCHED}' AND depth > 0 AND {steps})"


def _is_due_by(schedule: ScheduleSettings, moment: float) -> str:
    longest = schedule.interval if schedule.mode == "fixed" else schedule.max_interval
    return f"""(
        next_fetch <= moment({moment})
        OR (next_fetch <= moment({moment + _EARLY * DAY}) AND status <> '{Status.UNFETCHED}'
            AND later(next_fetch, -{_EARLY} * least(fetch_interval, {DAY})) <= moment({moment}))
        OR ({_IS_ON_SCHEDULE} AND interval_from IS NULL
            AND fetch_interval > {longest}
            AND later(next_fetch, {longest} - fetch_interval) <= moment({moment})))"""


def _was_set_by_a_wrong_clock() -> str:
    """A row that was written in the future would otherwise wait until then."""
    latest = latest_plausible()
    return f"""(fetched_at > moment({latest}) OR (
        fetched_at IS NULL AND excluded_by IS NULL
        AND next_fetch > moment({latest + MAX_PAUSE})))"""


def validators() -> str:
    """SQL for the `etag` and `last_modified` with which a row is asked for again.

    A page that is lost, held or only a shell is asked for with none. A date is not sent until the
    content has stood for a week after a change: if that content was a stand-in, the real file may
    come back with an older date, and be answered with 304 for ever.
    """
    is_recent = f"changed_at > live_since AND later(changed_at, {SECOND_LOOKS_SPAN}) > fetched_at"
    is_unsure = f"lost_at IS NOT NULL OR reason = '{Reason.NEEDS_JAVASCRIPT}'"
    return f"""if({is_unsure}, NULL, etag) AS etag,
        if({is_unsure} OR ({is_recent}), NULL, last_modified) AS last_modified"""


def after_fetch(schedule: ScheduleSettings) -> str:
    """SQL for the `new_interval` of the row `o` after the result `c`, and the `wait` until it is
    due.

    It reads `is_same`, which says whether the page stood still, and is null where that cannot be
    told.
    """
    fixed = f"if(o.interval_from IS NULL, {schedule.interval}, o.fetch_interval)"
    if schedule.mode == "fixed":
        return f"{fixed} AS new_interval, new_interval AS wait"
    return f"""
        is_same IS NOT NULL AND o.interval_from IS DISTINCT FROM 'seed_fixed' AS adapts,
        if(adapts AND is_same, epoch(c.fetched_at) - epoch(o.changed_at), 0) AS still_for,
        CASE WHEN adapts THEN least({schedule.max_interval}, greatest(
                 {schedule.min_interval}, still_for,
                 o.fetch_interval * if(is_same, {_AFTER_NO_CHANGE}, {_AFTER_A_CHANGE})))
             WHEN o.signature IS NULL THEN {fixed} ELSE o.fetch_interval END AS new_interval,
        greatest(new_interval - {_HEAD_START} * least(still_for, new_interval),
                 least(new_interval, {schedule.min_interval})) AS wait"""


def counted_from(wait: str) -> str:
    """SQL for the time from which the result `c` waits: the start of its run, if that was long ago.

    Otherwise a page that a nightly job reaches late would not be due when the next one starts.
    """
    into_run = "epoch(c.fetched_at) - epoch(c.run_began)"
    is_late = f"{into_run} BETWEEN 5 + {_EARLY} / 4 * least({wait}, {DAY}) AND 0.75 * {wait}"
    return f"if({is_late}, c.run_began, c.fetched_at)"


def starts_a_run(snapshot: Snapshot) -> bool:
    """Whether a `generate` on its own follows a pause, and is not the next turn of a loop."""
    state = snapshot.state
    fetches = (segment.fetched_until for segment in state.segments.values())
    idle = time.time() - max(state.pruned_until, state.run_began, *fetches) / 1e6
    return not 0 <= idle <= min(snapshot.settings.schedule.interval, DAY) / 20


def next_due(snapshot: Snapshot, sql: Sql) -> datetime | None:
    """When the first of the URLs that are not due will be."""
    moment: datetime | None = sql.value(f"""
        SELECT min(next_fetch) FROM {snapshot.table(CRAWLDB).scan(sql)}
        WHERE next_fetch > moment({time.time()})""")
    return moment


def advice_while_idle(snapshot: Snapshot, sql: Sql) -> list[str]:
    if not (moment := next_due(snapshot, sql)):
        return []
    return [
        f"The next URL falls due at {moment:%Y-%m-%d %H:%M} UTC. To fetch all again now, first run "
        "`nutchpy retry .`"
    ]


def retry_interval(retries: str, interval: str) -> str:
    """SQL for the wait after a failure: a day, or the page's shorter interval, doubled with each
    further one.
    """
    first = f"least({DAY}, {interval})"
    return f"least({first} * pow(2, least({retries}, 30) - 1), {FAILING_SPAN_UNTIL_GONE})"


def second_look_interval(lost_for: str, interval: str) -> str:
    """SQL for the wait after a page was found lost: a day, then as long as it has been lost."""
    return f"least(greatest({DAY}, {lost_for}), {interval})"


def unfinished_segments(snapshot: Snapshot) -> list[Segment]:
    return [segment for segment in snapshot.segments() if not segment.state.updated]


def _is_on(sites: Iterable[str], crawldb: str, sql: Sql) -> str:
    """SQL for whether a row is on these sites, their subdomains, or where their seeds redirect."""

    def is_on(place: str) -> str:
        if place == site_named(place):
            return f"ends_with('.' || host, {literal(f'.{place}')})"
        return f"site(authority_of(url)) = {literal(place)}"

    places, test = {site_named(site, with_port=True) for site in sites}, "false"
    for _ in range(_MAX_MOVES):
        test = f"({' OR '.join([test, *map(is_on, sorted(places))])})"
        places = {
            place
            for (place,) in sql.rows(f"""
                SELECT DISTINCT site(authority_of(url)) FROM (
                    SELECT redirect_to AS url, host_of(redirect_to) AS host FROM (
                        FROM {crawldb} WHERE depth = 0 AND redirect_to IS NOT NULL AND {test})
                ) WHERE NOT {test}""")
        }
        if not places:
            break
    return test


class DueUrls:
    """The URLs that are due at one moment, and the obstacles that keep some of them out of a fetch
    list.
    """

    def __init__(
        self, snapshot: Snapshot, sql: Sql, now: float, round: Round | None = None
    ) -> None:
        self.now, self.round = now, round
        self._sql = sql
        self._is_due = is_due(snapshot.settings, now, round)
        self._obstacles = {}
        self._crawldb = snapshot.table(CRAWLDB)
        self._postponed = sql.temp(f"""
            SELECT host, postponed_until, postponed_reason
            FROM {snapshot.table(HOSTDB).scan(sql)} WHERE {is_postponed(now)}""")
        if waiting := unfinished_segments(snapshot):
            lists = sql.scan(path for item in waiting for path in item.files("crawl_generate"))
            listed = sql.temp(f"SELECT url FROM {lists}")
            self._obstacles["in_another_segment"] = f"url IN (FROM {listed})"
        if sites := snapshot.settings.generate.sites:
            self._obstacles["other_site"] = f"NOT {_is_on(sites, self._crawldb.scan(sql), sql)}"
        if sql.count(self._postponed):
            self._obstacles["host_postponed"] = (
                f"site(host) IN (SELECT host FROM {self._postponed})"
            )

    def available(self, paths: Iterable[str]) -> str:
        """A query for the rows of these CrawlDB files that a fetch list may take."""
        tests = [self._is_due, *(f"NOT {test}" for test in self._obstacles.values())]
        return f"SELECT * FROM {self._crawldb.scan(self._sql, paths)} WHERE {' AND '.join(tests)}"

    def count(self, paths: Iterable[str]) -> dict[str, int]:
        """Count the due URLs by obstacle. Those with none are under `available`."""
        cases = "".join(f"WHEN {test} THEN '{name}' " for name, test in self._obstacles.items())
        return self._sql.counts(f"""
            SELECT CASE WHEN false THEN '' {cases} ELSE 'available' END, count(*)
            FROM {self._crawldb.scan(self._sql, paths)} WHERE {self._is_due} GROUP BY 1""")

    def postponement_notes(self) -> list[str]:
        rows = self._sql.rows(f"FROM {self._postponed} ORDER BY postponed_until, host LIMIT 5")
        return [
            f"{host} is postponed until {until:%Y-%m-%d %H:%M:%S} UTC ({reason})."
            for host, until, reason in rows
        ]

"""When a URL is due, and what holds a due URL back. The rules are SQL over CrawlDB rows."""

from collections.abc import Iterable
from typing import NamedTuple

from nutchpy.clock import DAY
from nutchpy.config.settings import ScheduleSettings, Settings
from nutchpy.storage.segment import Segment
from nutchpy.storage.sql import Sql
from nutchpy.storage.tables import HOSTDB
from nutchpy.storage.versions import Snapshot
from nutchpy.urls.scope import scope_digest

FAILURES_UNTIL_GONE = 3
FAILING_SPAN_UNTIL_GONE = 30 * DAY

_IS_ON_SCHEDULE = "status NOT IN ('unfetched', 'failed')"
_AFTER_A_CHANGE, _AFTER_NO_CHANGE = 0.8, 1.4
_HEAD_START = 0.3  # of the time for which a page has stood still


class Round(NamedTuple):
    """One run of a crawl that repeats every `period` seconds."""

    began: float
    period: float


def is_due(settings: Settings, now: float, round: Round | None = None) -> str:
    """A shorter interval or another scope in today's settings counts for stored rows too."""
    due = f"{_is_due_by(settings.schedule, now)} OR excluded_by <> '{scope_digest(settings)}'"
    if round:  # also what would fall due before the next one
        soon = _is_due_by(settings.schedule, round.began + round.period)
        due += f" OR ({soon} AND status <> 'unfetched' AND fetched_at < moment({round.began}))"
    if settings.focus.enabled:
        due = f"({due}) AND NOT {is_too_far_off_topic(settings)}"
    max_hops = settings.scope.max_hops
    return f"({due})" if max_hops is None else f"({due}) AND depth <= {max_hops}"


def turn_in(round: Round, settings: Settings) -> str:
    """The round in which a URL fell due. By score alone, a limit would starve all but the best."""
    turn = f"floor((epoch(next_fetch) - {round.began}) / {round.period})"
    return f"if(status = 'unfetched', -1e9, {turn})" if settings.focus.enabled else turn


def is_too_far_off_topic(settings: Settings) -> str:
    steps = f"coalesce(off_topic_steps, 0) > {settings.focus.max_off_topic}"
    return f"(status = 'unfetched' AND depth > 0 AND {steps})"


def _is_due_by(schedule: ScheduleSettings, moment: float) -> str:
    longest = schedule.interval if schedule.mode == "fixed" else schedule.max_interval
    return f"""(
        next_fetch <= moment({moment})
        OR ({_IS_ON_SCHEDULE} AND interval_from IS NULL
            AND fetch_interval > {longest}
            AND later(next_fetch, {longest} - fetch_interval) <= moment({moment})))"""


def after_fetch(schedule: ScheduleSettings) -> str:
    """`new_interval` and `wait` of the row `o` after the result `c`.

    `is_same` says whether the page stood still, and is null where that cannot be told.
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


def retry_interval(retries: str, interval: str) -> str:
    """A day after the first failed cycle, or the page's shorter interval, then ever twice that."""
    first = f"least({DAY}, {interval})"
    return f"least({first} * pow(2, least({retries}, 30) - 1), {FAILING_SPAN_UNTIL_GONE})"


def unfinished_segments(snapshot: Snapshot) -> list[Segment]:
    return [segment for segment in snapshot.segments() if not segment.state.updated]


class DueUrls:
    def __init__(
        self, snapshot: Snapshot, sql: Sql, now: float, round: Round | None = None
    ) -> None:
        self.now, self.round = now, round
        self._sql = sql
        self._is_due = is_due(snapshot.settings, now, round)
        self._obstacles = {}
        sql.run(f"""
            CREATE TEMP TABLE postponed AS SELECT host, postponed_until, postponed_reason
            FROM {snapshot.table(HOSTDB).scan(sql)} WHERE postponed_until > moment({now})""")
        if waiting := unfinished_segments(snapshot):
            lists = sql.scan(path for item in waiting for path in item.files("crawl_generate"))
            sql.run(f"CREATE TEMP TABLE waiting AS SELECT url FROM {lists}")
            self._obstacles["in_another_segment"] = "url IN (FROM waiting)"
        if sql.value("SELECT count(*) FROM postponed"):
            self._obstacles["host_postponed"] = "site(host) IN (SELECT host FROM postponed)"

    def available(self, paths: Iterable[str]) -> str:
        """A query for the rows of these CrawlDB files that a fetch list may take."""
        tests = [self._is_due, *(f"NOT {test}" for test in self._obstacles.values())]
        return f"SELECT * FROM {self._sql.scan(paths)} WHERE {' AND '.join(tests)}"

    def count(self, paths: Iterable[str]) -> dict[str, int]:
        """By obstacle, and under `available` those with none."""
        cases = "".join(f"WHEN {test} THEN '{name}' " for name, test in self._obstacles.items())
        return self._sql.counts(f"""
            SELECT CASE WHEN false THEN '' {cases} ELSE 'available' END, count(*)
            FROM {self._sql.scan(paths)} WHERE {self._is_due} GROUP BY 1""")

    def postponement_notes(self) -> list[str]:
        rows = self._sql.rows("FROM postponed ORDER BY postponed_until, host LIMIT 5")
        return [
            f"{host} is postponed until {until:%Y-%m-%d %H:%M:%S} UTC ({reason})."
            for host, until, reason in rows
        ]

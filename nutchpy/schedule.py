"""When a URL is due, as SQL over CrawlDB rows."""

from typing import NamedTuple

from nutchpy.clock import DAY
from nutchpy.config.settings import ScheduleSettings, Settings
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

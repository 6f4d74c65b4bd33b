"""When a URL is due, as SQL over CrawlDB rows."""

from nutchpy.clock import DAY
from nutchpy.config.settings import Settings
from nutchpy.urls.scope import scope_digest

FAILURES_UNTIL_GONE = 3
FAILING_SPAN_UNTIL_GONE = 30 * DAY


def is_due(settings: Settings, now: float) -> str:
    """A shorter interval or another scope in today's settings counts for stored rows too."""
    longest = settings.schedule.interval
    max_hops = settings.scope.max_hops
    return f"""(
        next_fetch <= moment({now})
        OR excluded_by <> '{scope_digest(settings.scope)}'
        OR (status NOT IN ('unfetched', 'failed') AND interval_from IS NULL
            AND fetch_interval > {longest}
            AND later(next_fetch, {longest} - fetch_interval) <= moment({now}))
    ){"" if max_hops is None else f" AND depth <= {max_hops}"}"""


def next_interval(settings: Settings) -> str:
    """Of the row `o`, after a fetch."""
    return f"if(o.interval_from IS NULL, {settings.schedule.interval}, o.fetch_interval)"


def retry_interval(retries: str) -> str:
    """A day after the first failed cycle, then twice as long each time."""
    return f"least({DAY} * pow(2, least({retries}, 10) - 1), {FAILING_SPAN_UNTIL_GONE})"

"""Rules over CrawlDB rows that several stages share."""

from nutchpy.errors import UsageError

STATUSES = (
    *("unfetched", "fetched", "notmodified", "redir_temp", "redir_perm"),
    *("gone", "duplicate", "robots_denied", "failed"),
)

# Results that decide whether a URL has content. A 304 or a failure leaves that as it was.
SETTLING = "('fetched', 'redir_temp', 'redir_perm', 'gone', 'robots_denied')"

FIT_FOR_INDEX = "{0}parsed AND NOT {0}noindex AND {0}off_topic IS NOT TRUE"  # given a row's prefix
INDEXABLE = f"(content_segment IS NOT NULL AND {FIT_FOR_INDEX.format('')})"
EXPORTED = f"({INDEXABLE} AND copy_of IS NULL AND duplicate_of IS NULL)"

HAS_FILE = """(content_segment IS NOT NULL AND NOT noindex AND off_topic IS NOT TRUE
    AND coalesce(copy_of, duplicate_of) IS NULL)"""

WHY_NOT_EXPORTED = """CASE
    WHEN content_segment IS NULL THEN status
    WHEN noindex THEN 'noindex'
    WHEN off_topic THEN 'off_topic'
    WHEN copy_of IS NOT NULL THEN 'canonical'
    WHEN duplicate_of IS NOT NULL THEN 'duplicate'
    WHEN NOT parsed THEN 'not_parsed'
END"""


def check_status(status: str | None) -> None:
    if status not in (None, *STATUSES):
        raise UsageError(f"there is no status {status!r}. Choose from: {', '.join(STATUSES)}.")


def unfetched_columns(now: float) -> str:
    """What every new row starts with, besides its address, depth, score and interval."""
    return (
        f"'unfetched' AS status, 0 AS retries, moment({now}) AS next_fetch, "
        "false AS noindex, false AS parsed"
    )

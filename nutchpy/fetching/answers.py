"""What a reply means."""

import re
import string
import time
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from urllib.parse import quote

from nutchpy.fetching.challenges import is_challenge
from nutchpy.fetching.client import Reply
from nutchpy.parsing.markup import instant_refresh, refresh_in_page
from nutchpy.reasons import TLS_FAILURES, Reason, Status

PROXY_FAILURES = frozenset({Reason.PROXY_AUTH, Reason.PROXY_UNREACHABLE})
# The host answered well, so these say nothing of it.
_OWN_FAILURES = frozenset(
    {Reason.SIGN_IN_PAGE, Reason.RENDER_TIMEOUT, Reason.RENDER_FAILED, Reason.RENDER_INCOMPLETE}
)
_LASTING_FAILURES = frozenset({*TLS_FAILURES, Reason.PRIVATE_ADDRESS, Reason.PROXY_AUTH})


@dataclass(frozen=True, slots=True)
class Verdict:
    status: Status
    reason: str | None = None
    location: str | None = None  # as the server gave it
    worth_retrying: bool = False
    pauses_host: bool = False
    blames_host: bool = False


_FETCHED = Verdict(Status.FETCHED)


def judge(reply: Reply, url: str, *, was_conditional: bool = False) -> Verdict:
    if reply.failure in _OWN_FAILURES:
        is_passing = reply.failure == Reason.RENDER_INCOMPLETE
        status = Status.EXCLUDED if reply.failure == Reason.SIGN_IN_PAGE else Status.FAILED
        return Verdict(status, reply.failure, worth_retrying=is_passing)
    if reply.failure or reply.status is None:
        return Verdict(
            Status.DEFERRED if reply.failure in PROXY_FAILURES else Status.FAILED,
            reply.failure,
            worth_retrying=reply.failure not in _LASTING_FAILURES,
            blames_host=reply.failure not in {*PROXY_FAILURES, Reason.PRIVATE_ADDRESS},
        )
    code = reply.status
    if is_challenge(code, reply.headers, reply.body):
        # It is asked no more now, but a pause that it asks for is still kept.
        return Verdict(
            Status.FAILED, Reason.CHALLENGE, pauses_host=code in (429, 503), blames_host=True
        )
    if 200 <= code < 300:
        target = instant_refresh(_as_url(reply.header("refresh")), url) or refresh_in_page(
            reply.body, reply.header("content-type"), url
        )
        return Verdict(Status.REDIR_TEMP, Reason.REFRESH, target) if target else _FETCHED
    if code == 304 and was_conditional:
        return Verdict(Status.NOTMODIFIED)
    if 300 <= code < 400:
        if code == 304 or not (location := _as_url(reply.header("location"))):
            return Verdict(Status.FAILED, Reason.BAD_REDIRECT)
        return Verdict(
            Status.REDIR_PERM if code in (301, 308) else Status.REDIR_TEMP, location=location
        )
    if code in (404, 410):
        return Verdict(Status.GONE, Reason.NOT_FOUND)
    if code in (429, 503):
        reason = Reason.RATE_LIMITED if code == 429 else Reason.UNAVAILABLE
        return Verdict(
            Status.FAILED, reason, worth_retrying=True, pauses_host=True, blames_host=True
        )
    if code == 408 or 500 <= code < 600:
        reason = Reason.TIMEOUT if code == 408 else Reason.SERVER_ERROR
        return Verdict(Status.FAILED, reason, worth_retrying=True, blames_host=True)
    reason = {401: Reason.UNAUTHORIZED, 403: Reason.FORBIDDEN}.get(code, Reason.HTTP_ERROR)
    return Verdict(Status.FAILED, reason, blames_host=code == 403)


def retry_after(reply: Reply) -> float | None:
    """Seconds. A date counts from the server's own clock, which may differ from ours."""
    value = reply.header("retry-after")
    if re.fullmatch(r"[0-9]+(\.[0-9]*)?", value):
        return float(value)
    if (moment := _http_date(value)) is None:
        return None
    return max(0, moment - (_http_date(reply.header("date")) or time.time()))


def _http_date(text: str) -> float | None:
    try:
        parsed = parsedate_tz(text)
        return mktime_tz(parsed) if parsed else None
    except ValueError, OverflowError:
        return None


def _as_url(header: str) -> str:
    """Browsers percent-encode the raw bytes of a non-ASCII address."""
    return header if header.isascii() else quote(header.encode("latin-1"), string.printable)

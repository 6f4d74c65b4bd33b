"""What to do about a URL, once `why` has found what became of it."""

import re
import shlex
from dataclasses import replace

from nutchpy.reasons import Reason, Status
from nutchpy.reports import WhyReport
from nutchpy.urls.hosts import host_of

_ADVICE: dict[str | None, str] = {
    Reason.UNAUTHORIZED: "Give the site's login in access.sites.",
    Reason.SIGN_IN_PAGE: "Give the site's login in access.sites.",
    Reason.FORBIDDEN: "Ask the site to let this crawler in, or give a login in access.sites.",
    Reason.NOT_FOUND: "Check the address, and mend any links to it.",
    Reason.SOFT_404: "Check the address, and mend any links to it.",
    Reason.ROBOTS: "Only the site can allow it. For your own, set ignore in access.sites.",
    Reason.NOINDEX: "Only the site can change that. For your own, set ignore in access.sites.",
}
# These keep out a link, but not a URL that is asked for by name.
_ONLY_OF_LINKS = (
    None,
    Reason.OUT_OF_SCOPE,
    Reason.OUTSIDE_PATH,
    Reason.TRAP,
    Reason.MAX_HOPS,
    Reason.NOFOLLOW,
    Reason.EMBEDDED,
)


def with_next_step(report: WhyReport, *, is_held: bool) -> WhyReport:
    """A step is some advice, and then perhaps a sentence with the command for its remedy."""
    is_forbidden = (report.robots or "").startswith("forbidden") and not report.exported
    advice = _ADVICE.get(Reason.ROBOTS if is_forbidden else report.reason or report.left_out, "")
    can_be_named = not (report.known or is_forbidden) and report.reason in _ONLY_OF_LINKS
    if is_held:
        step = f"To take the change as meant, run `nutchpy accept {host_of(report.url)}`."
        return replace(report, remedy="accept", next_step=step)
    if report.see:
        return replace(report, next_step="Look at the page that stands in its place.")
    if report.exported and report.status != Status.FAILED:
        step = "To search it, run `nutchpy index --to embedded`."
        return report if report.searchable else replace(report, remedy="index", next_step=step)
    if report.reason == Reason.NEEDS_JAVASCRIPT:
        step = "To get its content, run `nutchpy crawl --render`."
        return replace(report, remedy="render", next_step=step)
    if report.reason == Reason.UNSUPPORTED_TYPE:
        step = "To save it, run `nutchpy export --format files -o files`."
        return replace(report, remedy="save", next_step=step)
    if can_be_named or report.reason == Reason.LOW_YIELD:
        widens = report.reason in (Reason.OUT_OF_SCOPE, Reason.OUTSIDE_PATH)
        step = (
            "Fetching it makes it a seed, so later crawls take in its site too. " if widens else ""
        )
        step += f"To fetch it now, run `nutchpy freegen {shlex.quote(report.url)}`."
        return replace(report, remedy="fetch", next_step=step)
    if report.scope is None:
        return replace(report, next_step="Check the address.")
    if not report.known or report.scope != "in_scope" or report.reason == Reason.MAX_HOPS:
        return replace(report, next_step=advice or "Change the setting that leaves it out.")
    if report.status == Status.UNFETCHED and not (report.reason or report.postponed or advice):
        return replace(report, remedy="crawl", next_step="To go on, run `nutchpy crawl`.")
    step = f"{advice} To ask again, run `nutchpy retry {shlex.quote(only(report.url))}` and crawl."
    return replace(report, remedy="retry", next_step=step.strip())


def only(url: str) -> str:
    """The pattern for `retry` or `forget` that matches one URL, and none that begin with it."""
    return "^" + re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", url) + "$"

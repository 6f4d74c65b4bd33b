"""What a finished `crawl` or `index` leaves for a person: holds, and seeded hosts that failed."""

from functools import partial

from nutchpy.db.crawldb.status import CRAWLDB
from nutchpy.db.hostdb import HOSTDB
from nutchpy.errors import command_line
from nutchpy.reasons import TLS_FAILURES, Reason, Status, meaning
from nutchpy.storage.sql import Sql, one_of
from nutchpy.storage.versions import Snapshot

_LISTED = 10
_FEW = 5
# A URL that was put off for one of these keeps its status.
_UNREACHED = one_of(
    Reason.ROBOTS_UNAVAILABLE,
    Reason.DNS,
    Reason.REFUSED,
    Reason.UNREACHABLE,
    *TLS_FAILURES,
    Reason.TIMEOUT,
    Reason.RESET,
    Reason.BAD_RESPONSE,
    Reason.FORBIDDEN,
    Reason.RATE_LIMITED,
    Reason.UNAVAILABLE,
    Reason.SERVER_ERROR,
    Reason.CHALLENGE,
    Reason.TUNNEL_REFUSED,
)
IS_FAILING = (
    f"(reason <> '{Reason.HELD}' AND (status = '{Status.FAILED}' OR reason IN {_UNREACHED}))"
)


def needs_attention(snapshot: Snapshot) -> list[str]:
    """A message for each host, with the count, the evidence and the command to run."""
    with snapshot.sql() as sql:
        return _listed(_holds(snapshot, sql), "are held") + _listed(
            _failures(snapshot, sql), "failed"
        )


def held_hosts(crawldb: str) -> str:
    """A query for each host's held `pages`, and the commonest cause with an example."""
    return f"""
        SELECT host, sum(n)::BIGINT AS pages, arg_max(held_because, (n, held_because)) AS because,
               max(n) AS most, arg_max(url, (n, held_because)) AS example
        FROM (SELECT host, held_because, count(*) AS n, min(url) AS url
              FROM {crawldb} WHERE held_runs IS NOT NULL GROUP BY host, held_because)
        GROUP BY host"""


def _holds(snapshot: Snapshot, sql: Sql) -> list[str]:
    rows = sql.rows(f"{held_hosts(snapshot.table(CRAWLDB).scan(sql))} ORDER BY 2 DESC, host")
    command = partial(command_line, snapshot.store.root)
    return [
        f"{host}: {pages:,} pages are held, and keep their last good content: {most:,} {because} "
        f"(such as {example}). They will be asked for again. If the change is meant, run: "
        f"{command('accept', host)}"
        for host, pages, because, most, example in rows
    ]


def _failures(snapshot: Snapshot, sql: Sql) -> list[str]:
    """Hosts of the last run on which most URLs are failing, or most of those just asked began to.

    A few pages that stay broken are often all that is due, and are no reason for alarm.
    """
    began = f"make_timestamptz({snapshot.state.run_began}::BIGINT)"
    crawldb = snapshot.table(CRAWLDB).scan(sql)
    suspects = sql.temp(f"SELECT DISTINCT site(host) AS site FROM {crawldb} WHERE {IS_FAILING}")
    if not sql.count(suspects):
        return []
    rows = sql.rows(f"""
        WITH tried AS (
            SELECT site(host) AS host, url, reason, fetched_at >= {began} AS is_recent, retries,
                   {IS_FAILING} AS fails
            FROM {crawldb} WHERE first_fetched_at IS NOT NULL AND site(host) IN (FROM {suspects}))
        SELECT host, count_if(fails) AS failing, count(*), mode(reason) FILTER (fails),
               min(url) FILTER (fails)
        FROM tried SEMI JOIN (
            FROM {snapshot.table(HOSTDB).scan(sql)} WHERE scope = 'seed' AND updated_at >= {began}
        ) USING (host) GROUP BY host
        HAVING 2 * failing > count(*) OR count_if(fails AND is_recent AND retries = 1)
            >= greatest({_FEW}, count_if(is_recent) // 2 + 1)
        ORDER BY failing DESC, host""")
    command = partial(command_line, snapshot.store.root)
    return [
        f"{host}: {failing:,} of {tried:,} URLs failed, mostly because {meaning(reason)}. What it "
        f"had is kept. To see how, run: {command('check', example)}"
        for host, failing, tried, reason, example in rows
    ]


def _listed(messages: list[str], what: str) -> list[str]:
    if (more := len(messages) - _LISTED) <= 0:
        return messages
    return [*messages[:_LISTED], f"{more:,} more hosts {what}. List them with `nutchpy audit`."]

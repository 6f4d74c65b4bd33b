"""The URLs that are due, and what holds some of them back."""

from collections.abc import Iterable

from nutchpy import schedule
from nutchpy.storage.segment import Segment
from nutchpy.storage.sql import Sql
from nutchpy.storage.tables import HOSTDB
from nutchpy.storage.versions import Snapshot


def unfinished_segments(snapshot: Snapshot) -> list[Segment]:
    return [segment for segment in snapshot.segments() if not segment.state.updated]


class DueUrls:
    def __init__(
        self, snapshot: Snapshot, sql: Sql, now: float, round: schedule.Round | None = None
    ) -> None:
        self.now, self.round = now, round
        self._sql = sql
        self._is_due = schedule.is_due(snapshot.settings, now, round)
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

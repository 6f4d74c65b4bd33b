"""Checks a whole seed list on all cores, and leaves its rows in scratch files."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from nutchpy import plugins, schemas
from nutchpy.config.settings import Settings
from nutchpy.errors import UsageError, without_login
from nutchpy.progress import Step
from nutchpy.reports import Counts, add_counts
from nutchpy.runtime.processes import TaskLink
from nutchpy.runtime.runner import Runner
from nutchpy.seeds.lines import Seed, SeedParser, advice_on, is_ignored
from nutchpy.seeds.sources import Chunk
from nutchpy.storage.parquet import read_parquet, write_parquet
from nutchpy.storage.store import Store, unique_name
from nutchpy.storage.versions import SCRATCH
from nutchpy.urls.normalize import PLAIN_URL, RejectedUrlError, dropped_names

MAX_WARNINGS = 100
_SEEDS = pa.schema([*(schemas.CRAWLDB.field(name) for name in Seed._fields), ("line", pa.int64())])


@dataclass(slots=True)
class SeedResult:
    path: str
    seeds: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class SeedTask:
    store: Store
    settings: Settings
    source: str
    path: str

    def __call__(self, link: TaskLink) -> SeedResult:
        lines = read_parquet(self.store, self.path)
        result = SeedResult(f"{self.path}.{unique_name()}")
        is_plain = self._is_plain(lines["text"])
        plain, others = lines.filter(is_plain), lines.filter(pc.invert(is_plain))
        seeds = pa.concat_tables([_plain_seeds(plain), self._parse(others, result)])
        write_parquet(self.store, result.path, seeds)
        result.seeds = len(seeds)
        link.advance(Step(len(lines), result.dropped.total()))
        return result

    def _is_plain(self, texts: pa.ChunkedArray) -> pa.ChunkedArray:
        urls = self.settings.urls
        if urls.rewrites or self.settings.scope.rules or plugins.named_in(self.settings):
            return texts.is_null()
        has_dropped = f"[?&](?:{dropped_names(urls)})(?:[=&]|$)"
        return pc.and_(
            pc.and_not(
                pc.match_substring_regex(texts, PLAIN_URL),
                pc.match_substring_regex(texts, has_dropped, ignore_case=True),
            ),
            pc.less_equal(pc.binary_length(texts), urls.max_length),
        )

    def _parse(self, lines: pa.Table, result: SeedResult) -> pa.Table:
        parser = SeedParser(self.settings)
        rows = []
        for number, text in zip(lines["line"].to_pylist(), lines["text"].to_pylist(), strict=True):
            try:
                if not is_ignored(text):
                    rows.append(parser.parse(text)._asdict() | {"line": number})
            except RejectedUrlError as error:
                result.dropped[error.reason] += 1
                if len(result.warnings) < MAX_WARNINGS:
                    shown = without_login(text.strip())[:100]
                    advice = advice_on(error)
                    result.warnings.append(f"{self.source}, line {number}: {advice}: {shown}")
        return schemas.to_table(rows, _SEEDS)


def _plain_seeds(lines: pa.Table) -> pa.Table:
    authorities = pc.list_element(pc.split_pattern(lines["text"], "/", max_splits=3), 2)
    columns = {
        "url": lines["text"],
        "host": pc.list_element(pc.split_pattern(authorities, ":"), 0),
        "score": pa.repeat(1.0, len(lines)),
        "line": lines["line"],
    }
    return schemas.conformed(pa.table(columns), _SEEDS)


_FEW_LINES = 50_000


@dataclass(frozen=True, slots=True)
class CheckedSeeds:
    paths: list[str]
    count: int
    dropped: Counts
    notes: list[str]


def check_seeds(
    store: Store, settings: Settings, runner: Runner, chunks: Iterable[Chunk]
) -> CheckedSeeds:
    tasks, total = [], 0
    for source, lines in chunks:
        tasks.append(SeedTask(store, settings, source, f"{SCRATCH}/{unique_name()}"))
        write_parquet(store, tasks[-1].path, lines)
        total += len(lines)
    runner.progress.start("inject", total)
    results = runner.run(tasks, small=total < _FEW_LINES)
    dropped = add_counts(*(result.dropped for result in results))
    notes = [line for result in results for line in result.warnings][:MAX_WARNINGS]
    if (unlisted := sum(dropped.values()) - len(notes)) > 0:
        notes.append(f"{unlisted:,} more bad lines are not listed.")
    if not (count := sum(result.seeds for result in results)):
        advice = "no usable seed. Give one URL a line, such as https://example.com/"
        raise UsageError("\n".join([advice, *notes]))
    return CheckedSeeds([result.path for result in results], count, dropped, notes)

"""A whole seed list, checked on all cores and left in scratch files."""

from collections.abc import Iterable
from dataclasses import dataclass

from nutchpy.config.settings import Settings
from nutchpy.errors import UsageError
from nutchpy.reports import Counts, add_counts
from nutchpy.runner import Runner
from nutchpy.seeds.sources import Chunk
from nutchpy.seeds.task import MAX_COMPLAINTS, SeedTask
from nutchpy.storage.parquet import write_parquet
from nutchpy.storage.store import Store, unique_name
from nutchpy.storage.versions import SCRATCH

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
    notes = [line for result in results for line in result.complaints][:MAX_COMPLAINTS]
    if (unlisted := sum(dropped.values()) - len(notes)) > 0:
        notes.append(f"{unlisted:,} more bad lines are not listed.")
    if not (count := sum(result.seeds for result in results)):
        advice = "no usable seed. Give one URL a line, such as https://example.com/"
        raise UsageError("\n".join([advice, *notes]))
    return CheckedSeeds([result.path for result in results], count, dropped, notes)

"""Work on whole tables, moved to a cluster when there is one. Only the driver ever commits."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, Concatenate

import msgspec

from nutchpy.config.settings import Settings
from nutchpy.runtime.processes import TaskLink
from nutchpy.runtime.runner import Runner
from nutchpy.storage.state import State
from nutchpy.storage.store import Store
from nutchpy.storage.versions import Snapshot, Writer


class Draft(Writer):
    """A worker's copy of the driver's version. It holds no lock, and its commits are only noted."""

    has_changed = False

    def commit(self) -> None:
        self.has_changed = True

    def _spill_folder(self) -> str:
        return tempfile.gettempdir()


@dataclass(frozen=True, slots=True)
class TableTask:
    """Calls `work` with a draft, and gives its result and the state if it committed."""

    store: Store
    state: State
    settings: Settings
    work: Callable[[Draft], Any]
    leads: Callable[[], Runner] | None = None  # opens the runner for tasks that it hands out

    def __call__(self, link: TaskLink) -> tuple[Any, State | None]:
        with ExitStack() as stack:
            draft = stack.enter_context(closing(Draft(self.store, self.state, self.settings)))
            if self.leads:
                draft.executor = RunnerExecutor(stack.enter_context(closing(self.leads())))
            result = self.work(draft)
        return result, draft.state if draft.has_changed else None


class RunnerExecutor:
    """Does a snapshot's work on tables as tasks of a runner."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @property
    def workers(self) -> int:
        return self._runner.workers

    def lead[T](self, snapshot: Snapshot, work: Callable[[Snapshot], T]) -> T:
        result: T
        ((result, state),) = self._runner.run([_task(snapshot, work, self._runner.twin())])
        if state and isinstance(snapshot, Writer):
            _adopt(snapshot.state, state)
            snapshot.commit()
        return result

    def spread[T](self, snapshot: Snapshot, parts: Sequence[Callable[[Any], T]]) -> list[T]:
        if len(parts) < 2:
            return [part(snapshot) for part in parts]
        return [result for result, _ in self._runner.run([_task(snapshot, part) for part in parts])]


def delegated[S: Snapshot, **P, T](
    stage: Callable[Concatenate[S, P], T],
) -> Callable[Concatenate[S, P], T]:
    """Let a stage run on a cluster, if there is one, where one worker leads the others."""

    @wraps(stage)
    def run(snapshot: S, /, *arguments: P.args, **options: P.kwargs) -> T:
        if not snapshot.executor or isinstance(snapshot, Draft):
            return stage(snapshot, *arguments, **options)
        return snapshot.executor.lead(snapshot, partial(_call, run, arguments, options))

    return run


def _call[T](
    stage: Callable[..., T], arguments: tuple[Any, ...], options: dict[str, Any], draft: Snapshot
) -> T:
    return stage(draft, *arguments, **options)


def _task(
    snapshot: Snapshot, work: Callable[[Any], Any], leads: Callable[[], Runner] | None = None
) -> TableTask:
    return TableTask(snapshot.store, snapshot.state, snapshot.settings, work, leads)


def _adopt(ours: State, theirs: State) -> None:
    """Take over a draft's state in place, since callers hold on to it and to its segments."""
    for name in theirs.segments.keys() & ours.segments.keys():
        _copy_fields(ours.segments[name], theirs.segments[name])
        theirs.segments[name] = ours.segments[name]
    _copy_fields(ours, theirs)


def _copy_fields(target: msgspec.Struct, source: msgspec.Struct) -> None:
    for name, value in msgspec.structs.asdict(source).items():
        setattr(target, name, value)

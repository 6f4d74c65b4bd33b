"""Work on whole tables, moved to a cluster when there is one. Only the driver ever commits."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import msgspec

from nutchpy.config.settings import Settings
from nutchpy.runtime.processes import TaskLink
from nutchpy.runtime.runner import Runner
from nutchpy.storage.state import State
from nutchpy.storage.store import Store
from nutchpy.storage.versions import Snapshot, Writer

T = TypeVar("T")
S = TypeVar("S", bound=Snapshot)
P = ParamSpec("P")


class Draft(Writer):
    """A worker's copy of the driver's version. It holds no lock, and its commits are only noted."""

    has_changed = False

    def commit(self) -> None:
        self.has_changed = True

    def _spill_folder(self) -> str:
        return tempfile.gettempdir()


@dataclass(frozen=True, slots=True)
class TableTask:
    """Calls `function` with a draft, and gives its result and the state if it committed."""

    store: Store
    state: State
    settings: Settings
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    options: dict[str, Any]
    leads: Callable[[], Runner] | None = None  # if it hands out tasks of its own

    def __call__(self, link: TaskLink) -> tuple[Any, State | None]:
        with ExitStack() as stack:
            draft = stack.enter_context(closing(Draft(self.store, self.state, self.settings)))
            if self.leads:
                draft.cluster = stack.enter_context(closing(self.leads()))
            result = self.function(draft, *self.arguments, **self.options)
        return result, draft.state if draft.has_changed else None


def delegated(stage: Callable[Concatenate[S, P], T]) -> Callable[Concatenate[S, P], T]:
    """With a cluster, one worker leads the stage, and shares out its files among the others."""

    @wraps(stage)
    def run(snapshot: S, /, *arguments: P.args, **options: P.kwargs) -> T:
        if not snapshot.cluster or isinstance(snapshot, Draft):
            return stage(snapshot, *arguments, **options)
        version = (snapshot.store, snapshot.state, snapshot.settings)
        result: T
        ((result, state),) = snapshot.cluster.run(
            [TableTask(*version, run, arguments, options, snapshot.cluster.twin())]
        )
        if state and isinstance(snapshot, Writer):
            _adopt(snapshot.state, state)
            snapshot.commit()
        return result

    return run


def spread(snapshot: Snapshot, function: Callable[..., T], calls: list[tuple[Any, ...]]) -> list[T]:
    """`function(snapshot, *call)` for each call: on the cluster, if there is one and it pays."""
    if not snapshot.cluster or len(calls) < 2:
        return [function(snapshot, *call) for call in calls]
    version = (snapshot.store, snapshot.state, snapshot.settings)
    tasks = [TableTask(*version, function, call, {}) for call in calls]
    return [result for result, _ in snapshot.cluster.run(tasks)]


def _adopt(ours: State, theirs: State) -> None:
    """In place, since callers hold on to the state and to its segments."""
    for name in theirs.segments.keys() & ours.segments.keys():
        _copy_fields(ours.segments[name], theirs.segments[name])
        theirs.segments[name] = ours.segments[name]
    _copy_fields(ours, theirs)


def _copy_fields(target: msgspec.Struct, source: msgspec.Struct) -> None:
    for name, value in msgspec.structs.asdict(source).items():
        setattr(target, name, value)

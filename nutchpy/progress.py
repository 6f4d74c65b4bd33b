"""How a stage tells its caller how far it is."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Step:
    """Work done since a task's last step."""

    done: int = 0
    errors: int = 0


class Progress(Protocol):
    def start(self, stage: str, total: int | None) -> None:
        """A stage begins, with `total` URLs before it if that is known."""

    def advance(self, step: Step) -> None:
        """Called from any thread."""

    def note(self, message: str) -> None:
        """Something the user should hear now rather than in the summary."""


class NoProgress:
    def start(self, stage: str, total: int | None) -> None:
        pass

    def advance(self, step: Step) -> None:
        pass

    def note(self, message: str) -> None:
        pass

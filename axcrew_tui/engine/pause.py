"""A step that waits at the gate, and the ways in which the wait can end."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from axcrew_tui.engine.events import StepKind


@dataclass(frozen=True, slots=True)
class Pending:
    """A step that is about to run."""

    task: str
    step: str
    agent: str
    kind: StepKind
    name: str
    request: Any


@dataclass(frozen=True, slots=True)
class GoOnWith:
    request: Any


@dataclass(frozen=True, slots=True)
class UseResult:
    result: Any


@dataclass(frozen=True, slots=True)
class Refuse:
    reason: str


Decision = GoOnWith | UseResult | Refuse | None  # None: go on
Checkpoint = Callable[[Pending], Awaitable[Decision]]  # the step is paused until it returns

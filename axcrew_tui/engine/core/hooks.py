"""A step that waits at the gate, and the ways in which the wait can end."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from axcrew_tui.engine.base.errors import Failure
from axcrew_tui.engine.core.events import Phase, Purpose, ResultSource, StageMark, StepKind, StepStarted
from axcrew_tui.engine.core.state import State
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.core.tool import Tool


@dataclass(frozen=True, slots=True)
class Pending:
    """A step that is about to run, or that has run and is about to hand on its result."""

    task: str
    purpose: Purpose
    step: StepId
    agent: str
    kind: StepKind
    name: str
    request: Any
    signature: str  # of an agent step
    tool: Tool | None
    state: State
    cost: Decimal  # of the task so far
    paused: Callable[["Pending", str], AbstractContextManager[None]] = field(repr=False)  # stops the clocks
    stage: StageMark | None = None
    moment: Phase = "before"
    result: Any = None
    error: Failure | None = None
    writes: dict[str, Any] = field(default_factory=dict)  # to the state, by this step


@dataclass(frozen=True, slots=True)
class GoOnWith:
    """The decision to use another request. After the step, it runs the step again."""

    request: Any


@dataclass(frozen=True, slots=True)
class UseResult:
    """The decision to use this result in place of the step's own."""

    result: Any
    source: ResultSource = "answered"
    error: Failure | None = None
    request: Any = None  # the edited request that led to it
    writes: Callable[[], None] | None = None  # makes the step's changes to the state
    original: StepStarted | None = None  # the start that really led to it, where today's differs


@dataclass(frozen=True, slots=True)
class Refuse:
    reason: str


Decision = GoOnWith | UseResult | Refuse | None  # None: go on
Hook = Callable[[Pending], Awaitable[Decision]]  # the step waits until it returns

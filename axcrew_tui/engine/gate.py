"""The one gate that every agent, model and tool call passes."""

import asyncio
import time
import traceback
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from axcrew_tui.engine.errors import CrewError, Failure
from axcrew_tui.engine.events import StepFinished, StepKind, StepStarted
from axcrew_tui.engine.limits import TaskLimits
from axcrew_tui.engine.step import Step, current_step

Request = TypeVar("Request")
Result = TypeVar("Result")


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


class Gate:
    def __init__(self, limits: TaskLimits, checkpoints: Sequence[Checkpoint]) -> None:
        self._limits, self._checkpoints = limits, checkpoints

    async def run(
        self,
        step: Step,
        kind: StepKind,
        name: str,
        request: Request,
        perform: Callable[[Request], Awaitable[Result]],
        signature: str = "",
    ) -> Result:
        decision: Decision = None
        for checkpoint in self._checkpoints:
            decision = await checkpoint(Pending(step.task, step.id, step.agent, kind, name, request))
            if isinstance(decision, GoOnWith):
                request = decision.request
            elif decision:
                break
        if kind == "model" and not isinstance(decision, UseResult | Refuse):
            self._limits.admit_model_call()

        step.emit(StepStarted, kind, name, request, time.time(), signature)
        started, token = time.monotonic(), current_step.set(step)
        try:
            if isinstance(decision, Refuse):
                raise CrewError("refused", decision.reason)
            result = (
                cast(Result, decision.result) if isinstance(decision, UseResult) else await perform(request)
            )
        except BaseException as error:
            step.emit(StepFinished, kind, name, None, failure_of(error), time.monotonic() - started)
            raise
        finally:
            current_step.reset(token)
        step.emit(StepFinished, kind, name, result, None, time.monotonic() - started)
        return result


def failure_of(error: BaseException) -> Failure:
    if isinstance(error, CrewError):
        return error.failure
    if isinstance(error, asyncio.CancelledError | KeyboardInterrupt):
        return Failure("cancelled", "Stopped before the end.")
    return Failure(
        "internal",
        f"{type(error).__name__}: {error}",
        "This is a bug in axcrew-tui. Please report it with the output of --debug.",
        "".join(traceback.format_exception(error)),
    )

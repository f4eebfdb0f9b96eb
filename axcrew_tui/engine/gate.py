"""The one gate that every agent, model and tool call passes."""

import asyncio
import time
import traceback
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar, cast

from axcrew_tui.engine.approval import Approver
from axcrew_tui.engine.errors import CrewError, Failure
from axcrew_tui.engine.events import StepFinished, StepKind, StepStarted
from axcrew_tui.engine.limits import TaskLimits
from axcrew_tui.engine.pause import Checkpoint, Decision, GoOnWith, Pending, Refuse, UseResult
from axcrew_tui.engine.step import Step, current_step
from axcrew_tui.engine.tools.tool import Tool

Request = TypeVar("Request")
Result = TypeVar("Result")


class Gate:
    def __init__(self, limits: TaskLimits, checkpoints: Sequence[Checkpoint], approver: Approver) -> None:
        self.limits, self._checkpoints, self._approver = limits, checkpoints, approver

    async def run(
        self,
        step: Step,
        kind: StepKind,
        name: str,
        request: Request,
        perform: Callable[[Request], Awaitable[Result]],
        signature: str = "",
        approve: Tool | None = None,
    ) -> Result:
        decision: Decision = None
        for checkpoint in self._checkpoints:
            decision = await checkpoint(Pending(step.task, step.id, step.agent, kind, name, request))
            if isinstance(decision, GoOnWith):
                request = decision.request
            elif decision:
                break
        if approve and not isinstance(decision, UseResult | Refuse):
            decision = await self._approver.decide(step, approve.spec, cast(dict[str, Any], request))
            if isinstance(decision, GoOnWith):
                request = decision.request
        if kind == "model" and not isinstance(decision, UseResult | Refuse):
            self.limits.admit_model_call()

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

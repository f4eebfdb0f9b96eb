"""The one gate that every agent, model and tool call passes."""

import asyncio
import time
import traceback
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

from axcrew_tui.engine.approval import Approver, FindRepeat
from axcrew_tui.engine.errors import CrewError, Failure
from axcrew_tui.engine.events import (
    Event,
    Purpose,
    ReplyRejected,
    ResultSource,
    Settle,
    StateChanged,
    StepFinished,
    StepKind,
    StepPaused,
    StepResumed,
    StepStarted,
)
from axcrew_tui.engine.limits import TaskLimits
from axcrew_tui.engine.models.messages import ModelRequest
from axcrew_tui.engine.pause import Decision, GoOnWith, Hook, Pending, Refuse, UseResult
from axcrew_tui.engine.state import State
from axcrew_tui.engine.step import Step, current_step, lineage
from axcrew_tui.engine.tools.tool import Tool

Request = TypeVar("Request")
Result = TypeVar("Result")


class Clocks:
    """A step's time, less that during which it or a step under it was paused."""

    def __init__(self) -> None:
        self._pauses: defaultdict[str, int] = defaultdict(int)
        self._since: dict[str, float] = {}
        self._stopped: defaultdict[str, float] = defaultdict(float)

    def now(self, step: str) -> float:
        return (self._since[step] if self._pauses.get(step) else time.monotonic()) - self._stopped.get(
            step, 0
        )

    @contextmanager
    def stopped(self, step: str) -> Iterator[None]:
        for each in lineage(step):
            self._since[each] = self._since[each] if self._pauses[each] else time.monotonic()
            self._pauses[each] += 1
        try:
            yield
        finally:
            for each in lineage(step):
                self._pauses[each] -= 1
                self._stopped[each] += 0 if self._pauses[each] else time.monotonic() - self._since[each]


class Gate:
    """For one task. Its hooks see each step before it runs and after."""

    def __init__(
        self,
        limits: TaskLimits,
        hooks: Sequence[Hook],
        approver: Approver,
        purpose: Purpose,
        state: State,
        settle: Settle,
        find_repeat: FindRepeat | None = None,
    ) -> None:
        self._settle, self._find_repeat = settle, find_repeat
        self.edits: dict[str, Any] = {}  # by step, the arguments or inputs that the user put in
        self.limits, self.clocks = limits, Clocks()
        self._hooks, self._approver, self._purpose, self._state = hooks, approver, purpose, state
        writes: defaultdict[str, dict[str, Any]] = defaultdict(dict)

        def observe(event: Event) -> None:  # no method: a connection may keep a listener, and so the state
            if type(event) is StateChanged and hooks:
                writes[event.step][event.key] = event.value

        self._writes, self.observe = writes, observe

    async def run(
        self,
        step: Step,
        kind: StepKind,
        name: str,
        request: Request,
        perform: Callable[[Request], Awaitable[Result]],
        signature: str = "",
        tool: Tool | None = None,
        *,
        is_stage: bool = False,
    ) -> Result:
        pending = Pending(
            task=step.task,
            purpose=self._purpose,
            step=step.id,
            agent=step.agent,
            kind=kind,
            name=name,
            request=request,
            signature=signature,
            tool=tool,
            state=self._state,
            cost=self.limits.spent,
            paused=partial(self._paused, step),
        )
        decision = await self._ask(pending) if self._hooks else None
        while True:
            decision, pending, is_edited = await self._admit(pending, decision)
            step.emit(StepStarted, kind, pending.name, pending.request, time.time(), signature, is_edited)
            if is_edited and kind != "model":
                self.edits[step.id] = pending.request
            started, token = self.clocks.now(step.id), current_step.set(step)
            source: ResultSource = "ran"
            result, error, again = None, None, None
            try:
                if decision is None:
                    if kind != "agent":
                        await self._settle()
                    try:
                        result = await perform(pending.request)
                    except CrewError as failed:
                        error = failed
                    if self._hooks:
                        writes = self._writes.pop(step.id, {}) | (
                            cast(dict[str, Any], result or {}) if is_stage else {}
                        )
                        failure = error.failure if error else None
                        after = replace(
                            pending,
                            moment="after",
                            result=result,
                            error=failure,
                            writes=writes,
                            cost=self.limits.spent,
                        )
                        current_step.set(None)  # what is changed during a pause is the user's doing
                        decision = await self._ask(after)
                        again = decision if isinstance(decision, GoOnWith) else None
                if isinstance(decision, UseResult):
                    if decision.writes:
                        decision.writes()
                    result, source = decision.result, decision.source
                    error = CrewError.of(decision.error) if decision.error else None
                elif isinstance(decision, Refuse):
                    result, error, source = None, CrewError("refused", decision.reason), "answered"
            except BaseException as stop:
                step.emit(
                    StepFinished,
                    kind,
                    pending.name,
                    None,
                    failure_of(stop),
                    self.clocks.now(step.id) - started,
                )
                raise
            finally:
                current_step.reset(token)
            failure = error.failure if error else None
            step.emit(
                StepFinished, kind, pending.name, result, failure, self.clocks.now(step.id) - started, source
            )
            if again is None:
                if error:
                    raise error
                return cast(Result, result)
            if kind == "model":
                step.emit(ReplyRejected, "You asked for another try.")

    @contextmanager
    def _paused(self, step: Step, pending: Pending, reason: str) -> Iterator[None]:
        step.emit(StepPaused, pending.name, reason, pending.moment)
        try:
            with self.clocks.stopped(step.id):
                yield
        finally:
            step.emit(StepResumed)

    async def _ask(self, pending: Pending) -> Decision:
        """A request that one hook changes before the step is still shown to the next."""
        changed = None
        for hook in self._hooks:
            decision = await hook(pending)
            if isinstance(decision, GoOnWith) and pending.moment == "before":
                changed, pending = decision, replace(pending, request=decision.request)
            elif decision:
                return decision
        return changed

    async def _admit(self, pending: Pending, decision: Decision) -> tuple[Decision, Pending, bool]:
        """Approval and limits, for a step that will really run. Also gives its final request."""
        edited = decision.request if isinstance(decision, GoOnWith | UseResult) else None
        if edited is not None:
            other_model = edited.model if isinstance(edited, ModelRequest) else ""
            pending = replace(pending, request=edited, name=other_model or pending.name)
        if isinstance(decision, UseResult | Refuse):
            return decision, pending, edited is not None
        if pending.kind == "model":
            self.limits.admit_model_call()
        tool = pending.tool
        if tool is None or tool.handoff or not isinstance(pending.request, dict):
            return None, pending, edited is not None
        repeat = self._find_repeat(pending) if self._find_repeat and not tool.spec.is_read_only else None
        if repeat or tool.needs_approval:
            decision = await self._approver.decide(pending, tool.spec, repeat)
            if isinstance(decision, GoOnWith):
                return None, replace(pending, request=decision.request), True
            return decision, pending, edited is not None
        return None, pending, edited is not None


def failure_of(error: BaseException) -> Failure:
    if isinstance(error, CrewError):
        return error.failure
    if isinstance(error, asyncio.CancelledError | KeyboardInterrupt):
        return Failure("cancelled", "Stopped before the end.")
    hint = "This is a bug in axcrew-tui. Please report it with the output of --debug."
    if isinstance(error, OSError):
        hint = "Check that the disk has room and can be written. If so, report this with --debug."
    return Failure(
        "internal", f"{type(error).__name__}: {error}", hint, "".join(traceback.format_exception(error))
    )

"""The one gate that every step passes: a group of stages, and a call of an agent, a model or a tool."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from axcrew_tui.engine.base.errors import CrewError, failure_of
from axcrew_tui.engine.core.clocks import Clocks
from axcrew_tui.engine.core.events import (
    OF_DATA,
    Event,
    Purpose,
    ReplyRejected,
    ResultSource,
    Settle,
    StateChanged,
    StepFinished,
    StepKind,
    StepStarted,
)
from axcrew_tui.engine.core.hooks import Decision, GoOnWith, Hook, Pending, Refuse, UseResult
from axcrew_tui.engine.core.messages import ModelRequest
from axcrew_tui.engine.core.state import State
from axcrew_tui.engine.core.step import Step, current_step
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.core.tool import Tool
from axcrew_tui.engine.models.limits import TaskLimits
from axcrew_tui.engine.run.approval import FindRepeat, seek_approval
from axcrew_tui.engine.run.tool_calls import EndedLate

Request = TypeVar("Request")
Result = TypeVar("Result")


@dataclass(slots=True)
class _Outcome:
    result: Any = None
    error: CrewError | None = None
    source: ResultSource = "ran"
    has_ended: bool = False  # the step itself, though a hook may still hold its result
    again: GoOnWith | None = None


class Gate:
    """The gate of one task. Its hooks see each step before it runs and after."""

    def __init__(
        self,
        limits: TaskLimits,
        hooks: Sequence[Hook],
        purpose: Purpose,
        state: State,
        settle: Settle,
        find_repeat: FindRepeat | None = None,
    ) -> None:
        self._settle, self._find_repeat = settle, find_repeat
        self.edits: dict[str, Any] = {}  # by step, the arguments or inputs that the user put in
        self.effects: dict[StepId, tuple[Pending, StepFinished]] = {}  # the ended calls that may have any
        self.root = cast(asyncio.Task[Any], asyncio.current_task())  # whoever stops the task cancels this
        self.limits, self.clocks = limits, Clocks()
        self._hooks, self._purpose, self._state = hooks, purpose, state
        writes: defaultdict[str, dict[str, Any]] = defaultdict(dict)

        def observe(event: Event) -> None:  # no method: a connection may keep a listener, and so the state
            if type(event) is StateChanged:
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
            paused=lambda at, reason: step.paused(at.name, reason, at.moment),
            stage=step.stage,
        )
        decision = await self._ask(pending) if self._hooks else None
        while True:
            decision, pending, is_edited = await self._admit(step, pending, decision)
            async with self._state.lock.hold() if tool and tool.takes_state else nullcontext():
                outcome = await self._run_once(step, pending, decision, perform, is_edited)
            if outcome.again is None:
                if outcome.error:
                    raise outcome.error
                return cast(Result, outcome.result)
            decision = outcome.again
            if kind == "model":
                step.emit(ReplyRejected, "You asked for another try.")

    async def _run_once(
        self,
        step: Step,
        pending: Pending,
        decision: Decision,
        perform: Callable[[Any], Awaitable[Any]],
        is_edited: bool,
    ) -> _Outcome:
        """From the step's first event to its last. With a decision, the step itself does not run."""
        shown = decision.original if isinstance(decision, UseResult) and decision.original else pending
        start = (pending.kind, shown.name, shown.request, time.time(), shown.signature, is_edited, step.stage)
        step.emit(StepStarted, *start)
        if is_edited and pending.kind != "model":
            self.edits[step.id] = pending.request
        started, token, outcome = self.clocks.now(step.id), current_step.set(step), _Outcome()
        failure = None
        try:
            if decision is None:
                await self._perform(step, pending, perform, outcome)
                if self._hooks:
                    decision = await self._ask_after(step, pending, outcome)
            _apply(decision, outcome)
            return outcome
        except BaseException as stop:
            if not (outcome.has_ended and pending.kind == "tool"):  # what a tool has done stays done
                outcome, failure = _Outcome(), failure_of(stop)
            raise
        finally:
            current_step.reset(token)
            seconds = self.clocks.now(step.id) - started
            error = outcome.error.failure if outcome.error else failure
            end = (pending.kind, shown.name, outcome.result, error, seconds, outcome.source)
            step.emit(StepFinished, *end)
            if pending.tool and pending.tool.may_have_effects and not isinstance(decision, Refuse):
                self.effects[step.id] = pending, StepFinished(step.task, step.id, step.agent, *end)

    async def _perform(
        self, step: Step, pending: Pending, perform: Callable[[Any], Awaitable[Any]], outcome: _Outcome
    ) -> None:
        has_effects = pending.tool and pending.tool.may_have_effects
        if has_effects or (pending.kind in ("model", "tool") and self._purpose not in OF_DATA):
            if step.item:  # so that the items which start together share one commit
                await asyncio.sleep(0)
            await self._settle()
        is_stopping = False
        try:
            try:
                outcome.result = await perform(pending.request)
            except EndedLate as late:
                is_stopping = True
                outcome.result = late.call.result()
        except CrewError as failed:
            outcome.error = failed
        finally:
            if pending.tool and (pending.tool.takes_state or self._state.was_used_by(step)):
                self._state.announce_changes(step)
        outcome.has_ended = True
        if is_stopping:
            raise asyncio.CancelledError

    async def _ask_after(self, step: Step, pending: Pending, outcome: _Outcome) -> Decision:
        writes = self._writes.pop(pending.step, {})
        is_published = step.stage and step.stage.form in ("call", "forEach") and not step.item
        if is_published and isinstance(outcome.result, dict):  # a stage's outputs go into the state
            writes |= outcome.result
        current_step.set(None)  # what is changed during a pause is the user's doing
        after = replace(
            pending,
            moment="after",
            result=outcome.result,
            error=outcome.error.failure if outcome.error else None,
            writes=writes,
            cost=self.limits.spent,
        )
        return await self._ask(after)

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

    async def _admit(
        self, step: Step, pending: Pending, decision: Decision
    ) -> tuple[Decision, Pending, bool]:
        """Approval and limits, for a step that will really run. Also gives its final request."""
        edited = decision.request if isinstance(decision, GoOnWith | UseResult) else None
        if edited is not None:
            other_model = edited.model if isinstance(edited, ModelRequest) else ""
            pending = replace(pending, request=edited, name=other_model or pending.name)
        if isinstance(decision, UseResult | Refuse):
            return decision, pending, edited is not None
        if pending.kind == "model":
            self.limits.admit_model_call(step.item)
        tool = pending.tool
        if tool is None or tool.handoff or not isinstance(pending.request, dict):
            return None, pending, edited is not None
        repeat = self._find_repeat(pending) if self._find_repeat and tool.may_have_effects else None
        if repeat or tool.needs_approval:
            decision = await seek_approval(step, pending, tool, repeat)
            if isinstance(decision, GoOnWith):
                return None, replace(pending, request=decision.request), True
            return decision, pending, edited is not None
        return None, pending, edited is not None


def _apply(decision: Decision, outcome: _Outcome) -> None:
    if isinstance(decision, UseResult):
        if decision.writes:
            decision.writes()
        outcome.result, outcome.source = decision.result, decision.source
        outcome.error = CrewError.of(decision.error) if decision.error else None
    elif isinstance(decision, Refuse):
        outcome.result, outcome.source = None, "answered"
        outcome.error = CrewError("refused", decision.reason)
    else:
        outcome.again = decision

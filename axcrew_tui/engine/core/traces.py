"""What each agent did in a task, from its events: all that a teacher needs to know."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from axcrew_tui.engine.core import events
from axcrew_tui.engine.core.messages import Message
from axcrew_tui.engine.core.step_id import ROOT, StepId
from axcrew_tui.engine.core.tree import StepNode, StepTree

MOST_TASKS = 10_000  # the oldest are forgotten, so that a long-running program stays flat
_LONGEST_TEXT = 1500
_MOST_ITEMS = 30
_TELLING = {events.StepStarted, events.StepFinished, events.HandedOff, events.TaskFinished}


@dataclass(slots=True)
class AgentCall:
    """What one agent was given, did and answered."""

    step: StepId
    agent: str
    inputs: dict[str, Any]
    calls: list[dict[str, Any]] = field(default_factory=list)  # of tools and sub-agents, shortened
    outputs: dict[str, Any] | None = None
    error: str = ""
    handed_to: str = ""
    earlier: list[str] | None = None  # the end of the conversation before this call
    caller: StepId = ROOT  # the call of which it is a sub-agent
    side_by_side: tuple[StepId, ...] = ()  # the groups around it whose children run at once

    @property
    def is_top(self) -> bool:
        """Whether it is a stage or has the conversation, and is no sub-agent."""
        return not self.caller

    def follows(self, other: "AgentCall") -> bool:
        """Whether the other is in an earlier stage or round, and not in a branch or an item beside it."""
        common = next(each for each in self.step.lineage() if other.step.is_at_or_under(each))
        return other.step.path < self.step.path and common not in self.side_by_side

    def read_history(self, messages: Sequence[Message]) -> None:
        """From its first request. An agent that was handed the conversation has its message only there."""
        recent = messages[-50:]
        last_asked = max((at for at, each in enumerate(recent) if each.role == "user"), default=0)
        said = [each for each in recent[:last_asked] if each.role != "tool" and each.content]
        self.earlier = [cut(f"{each.role}: {each.content}", 200) for each in said[-2:]]
        if not self.inputs:
            asked = (each.content for each in reversed(messages) if each.role == "user")
            self.inputs = {"message": next(asked, "")}

    def with_context(self) -> "AgentCall":
        """A follow-up makes no sense without what it follows."""
        return replace(self, inputs={"earlierMessages": self.earlier} | self.inputs) if self.earlier else self


class Trace:
    """The agents' calls in one task. While it runs they are read from its tree, which is then let go."""

    def __init__(
        self,
        started: events.TaskStarted,
        calls: list[AgentCall] | None = None,
        finished: events.TaskFinished | None = None,
    ) -> None:
        self.started, self.finished = started, finished
        self._source = StepTree() if calls is None else calls

    def observe(self, event: events.Event) -> None:
        if type(event) is events.TaskFinished:
            self.finished, self._source = event, self.calls
        elif isinstance(self._source, StepTree):
            self._source.observe(event)

    @property
    def calls(self) -> list[AgentCall]:
        return agent_calls(self._source) if isinstance(self._source, StepTree) else self._source

    @property
    def answer(self) -> AgentCall | None:
        """The call that gave the task's answer, or that failed to."""
        top = [call for call in self.calls if call.is_top]
        ending = self.finished.error if self.finished else None
        failed = [call for call in top if ending and call.error and ending.message.endswith(call.error)]
        return max(reversed(failed or top), key=lambda call: call.step.path, default=None)

    def at(self, step: str) -> AgentCall | None:
        """The latest, where the step ran again."""
        return next((call for call in reversed(self.calls) if call.step == step), None)

    def behind(self, answer: AgentCall) -> list[AgentCall]:
        """The calls that led to this answer: its own sub-agents, and at the top all that came before."""
        calls, last = self.calls, self.answer
        if self.started.is_attached:  # one run may give many answers, and each ends what led to it
            own = [call for call in calls if call.is_top and call.agent == answer.agent and call.outputs]
            if before := next((call for call in reversed(own) if answer.follows(call)), None):
                calls = [call for call in calls if call.step.path[0] > before.step.path[0]]
        if last and last.step == answer.step:  # the task's answer may be that of several, side by side
            return calls
        return [
            call
            for call in calls
            if call.step.is_at_or_under(answer.step) or (answer.is_top and answer.follows(call))
        ]


class Traces:
    """The latest tasks of a program, for feedback that comes later."""

    def __init__(self, purposes: tuple[str, ...] = ("message", "again")) -> None:
        self._purposes = purposes
        self.by_task: dict[str, Trace] = {}

    def observe(self, event: events.Event) -> None:
        if type(event) in _TELLING:
            if trace := self.by_task.get(event.task):
                trace.observe(event)
        elif type(event) is events.TaskStarted and event.purpose in self._purposes:
            self.by_task[event.task] = Trace(event)
            if len(self.by_task) > MOST_TASKS:
                del self.by_task[next(iter(self.by_task))]

    def forget_older_than(self, seconds: float) -> None:
        cutoff = time.time() - seconds
        self.by_task = {k: t for k, t in self.by_task.items() if not t.finished or t.started.at > cutoff}


def agent_calls(
    tree: StepTree, request_of: Callable[[StepNode], Any] = lambda step: step.started.request
) -> list[AgentCall]:
    """In the order that they started."""
    calls: list[AgentCall] = []
    by_step: dict[str, AgentCall] = {}
    # By the step above and the agent, those of the last to hand off to it.
    handed_inputs: dict[tuple[str, str], dict[str, Any]] = {}
    for step in tree.runs:
        started, end, caller = step.started, step.finished, by_step.get(step.caller)
        if started.kind == "model":
            if caller and caller.earlier is None:
                caller.read_history(request_of(step).messages)
            continue
        if started.kind == "agent":
            inputs = started.request or handed_inputs.get((step.id.parent, started.agent), {})
            outputs, error = (end.result, end.error.message if end.error else "") if end else (None, "")
            by_step[step.id] = AgentCall(step.id, started.agent, inputs, [], outputs, error)
            by_step[step.id].caller, by_step[step.id].side_by_side = step.caller, tree.side_by_side(step.id)
            calls.append(by_step[step.id])
        if caller and not (caller.handed_to and started.kind == "agent"):
            caller.calls.append(_summary(step))
        if caller and (handoff := step.last_note(events.HandedOff)):
            caller.handed_to, caller.outputs = handoff.target, None
            for above in (caller.step, caller.step.parent):  # a sub-agent's successor runs under it
                handed_inputs[above, handoff.target] = caller.inputs
    return calls


def _summary(step: StepNode) -> dict[str, Any]:
    summary = {"tool": step.started.name, "arguments": shortened(step.started.request)}
    if end := step.finished:
        summary["error" if end.error else "result"] = shortened(
            end.error.message if end.error else end.result
        )
    return summary


def cut(text: str, longest: int) -> str:
    return f"{text[:longest]}…" if len(text) > longest else text


def shortened(value: Any, depth: int = 4) -> Any:
    """Enough of a value for a teacher to judge by, without attachments' bytes."""
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return f"{cut(value, _LONGEST_TEXT)} ({len(value):,} characters)"
    if isinstance(value, dict | list) and not depth:
        return "…"
    if isinstance(value, dict):
        if "mimeType" in value and "data" in value:
            return f"[{value['mimeType']}]"
        return {key: shortened(inner, depth - 1) for key, inner in list(value.items())[:_MOST_ITEMS]}
    if isinstance(value, list):
        more = ["…"] if len(value) > _MOST_ITEMS else []
        return [shortened(inner, depth - 1) for inner in value[:_MOST_ITEMS]] + more
    return value

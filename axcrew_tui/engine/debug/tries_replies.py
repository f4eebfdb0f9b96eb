"""One try's reply as it streams in, what it amounts to, and which replies are equal."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from axcrew_tui.engine.base.errors import CrewError, Failure
from axcrew_tui.engine.core import events
from axcrew_tui.engine.core.messages import Message, ModelRequest
from axcrew_tui.engine.core.tool import Tool
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.run.repairs import Repairs
from axcrew_tui.engine.signature import FieldError, parse_signature


@dataclass(eq=False)
class Try:
    """One call of the model. It ends with a `reply` or a `failure`."""

    request: ModelRequest = field(repr=False)
    has_started: bool = False
    task: str = ""  # with `step`, where it is in the history
    step: str = ""
    reply: Message | None = None
    failure: Failure | None = None
    outputs: dict[str, Any] | None = None  # where the reply is an answer that fits the signature
    fault: str = ""  # why the agent could not use the reply
    is_declined: bool = False
    note: str = ""  # the latest retry or warning
    seconds: float = 0.0
    cost: Cost = field(default_factory=Cost)
    streamed: dict[str, list[str]] = field(default_factory=dict)  # by output; plain text is under ""
    is_thinking: bool = False
    key: str = ""  # the same for tries that ended alike

    @classmethod
    def recorded(cls, step: StepNode, request: ModelRequest, put_back: Callable[[Any], Any]) -> Self:
        own = cls(request, has_started=True, cost=step.run_totals.cost or Cost())
        own.task, own.step = step.started.task, step.id
        if step.finished:
            own.observe(put_back(step.finished))
        own.fail(Failure("cancelled", "It had not ended."))
        return own

    @property
    def has_ended(self) -> bool:
        return bool(self.reply or self.failure)

    @property
    def is_plain(self) -> bool:
        return parse_signature(self.request.signature).is_plain

    def observe(self, event: events.Event) -> None:
        match event:
            case events.OutputDelta():
                self.streamed.setdefault(event.field, []).append(event.text)
            case events.ThinkingDelta():
                self.is_thinking = True
            case events.StepStarted():
                self.has_started, self.task, self.step = True, event.task, event.step
            case events.ModelCharged():
                self.cost += event.cost
            case events.ModelRetried():
                self.streamed, self.note = {}, f"Attempt {event.attempt} failed: {event.error.message}"
            case events.Warned():
                self.note = event.message
            case events.StepFinished():
                self.seconds = event.seconds
                if event.error:
                    self.fail(event.error)
                else:
                    self._take(event.result)

    def fail(self, failure: Failure) -> None:
        """Unless it has ended."""
        if not self.has_ended:
            self.failure, self.key = failure, f"failed {failure.kind}"

    def _take(self, reply: Message) -> None:
        """Reads it as its agent would. Words around calls, and the layout of JSON, set no reply apart."""
        self.reply, self.streamed = reply, {}
        tools = {spec.name: Tool(spec) for spec in self.request.tools}
        try:
            self.outputs = Repairs("", parse_signature(self.request.signature), []).read(reply, tools)
        except FieldError as error:
            self.fault = str(error)
        except CrewError:
            self.is_declined = True
        for call in reply.tool_calls:
            tool = tools.get(call.name)
            fault = tool.spec.faults_in(call.arguments) if tool else f"There is no tool {call.name}."
            self.fault = self.fault or fault
        calls = [(call.name, call.arguments) for call in reply.tool_calls]
        self.key = json.dumps(calls or self.outputs or reply.text.strip(), sort_keys=True, default=str)


def grouped(tries: Iterable[Try]) -> list[list[Try]]:
    """Equal replies together, the most frequent first. Then come failures, and each try that is under way."""
    groups: defaultdict[object, list[Try]] = defaultdict(list)
    for each in tries:
        groups[each.key or (each if each.has_started else None)].append(each)
    return sorted(groups.values(), key=_rank)


def _rank(group: list[Try]) -> tuple[bool, bool, bool, int]:
    first = group[0]
    return not first.has_ended, first.reply is None, not first.has_started, -len(group)

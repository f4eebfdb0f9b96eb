"""What a task gives back, as it streams and at its end."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import takewhile
from operator import eq
from typing import Any

from axcrew_tui.api.callbacks import Callback
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.core.events import (
    Event,
    ModelRetried,
    OutputDelta,
    ReplyRejected,
    StepStarted,
    TaskFinished,
)
from axcrew_tui.engine.signature import parse_signature


class Result(dict[str, Any]):
    """The outputs by name, with the task's id and the agent that gave them."""

    def __init__(self, end: TaskFinished) -> None:
        if error := end.error:
            raised = CrewError.of(error)
            raised.task_id = end.task
            raise raised
        super().__init__(end.outputs)
        self.task_id, self.agent = end.task, end.agent


class Chunk(str):
    """A piece of an answer's text. `field` is empty for a plain answer."""

    agent: str
    field: str


@dataclass(frozen=True)
class Update:
    """A piece of an answer: by output, more of its text or all of another value."""

    delta: dict[str, Any]
    agent: str
    version: int  # where it rises, the pieces so far are void: there was a retry, or they led to a tool call
    result: Result | None = None  # on the last


class _Speakers:
    """The agents whose text is streamed to the caller: no sub-agents, and none that run side by side."""

    def __init__(self) -> None:
        self._in_order = {""}  # the task, and the groups of stages that run one thing at a time
        self._agents: set[str] = set()

    def is_heard(self, event: Event) -> bool:
        """Whether the event is of one of their steps."""
        above = event.step.parent
        if type(event) is StepStarted and above in self._in_order:
            if event.kind == "agent":
                self._agents.add(event.step)
            elif event.kind == "group" and not event.is_side_by_side:
                self._in_order.add(event.step)
        return above in self._agents


class Updates:
    """A task's events as pieces of its answer."""

    def __init__(self, crew: CrewDefinition) -> None:
        self._crew, self._version, self._speakers = crew, 0, _Speakers()
        self._streamed: defaultdict[str, list[str]] = defaultdict(list)

    def of(self, event: Event) -> Update | None:
        if not self._speakers.is_heard(event):
            return None
        if isinstance(event, ModelRetried | StepStarted):
            self._start_over()
        elif type(event) is OutputDelta:
            outputs = parse_signature(self._crew.agents[event.agent].signature).outputs
            field = next(each for each in outputs if event.field in ("", each.name))
            if field.type in ("string", "code") and not field.array:
                self._streamed[field.name].append(event.text)
                return Update({field.name: event.text}, event.agent, self._version)
        return None

    def last(self, result: Result) -> Update:
        if any(
            "".join(pieces).strip() != str(result.get(key)).strip() for key, pieces in self._streamed.items()
        ):
            self._start_over()
        rest = {key: value for key, value in result.items() if key not in self._streamed}
        return Update(rest, result.agent, self._version, result)

    def _start_over(self) -> None:
        if self._streamed:
            self._version += 1
            self._streamed.clear()


class AnswerStream:
    """A listener that passes on the text of the agents that answer the caller. Text cannot be taken
    back, so a second attempt adds only what is new: from where it differs, on a new line."""

    def __init__(self, callback: Callback[Chunk]) -> None:
        self._callback, self._speakers = callback, _Speakers()
        self._sent: dict[str, list[str]] = {}  # by field
        self._to_skip: dict[str, str] = {}
        self._is_repair = False

    def __call__(self, event: Event) -> None:
        if not self._speakers.is_heard(event):
            return
        if type(event) is OutputDelta:
            self._pass_on(event)
        elif isinstance(event, ModelRetried | ReplyRejected):
            self._to_skip = {field: "".join(pieces) for field, pieces in self._sent.items()}
            self._sent, self._is_repair = {}, isinstance(event, ReplyRejected)
        elif isinstance(event, StepStarted) and event.kind == "model":
            self._sent, self._to_skip = {}, self._to_skip if self._is_repair else {}
            self._is_repair = False

    def _pass_on(self, event: OutputDelta) -> None:
        text = event.text
        self._sent.setdefault(event.field, []).append(text)
        if expected := self._to_skip.pop(event.field, ""):
            same = sum(takewhile(bool, map(eq, expected, text)))
            if same == len(text):
                self._to_skip[event.field] = expected[same:]
                return
            text = text[same:] if same == len(expected) else "\n" + text[same:]
        chunk = Chunk(text)
        chunk.agent, chunk.field = event.agent, event.field
        self._callback(chunk)

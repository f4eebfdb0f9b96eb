"""The way that a value took through a task."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from axcrew_tui.engine.core.messages import Message
from axcrew_tui.engine.core.step_id import ROOT, StepId
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.debug.origins.matching import Match
from axcrew_tui.engine.debug.origins.tokens import Path

Source = Literal[
    "tool",  # a tool's result or error
    "write",  # a function's write to the state
    "message",  # the user's message
    "input",  # an input of the task, or what a program's own code passed
    "user",  # an edit, or an answer to a question
    "state",  # the state as it was when the task began
    "system",  # the system prompt, or the description of a tool
    "playbook",
    "earlier",  # an earlier task of the conversation
    "stage",  # a stage's `args` or expression in the crew file
    "model",  # the model's own: nothing in its request held it
    "unknown",  # the record does not say
]
Part = Literal["request", "result", "state"]


class Place(NamedTuple):
    """Where a value stands. By default that is the task's answer, and ROOT's request is the task's own.

    For the state, the path starts with the key, and the state is that after the step, or at the end.
    """

    step: StepId = ROOT
    part: Part = "result"
    path: Path = ()


class Hop(NamedTuple):
    """One place on the way. In a state's hop, the step is the writer; ROOT is the user or the start."""

    step: StepId
    part: Part
    match: Match | None  # None where a step passed it on in a form that can't be matched
    also: tuple[StepId, ...] = ()  # of a model's reply: other tools whose results gave it the same value


class Link(NamedTuple):
    """The next place back, or at the end of the way also the source."""

    hop: Hop | None
    source: Source | None = None
    also: tuple[StepId, ...] = ()
    moment: int = 0  # of a state's hop: its write's index among the events

    @property
    def is_exact(self) -> bool:
        return bool(self.hop and self.hop.match and self.hop.match.is_exact)


@dataclass(frozen=True, slots=True)
class Origin:
    """A value's hops, from where it was picked back to where it first appeared."""

    text: str
    source: Source
    hops: tuple[Hop, ...]

    @property
    def step(self) -> StepId:
        """The step that first had it; ROOT for the message, an input or the state at the start."""
        return self.hops[-1].step


def result_of(step: StepNode) -> Any:
    """What a step gave, as plain data. A reply's calls stand under their names."""
    end = step.finished
    if end is None:
        return None
    if end.error:
        return end.error.message
    return said_in(end.result) if type(end.result) is Message else end.result


def said_in(message: Message) -> Any:
    if not message.tool_calls:
        return message.text
    return [*({call.name: call.arguments} for call in message.tool_calls), message.text]


def exact_first(links: Iterable[Link]) -> Link | None:
    first = None
    for link in links:
        if link.is_exact:
            return link
        first = first or link
    return first

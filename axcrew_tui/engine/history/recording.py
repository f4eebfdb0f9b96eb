"""One recorded task: all that is needed to show it, fork it or replay it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.events import Event, StateChanged, StepFinished, TaskFinished, TaskStarted
from axcrew_tui.engine.core.messages import ModelRequest
from axcrew_tui.engine.core.rating import Rating
from axcrew_tui.engine.core.traces import Trace, agent_calls
from axcrew_tui.engine.core.tree import StepNode, StepTree
from axcrew_tui.engine.history.checkpoint import Checkpoint
from axcrew_tui.engine.history.redactions import Restorer
from axcrew_tui.engine.history.source import TaskSource

Status = Literal["running", "done", "failed", "cancelled", "interrupted"]


@dataclass(frozen=True)
class Recording:
    """A task's events, with the conversation as it stood before them."""

    crew: str  # the path of its file; empty for a crew that was built in Python
    crew_name: str
    status: Status
    before: Checkpoint
    events: Sequence[Event]  # a model step's request may be None here, as each is as long as its history
    load_request: Callable[[str], ModelRequest]
    # What the conversation's state held before, which its history may still show.
    earlier_states: Callable[[], Iterable[dict[str, Any]]] = field(default=list, compare=False)
    load_head: Callable[[str], ModelRequest | None] = field(default=lambda _: None, compare=False)
    ratings: tuple[Rating, ...] = ()  # oldest first

    @property
    def started(self) -> TaskStarted:
        first = self.events[0]
        assert isinstance(first, TaskStarted)
        return first

    @property
    def id(self) -> str:
        return self.started.task

    @property
    def finished(self) -> TaskFinished | None:
        return next((event for event in reversed(self.events) if isinstance(event, TaskFinished)), None)

    @cached_property
    def steps(self) -> StepTree:
        return StepTree(self.events)

    def with_secrets(self, source: TaskSource) -> "Recording":
        """To run it again: with the values that the source's variables have for its stand-ins."""
        if not self.before.redactions.are_present:
            return self
        put_back, load = Restorer(self.before.redactions, source).put_back, self.load_request
        return replace(
            self,
            before=put_back(self.before),
            events=list(map(put_back, self.events)),
            load_request=lambda step: put_back(load(step)),
            load_head=lambda step: put_back(self.load_head(step)),
        )

    def trace(self) -> Trace:
        return Trace(self.started, agent_calls(self.steps, self.request_of), self.finished)

    def require_crew_file(self) -> str:
        if not self.crew:
            self.started.require_repeatable()
            message = f"Task {self.id} belongs to a crew that was built in Python, with no file."
            raise CrewError("input", message)
        return self.crew

    def events_through(self, step: str) -> int | None:
        """How many events there are up to that step's last end. None where it has not ended."""
        ends = (
            count
            for count, event in enumerate(self.events, 1)
            if event.step == step and type(event) is StepFinished
        )
        return max(ends, default=None)

    def request_of(self, step: StepNode) -> Any:
        request = step.started.request
        return self.load_request(step.id) if request is None and step.kind == "model" else request

    def head_of(self, step: StepNode) -> ModelRequest:
        """A model step's request, for one who needs none of its messages, which are slow to load."""
        return step.started.request or self.load_head(step.id) or self.load_request(step.id)

    def state_after(self, count: int | None = None) -> dict[str, Any]:
        """After this many events; by default, at the end."""
        state = dict(self.before.state)
        for event in self.events[:count]:
            if type(event) is StateChanged:
                event.apply_to(state)
        return state

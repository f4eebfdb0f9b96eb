"""The tasks of a conversation as the trace shows them."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.core import events
from axcrew_tui.engine.core.step_id import ROOT, StepId
from axcrew_tui.engine.core.tree import FLEETING, StepTree
from axcrew_tui.engine.history.checkpoint import Checkpoint
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.store import Store
from axcrew_tui.text.stages import form_of
from axcrew_tui.ui.state.readers import Readers

T = TypeVar("T")
_NOT_KEPT = (*FLEETING, events.ToolProgressed)


def answering_step(steps: StepTree) -> StepId:
    """The last of a task's own steps that ran."""
    return next((step.id for step in reversed(steps.top) if form_of(step.started) != "skipped"), ROOT)


class TaskLog:
    """The events of one task, and its tree of steps."""

    def __init__(self, started: events.TaskStarted, state: dict[str, Any] | None) -> None:
        """`state` is that at its start, and None for a task that was not seen live."""
        self.started, self._state = started, state
        self.finished: events.TaskFinished | None = None
        self.events: list[events.Event] = []
        self.stored: Recording | None = None
        self.groups_done: Counter[str] = Counter()  # by the step that holds them, such as a forEach
        self._steps: StepTree | None = None
        self._readers: Readers | None = None  # kept once it has ended

    @property
    def steps(self) -> StepTree:
        """Made when first wanted: of a long conversation's tasks, few are ever looked at."""
        self._steps = self._steps or StepTree(self.events)
        return self._steps

    def observe(self, event: events.Event) -> None:
        self.events.append(event)
        if type(event) is events.TaskFinished:
            self.finished = event
        elif type(event) is events.StepStarted and event.kind == "group":
            del self.groups_done[event.step]  # it may be running again
        elif type(event) is events.StepFinished and event.kind == "group" and not event.error:
            self.groups_done[event.step.parent] += 1
        if self._steps:
            self._steps.observe(event)

    def recording(self, store: Store) -> Recording:
        """For looking at. It may read the store, so call it off the UI's thread."""
        if self._state is None:
            recording = self.stored or store.recording(self.started.task)
            self.stored = recording if self.finished else None
            return recording
        recording = self.stored or Recording(
            "",
            "",
            self.finished.status if self.finished else "running",
            Checkpoint("", self._state, {}),
            list(self.events),
            lambda step: self.steps.by_id[step].started.request,
        )
        self.stored = recording if recording.status != "running" else None
        return recording

    async def read(self, store: Store, work: Callable[[Readers], T]) -> T:
        """Off the UI's thread, unless the task is running: its tree grows on that thread."""
        steps, has_ended = self.steps, self.finished is not None

        def read() -> T:
            readers = self._readers or Readers(self.recording(store), steps)
            self._readers = readers if has_ended else None
            return work(readers)

        return await in_thread(read) if has_ended or self._state is None else read()


class Timeline:
    """A conversation's tasks, oldest first."""

    def __init__(self) -> None:
        self.tasks: dict[str, TaskLog] = {}

    def observe(self, event: events.Event, state: dict[str, Any] | None = None) -> None:
        if type(event) is events.TaskStarted and event.purpose in ("message", "again"):
            self.tasks[event.task] = TaskLog(event, state)
        if (task := self.tasks.get(event.task)) and not isinstance(event, _NOT_KEPT):
            task.observe(event)

    @property
    def latest(self) -> TaskLog | None:
        return next(reversed(self.tasks.values()), None)

    def fold_latest(self) -> None:
        """Ahead of the trace pane, which would do it on the UI's thread."""
        if self.latest:
            _ = self.latest.steps

    def events_before(self, task: str) -> Iterator[events.Event]:
        earlier = list(self.tasks.values())[: list(self.tasks).index(task)]
        return (event for each in earlier for event in each.events)

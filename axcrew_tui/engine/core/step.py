"""A place in a task's call tree."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TYPE_CHECKING, Concatenate, ParamSpec

from axcrew_tui.engine.core.clocks import Clocks
from axcrew_tui.engine.core.events import Event, Listener, Phase, StageMark, StepPaused, StepResumed
from axcrew_tui.engine.core.step_id import StepId

if TYPE_CHECKING:
    from axcrew_tui.engine.core.asker import Asker

P = ParamSpec("P")


class Step:
    """A running step, which numbers the steps under it and sends its events."""

    __slots__ = (
        "_children",
        "_loop",
        "_publish",
        "_thread",
        "agent",
        "asker",
        "clocks",
        "id",
        "is_abandoned",
        "item",
        "stage",
        "task",
    )

    def __init__(
        self,
        task: str,
        step_id: StepId,
        agent: str,
        publish: Listener,
        clocks: Clocks | None = None,
        asker: "Asker | None" = None,
    ) -> None:
        self.clocks, self.asker = clocks or Clocks(), asker  # its task's
        self.task, self.id, self.agent = task, step_id, agent
        self._publish = publish
        self._children = 0
        self.stage: StageMark | None = None
        self.item = ""  # the step of the nearest item of a forEach that holds it
        self.is_abandoned = False  # its function may still run, but is no longer heard
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()

    @property
    def next_child_id(self) -> StepId:
        return self.id.child(self._children + 1)

    def child(self, agent: str = "", stage: StageMark | None = None) -> "Step":
        step = Step(
            self.task, self.next_child_id, agent or self.agent, self._publish, self.clocks, self.asker
        )
        step.stage, step.item = stage, step.id if stage and stage.form == "item" else self.item
        self._children += 1
        return step

    @contextmanager
    def paused(self, name: str, reason: str, moment: Phase = "before") -> Iterator[None]:
        """While it waits for the user, its clock stands, and so do those of the steps above it."""
        self.emit(StepPaused, name, reason, moment)
        try:
            with self.clocks.stopped(self.id):
                yield
        finally:
            self.emit(StepResumed)

    def emit(
        self, kind: Callable[Concatenate[str, StepId, str, P], Event], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """Listeners always run on the event loop, also for an event from a function's thread."""
        event = kind(self.task, self.id, self.agent, *args, **kwargs)
        if function_step.get() is None and threading.get_ident() == self._thread:
            self._publish(event)
            return
        outside = copy_context()  # what a listener prints is not the function's
        outside.run(function_step.set, None)
        if threading.get_ident() == self._thread:
            outside.run(self._publish, event)
        elif not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._publish, event, context=outside)


class SharedStep(Step):
    """A step as one of several callers sees it. They number its children together, and each hears its own."""

    __slots__ = ("_shared",)

    def __init__(self, shared: Step, agent: str, publish: Listener) -> None:
        super().__init__(shared.task, shared.id, agent, publish, shared.clocks, shared.asker)
        self._shared = shared

    def child(self, agent: str = "", stage: StageMark | None = None) -> Step:
        self._children = self._shared._children
        self._shared._children += 1
        return super().child(agent, stage)


current_step: ContextVar[Step | None] = ContextVar("current_step", default=None)
function_step: ContextVar[Step | None] = ContextVar("function_step", default=None)  # inside a function

"""The order of a resume: first what is reused, and then what may fail."""

import asyncio
from collections.abc import Iterable

from axcrew_tui.engine.core.events import Event, StepFinished, StepStarted
from axcrew_tui.engine.core.hooks import Pending
from axcrew_tui.engine.core.slots import slots_lent
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.debug.dependence import OpenSteps, comes_before
from axcrew_tui.engine.history.recording import Recording


class ReusedFirst:
    """A failure stops the branches beside it, and the next resume lacks what they had yet to reuse."""

    def __init__(self, recording: Recording, reused: Iterable[StepId]) -> None:
        self._recording, self._reused = recording, set[StepId]()
        self._open, self._all_ended = OpenSteps(), asyncio.Event()
        self._side_by_side: set[StepId] = set()  # the groups that are so in the new task
        for step in reused:
            self.add(step)

    def add(self, step: StepId) -> None:
        self._reused.add(step)
        self._open.add(step)

    def observe(self, event: Event) -> None:
        if type(event) is StepFinished:
            self._end(event.step)
        elif type(event) is StepStarted and event.stage and event.is_side_by_side:
            self._side_by_side.add(event.step)
            for gone in self._children(event.step):  # the crew may have changed
                if gone.id.number > event.stage.count:
                    self._end(gone.id)

    async def wait_for_turn(self, pending: Pending) -> None:
        is_call = pending.moment == "before" and pending.kind in ("model", "tool")
        if not (self._open.steps and (is_call or pending.error)) or pending.step in self._reused:
            return
        self._end(pending.step)
        for own in pending.step.lineage():  # what can only come after it must not be waited for
            for other in self._children(own.parent) if own and own.parent not in self._side_by_side else ():
                if other.id != own and not (other.caller and comes_before(self._recording, other.id, own)):
                    self._end(other.id)
        if self._open.steps:
            async with slots_lent():
                await self._all_ended.wait()

    def _children(self, step: StepId) -> list[StepNode]:
        tree = self._recording.steps
        return tree.by_id[step].children if step in tree.by_id else [] if step else tree.top

    def _end(self, step: StepId) -> None:
        self._open.end(step)
        if not self._open.steps:
            self._all_ended.set()

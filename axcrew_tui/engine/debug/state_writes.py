"""The versions of each value of a task's state."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from axcrew_tui.engine.core.events import StateChanged, StepFinished
from axcrew_tui.engine.core.step_id import ROOT, StepId
from axcrew_tui.engine.history.recording import Recording

AT_THE_START = -1


class Version(NamedTuple):
    moment: int  # the index of its write among the events, or AT_THE_START
    step: StepId  # ROOT at the start, and where the user wrote it
    value: Any
    is_deleted: bool = False


class StateWrites:
    """An index of the writes, by key and by step."""

    def __init__(self, recording: Recording) -> None:
        self.by_key: defaultdict[str, list[Version]] = defaultdict(list)
        self.by_step: defaultdict[StepId, list[tuple[str, int]]] = defaultdict(list)  # key and moment
        self._ends: dict[StepId, int] = {}
        self._count = len(recording.events)
        for key, value in recording.before.state.items():
            self.by_key[key].append(Version(AT_THE_START, ROOT, value))
        for moment, event in enumerate(recording.events):
            if type(event) is StepFinished:
                self._ends[event.step] = moment
            elif type(event) is StateChanged:
                writer = event.step if event.agent else ROOT
                self.by_key[event.key].append(Version(moment, writer, event.value, event.deleted))
                self.by_step[writer].append((event.key, moment))

    def end_of(self, step: StepId) -> int:
        """The moment of a step's end. For ROOT and a step that still runs, that of the record's."""
        return self._ends.get(step, self._count)

    def after(self, step: StepId) -> int:
        """Likewise, but with the outputs that a stage puts into the state once it has ended."""
        return max([self.end_of(step), *(moment + 1 for _, moment in self.by_step.get(step, ()))])

    def before(self, key: str, moment: int) -> Sequence[Version]:
        """The key's versions up to that moment, the oldest first."""
        versions = self.by_key.get(key, [])
        return versions[: bisect_left(versions, moment, key=lambda each: each.moment)]

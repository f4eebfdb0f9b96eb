"""The way that one task has taken through its stages."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from axcrew_tui.engine.core.events import StageForm, StageMark, StepFinished, StepStarted
from axcrew_tui.text.stages import MOST_LISTED, item_count


@dataclass(slots=True)
class Passes:
    """How often a stage's steps of one form have started and ended, in all items and rounds."""

    started: int = 0
    ended: Counter[str] = field(default_factory=Counter)  # "done", "failed" or "stopped"
    number: int = 0  # of the latest round
    items: int = 0  # that a forEach was given

    @property
    def running(self) -> int:
        return self.started - self.ended.total()


class StagePath:
    def __init__(self) -> None:
        self._passes: defaultdict[tuple[str, StageForm], Passes] = defaultdict(Passes)
        self._running: dict[str, StageMark] = {}
        self.crowds: set[str] = set()  # the running steps that are a forEach of many items
        self.changes = 0
        self.latest = ""  # the key of the stage that started last

    def at(self, key: str, form: StageForm) -> Passes:
        return self._passes[key, form]

    def start(self, event: StepStarted) -> None:
        if mark := event.stage:
            self._running[event.step], self.latest = mark, mark.key
            passes = self.at(mark.key, mark.form)
            passes.started, passes.number = passes.started + 1, mark.number
            items = item_count(event) if mark.form == "forEach" else 0
            passes.items += items
            if items > MOST_LISTED:
                self.crowds.add(event.step)
            self.changes += 1

    def finish(self, event: StepFinished) -> None:
        error = event.error
        self._end(
            event.step, "done" if error is None else "stopped" if error.kind == "cancelled" else "failed"
        )

    def stop(self) -> None:
        """The task has ended, or its record has."""
        for step in list(self._running):
            self._end(step, "stopped")

    def _end(self, step: str, how: str) -> None:
        if mark := self._running.pop(step, None):
            self.at(mark.key, mark.form).ended[how] += 1
            self.crowds.discard(step)
            self.changes += 1

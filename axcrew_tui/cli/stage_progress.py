"""Where a task is among its stages, in words for `run`'s progress."""

from collections import Counter

from axcrew_tui.engine.core.events import StepFinished, StepStarted
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.text.display import one_line
from axcrew_tui.text.stages import (
    MOST_LISTED,
    form_of,
    item_count,
    item_name,
    items_done,
    outputs_gist,
    step_label,
)


class StageProgress:
    """The groups that are running. `start` and `finish` give a line that is worth keeping, or none."""

    def __init__(self) -> None:
        self._open: dict[str, StepStarted] = {}
        self._done: Counter[str] = Counter()  # by a forEach's step

    def start(self, event: StepStarted) -> str:
        line = ""
        if event.stage and event.stage.form == "skipped":
            line = f"{self.place_of(event.step)}{event.name} was skipped: {event.stage.reason}"
        elif form_of(event) == "round":
            line = self.place_of(event.step) + step_label(event)
        self._open[event.step] = event
        return "" if self.is_one_of_many(event.step) else line

    def finish(self, event: StepFinished) -> str:
        started = self._open.pop(event.step)
        if form_of(started) == "forEach":
            done = items_done(self._done.pop(event.step, 0), item_count(started))
            line = f"{self.place_of(event.step)}{step_label(started)}: {done}"
        elif form_of(started) == "item" and not event.error:
            self._done[event.step.parent] += 1
            gist = one_line(outputs_gist(event.result), 80)
            line = f"{self.place_of(event.step)}{item_name(started)} → {gist}"
        else:
            line = ""
        return "" if self.is_one_of_many(event.step) else line

    def place_of(self, step: StepId) -> str:
        """What goes before a step's own words, such as "2 of 5 done · main.py · "."""
        words = []
        for group in self._around(step):
            if form_of(group) == "forEach":
                words.append(items_done(self._done[group.step], item_count(group)))
            elif form_of(group) == "item":
                words.append(one_line(item_name(group), 30))
            elif form_of(group) == "round":
                words.append(step_label(group))
        return "".join(f"{each} · " for each in reversed(words))

    def is_one_of_many(self, step: StepId) -> bool:
        return any(
            form_of(each) == "forEach" and item_count(each) > MOST_LISTED for each in self._around(step)
        )

    def _around(self, step: StepId) -> list[StepStarted]:
        """From the inside out."""
        return (
            [self._open[each] for each in step.parent.lineage() if each in self._open] if self._open else []
        )

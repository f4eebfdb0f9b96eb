"""Which of a task's steps are in sight, in order. A new step is put in, and the rest stay."""

from bisect import bisect_left
from typing import NamedTuple

from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.core.tree import StepNode, StepTree
from axcrew_tui.text.stages import MOST_LISTED, form_of, item_count
from axcrew_tui.ui.panes.trace.finding import Filter


class Line(NamedTuple):
    """A step's place in the waterfall."""

    id: StepId
    step: StepNode | None  # None where it is paused before its start
    name: str = ""  # of such a step, kept since its pause may end before the lines are made anew


class Outline:
    """A large forEach and each of its items fold when they end well. A filter looks inside what is folded."""

    def __init__(self, steps: StepTree, wanted: Filter) -> None:
        self._steps, self._filter = steps, wanted
        self.longest_id = 0
        self.lines: list[Line] = []
        self.folded: set[str] = set()
        self._seen = 0  # of the runs
        self.is_stale = True
        self._to_fold: list[StepNode] = []
        self._waiting: list[StepId] = []

    def index_of(self, step: StepId) -> int | None:
        index = self._place(step.path)
        return index if index < len(self.lines) and self.lines[index].id == step else None

    def nearest(self, step: StepId) -> int:
        """Its line, or that of the step that hides it. Among filtered steps, that of the next."""
        if self._filter:
            return max(min(self._place(step.path), len(self.lines) - 1), 0)
        return next((index for index in map(self.index_of, step.lineage()) if index is not None), 0)

    def unfold_to(self, step: StepId) -> None:
        if hiding := self.folded.intersection(step.parent.lineage()):
            self.folded -= hiding
            self.is_stale = True

    def toggle(self, step: StepId) -> None:
        self.folded ^= {step}
        self._to_fold = [each for each in self._to_fold if each.id != step]
        self.is_stale = True

    def catch_up(self, picked: StepId) -> None:
        """What holds the step that the user `picked` stays open."""
        for waiting in self._waiting:
            del self.lines[self._place(waiting.path)]
        self._waiting = []
        new = self._steps.runs[self._seen :]
        self._seen = len(self._steps.runs)
        self.longest_id = max([self.longest_id, *(len(step.id) for step in new)])
        self._to_fold += filter(self._is_one_of_many, new)
        ended = [each for each in self._to_fold if each.finished]
        self._to_fold = [each for each in self._to_fold if not each.finished]
        for step in ended:
            if step.finished and not step.finished.error and not picked.is_under(step.id):
                self.folded.add(step.id)
                *outer, number = step.id.path
                del self.lines[self._place((*outer, number, 0)) : self._place((*outer, number + 1))]
        if self.is_stale or self._filter or any(step.earlier for step in new):
            self._list_all()
        else:
            for step in new:
                self._insert(Line(step.id, step))
        for paused in self._steps.paused.values():
            if paused.step not in self._steps.by_id and self._insert(Line(paused.step, None, paused.name)):
                self._waiting.append(paused.step)

    def _is_one_of_many(self, step: StepNode) -> bool:
        group = self._steps.by_id.get(step.id.parent) if form_of(step.started) == "item" else step
        return bool(group and form_of(group.started) == "forEach" and item_count(group.started) > MOST_LISTED)

    def _list_all(self) -> None:
        self.lines, self.is_stale, pending = [], False, self._steps.top[::-1]
        is_filtered = bool(self._filter)
        while pending:
            step = pending.pop()
            if not is_filtered or self._filter.keeps(step):
                self.lines.append(Line(step.id, step))
            if is_filtered or step.id not in self.folded:
                pending += step.children[::-1]

    def _insert(self, line: Line) -> bool:
        is_in_sight = self.folded.isdisjoint(line.id.parent.lineage())
        if is_in_sight:
            self.lines.insert(self._place(line.id.path), line)
        return is_in_sight

    def _place(self, path: tuple[int, ...]) -> int:
        return bisect_left(self.lines, path, key=lambda line: line.id.path)

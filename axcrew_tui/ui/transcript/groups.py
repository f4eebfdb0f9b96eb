"""Entries for a crew's stages: the groups, a stage that was skipped, and the task's answer."""

from functools import cached_property
from typing import Any

from rich.cells import cell_len
from rich.segment import Segment

from axcrew_tui.engine.base.errors import Failure
from axcrew_tui.engine.config.stages import Stage
from axcrew_tui.engine.core.events import StepStarted
from axcrew_tui.engine.core.step_id import ROOT, StepId
from axcrew_tui.engine.core.tree import StepNode, StepTree
from axcrew_tui.engine.signature import field_text
from axcrew_tui.text.display import as_text, one_line, without_media
from axcrew_tui.text.stages import (
    MOST_LISTED,
    item_count,
    item_name,
    items_done,
    items_of,
    outputs_gist,
    step_label,
    value_name,
)
from axcrew_tui.ui.state.timeline import answering_step
from axcrew_tui.ui.transcript.document import Document
from axcrew_tui.ui.transcript.entry import Entry
from axcrew_tui.ui.transcript.look import Look
from axcrew_tui.ui.transcript.messages import Notice, Passage
from axcrew_tui.ui.transcript.parallel import Tiles
from axcrew_tui.ui.transcript.rows import Row, Spans, blank, hang, shorten, span, width_of, wrap
from axcrew_tui.ui.transcript.steps import AgentCall, Call, Detail, Foldable, spending

_MOST_WATCHED = 8
_MOST_MEASURED = 100  # of the items' names, for the width of their column
_BAR_CELLS = 12
_PROGRESS_CELLS = len("  1,000 of 1,000 done")
_LONGEST_REASON = 300


class Group(Call):
    """Stages that run in order. The error of one that fails is told by that stage, and by the task."""

    is_summed_up = True  # folded, its line ends with its outputs

    def __init__(self, step: StepNode, stage: Stage | None) -> None:
        super().__init__(step_label(step.started), step.started.request)
        self._totals, self._stage, self._outputs = step.run_totals, stage, dict[str, Any]()
        self._is_edited = step.started.is_edited
        self._note = f"when {stage.when}" if stage and stage.when else ""

    def finish(self, result: Any, failure: Failure | None, seconds: float | None) -> None:
        self.seconds, self.failure = seconds, failure
        self.status = "done" if failure is None else "stopped" if failure.kind == "cancelled" else "failed"
        self._outputs = result if isinstance(result, dict) else {}
        if self.mark in ("answered", "edited") and not (
            failure or self._is_edited
        ):  # no stage inside shows these
            self.add(Detail("Your outputs", Document(self.source(), "plain"), is_branch=True))

    def source(self) -> str:
        return "\n".join(f"{name}: {as_text(value)}" for name, value in self._outputs.items()) or self.title

    def figures(self) -> list[str]:
        """A line that is summed up needs its room for that."""
        is_brief = self.is_folded and self.is_summed_up
        return super().figures() if is_brief else [*super().figures(), *spending(self._totals)]

    def sign(self, look: Look) -> Segment:
        is_running = self.status == "running"
        return Segment(f"{look.spinner()} ", look.inks.accent) if is_running else super().sign(look)

    def least_width(self, width: int) -> int:
        return min(len(self.title) + _PROGRESS_CELLS + (10 if self.failure else 0), width * 3 // 4)

    def name(self, width: int, look: Look) -> Spans:
        style = look.inks.text if self.is_branch else look.inks.strong
        return shorten([span(self.title, style)], max(width - _PROGRESS_CELLS, width // 2))

    def progress(self, width: int, look: Look) -> Spans:
        return ()

    @cached_property
    def _gist(self) -> str:
        return outputs_gist(self._outputs)

    def summary(self, width: int, look: Look) -> Spans:
        inks, rest = look.inks, self.outcome(look)
        if self.is_folded and self.is_summed_up and self.status == "done" and self._gist:
            rest = (Segment(" → ", inks.muted), span(self._gist, inks.muted))
        elif self._note and not rest:
            rest = (span(f"  {one_line(self._note)}", inks.aside),)
        name = self.name(width, look)
        return (*name, *self.progress(width - width_of(name), look), *rest)


class Branches(Tiles, Group):
    """Stages that run side by side."""

    is_summed_up = False


class Repeat(Group):
    def __init__(self, step: StepNode, stage: Stage | None) -> None:
        super().__init__(step, stage)
        self._note = f"until {stage.until}" if stage and stage.until else ""
        self.round = ""

    def progress(self, width: int, look: Look) -> Spans:
        style = look.inks.accent if self.status == "running" else look.inks.muted
        return (span(f"  {self.round}", style),) if self.round else ()


class Round(Group):
    def __init__(self, step: StepNode, stage: Stage | None) -> None:
        super().__init__(step, None)

    def finish(self, result: Any, failure: Failure | None, seconds: float | None) -> None:
        super().finish(result, failure, seconds)
        self.is_folded = failure is None


class Item(Group):
    """One item of a forEach. Folded, its line shows its latest words, and then its outputs."""

    is_folded = True

    def __init__(self, step: StepNode, stage: Stage | None) -> None:
        super().__init__(step, None)
        self.title = item_name(step.started)

    def finish(self, result: Any, failure: Failure | None, seconds: float | None) -> None:
        super().finish(result, failure, seconds)
        if isinstance(self.parent, ForEach):
            self.parent.count(self)

    def name(self, width: int, look: Look) -> Spans:
        """Ids and names line up with those of the other items."""
        digits, column = self.parent.columns if isinstance(self.parent, ForEach) else (0, 0)
        room = max(width // 2, 8) if self.is_folded else width
        name = shorten([span(self.title, look.inks.text)], room)
        gap = blank(min(column, room) - width_of(name)) if self.is_folded else blank(0)
        return (
            Segment(f"{self.place[1]:{len(self.place[1].parent) + 1 + digits}} ", look.inks.muted),
            *name,
            gap,
        )

    def progress(self, width: int, look: Look) -> Spans:
        if not (self.is_folded and self.status == "running"):
            return ()
        latest: Entry = self
        while child := latest.child_from(len(latest.children) - 1, -1):
            latest = child
            if latest.is_folded:
                break
        if isinstance(latest, Foldable):
            return () if latest is self else (blank(3), *latest.summary(width - 3, look))
        room = max(width - 4, 1)
        text = latest.source()
        words = "…" + one_line(text[-room:], room) if len(text) > room else one_line(text, room)
        return (span(f"   {words}", look.inks.warning if isinstance(latest, Notice) else look.inks.aside),)


class ForEach(Group):
    """A large one starts folded. It then shows only the items that are running, and those that failed."""

    is_summed_up = False

    def __init__(self, step: StepNode, stage: Stage | None) -> None:
        super().__init__(step, stage)
        self.title += f" {one_line(stage.item_name)}" if stage else ""
        self._note, self._total, self._done = "", item_count(step.started), 0
        self.is_folded = self._total > MOST_LISTED
        names = map(value_name, items_of(step.started)[:_MOST_MEASURED])
        self.columns = len(str(self._total)), max(map(cell_len, names), default=0)
        self._watched: list[Item] = []  # each keeps its row until it ends, so that no row moves
        self._failed: list[Item] = []

    def add(self, child: Entry) -> None:
        super().add(child)
        if isinstance(child, Item):
            ended = (row for row, item in enumerate(self._watched) if item.status != "running")
            row = next(ended, len(self._watched))
            if row < _MOST_WATCHED:
                self._watched[row : row + 1] = [child]

    def count(self, ended: Item) -> None:
        self._done += ended.status == "done"
        if ended.status == "failed":
            self._failed.append(ended)

    def progress(self, width: int, look: Look) -> Spans:
        inks = look.inks
        if self.mark == "answered":
            return ()
        words = f"  {items_done(self._done, self._total)}"
        if self.status != "running":
            return (Segment(words, inks.muted),)
        room = _BAR_CELLS if width >= len(words) + _BAR_CELLS + 2 else 0
        filled = min(self._done * room // max(self._total, 1), room)
        bar = Segment("  " + "━" * filled, inks.accent), Segment("━" * (room - filled), inks.line)
        return (Segment(words, inks.accent), *(bar if room else ()))

    def outcome(self, look: Look) -> Spans:
        return (
            (Segment(f" × {len(self._failed):,} failed", look.inks.error),)
            if self._failed
            else super().outcome(look)
        )

    def foot(self, width: int, look: Look) -> list[Row]:
        if not self.is_folded:
            return []
        watched = [item for item in self._watched if item.status != "failed" and self.status == "running"]
        shown = [*self._failed[:_MOST_WATCHED], *watched]
        return [
            item.head(width - 2, look)[0].guided("╰ " if item is shown[-1] else "├ ", look.inks)
            for item in shown
        ]


class Skipped(Group):
    """A stage whose condition did not hold."""

    is_folded = True

    def __init__(self, step: StepNode, stage: Stage | None) -> None:
        super().__init__(step, None)
        if stage and not (stage.agent or stage.function):
            self.title = ", ".join(one_line(inner.title) for _, inner in stage.inner("")[:MOST_LISTED])
        self._reason = step.started.stage.reason if step.started.stage else ""
        self.add(Passage(Document(self._reason, "aside")))

    def source(self) -> str:
        return f"{self.title} was skipped: {self._reason}"

    def sign(self, look: Look) -> Segment:
        return Segment("○ ", look.inks.muted)

    def figures(self) -> list[str]:
        return [self.mark] if self.mark else []

    def summary(self, width: int, look: Look) -> Spans:
        return (span(self.title, look.inks.muted), Segment("  skipped", look.inks.aside))

    def head(self, width: int, look: Look) -> list[Row]:
        if not self.is_folded:
            return super().head(width, look)
        why = span(f": {one_line(self._reason, _LONGEST_REASON)}", look.inks.aside)
        rows = hang(
            wrap([Segment(f"{self.number} ", look.inks.muted), *self.summary(width, look), why], width - 2),
            self.sign(look),
        )
        return [row._replace(action="fold") for row in rows]


class Answer(AgentCall):
    """The task's outputs, where a function or a group gave them."""

    def __init__(self, task: str, rated: StepId, outputs: dict[str, Any], steps: StepTree) -> None:
        """Its thumbs stand for those of the step `rated`."""
        self._giver = answering_step(steps)
        whole = StepNode(StepStarted(task, rated, "", "agent", "Answer", {}, 0), ROOT, None, steps.totals)
        super().__init__(whole, is_delegated=False)
        self.status = "done"
        shown = {name: without_media(value) for name, value in outputs.items() if value is not None}
        for name, value in shown.items():
            label = "" if len(shown) == 1 and isinstance(value, str) else name
            self.answer.append(Passage(_document_of(value), label, max(map(len, shown))))
            self.add(self.answer[-1])

    @property
    def step(self) -> tuple[str, StepId]:
        return self.place[0], self._giver

    def sign(self, look: Look) -> Segment:
        return Segment("▸ " if self.is_folded else "◆ ", look.inks.accent)

    def summary(self, width: int, look: Look) -> Spans:
        return (Segment(self.title, look.inks.heading),)


def _document_of(value: Any) -> Document:
    if isinstance(value, str):
        return Document(value)
    if isinstance(value, list) and value:  # numbered, as the items that gave them are
        lines = (f"{number}. {as_text(each)}" for number, each in enumerate(value, 1))
        return Document("\n".join(lines), "plain")
    return Document(field_text(value), "plain")


GROUPS: dict[str, type[Group]] = {
    "parallel": Branches,
    "repeat": Repeat,
    "round": Round,
    "forEach": ForEach,
    "item": Item,
    "skipped": Skipped,
}

"""A task's steps as the rows of a waterfall."""

from collections.abc import Container
from dataclasses import dataclass
from math import ceil

from rich.segment import Segment
from rich.style import Style

from axcrew_tui.engine.core.events import ModelRetried, ReplyRejected
from axcrew_tui.engine.core.tree import StepNode, Totals
from axcrew_tui.text.display import count, duration, money, one_line
from axcrew_tui.text.stages import form_of, item_count, item_name, step_label
from axcrew_tui.text.step_summary import decision, summary_of
from axcrew_tui.ui.panes.trace.outline import Line
from axcrew_tui.ui.state.timeline import TaskLog
from axcrew_tui.ui.transcript.look import Look
from axcrew_tui.ui.transcript.rows import Row, Spans, blank, shorten, span, width_of
from axcrew_tui.ui.transcript.steps import mark_of

RICH_WIDTH = 60
_FIGURES = {"Time": (8, RICH_WIDTH), "Tokens": (8, 120), "Cost": (10, 88)}  # cells, and the least width


@dataclass(slots=True)
class Painter:
    """Draws the rows of one task at one width. A wide row has the step's id, its request and its result."""

    task: TaskLog
    now: float
    width: int
    look: Look
    id_width: int
    marked: Container[str]  # the steps on a value's way
    is_flat: bool  # as when it is filtered

    @property
    def _is_rich(self) -> bool:
        return self.width >= RICH_WIDTH

    @property
    def _columns(self) -> dict[str, int]:
        return {name: cells for name, (cells, least) in _FIGURES.items() if self.width >= least}

    @property
    def _bar_width(self) -> int:
        return self.width // (
            5 if self.width >= 120 else 10 if self.width >= 88 else 15 if self._is_rich else 6
        )

    def _since_start(self, time: float) -> float:
        return self.task.steps.working_time(time) - self.task.started.at

    def heading(self) -> Row:
        end = f" {duration(self._since_start(self.now))}"
        scale = "0 " + "┄" * (self._bar_width - 2 - len(end)) + end if self._bar_width > 12 else ""
        right = scale + "".join(name.rjust(cells) for name, cells in self._columns.items())
        muted = self.look.inks.muted
        return Row((Segment(" Step", muted),), right=(Segment(right, muted),))

    def sign_column(self, line: Line) -> int:
        """Where the sign that folds it is."""
        if not self._is_rich:
            return min(line.id.depth, self.width // 4)
        return self.id_width + 2 + (0 if self.is_flat else min(line.id.depth * 2, self.width // 8))

    def row(self, line: Line, is_folded: bool, has_cursor: bool) -> Row:
        inks, step = self.look.inks, line.step
        right = (*self._bar(step), *self._figures(step))
        left: Spans = ()
        if self._is_rich:
            is_marked = line.id in self.marked
            edge = Segment("▎" if has_cursor else "•" if is_marked else " ", inks.accent)
            left = (edge, Segment(line.id, inks.heading if is_marked else inks.muted))
        left += (blank(max(self.sign_column(line) - width_of(left), bool(left))), self._sign(line, is_folded))
        marks = tuple(
            Segment(f" {word if self._is_rich else sign}", style) for word, sign, style in self._marks(line)
        )
        room = self.width - width_of((*left, *marks, *right)) - 1
        words = self._words(step, room) if step else (span(one_line(line.name), inks.text),)
        return Row((*left, *shorten(words, room), *marks), right=right)

    def _words(self, step: StepNode, room: int) -> Spans:
        inks, started, form = self.look.inks, step.started, form_of(step.started)
        if step.kind == "model" and not self._is_rich:
            return (span(decision(step, self.task.steps) or "model", inks.muted),)
        style = {"agent": self.look.agent(started.agent), "model": inks.muted}.get(step.kind, inks.text)
        label = item_name(started) if form == "item" else step_label(started)
        name = span(label, inks.muted if form == "skipped" else style)
        if not self._is_rich or form in ("skipped", "forEach"):
            return (name,)
        summary = summary_of(step, self.task.steps)
        ink = {"done": inks.success if step.kind == "tool" else inks.muted, "failed": inks.error}
        words = summary.outcome.removeprefix(f"{summary.status}: ")
        result = span(words, ink.get(summary.status, inks.warning))
        if step.kind == "model":
            who = started.agent if self.is_flat else ""
            said = _answer_of(step) if words == "answers" else ""
            words_of_reply = (result,) if words else (span(summary.name, inks.muted),)
            return (span(who and f"{one_line(who)} ", inks.muted), *words_of_reply, span(said, inks.aside))
        outcome = (Segment(" → ", inks.muted), result) if words and summary.status != "stopped" else ()
        if not summary.given:
            return (name, *outcome)
        room -= name.cell_length + 2
        given = shorten([span(summary.given, inks.muted)], max(room - width_of(outcome), room // 3))
        return (name, Segment("(", inks.muted), *given, Segment(")", inks.muted), *outcome)

    def _sign(self, line: Line, is_folded: bool) -> Segment:
        inks, step = self.look.inks, line.step
        if step is None or line.id in self.task.steps.paused:
            return Segment("‖ ", inks.warning + Style(bold=True))
        if (step.run_children or step.children) and not self.is_flat:
            return Segment("▸ " if is_folded else "▾ ", inks.muted)
        if form_of(step.started) == "skipped":
            return Segment("○ ", inks.muted)
        if step.finished is None and not self.task.finished:
            return Segment(f"{self.look.spinner()} ", inks.accent)
        return Segment("◇ " if step.kind == "model" else "• ", inks.muted)

    def _marks(self, line: Line) -> list[tuple[str, str, Style]]:
        """Each as a word, and as a sign for a narrow pane."""
        inks, step = self.look.inks, line.step
        marks = [("paused", "", inks.warning)] if line.id in self.task.steps.paused else []
        if step is None:
            return marks
        end, form = step.finished, form_of(step.started)
        if form == "skipped":
            marks.append(("skipped", "", inks.aside))
        elif form == "forEach" and not (end and end.source == "answered"):
            done, total = self.task.groups_done[step.id], item_count(step.started)
            marks.append((f"{done}/{total}", f"{done}/{total}" if done < total else str(total), inks.muted))
        if mark := mark_of(step):
            marks.append(("↺", "↺", inks.muted) if mark == "recorded" else (f"✎ {mark}", "✎", inks.accent))
        if any(type(note) in (ModelRetried, ReplyRejected) for note in step.notes):
            marks.append(("retried", "!", inks.warning))
        if end and end.error:
            is_stopped = end.error.kind == "cancelled"
            marks.append(("stopped", "■", inks.muted) if is_stopped else ("×", "×", inks.error))
        return marks

    def _bar(self, step: StepNode | None) -> Spans:
        """In half cells, so that a narrow bar still shows the order of steps."""
        room, inks = self._bar_width, self.look.inks
        halves = room * 2
        if step is None or not room or form_of(step.started) == "skipped":
            return (blank(room),)
        scale = halves / max(self._since_start(self.now), 1e-6)
        end = step.totals.ended_at if step.finished else self.now
        first = min(max(int(self._since_start(step.started.at) * scale), 0), halves - 1)
        last = min(max(ceil(self._since_start(end) * scale), first + 1), halves)
        cells = (" ╸╺━"[(first <= 2 * at < last) + 2 * (first <= 2 * at + 1 < last)] for at in range(room))
        style = self.look.agent(step.started.agent) + Style(bold=False, dim=step.kind == "agent")
        if step.started.stage and step.kind != "agent":  # it is no agent's
            style = inks.muted + Style(dim=step.kind == "group")
        return (Segment("".join(cells), inks.error if step.finished and step.finished.error else style),)

    def _figures(self, step: StepNode | None) -> Spans:
        totals, cells = step.totals if step else Totals(), dict.fromkeys(_FIGURES, "")
        if step:
            so_far = self._since_start(self.now) - self._since_start(step.started.at)
            seconds = step.finished.seconds if step.finished else max(so_far, 0)
            cells["Time"] = duration(seconds)
        if totals.cost:
            cells |= {"Tokens": count(totals.tokens) if totals.tokens else "", "Cost": money(totals.cost)}
        text = "".join(cells[name].rjust(room) for name, room in self._columns.items())
        return (Segment(text, self.look.inks.text if step and step.run_children else self.look.inks.muted),)


def _answer_of(step: StepNode) -> str:
    return f"  {one_line(step.finished.result.text)}" if step.finished else ""

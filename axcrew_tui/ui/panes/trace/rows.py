"""A task's steps as the rows of a waterfall."""

from math import ceil

from rich.segment import Segment
from rich.style import Style

from axcrew_tui.engine.core.events import ModelRetried, ReplyRejected
from axcrew_tui.engine.core.tree import StepNode, Totals
from axcrew_tui.text.display import count, duration, money, one_line
from axcrew_tui.text.stages import form_of, item_count, item_name, step_label
from axcrew_tui.ui.panes.trace.outline import Line
from axcrew_tui.ui.state.timeline import TaskLog
from axcrew_tui.ui.transcript.look import Look
from axcrew_tui.ui.transcript.rows import Row, Spans, blank, shorten, span, width_of
from axcrew_tui.ui.transcript.steps import mark_of

RICH_WIDTH = 60
_FIGURES = {"Time": 9, "Tokens": 8, "Cost": 11}


def heading(width: int, look: Look, seconds: float) -> Row:
    room = _bar_width(width)
    end = f" {duration(seconds)}"
    scale = "0 " + "┄" * (room - 2 - len(end)) + end
    right = scale + "".join(name.rjust(cells) for name, cells in _FIGURES.items())
    return Row((Segment("  Step", look.inks.muted),), right=(Segment(right, look.inks.muted),))


def draw(line: Line, task: TaskLog, now: float, is_folded: bool, width: int, look: Look) -> Row:
    inks, step, is_rich = look.inks, line.step, width >= RICH_WIDTH
    right = _bar(step, task, now, _bar_width(width), look) + (_figures(step, now, look) if is_rich else ())
    room = width - width_of(right) - 1
    indent = blank(min(line.id.depth * (2 if is_rich else 1), room // 3))
    if step is None:
        name = span(one_line(line.name), inks.text)
    elif step.kind == "model":
        name = span(one_line(step.name.rpartition("/")[2]) if is_rich else "model", inks.muted)
    elif step.kind == "agent":
        name = span(one_line(step.started.name), look.agent(step.started.agent))
    else:
        form = form_of(step.started)
        words = item_name(step.started) if form == "item" else step_label(step.started)
        name = span(words, inks.muted if form == "skipped" else inks.text)
    marks = tuple(
        Segment(f" {word if is_rich else sign}", style) for word, sign, style in _marks(line, task, look)
    )
    number = (Segment(f"{line.id} ", inks.muted),) if is_rich else ()
    label = shorten([indent, _sign(line, task, is_folded, look), *number, name], room - width_of(marks))
    return Row((*label, *marks), right=right)


def _bar_width(width: int) -> int:
    if width < RICH_WIDTH:
        return width // 4
    return (width - sum(_FIGURES.values())) // (3 if width < 100 else 2)


def _sign(line: Line, task: TaskLog, is_folded: bool, look: Look) -> Segment:
    inks, step = look.inks, line.step
    if step is None or line.id in task.steps.paused:
        return Segment("‖ ", inks.warning + Style(bold=True))
    if step.children:
        return Segment("▸ " if is_folded else "▾ ", inks.muted)
    if form_of(step.started) == "skipped":
        return Segment("○ ", inks.muted)
    if step.finished is None and not task.finished:
        return Segment(f"{look.spinner()} ", inks.accent)
    return Segment("◇ " if step.kind == "model" else "• ", inks.muted)


def _marks(line: Line, task: TaskLog, look: Look) -> list[tuple[str, str, Style]]:
    """Each as a word, and as a sign for a narrow pane."""
    inks, step = look.inks, line.step
    marks = [("paused", "", inks.warning)] if line.id in task.steps.paused else []
    if step is None:
        return marks
    end, form = step.finished, form_of(step.started)
    if form == "skipped":
        marks.append(("skipped", "", inks.aside))
    elif form == "forEach" and not (end and end.source == "answered"):
        done, total = task.groups_done[step.id], item_count(step.started)
        marks.append((f"{done}/{total}", f"{done}/{total}" if done < total else str(total), inks.muted))
    if mark := mark_of(step):
        marks.append((mark, "↺", inks.aside) if mark == "recorded" else (mark, "✎", inks.accent))
    if any(type(note) in (ModelRetried, ReplyRejected) for note in step.notes):
        marks.append(("retried", "!", inks.warning))
    if end and end.error:
        marks.append(
            ("stopped", "■", inks.muted) if end.error.kind == "cancelled" else ("failed", "×", inks.error)
        )
    return marks


def _bar(step: StepNode | None, task: TaskLog, now: float, room: int, look: Look) -> Spans:
    """In half cells, so that a narrow bar still shows the order of steps."""
    halves = room * 2
    if step is None or not room or form_of(step.started) == "skipped":
        return (blank(room),)
    scale = halves / max(now - task.started.at, 1e-6)
    end = step.totals.ended_at if step.finished else now
    first = min(max(int((step.started.at - task.started.at) * scale), 0), halves - 1)
    last = min(max(ceil((end - task.started.at) * scale), first + 1), halves)
    cells = (" ╸╺━"[(first <= 2 * cell < last) + 2 * (first <= 2 * cell + 1 < last)] for cell in range(room))
    style = look.agent(step.started.agent) + Style(bold=False, dim=step.kind == "agent")
    if step.started.stage and step.kind != "agent":  # it is no agent's
        style = look.inks.muted + Style(dim=step.kind == "group")
    return (Segment("".join(cells), look.inks.error if step.finished and step.finished.error else style),)


def _figures(step: StepNode | None, now: float, look: Look) -> Spans:
    totals = step.totals if step else Totals()
    time = duration(step.finished.seconds if step.finished else max(now - step.started.at, 0)) if step else ""
    cells = time, count(totals.tokens) if totals.tokens else "", money(totals.cost) if totals.cost else ""
    text = "".join(cell.rjust(room) for cell, room in zip(cells, _FIGURES.values(), strict=True))
    return (Segment(text, look.inks.text if step and step.children else look.inks.muted),)

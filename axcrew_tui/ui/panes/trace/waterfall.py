"""The steps as a list that draws only its visible rows. It holds the screen's one cursor."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from rich.segment import Segment
from textual import events
from textual.binding import Binding
from textual.geometry import Region, clamp
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from axcrew_tui.engine.core.step_id import ROOT, StepId
from axcrew_tui.engine.core.tree import StepTree
from axcrew_tui.ui.panes.trace.finding import Filter, failed_step
from axcrew_tui.ui.panes.trace.outline import Line, Outline
from axcrew_tui.ui.panes.trace.rows import RICH_WIDTH, Painter
from axcrew_tui.ui.state.timeline import TaskLog
from axcrew_tui.ui.transcript.look import Look, inks_of
from axcrew_tui.ui.transcript.rows import Row
from axcrew_tui.ui.widgets.drawing import CachedWidget
from axcrew_tui.ui.widgets.step_keys import STEP_KEYS
from axcrew_tui.ui.widgets.textual_private import set_line_count
from axcrew_tui.ui.widgets.theme import palette_of

_MOST_KEPT = 400  # drawn rows


class Waterfall(ScrollView, CachedWidget, can_focus=True):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Waterfall { background: $background; overflow: hidden auto; padding: 0 1; }"
    BINDINGS = [
        Binding("enter", "screen.step('open')", "Open"),
        *STEP_KEYS,
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "move(-10)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("home", "move(-100000000)", show=False),
        Binding("end", "move(100000000)", show=False),
        Binding("left,h", "fold(True)", show=False),
        Binding("right,l", "fold(False)", show=False),
    ]

    @dataclass
    class Moved(Message):
        """The cursor moved, or the focus came or went."""

        is_picked: bool = False  # here, and not in the chat

    class DoubleClicked(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.filter = Filter()
        self._shown: TaskLog | None = None
        self._outline = Outline(StepTree(), self.filter)
        self._agents: list[str] = []
        self._marked: Collection[str] = ()
        self._cursor, self._now = 0, 0.0
        self._wanted = ROOT  # the cursor's step, which a filter may hide
        self._strips: dict[tuple[int, int, bool], Strip] = {}  # by the width, the line and the cursor
        self.is_following = True  # the newest or the paused step, until the user picks one
        self.is_held = False  # the user has picked a step, which outlasts the focus until it is let go

    @property
    def lines(self) -> list[Line]:
        return self._outline.lines

    @property
    def line(self) -> Line | None:
        return self.lines[self._cursor] if self.lines else None

    @property
    def _head(self) -> int:
        """A short pane needs each row for a step."""
        return int(self.scrollable_content_region.width >= RICH_WIDTH and self.size.height > 8)

    def show(self, task: TaskLog | None, agents: list[str]) -> None:
        if task is not self._shown:
            self._outline = Outline(task.steps if task else StepTree(), self.filter)
            self._cursor, self._wanted, self.is_following, self.is_held = 0, ROOT, True, False
            self.scroll_to(y=0, animate=False, immediate=True)
        self._shown, self._agents = task, agents
        self._outline.catch_up(ROOT if self.is_following else self._wanted)
        set_line_count(self, len(self.lines) + self._head)
        if task and self.is_following and self.lines:
            if not task.finished:
                paused = task.steps.paused
                self._wanted = (
                    self._wanted if self._wanted in paused else next(iter(paused), self.lines[-1].id)
                )
            elif task.finished.error or not self.has_focus:
                if self._wanted:  # it was following, and the last steps came with the end
                    self.scroll_end(animate=False, immediate=True)
                failed = task.finished.error and failed_step(task.steps)
                self._wanted = failed or StepId(task.started.forked_at)
        self._cursor = self._outline.nearest(self._wanted)
        if self.is_following and self._wanted:
            self.reveal()
            self.call_after_refresh(self.reveal)  # it may have had no size yet
        self._repaint()

    def advance(self) -> None:
        """To the present, where the task still runs."""
        if task := self._shown:
            is_moving = not (task.finished or task.steps.paused) and self.app.animation_level != "none"
            self._now = max(task.steps.totals.ended_at, time.time() if is_moving else 0)
            self._strips.clear()
            self.refresh_lines(self.scroll_offset.y, min(self.virtual_size.height, self.size.height))

    def select(self, step: StepId, *, is_picked: bool) -> None:
        """What hides it is unfolded."""
        if self._outline.index_of(step) is None:
            self._outline.unfold_to(step)
            self._wanted, self.is_following = step, False
            self.show(self._shown, self._agents)
        self._move_to(self._outline.nearest(step), is_picked=is_picked)

    def follow(self, step: StepId) -> None:
        self._outline.unfold_to(step)
        self._wanted, self.is_following = step, True

    def mark(self, steps: Collection[str]) -> None:
        if steps or self._marked:
            self._marked = steps
            self._repaint()

    def refilter(self) -> None:
        self._outline.is_stale, self.is_following = True, False
        self.show(self._shown, self._agents)
        self.reveal()

    def action_move(self, by: int) -> None:
        self._move_to(clamp(self._cursor + by, 0, max(len(self.lines) - 1, 0)), is_picked=True)

    def _move_to(self, index: int, *, is_picked: bool) -> None:
        for row in (self._cursor, index):
            self.refresh_lines(row + self._head)
        self._cursor, self.is_following = index, False
        self._wanted = self.line.id if self.line else self._wanted
        self.is_held |= is_picked
        self.reveal()
        self.post_message(self.Moved(is_picked))

    def action_fold(self, is_folded: bool) -> None:
        if not (line := self.line) or self.filter:
            return
        self._wanted, self.is_following = line.id, False
        if line.step and line.step.children and (line.id in self._outline.folded) != is_folded:
            self._outline.toggle(line.id)
            self.show(self._shown, self._agents)
        elif is_folded and line.id.depth:
            self.select(line.id.parent, is_picked=True)

    def on_click(self, event: events.Click) -> None:
        x, y = event.get_content_offset_capture(self)
        index = y - self._head + self.scroll_offset.y
        if y < self._head or index >= len(self.lines) or not self._shown:
            return
        self._move_to(index, is_picked=True)
        line = self.lines[index]
        if line.step and line.step.children and 0 <= x - self._painter(self._shown).sign_column(line) <= 1:
            self.action_fold(line.id not in self._outline.folded)
        elif event.chain == 2:
            self.post_message(self.DoubleClicked())

    def on_resize(self) -> None:
        set_line_count(self, len(self.lines) + self._head)
        if self._wanted:
            self.reveal()

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self._repaint()
        self.post_message(self.Moved())

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.refresh()  # the heading stays in place

    def render_line(self, y: int) -> Strip:
        width, task = self.scrollable_content_region.width, self._shown
        index = -1 if y < self._head else y - self._head + self.scroll_offset.y
        is_at_rest = self.is_following and not self.has_focus and width < RICH_WIDTH
        key = width, index, index == self._cursor and not is_at_rest
        if key not in self._strips:
            if len(self._strips) > _MOST_KEPT:
                self._strips.clear()
            row = self._row(self._painter(task), *key[1:]) if task and index < len(self.lines) else Row()
            self._strips[key] = Strip(Segment.apply_style(row.spans(width), self.rich_style), width)
        return self._strips[key]

    def _row(self, painter: Painter, index: int, has_cursor: bool) -> Row:
        if index < 0:
            return painter.heading()
        line, inks = self.lines[index], painter.look.inks
        row = painter.row(line, line.id in self._outline.folded, has_cursor)
        return row._replace(fill=inks.selected if self.has_focus else inks.resting) if has_cursor else row

    def _painter(self, task: TaskLog) -> Painter:
        tick = None if self.app.animation_level == "none" else int(self._now * 4)
        look = Look(inks_of(palette_of(self.app.current_theme)), self._agents, tick)
        width = self.scrollable_content_region.width
        id_width = clamp(self._outline.longest_id, len("Step"), width // 6)
        return Painter(task, self._now, width, look, id_width, self._marked, bool(self.filter))

    def _repaint(self) -> None:
        self._strips.clear()
        self.refresh()

    def reveal(self) -> None:
        """A step that is far out of sight comes to the middle, with its neighbours around it."""
        top, rows = self.scroll_offset.y, self.size.height - self._head
        if not top - 1 <= self._cursor <= top + rows:
            self.scroll_to(y=self._cursor - rows // 2, animate=False, immediate=True)
        elif not top <= self._cursor < top + rows:
            self.scroll_to_region(Region(0, self._cursor, 1, 1 + self._head), animate=False, immediate=True)

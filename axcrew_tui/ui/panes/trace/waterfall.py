"""The steps as a list that draws only its visible rows."""

import time

from rich.segment import Segment
from textual import events
from textual.binding import Binding
from textual.geometry import Region, clamp
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from axcrew_tui.engine.core.step_id import ROOT
from axcrew_tui.engine.core.tree import StepTree
from axcrew_tui.ui.panes.trace.outline import Line, Outline
from axcrew_tui.ui.panes.trace.rows import RICH_WIDTH, draw, heading
from axcrew_tui.ui.state.timeline import TaskLog
from axcrew_tui.ui.transcript.look import Look, inks_of
from axcrew_tui.ui.transcript.rows import Row
from axcrew_tui.ui.widgets.drawing import CachedWidget
from axcrew_tui.ui.widgets.textual_private import set_line_count
from axcrew_tui.ui.widgets.theme import palette_of


class Waterfall(ScrollView, CachedWidget, can_focus=True):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Waterfall { background: $background; overflow: hidden auto; padding: 0 1; }"
    BINDINGS = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "move(-10)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("home", "move(-100000000)", show=False),
        Binding("end", "move(100000000)", show=False),
        Binding("left,h", "fold(True)", show=False),
        Binding("right,l", "fold(False)", show=False),
    ]

    class Moved(Message):
        """The cursor moved, or the focus came or went."""

    class DoubleClicked(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self._shown: TaskLog | None = None
        self._outline = Outline(StepTree())
        self._agents: list[str] = []
        self._cursor, self._now = 0, 0.0
        self._is_following = True  # the newest or the paused step, until the user picks one
        self.is_held = False  # the user has picked a step, which outlasts the focus until it is let go

    @property
    def _lines(self) -> list[Line]:
        return self._outline.lines

    @property
    def line(self) -> Line | None:
        return self._lines[self._cursor] if self._lines else None

    @property
    def _head(self) -> int:
        return int(self.scrollable_content_region.width >= RICH_WIDTH)

    def show(self, task: TaskLog | None, agents: list[str]) -> None:
        if task is not self._shown:
            self._outline = Outline(task.steps if task else StepTree())
            self._cursor, self._is_following = 0, True
            self.is_held = False
            self.scroll_to(y=0, animate=False, immediate=True)
        wanted = self.line.id if self.line else ROOT
        self._shown, self._agents = task, agents
        self._outline.catch_up(ROOT if self._is_following else wanted)
        set_line_count(self, len(self._lines) + self._head)
        is_moving = bool(task and self._is_following and not task.finished and self._lines)
        if task:
            if is_moving:
                wanted = next(iter(task.steps.paused), self._lines[-1].id)
            elif self._is_following and not self.has_focus:
                wanted = ROOT
        in_sight = (self._outline.index_of(each) for each in wanted.lineage())
        self._cursor = next((index for index in in_sight if index is not None), 0)
        if is_moving:
            self._reveal()
            self.call_after_refresh(self._reveal)  # it may have had no size yet
        self.refresh()

    def advance(self) -> None:
        """To the present, where the task still runs."""
        if task := self._shown:
            is_moving = not task.finished and self.app.animation_level != "none"
            self._now = max(task.steps.totals.ended_at, time.time() if is_moving else 0)
            self.refresh_lines(self.scroll_offset.y, min(self.virtual_size.height, self.size.height))

    def action_move(self, by: int) -> None:
        self._cursor, self._is_following = clamp(self._cursor + by, 0, max(len(self._lines) - 1, 0)), False
        self.is_held = True
        self._reveal()
        self.refresh()
        self.post_message(self.Moved())

    def action_fold(self, is_folded: bool) -> None:
        if not (line := self.line):
            return
        self._is_following = False
        if line.step and line.step.children and (line.id in self._outline.folded) != is_folded:
            self._outline.toggle(line.id)
            self.show(self._shown, self._agents)
        elif is_folded and line.id.depth:
            parent = self._outline.index_of(line.id.parent)
            self.action_move(0 if parent is None else parent - self._cursor)

    def on_click(self, event: events.Click) -> None:
        x, y = event.get_content_offset_capture(self)
        index = y - self._head + self.scroll_offset.y
        if y < self._head or index >= len(self._lines):
            return
        self.action_move(index - self._cursor)
        line = self._lines[index]
        if line.step and line.step.children and x <= line.id.depth * (1 + self._head) + 1:
            self.action_fold(line.id not in self._outline.folded)
        elif event.chain == 2:
            self.post_message(self.DoubleClicked())

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self.refresh()
        self.post_message(self.Moved())

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.refresh()  # the heading stays in place

    def render_line(self, y: int) -> Strip:
        width, task = self.scrollable_content_region.width, self._shown
        index, row = y - self._head + self.scroll_offset.y, Row()
        tick = None if self.app.animation_level == "none" else int(self._now * 4)
        look = Look(inks_of(palette_of(self.app.current_theme)), self._agents, tick)
        if task and y < self._head:
            row = heading(width, look, self._now - task.started.at)
        elif task and index < len(self._lines):
            line = self._lines[index]
            row = draw(line, task, self._now, line.id in self._outline.folded, width, look)
            if index == self._cursor and self.has_focus:
                row = row._replace(fill=look.inks.selected)
        return Strip(Segment.apply_style(row.spans(width), self.rich_style))

    def _reveal(self) -> None:
        self.scroll_to_region(Region(0, self._cursor, 1, 1 + self._head), animate=False, immediate=True)

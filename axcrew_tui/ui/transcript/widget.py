"""The transcript widget: what the app tells it, and what its keys and the mouse do."""

from dataclasses import dataclass

from textual import events
from textual.actions import SkipAction
from textual.binding import Binding
from textual.geometry import Offset, clamp
from textual.message import Message
from textual.timer import Timer

from axcrew_tui.engine.core.events import Event, StepResumed, TaskStarted
from axcrew_tui.engine.core.rating import Rating
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.text.display import as_text
from axcrew_tui.ui.transcript import buttons
from axcrew_tui.ui.transcript.builder import Builder
from axcrew_tui.ui.transcript.entry import Entry
from axcrew_tui.ui.transcript.layout import Line, Place, shown_in_place_of
from axcrew_tui.ui.transcript.lessons import LessonCard
from axcrew_tui.ui.transcript.messages import Level, Notice
from axcrew_tui.ui.transcript.paint import GUTTER
from axcrew_tui.ui.transcript.rows import Action
from axcrew_tui.ui.transcript.search import Index, Search
from axcrew_tui.ui.transcript.selection import Point, Selection
from axcrew_tui.ui.transcript.steps import AgentCall, Call
from axcrew_tui.ui.transcript.view import EntryView
from axcrew_tui.ui.widgets.clipboard import copy_text
from axcrew_tui.ui.widgets.step_keys import STEP_HELP, STEP_KEYS

_READING_ROWS = 3
_AUTO_SCROLL_SECONDS = 0.05


class Transcript(EntryView):
    FOCUS_ON_CLICK = False  # typing goes on in the message box
    HELP = f"""\
## Chat

What the agents say and do, as it happens. Tool calls, sub-agents and thinking fold to one line.
Agents that work in parallel are shown side by side: unfold them to read or select all that they wrote.
With stages, `◆ Answer` marks the task's answer. Each item and each finished round is one line: unfold it.

| Key | Action |
|---|---|
| `↑` `↓` | Move between entries. The trace follows |
| `Enter` | Open the step in the inspector |
{STEP_HELP}| `Space` `←` `→`, or a click | Fold or unfold |
| `Ctrl+C` | Copy the selection: drag, or double-click a word |
| `n` `N` | Next and previous match |
| `t` `e` `u` | On a lesson: try again, edit, undo |
| `r` | On a lesson that failed or was stopped: retry. For a task, that is `Ctrl+R` |
| `Shift+↑` `Shift+↓` `PgUp` `PgDn` `Home` | Scroll |
| `End` | Follow the newest text again |
"""
    BINDINGS = [
        Binding("up,k", "move(-1)", "Previous entry", show=False),
        Binding("down,j", "move(1)", "Next entry", show=False),
        Binding("shift+up", "scroll_rows(-1)", "Scroll up", show=False),
        Binding("shift+down", "scroll_rows(1)", "Scroll down", show=False),
        Binding("enter", "open", "Open"),
        *STEP_KEYS,
        Binding("space", "activate", "Fold", show=False),
        Binding("left,h", "fold(True)", "Fold, or go to the parent", show=False),
        Binding("right,l", "fold(False)", "Unfold", show=False),
        Binding("ctrl+c,super+c", "copy_selection", "Copy the selection", show=False),
        Binding("n", "match(False)", "Next match", show=False),
        Binding("N", "match(True)", "Previous match", show=False),
        Binding("e", "press('edit')", "Edit the lesson", show=False),
        Binding("u", "press('undo')", "Undo the lesson", show=False),
        Binding("r", "press('relearn')", "Retry", show=False),
    ]

    @dataclass
    class Searched(Message):
        """`position` counts from 1, oldest first. Both are 0 where nothing matches."""

        position: int
        total: int

    @dataclass
    class Moved(Message):
        """The user has put the cursor on a step."""

        transcript: "Transcript"

    @dataclass
    class RetryRequested(Message):
        task: str

    @dataclass
    class Pressed(Message):
        """A thumb or a lesson's button."""

        action: str
        entry: Entry

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:  # noqa: A002
        super().__init__(id=id, classes=classes)
        self._drag_start: Point | None = None
        self._pointer = Offset()
        self._auto_scroll: Timer | None = None
        self.clear()

    def apply(self, event: Event) -> None:
        if self._is_led and type(event) in (TaskStarted, StepResumed):  # it goes on with the task
            self._viewport.top, self._is_led = None, False
            self._draw_soon()
        if self.builder.apply(event):
            if isinstance(event, TaskStarted):
                self._viewport.top = self._cursor = None
            self._ruler.forget(self.builder.first_changed)
            self._changed()

    def add_notice(self, text: str, level: Level = "info", hint: str = "") -> None:
        self.add(Notice(text, level, hint))

    def add(self, entry: Entry) -> None:
        self.builder.root.add(entry)
        self._changed()

    def redraw(self, entry: Entry) -> None:
        """After the caller has changed an entry of its own."""
        if entry.parent is self.builder.root:
            self._ruler.forget(entry.index)
            self._changed()

    def mark_rated(self, task: str, step: str, is_good: bool) -> None:
        for entry in self.builder.root.descendants():
            if isinstance(entry, AgentCall) and entry.place == (task, step):
                entry.is_good = is_good
        self._changed()

    def show_rating(self, rating: Rating) -> None:
        """One that came with a recording."""
        if rating.is_good is not None:
            answer = self.last_answered
            self.mark_rated(rating.task, rating.step or (answer.place[1] if answer else ""), rating.is_good)
        verdict = {True: "Rated good", False: "Rated bad", None: "A comment"}[rating.is_good]
        told = f"{verdict} at step {rating.step}" if rating.step else verdict
        right = f"The right answer: {as_text(rating.answer)}" if rating.answer else ""
        self.add_notice(f"{told}: {rating.comment}" if rating.comment else f"{told}.", hint=right)

    @property
    def last_answered(self) -> AgentCall | None:
        return self.builder.last_answer

    def clear(self) -> None:
        self.show(Builder())

    def show(self, builder: Builder) -> None:
        self.builder = builder
        self._older_index: Index | None = None
        self._index: Index | None = None  # of the open search, until the chat changes
        self._show(builder.root)

    def prepend(self, older: Builder, index: Index) -> None:
        """What is on screen stays there."""
        self.builder.prepend(older)
        self._older_index = index
        self._ruler.forget(0)
        self._changed()

    @property
    def is_empty(self) -> bool:
        return self.builder.root.shown_child(-1) is None

    def last_answer(self) -> str | None:
        return self.builder.last_answer.source() if self.builder.last_answer else None

    @property
    def selected_step(self) -> tuple[str, StepId] | None:
        around = shown_in_place_of(self._cursor).lineage() if self._cursor else ()
        return next((each.step for each in around if isinstance(each, Call) and each.step[1]), None)

    def select_step(self, task: str, step: StepId) -> None:
        """Follows the trace's cursor."""
        if entry := self.builder.entry_of(task, step):
            self._cursor, self._is_led = shown_in_place_of(entry), True
            if not self._viewport.shows(self._cursor):
                self._viewport.put(Place(self._cursor), self._viewport.height // 2)
            self._draw_soon()

    def show_cursor(self) -> None:
        if not self._visible_cursor():
            self.action_move(-1)

    def text_to_copy(self) -> str:
        cursor = self._visible_cursor()
        return self.selected_text() or (cursor.source() if cursor else self.last_answer() or "")

    def search(self, query: str) -> None:
        self._index = (self._index or Index(self.builder.root, self._older_index)) if query else None
        self._search = Search(query, self._index) if self._index else None
        self._visit_match(-1)

    def next_match(self, backwards: bool = False) -> None:
        if self._search:
            wanted = self._search.current + (-1 if backwards else 1)
            if self._index is None:
                self._index = Index(self.builder.root, self._older_index)
                self._search = Search(self._search.query, self._index)
            self._visit_match(wanted)

    def _changed(self) -> None:
        self._index = None
        self._draw_soon()

    def _visit_match(self, index: int) -> None:
        position = total = 0
        if self._search and self._search.total:
            self._viewport.hold()
            place = self._search.visit(index, self._viewport.layout)
            self._refolded(place.entry)
            self._viewport.settle()
            if all(line.place != place for line in self._viewport.lines):
                self._viewport.put(place, self._viewport.height // 2)
            position, total = self._search.current + 1, self._search.total
        self._draw()
        self.post_message(self.Searched(position, total))

    def _refolded(self, entry: Entry) -> None:
        self._selection = None
        self._move_to(entry)
        self._ruler.forget(entry.path()[0])

    def _move_to(self, entry: Entry) -> None:
        self._cursor = entry
        if self.selected_step:
            self.post_message(self.Moved(self))

    def _visible_cursor(self) -> Entry | None:
        self._viewport.settle()
        cursor = shown_in_place_of(self._cursor) if self._cursor else None
        return cursor if cursor and self._viewport.shows(cursor) else None

    def action_move(self, direction: int) -> None:
        """An entry that goes on beyond the screen is scrolled through before the cursor leaves it."""
        viewport, cursor = self._viewport, self._visible_cursor()
        if cursor is None:
            if viewport.lines:
                self._move_to(viewport.lines[-1 if direction < 0 else 0].place.entry)
        elif viewport.continues(direction) is cursor:
            viewport.scroll(direction * _READING_ROWS)
        elif neighbour := viewport.layout.neighbour(cursor, direction):
            self._move_to(neighbour)
            if not viewport.shows(neighbour) or viewport.continues(direction) is neighbour:
                viewport.scroll(direction * min(_READING_ROWS, viewport.height))
        self._draw()

    async def action_open(self) -> None:
        """An entry that is no step, such as a traceback or a button, has an action of its own."""
        cursor = self._visible_cursor()
        if cursor and cursor.action and not isinstance(cursor, Call):
            self._perform(cursor.action, cursor)
        elif cursor is None or self.selected_step:
            await self.run_action("screen.step('open')")

    def action_activate(self) -> None:
        if cursor := self._visible_cursor():
            self._perform(cursor.action, cursor)

    def action_fold(self, is_folded: bool) -> None:
        cursor = self._visible_cursor()
        if cursor and cursor.action == "fold" and cursor.is_folded != is_folded:
            self._perform("fold", cursor)
        elif cursor and is_folded and cursor.parent and cursor.parent.parent:
            self._move_to(cursor.parent)
            if not self._viewport.shows(cursor.parent):
                self._viewport.put(Place(cursor.parent), 0)
            self._draw()

    def _perform(self, action: Action | None, entry: Entry) -> None:
        if action == "fold":
            self._viewport.toggle_fold(entry)
            self._refolded(entry)
        elif action == "retry":
            self.action_retry()
        self._draw()

    @property
    def selected_lesson(self) -> LessonCard | None:
        cursor = self._visible_cursor()  # a stray letter must not undo a lesson that is out of sight
        around = cursor.lineage() if cursor else ()
        return next((each for each in around if isinstance(each, LessonCard)), None)

    def action_press(self, action: str) -> None:
        if card := self.selected_lesson:
            self.post_message(self.Pressed(action, card))

    def action_retry(self) -> None:
        if isinstance(self._visible_cursor(), LessonCard):
            self.action_press("relearn")
        elif self.builder.retryable:
            self.post_message(self.RetryRequested(self.builder.retryable.task))

    def action_match(self, backwards: bool) -> None:
        self.next_match(backwards)

    def action_copy_selection(self) -> None:
        if not (text := self.selected_text()):
            raise SkipAction
        copy_text(self.app, text)
        self._selection = None
        self._draw()

    def selected_text(self) -> str:
        return self._selection.text(self._viewport.layout) if self._selection else ""

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self._draw_soon()

    def _line_at(self, y: int) -> Line:
        return self._viewport.lines[clamp(y, 0, len(self._viewport.lines) - 1)]

    def _point_at(self, offset: Offset) -> Point:
        x = offset.x - GUTTER if offset.y < len(self._viewport.lines) else self.size.width
        return Point.at(self._line_at(offset.y), x)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.button == 1 and self._viewport.lines:
            self._pointer = event.get_content_offset_capture(self)
            self._drag_start, self._selection = self._point_at(self._pointer), None
            self.capture_mouse()
            self._draw()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        pointer = event.get_content_offset_capture(self)
        if self._drag_start and pointer != self._pointer:
            self._pointer = pointer
            self._auto_scroll = self._auto_scroll or self.set_interval(
                _AUTO_SCROLL_SECONDS, self._scroll_to_pointer
            )
            self._select_to_pointer()

    def _scroll_to_pointer(self) -> None:
        if beyond := self._pointer.y - clamp(self._pointer.y, 0, self._viewport.height - 1):
            self._viewport.scroll(beyond)
            self._select_to_pointer()

    def _select_to_pointer(self) -> None:
        if self._drag_start and self._viewport.lines:
            self._selection = Selection.between(self._drag_start, self._point_at(self._pointer))
            self._draw()

    def on_mouse_up(self) -> None:
        self.release_mouse()

    def on_mouse_release(self) -> None:
        if self._auto_scroll:
            self._auto_scroll.stop()
        self._drag_start = self._auto_scroll = None

    def on_click(self, event: events.Click) -> None:
        x, y = event.get_content_offset_capture(self)
        if event.button != 1 or self._selection or not 0 <= y < len(self._viewport.lines):
            return
        line = self._viewport.lines[y]
        self._move_to(line.place.entry)
        if pressed := event.style.meta.get(buttons.KEY):
            if event.chain == 1:
                self.post_message(self.Pressed(pressed, line.place.entry))
            return
        if event.chain > 1 and not line.row.action:
            self._selection = Selection.word(line, x - GUTTER)
        is_repeated_retry = event.chain > 1 and line.row.action == "retry"
        self._perform(None if is_repeated_retry else line.row.action, line.place.entry)

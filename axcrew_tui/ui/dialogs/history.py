"""The history browser: every recorded task, with search and filters."""

import asyncio
import time
from collections.abc import Awaitable, Iterable, Sequence
from typing import Any, get_args

from rich.text import Text
from textual import events, on, work
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input, OptionList, Select, Static

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.history.recording import Status
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.history.tasks import TaskSummary
from axcrew_tui.engine.learning.forgetting import forget_lessons
from axcrew_tui.text.display import count, duration, money, one_line, plural
from axcrew_tui.ui.dialogs.comparison import show_comparison
from axcrew_tui.ui.dialogs.dialog import Dialog, Question
from axcrew_tui.ui.dialogs.export import export_task
from axcrew_tui.ui.widgets.asking import ask
from axcrew_tui.ui.widgets.frames import spread
from axcrew_tui.ui.widgets.theme import palette_of

_PAGE = 100
_TYPING_SECONDS = 0.05


class History(Dialog[str]):
    """A list of tasks, dismissed with the id of the one to open."""

    AUTO_FOCUS = "Input"
    CLOSING_HINT = "^r compare · ^s export · ^d delete · Tab filters · Esc closes"
    DEFAULT_CSS = """
    History #frame { width: 124; }
    History #filters { height: 1; }
    History #filters Input { width: 1fr; background: $surface; padding: 0 1 !important; }
    History Select { width: 15; margin-left: 1; }
    History SelectCurrent { background: $surface; padding: 0 1 !important; }
    History #tasks { margin-top: 1; text-wrap: nowrap; }
    """
    BINDINGS = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "move(-10)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("ctrl+r", "press('Compare')", show=False),
        Binding("ctrl+s", "press('Export')", show=False),
        Binding("ctrl+d", "press('Delete')", show=False, priority=True),
    ]

    def __init__(self, store: Store, crews: Sequence[CrewDefinition], text: str) -> None:
        super().__init__("History", ["Open", "Compare", "Export", "Delete", "Close"])
        self._store, self._crews = store, crews
        self._found: list[TaskSummary] = []
        self._has_more = False
        self._marked: TaskSummary | None = None  # the first of two to compare
        self._words = Input(text, placeholder="Search all that was said", compact=True)
        names = [(Content(one_line(crew.name)), index) for index, crew in enumerate(crews)]
        self._crew = Select(names, prompt="Any crew", compact=True)
        self._status = Select[str].from_values(get_args(Status), prompt="Any status", compact=True)
        self._rating = Select([("good", True), ("bad", False)], prompt="Any rating", compact=True)
        self._list, self._note = OptionList(id="tasks"), Static(markup=False, classes="muted")
        self._list.can_focus = False

    def body(self) -> Iterable[Widget]:
        yield Horizontal(self._words, self._crew, self._status, self._rating, id="filters")
        yield self._list
        yield self._note

    def on_mount(self) -> None:
        self._search()

    def on_resize(self) -> None:
        self._list.styles.height = min(max(self.size.height - 10, 3), 20)
        self._draw(self._list.highlighted or 0)

    @on(Input.Changed)
    @on(Select.Changed)
    def _filters_changed(self) -> None:
        self._search()

    @on(OptionList.OptionHighlighted, "#tasks")
    def _fetch_more(self, event: OptionList.OptionHighlighted) -> None:
        if self._has_more and event.option_index == len(self._found) - 1:
            self._search(len(self._found))

    @work(exclusive=True, group="search")
    async def _search(self, offset: int = 0) -> None:
        await asyncio.sleep(_TYPING_SECONDS)
        crew = self._crew.selection
        wanted: dict[str, Any] = {
            "text": self._words.value,
            "crew": None if crew is None else self._crews[crew],
            "status": self._status.selection or "",
            "rating": self._rating.selection,
        }
        try:
            page = await in_thread(lambda: self._store.tasks(**wanted, limit=_PAGE, offset=offset))
        except CrewError as error:
            self.show_problem(str(error))
        else:
            self._found[offset:], self._has_more = page, len(page) == _PAGE
            self._draw(max(offset - 1, 0))

    def _draw(self, highlighted: int) -> None:
        found = len(self._found)
        self._list.set_options(map(self._row, self._found))
        self._list.highlighted = min(highlighted, found - 1) if found else None
        number = f"{found}+ tasks" if self._has_more else plural(found, "task")
        total = number if found else "No task was found."
        self._note.update("Now choose the other task, and compare again." if self._marked else total)

    def _row(self, task: TaskSummary) -> Text:
        palette, width = palette_of(self.app.current_theme), min(self.size.width, 124) - 7
        signs = {
            "done": ("✓", palette.success),
            "failed": ("×", palette.error),
            "running": ("●", palette.accent),
        }
        crew = Text(one_line(task.crew_name), palette.agents[0])
        crew.truncate(12 if width > 90 else 8, overflow="ellipsis", pad=True)
        left = Text.assemble(
            ("◆" if task == self._marked else " ", palette.accent),
            signs.get(task.status, ("■", palette.muted)),
            (time.strftime(" %d %b %H:%M  ", time.localtime(task.started_at)), palette.muted),
            crew,
            (" fork" if task.forked_from else "", palette.accent),
            (f" {one_line(task.title) or '(inputs only)'}", palette.text),
        )
        right = Text("" if task.rating is None else "▲" if task.rating else "▼")
        right.stylize(palette.success if task.rating else palette.error)
        if width > 90:
            seconds = "" if task.seconds is None else duration(task.seconds)
            right.append(f"  {task.id[:8]}{seconds:>9}{count(task.tokens):>7} tok", palette.muted)
        return spread(left, right.append(f"{money(task.cost):>10}", palette.muted), width)

    def action_move(self, by: int) -> None:
        if self._found:
            self._list.highlighted = max((self._list.highlighted or 0) + by, 0)

    @on(Input.Submitted)
    def _open(self) -> None:
        self.pressed("Open")

    def on_click(self, event: events.Click) -> None:
        if event.chain == 2 and event.widget is self._list:
            self.pressed("Open")

    def pressed(self, button: str) -> None:
        index = self._list.highlighted
        if button == "Close":
            self.dismiss()
        elif index is not None and button == "Open":
            self.dismiss(self._found[index].id)
        elif index is not None:
            act = {"Compare": self._compare, "Export": self._export, "Delete": self._delete}[button]
            self._attempt(act(self._found[index]))

    @work
    async def _attempt(self, job: Awaitable[None]) -> None:
        self.show_problem("")
        try:
            await job
        except CrewError as error:
            self.show_problem(str(error))

    async def _compare(self, task: TaskSummary) -> None:
        other, self._marked = self._marked, None if self._marked else task
        self._draw(self._list.highlighted or 0)
        if other and other != task:
            pair = sorted([other, task], key=lambda each: each.started_at)
            recordings = await in_thread(lambda: [self._store.recording(each.id) for each in pair])
            await show_comparison(self.app, *recordings)

    async def _export(self, task: TaskSummary) -> None:
        await export_task(self.app, task.id, self._store.recording)

    async def _delete(self, task: TaskSummary) -> None:
        question = Question(
            "Delete this task for good?", Text(one_line(task.title)), ["Delete", "Cancel"], "Cancel"
        )
        if await ask(self.app, question) == "Delete":
            await in_thread(lambda: self._store.delete([task.id], forget_lessons))
            self._found, self._marked = [each for each in self._found if each != task], None
            self._draw(self._list.highlighted or 0)

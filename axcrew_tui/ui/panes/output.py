"""What an attached program prints."""

import re
from functools import partial

from rich.cells import cell_len, chop_cells
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from axcrew_tui.engine.core.events import Event, TaskStarted
from axcrew_tui.ui.panes.pane import Pane
from axcrew_tui.ui.state.program_session import ProgramSession
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.widgets.clipboard import copy_text
from axcrew_tui.ui.widgets.lines import Lines
from axcrew_tui.ui.widgets.textual_private import set_caption

_TAIL = 30_000, 300  # characters and lines: more than any screen shows


class OutputPane(Pane):
    """It follows the end, and draws only that. Scrolled up, it has all that is kept, and stands still."""

    TITLE = "Output"
    STARTS_EMPTY = True
    DEFAULT_CSS = "OutputPane Lines { height: 1fr; scrollbar-gutter: stable; }"
    HELP = """\
## Output

What the program has printed in this run, with its errors and the lines that you typed to it.

| Key | Action |
|---|---|
| `↑` `↓` `PgUp` `PgDn` `Home` | Scroll. New output waits meanwhile |
| `End` | Follow the output again |
| `c` | Copy the selection, or all of it |
"""
    BINDINGS = [Binding("c", "copy", "Copy")]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._lines = Lines()
        self._rows: list[str] = []
        self._is_following, self._is_drawing = True, False
        self._width = 0

    def compose(self) -> ComposeResult:
        yield self._lines

    def on_mount(self) -> None:
        self.watch(self._lines, "scroll_y", self._scrolled, init=False)

    def show(self, session: Session) -> None:
        self._is_following |= session is not self.session
        super().show(session)

    def observe(self, event: Event) -> None:
        if type(event) is TaskStarted and event.is_attached:
            self._is_following = True

    def redraw(self) -> None:
        if isinstance(self.session, ProgramSession):
            self.session.output.on_change = self.redraw_soon
            if self._is_following:
                self._draw(self.session.output.lines(*_TAIL), 0)
            elif self._width != self._lines.size.width:
                self._draw(self.session.output.lines(), self._rows_below)
            self._label(self.session)
            set_caption(self, "subtitle", Content("" if self._is_following else "held · End follows"))
            self.fit(is_slight=not self._rows, rows=min(len(self._rows), self.app.size.height) or None)

    def _label(self, session: ProgramSession) -> None:
        """Folded, it still shows the last line, which may be a prompt."""
        if session.exports:
            self.set_title("variables for your program")
        elif self.has_class("folded"):
            self.set_title(next(filter(str.strip, reversed(session.output.lines(*_TAIL))), "empty"))
        else:
            self.set_title()

    @property
    def _rows_below(self) -> int:
        return self._lines.max_scroll_y - round(self._lines.scroll_y)

    def _draw(self, lines: list[str], rows_below: int) -> None:
        self._width, self._is_drawing = self._lines.size.width, True
        width = max(self.outer_size.width - 5, 10)  # less the border, padding and scrollbar
        self._rows = [row for line in lines for row in _wrapped(line, width)]
        self._lines.show([partial(Text, row, end="") for row in self._rows])
        top = len(self._rows) - self._lines.size.height - rows_below
        self._lines.scroll_to(y=max(top, 0), animate=False, immediate=True, force=True)
        self._is_drawing = False

    def _scrolled(self, old: float, new: float) -> None:
        if self._is_drawing or not isinstance(self.session, ProgramSession):
            return
        if self._is_following != (self._rows_below <= 0):
            self._is_following, self._width = not self._is_following, 0
            self.redraw_soon()

    def action_copy(self) -> None:
        if isinstance(self.session, ProgramSession):
            copy_text(self.app, self.screen.get_selected_text() or "\n".join(self.session.output.lines()))


def _wrapped(line: str, width: int) -> list[str]:
    if len(line) * 2 <= width:
        return [line]
    if line.isascii() or cell_len(line) == len(line):
        return re.findall(rf".{{1,{width}}}\Z|.{{{width // 2},{width - 1}}} |.{{{width}}}", line)
    return chop_cells(line, width)

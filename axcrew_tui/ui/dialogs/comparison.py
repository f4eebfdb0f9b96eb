"""Two tasks side by side."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.table import Table
from rich.text import Text
from textual.app import App
from textual.widget import Widget
from textual.widgets import Static

from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.debug.compare import first_difference
from axcrew_tui.engine.debug.replay import Difference
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.text.comparison import difference_lines, side_by_side, task_label
from axcrew_tui.text.display import one_line
from axcrew_tui.ui.dialogs.data_run import styled
from axcrew_tui.ui.dialogs.dialog import Dialog
from axcrew_tui.ui.widgets.asking import ask
from axcrew_tui.ui.widgets.theme import Palette, palette_of


class ComparisonDialog(Dialog[None]):
    AUTO_FOCUS = "Button"
    DEFAULT_CSS = "ComparisonDialog #frame { width: 120; }"

    def __init__(self, difference: Text, table: Table) -> None:
        super().__init__("Compare", ["Close"])
        self._parts = difference, table

    def body(self) -> Iterable[Widget]:
        return [Static(part) for part in self._parts]

    def pressed(self, button: str) -> None:
        self.dismiss()


async def show_comparison(
    app: App[Any], first: Recording, second: Recording, *, names: Sequence[str] = ()
) -> None:
    """`names` head the two columns, in place of the tasks' messages."""
    palette = palette_of(app.current_theme)
    parts = await in_thread(
        lambda: (_difference(first_difference(first, second), palette), _table(first, second, names, palette))
    )
    await ask(app, ComparisonDialog(*parts))


def _difference(difference: Difference | None, palette: Palette) -> Text:
    lines = [styled(line, palette) for line in difference_lines(difference)]
    return Text("\n").join([*lines, Text()])


def _table(first: Recording, second: Recording, names: Sequence[str], palette: Palette) -> Table:
    table = Table(box=None, expand=True, pad_edge=False, padding=(0, 2, 0, 0), header_style="")
    table.add_column(max_width=18, no_wrap=True)
    names = names or (first.started.message, second.started.message)
    for sign, task, name, colour in zip(
        "-+", (first, second), names, (palette.error, palette.success), strict=True
    ):
        title = f"{sign} {task_label(task)} "
        header = Text.assemble((title, f"bold {colour}"), (one_line(name, 80), palette.muted))
        header.no_wrap, header.overflow = True, "ellipsis"
        table.add_column(header, ratio=1, overflow="fold")
    for heading, pairs in side_by_side(first, second):
        table.add_row(Text(heading, f"bold {palette.accent}"))
        for pair in pairs:
            colour = palette.muted if pair.is_same else palette.text
            table.add_row(Text(f"  {pair.name}", palette.muted), *(Text(text, colour) for text in pair.texts))
    return table

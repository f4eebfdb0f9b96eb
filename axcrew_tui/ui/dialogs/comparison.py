"""Two tasks side by side."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from rich.table import Table
from rich.text import Text
from textual.app import App
from textual.widget import Widget
from textual.widgets import Static

from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.core.metrics import Metrics
from axcrew_tui.engine.debug.compare import first_difference, paired
from axcrew_tui.engine.debug.replay import Difference
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.text.display import as_text, count, duration, money, one_line
from axcrew_tui.ui.dialogs.dialog import Dialog
from axcrew_tui.ui.widgets.asking import ask
from axcrew_tui.ui.widgets.theme import Palette, palette_of

_MOST_ROWS, _LONGEST_VALUE = 60, 600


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
    if difference is None:
        return Text("Every step is the same.\n", palette.success)
    text = Text().append(f"They part at step {difference.step}", f"bold {palette.accent}")
    text.append(f": {one_line(difference.summary)}\n", palette.text)
    lines = ["…" if line.startswith("@@") else line for line in difference.diff[1:]]
    for line in lines[:_MOST_ROWS]:
        colour = {"-": palette.error, "+": palette.success}.get(line[:1], palette.muted)
        text.append(f"{line[:1]} {_cut(line[1:])}\n", colour)
    if len(lines) > _MOST_ROWS:
        text.append(f"… {len(lines) - _MOST_ROWS:,} more lines\n", palette.muted)
    return text


def _table(first: Recording, second: Recording, names: Sequence[str], palette: Palette) -> Table:
    table = Table(box=None, expand=True, pad_edge=False, padding=(0, 2, 0, 0), header_style="")
    table.add_column(max_width=18, no_wrap=True)
    names = names or (first.started.message, second.started.message)
    for sign, task, name, colour in zip(
        "-+", (first, second), names, (palette.error, palette.success), strict=True
    ):
        title = f"{sign} {task.id[:8]}{' (fork)' if task.started.forked_from else ''} "
        header = Text.assemble((title, f"bold {colour}"), (one_line(name, 80), palette.muted))
        header.no_wrap, header.overflow = True, "ellipsis"
        table.add_column(header, ratio=1, overflow="fold")
    groups = {
        "Outputs": paired(_outputs(first), _outputs(second)),
        "State": paired(first.state_after(), second.state_after()),
        "Cost": (
            (key, value, other)
            for (key, value), other in zip(_spent(first).items(), _spent(second).values(), strict=True)
        ),
    }
    for name, pairs in groups.items():
        rows = list(islice(pairs, _MOST_ROWS + 1))
        if rows:
            table.add_row(Text(name, f"bold {palette.accent}"))
        for key, *values in rows[:_MOST_ROWS]:
            colour = palette.muted if values[0] == values[1] else palette.text
            cells = (Text("–" if value is ... else _cut(as_text(value)), colour) for value in values)
            table.add_row(Text(f"  {one_line(key)}", palette.muted), *cells)
        if len(rows) > _MOST_ROWS:
            table.add_row(Text("  … and more", palette.muted))
    return table


def _outputs(task: Recording) -> dict[str, Any]:
    end = task.finished
    return (
        {"status": task.status} if end is None else {"error": end.error.message} if end.error else end.outputs
    )


def _spent(task: Recording) -> dict[str, str]:
    metrics = Metrics()
    for event in task.events:
        metrics.observe(event)
    total, end = metrics.total, task.finished
    return {
        "money": money(total.cost),
        "tokens": count(total.usage.total),
        "calls": f"{total.requests} model · {total.function_calls} tool",
        "time": duration(end.seconds) if end else "–",
    }


def _cut(text: str) -> str:
    return printable(text[:_LONGEST_VALUE]) + ("…" if len(text) > _LONGEST_VALUE else "")

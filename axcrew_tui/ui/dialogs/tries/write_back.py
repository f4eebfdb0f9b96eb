"""The diff that is shown before a tried change goes into the crew file."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from rich.table import Table
from rich.text import Text
from textual.widget import Widget
from textual.widgets import Static

from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.debug.tries_saving import WriteBack
from axcrew_tui.text.word_diff import word_diff
from axcrew_tui.ui.dialogs.dialog import Dialog
from axcrew_tui.ui.widgets.theme import Palette, palette_of

_CONTEXT = 100  # characters around a change in a long line, such as a definition in JSON


class WriteBackDialog(Dialog[bool]):
    AUTO_FOCUS = "Button"
    CLOSING_HINT = "↑ ↓ scroll · ← → choose · Esc closes"
    DEFAULT_CSS = """
    WriteBackDialog #frame { width: 110; }
    WriteBackDialog .warning { color: $warning; margin-bottom: 1; }
    WriteBackDialog #diff { background: $surface; padding: 0 1; }
    """

    def __init__(self, plan: WriteBack, agent: str, notes: Sequence[str] = ()) -> None:
        heading = f"Write the {' and '.join(plan.parts)} of {agent} to {plan.file.path.name}?"
        super().__init__(heading, ["Write", "Cancel"])
        self._diff, self._warnings = plan.diff, [*notes, *plan.warnings]

    def body(self) -> Iterable[Widget]:
        for warning in self._warnings:
            yield Static(printable(warning), markup=False, classes="warning")
        table = Table.grid(padding=(0, 1), expand=True)
        table.add_column(justify="right")
        table.add_column()
        table.add_column(ratio=1, overflow="fold")
        for row in _rows(self._diff, palette_of(self.app.current_theme)):
            table.add_row(*row)
        yield Static(table, id="diff")

    def pressed(self, button: str) -> None:
        self.dismiss(button == "Write")


def _rows(diff: Sequence[str], palette: Palette) -> Iterator[tuple[Text, Text, Text]]:
    """Each has the line's number in the new file, its sign and its text."""
    number = 0
    for is_change, run in groupby(diff, lambda line: line[0] in "+-"):
        lines = [printable(line).expandtabs(4) for line in run]
        for sign, text in _changed(lines, palette) if is_change else _unchanged(lines, palette):
            if sign == "@":
                if number:
                    yield Text("⋮", palette.muted), Text(), Text()
                number = int(text.plain.split("+")[1].split()[0].split(",")[0])
                continue
            yield Text("" if sign == "-" else str(number), palette.muted), Text(sign, text.style), text
            number += sign != "-"


def _unchanged(lines: Sequence[str], palette: Palette) -> Iterator[tuple[str, Text]]:
    for line in lines:
        yield line[0], Text(line[1 : 2 * _CONTEXT] + ("…" if len(line) > 2 * _CONTEXT else ""), palette.muted)


def _changed(lines: Sequence[str], palette: Palette) -> Iterator[tuple[str, Text]]:
    """Where each old line has a new one, the words that differ stand out."""
    old, new = ([line[1:] for line in lines if line[0] == sign] for sign in "-+")
    for sign, own, kind, colour in (
        ("-", old, "removed", palette.error),
        ("+", new, "added", palette.success),
    ):
        for at, line in enumerate(own):
            pieces = word_diff(old[at], new[at], _CONTEXT) if len(old) == len(new) else [("same", line)]
            kept = (
                (words, "reverse" if each == kind else "") for each, words in pieces if each in ("same", kind)
            )
            yield sign, Text.assemble(*kept, style=colour)

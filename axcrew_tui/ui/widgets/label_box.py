"""A choice of one label: typing narrows the list, and the arrows move in it."""

from collections.abc import Callable, Sequence

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static

from axcrew_tui.text.display import one_line
from axcrew_tui.ui.widgets.text_box import TextBox

_MOST_ROWS = 8


class LabelBox(TextBox):
    """The box to type in. Its `list` goes below it, and has the label that is `chosen`."""

    BINDINGS = [Binding("up", "move(-1)", show=False), Binding("down", "move(1)", show=False)]

    def __init__(
        self, submit: Callable[[TextBox], None], labels: Sequence[str], given: str, note: str
    ) -> None:
        super().__init__(submit, "", "Type to narrow, ↑ ↓ to choose")
        self._labels, self._given, self._note = list(dict.fromkeys(labels)), given, note
        self._typed, self._matches = "", self._labels
        self._at = self._labels.index(given) if given in self._labels else -1
        self.list = _LabelList(self._pick_row)
        self.list.styles.height = min(len(self._labels), _MOST_ROWS)

    @property
    def chosen(self) -> str | None:
        """None where nothing is, or where what was typed matches no label."""
        self._narrow()
        return self._matches[self._at] if 0 <= self._at < len(self._matches) else None

    def on_mount(self) -> None:
        self._draw()

    def on_text_area_changed(self) -> None:
        self._draw()

    def action_move(self, by: int) -> None:
        self._narrow()
        self._at = (self._at + by) % max(len(self._matches), 1)
        self._draw()

    def _pick_row(self, row: int) -> None:
        if self._top + row < len(self._matches):
            self._at = self._top + row
            self._draw()

    @property
    def _top(self) -> int:
        return max(min(self._at - _MOST_ROWS // 2, len(self._matches) - _MOST_ROWS), 0)

    def _narrow(self) -> None:
        if (typed := _spoken(self.text)) != self._typed:
            found = [each for each in self._labels if all(word in _spoken(each) for word in typed.split())]
            if typed:
                found.sort(key=lambda each: (_spoken(each) != typed, not _spoken(each).startswith(typed)))
            unmoved = found.index(self._given) if self._given in found else -1
            self._typed, self._matches, self._at = typed, found, 0 if typed else unmoved

    def _draw(self) -> None:
        self._narrow()
        rows, top = [], self._top
        for at, label in enumerate(self._matches[top : top + _MOST_ROWS], top):
            sign, style = ("● ", "bold $accent") if at == self._at else ("○ ", "")
            notes = [self._note] if label == self._given else []
            if at == top + _MOST_ROWS - 1 and len(self._matches) > _MOST_ROWS:
                notes.append(f"({len(self._matches)} labels)")
            rows.append(
                Content.assemble((sign + one_line(label), style), "  ", (" ".join(notes), "$text-muted"))
            )
        self.list.update(
            Content("\n").join(rows) if rows else Content.styled("No label has that.", "$warning")
        )


class _LabelList(Static):
    DEFAULT_CSS = "_LabelList { padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }"

    def __init__(self, pick: Callable[[int], None]) -> None:
        super().__init__()
        self._pick = pick

    def on_click(self, event: events.Click) -> None:
        self._pick(event.y)


def _spoken(text: str) -> str:
    return " ".join(text.casefold().replace("_", " ").split())

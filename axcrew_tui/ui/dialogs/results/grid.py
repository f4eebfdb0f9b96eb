"""The grid of rows and variants. Only the lines in view are ever made."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Region, clamp
from textual.scroll_view import ScrollView
from textual.strip import Strip

from axcrew_tui.engine.evals.results import Result
from axcrew_tui.text.display import one_line
from axcrew_tui.text.reports import percent
from axcrew_tui.ui.dialogs.results.columns import Columns, padded
from axcrew_tui.ui.state.eval_results import EvalResults
from axcrew_tui.ui.widgets.drawing import CachedWidget
from axcrew_tui.ui.widgets.textual_private import set_line_count
from axcrew_tui.ui.widgets.theme import Palette, palette_of

_MOST_MARKS, _KEPT_LINES = 8, 400
_FAULTS = {
    "judge": "judged wrong",
    "metric": "by the metric",
    "_calls": "a call is missing",
    "_never": "a forbidden call",
    "_rejected": "the rejected answer",
}
_FAR = 10**9
_NO_ROWS = {"differing": "No row differs. d shows all rows.", "failing": "No row fails. w shows all rows."}


class Grid(ScrollView, CachedWidget, can_focus=True):
    ALLOW_SELECT = False
    DEFAULT_CSS = (
        "Grid { height: 1fr; background: $background; overflow: hidden auto; scrollbar-gutter: stable; }"
    )
    BINDINGS = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("left,h", "across(-1)", show=False),
        Binding("right,l", "across(1)", show=False),
        Binding("home", f"move(-{_FAR})", show=False),
        Binding("end", f"move({_FAR})", show=False),
    ]

    def __init__(self, results: EvalResults, on_move: Callable[[bool], None]) -> None:
        """`on_move` is told whether the cell was opened too. A message would come a frame later."""
        super().__init__()
        self._results, self._on_move = results, on_move
        self.rows: Sequence[int] = ()
        self.index = 0  # of the cursor among the `rows`
        self._is_placed = False
        self._looks: object = None
        self._strip_of = lru_cache(_KEPT_LINES)(self._strip)

    @property
    def columns(self) -> Columns:
        count = len(self._results.report.variants)
        return Columns.fitted(self.scrollable_content_region.width, count, self._results.variant)

    def take_rows(self, *, from_top: bool = False) -> None:
        """The cursor stays on its row, if that is still shown."""
        self.rows = self._results.shown_rows()
        set_line_count(self, len(self.rows))
        before, self.index = self.index, 0
        if not from_top:
            with suppress(ValueError):
                self.index = self.rows.index(self._results.row)
        if self.rows:
            self._results.row = self.rows[self.index]
        if self.index != before:
            self.call_after_refresh(self._show_cursor)
        top = self.scroll_offset.y
        in_view = [(row, len(self._results.of_row(row))) for row in self.rows[top : top + self.size.height]]
        looks = in_view, self._results.filter
        if looks != self._looks or self.index != before:  # most results come in out of sight
            self._looks = looks
            self.refresh()

    def on_resize(self) -> None:
        if not self._is_placed:
            self.scroll_to(y=self._results.top, animate=False, immediate=True, force=True)
        self._is_placed = True
        self._show_cursor()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._results.top = round(new_value)

    def action_move(self, by: int) -> None:
        self._go_to(self.index + by, self._results.variant)

    def action_across(self, by: int) -> None:
        self._go_to(self.index, self._results.variant + by)

    def action_page_up(self) -> None:
        self.action_move(-self.size.height)

    def action_page_down(self) -> None:
        self.action_move(self.size.height)

    def on_click(self, event: events.Click) -> None:
        x, y = event.get_content_offset_capture(self)
        if (index := y + self.scroll_offset.y) < len(self.rows):
            variant = self.columns.variant_at(x)
            self._go_to(index, self._results.variant if variant is None else variant, event.chain == 2)

    def _go_to(self, index: int, variant: int, is_opened: bool = False) -> None:
        results, columns = self._results, self.columns
        self.refresh_line(self.index)
        if self.rows:
            self.index = clamp(index, 0, len(self.rows) - 1)
            results.row, results.repeat = self.rows[self.index], None
        results.variant = clamp(variant, 0, max(len(results.report.variants) - 1, 0))
        self._show_cursor()
        if self.columns == columns:
            self.refresh_line(self.index)
        else:
            self.refresh()
        self._on_move(is_opened)

    def _show_cursor(self) -> None:
        if self._is_placed:
            self.scroll_to_region(Region(0, self.index, 1, 1), animate=False, immediate=True, force=True)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._drawn_columns = self.columns  # once, as a widget's size takes long to look up
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        results, index, palette = self._results, y + self.scroll_offset.y, palette_of(self.app.current_theme)
        if index >= len(self.rows):
            note = "" if index else f" {_NO_ROWS.get(results.filter, '')}"
            return self._fitted(Text(note, palette.muted))
        row, cursor = self.rows[index], results.variant if index == self.index else None
        return self._strip_of(row, len(results.of_row(row)), cursor, self._drawn_columns, palette)

    def _fitted(self, text: Text) -> Strip:
        paper = Style(bgcolor=palette_of(self.app.current_theme).background)
        strip = Strip(text.render(self.app.console)).apply_style(paper)
        return strip.adjust_cell_length(self.size.width, paper)

    def _strip(self, row: int, ended: int, cursor: int | None, columns: Columns, palette: Palette) -> Strip:
        """Its look depends on the arguments alone. `ended` counts the row's results."""
        results, run = self._results, self._results.report.run
        assert run
        known, digits = results.of_row(row), len(str(run.rows + 1))
        label = Text(f"{known[0].line if ended else '':>{digits}} ", palette.muted)
        label.append("≠ " if row in results.differing else "  ", palette.accent)
        label.append(one_line(known[0].title) if ended else "", palette.text)
        line = padded(label, columns.label_width)
        for variant in columns.variants:
            cell = padded(self._cell(row, variant, run.repeats, palette), columns.width)
            if variant == cursor:
                cell.stylize(f"on {palette.selection}")
            line.append(cell)
        if cursor is not None:
            line.stylize_before(f"on {palette.surface}")
        return self._fitted(line)

    def _cell(self, row: int, variant: int, repeats: int, palette: Palette) -> Text:
        cell, worst = self._results.cell(row, variant), self._results.worst(row, variant)
        if worst is None:
            return Text("·" * min(repeats, _MOST_MARKS), palette.muted)
        if repeats > _MOST_MARKS:
            passed = sum(each.score == 1 for each in cell)
            marks = Text.assemble(mark_of(worst, palette), (f" {passed}/{len(cell)}", palette.text))
        else:
            marks = Text.assemble(*(mark_of(each, palette) for each in cell))
            marks.append("·" * (repeats - len(cell)), palette.muted)
        return marks.append(f" {one_line(_gist(worst))}", palette.muted if worst.score == 1 else palette.text)


def mark_of(result: Result, palette: Palette) -> tuple[str, str]:
    if result.error or result.score is None:
        return "!", f"bold {palette.warning}"
    if result.score == 1:
        return "✓", palette.success
    return ("◐", palette.warning) if result.score else ("×", f"bold {palette.error}")


def _gist(result: Result) -> str:
    """The labels that it chose, and what else went wrong."""
    if result.error:
        return result.error
    parts = [percent(result.score)] if result.score and result.score < 1 else []
    parts += [actual for _, actual in result.labels.values()]
    parts += [_FAULTS.get(name, f"{name} differs") for name, _ in result.failed if name not in result.labels]
    return " · ".join(parts)

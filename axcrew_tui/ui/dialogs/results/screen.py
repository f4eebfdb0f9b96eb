"""The results screen: the variants' figures over a grid of rows, with the cursor's result beside them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, Literal

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.evals.results import Result
from axcrew_tui.engine.evals.saved_runs import row_results
from axcrew_tui.engine.history.store import Store
from axcrew_tui.text.display import cost_label, duration, one_line
from axcrew_tui.ui.dialogs.help import Help
from axcrew_tui.ui.dialogs.results.columns import Columns
from axcrew_tui.ui.dialogs.results.details import detail_lines
from axcrew_tui.ui.dialogs.results.figures import Standing, figures, standings
from axcrew_tui.ui.dialogs.results.grid import Grid
from axcrew_tui.ui.dialogs.results.matrix import matrix_lines
from axcrew_tui.ui.dialogs.results.status import RunHeader, remarks
from axcrew_tui.ui.state.eval_results import EvalResults, RowFilter, letter_of
from axcrew_tui.ui.widgets.asking import Modal
from axcrew_tui.ui.widgets.drawing import CachedWidget, PromptScreen
from axcrew_tui.ui.widgets.footer import Footer
from axcrew_tui.ui.widgets.frames import Holder
from axcrew_tui.ui.widgets.keyboard import OrderedKeysApp
from axcrew_tui.ui.widgets.lines import Lines
from axcrew_tui.ui.widgets.textual_private import set_caption
from axcrew_tui.ui.widgets.theme import Palette, palette_of

Wish = Literal["open", "fork", "compare", "good", "bad", "new", "runs", "stop"]
_POLL_SECONDS = 0.2
_WIDE, _TALL = 124, 32
_GRID_SHARE, _GRID_FRAME = 0.64, 4  # of a wide screen; its border and scroll bar
_ROWS_TITLES = {"all": "Rows", "differing": "Rows that differ", "failing": "Failing rows, the worst first"}


class _Figures(Static, CachedWidget):
    _text = Text()

    def show(self, text: Text) -> None:
        """Most results change no figure, and hardly any the height."""
        old, self._text = self._text, text
        if text != old:
            self.update(text, layout=text.plain.count("\n") != old.plain.count("\n"))


class _Rows(Vertical, CachedWidget):
    pass


class ResultsScreen(Modal[None], PromptScreen):
    """It only shows. `grant` does what the user wishes, and dismisses the screen where that leads away."""

    app: OrderedKeysApp[Any]
    AUTO_FOCUS = "Grid"
    HELP = """\
## Results

Each variant is a column. Its bar runs from 0 to 100%: `●` is its score, `━` the 95% interval,
and `┼` the score to beat. A cell has a mark for each repeat: `✓` right, `◐` partly right,
`×` wrong, `!` an error. `≠` marks a row that differs.

| Key | Action |
|---|---|
| `↑` `↓` `←` `→` `PgUp` `PgDn` `Home` `End` | Move between cells |
| `d` `w` | Only the rows that differ; only those that fail, the worst first |
| `r` | The cell's next repeat |
| `Enter`, or a double click | Open its task in the debugger. `F5` comes back. |
| `f` `c` | Fork it; compare it with another variant's |
| `+` `-` | Rate it, and teach its agents |
| `Tab` `z` | Go to the text, to scroll it; give it the whole screen |
| `m` | Show or hide the confusion matrix |
| `n` `o` | Start a new run; open an earlier one |
| `Esc` `F5` | Stop the run, or close; close and let it go on |
"""
    DEFAULT_CSS = """
    ResultsScreen {
        background: $background;
        #figures, #rows, Lines {
            border: round $border-blurred;
            border-title-color: $text-muted; border-subtitle-color: $text-muted;
        }
        #rows:focus-within, Lines:focus { border: round $accent; border-title-color: $accent; }
        #remarks { height: auto; max-height: 3; padding: 0 1; }
        #table, #side { height: 1fr; }
        #figures { height: auto; }
        #rows { height: 1fr; min-height: 3; }
        #side { height: 33%; }
        #details { height: 1fr; scrollbar-gutter: stable; }
        #matrix { display: none; height: auto; max-height: 50%; }
        &.short { #figures { border: none; padding: 0 1; } }
        &.with-matrix { #matrix { display: block; } }
        &.wide { #body { layout: horizontal; } #table { width: 1fr; } #side { width: 36%; height: 1fr; } }
        &.only-matrix { #details { display: none; } #side { height: auto; } #matrix { max-height: 45vh; } }
        &.zoomed { #table { display: none; } #side { width: 1fr; height: 1fr; } }
        &.zoomed.only-matrix { #matrix { height: 1fr; max-height: 100%; } }
        &.unstarted { #body { display: none; } #remarks { height: 1fr; max-height: 100%; padding: 1; } }
    }
    """
    BINDINGS = [
        Binding("enter", "wish('open')", "Open"),
        Binding("f", "wish('fork')", "Fork"),
        Binding("c", "wish('compare')", "Compare"),
        Binding("plus,equals_sign", "wish('good')", "Rate", key_display="+-"),
        Binding("minus", "wish('bad')", show=False),
        Binding("d", "filter('differing')", "Differ"),
        Binding("w", "filter('failing')", "Worst"),
        Binding("r", "repeat", "Repeat"),
        Binding("m", "matrix", "Matrix"),
        Binding("z,f3", "zoom", "Zoom"),
        Binding("n", "wish('new')", "New run"),
        Binding("o", "wish('runs')", "Earlier runs"),
        Binding("f1,question_mark", "help", "Help"),
        Binding("escape", "stop", "Stop"),
        Binding("escape", "close", "Close"),
        Binding("f5", "dismiss", show=False),
        Binding("ctrl+t", "app.toggle_dark", show=False),
    ]

    def __init__(
        self, results: EvalResults, store: Store, grant: Callable[["ResultsScreen", Wish], Awaitable[None]]
    ) -> None:
        super().__init__()
        self._results, self._store, self._grant = results, store, grant
        self._header, self._remarks = RunHeader(results), Static()
        self._figures, self._grid = _Figures(id="figures"), Grid(results, self._moved)
        self._rows = _Rows(self._grid, id="rows")
        self._details, self._matrix = Lines(id="details"), Lines(id="matrix")
        self._standings: Sequence[Standing] = ()
        self._is_counting = False
        self._drawn_changes, self._is_granting = -1, False
        self._drawn_stage: object = None
        self._drawn_figures: object = None
        self._drawn_details: object = None

    @property
    def _palette(self) -> Palette:
        return palette_of(self.app.current_theme)

    def compose(self) -> ComposeResult:
        yield self._header
        yield VerticalScroll(self._remarks, id="remarks", can_focus=False)
        with Holder(id="body"):
            yield Holder(self._figures, self._rows, id="table")
            yield Holder(self._details, self._matrix, id="side")
        yield Footer("ctrl+q", "o", "n", "z", "r", "plus", "m", "f", "c")

    def on_mount(self) -> None:
        self._poll()
        self.set_interval(_POLL_SECONDS, self._poll)
        self.app.theme_changed_signal.subscribe(self, lambda _: self._arrange())

    def on_resize(self) -> None:
        self._arrange()

    def _poll(self) -> None:
        results = self._results
        if results.changes != self._drawn_changes and not self._is_counting:
            self._drawn_changes, self._is_counting = results.changes, True
            self._count()
            self._grid.take_rows()
            self._header.refresh()
            stage = results.is_running, results.report.run, remarks(results, self._palette)
            if stage != self._drawn_stage:  # else nothing moves
                self._drawn_stage = stage
                self._arrange()
                self.refresh_bindings()
        elif self._drawn_details is None:  # the history was behind
            self._draw()

    @work
    async def _count(self) -> None:
        """The statistics go over every row, which no key should wait for."""
        self._standings = await in_thread(partial(standings, self._results.report))
        self._is_counting = False
        self._draw()

    def _arrange(self) -> None:
        run, width, count = self._results.report.run, self.size.width, len(self._results.report.variants)
        # The text goes under the grid where, beside it, it would push a variant out of sight.
        beside = Columns.fitted(int(width * _GRID_SHARE) - _GRID_FRAME, count, 0)
        is_wide = width >= _WIDE and len(beside.variants) == count
        wanted = self._results.shows_matrix
        has_matrix = bool(run and run.classes) and (is_wide if wanted is None else wanted)
        self.set_class(run is None, "unstarted").set_class(is_wide, "wide")
        self.set_class(self.size.height < _TALL, "short")
        self.set_class(has_matrix, "with-matrix").set_class(has_matrix and not is_wide, "only-matrix")
        if run and self.focused is None:
            self.set_focus(self._grid)
        self._header.refresh()
        self._remarks.update(text := remarks(self._results, self._palette))
        self.query_one("#remarks").display = bool(text)
        self.call_after_refresh(self._draw)  # once the sizes are known

    def _moved(self, is_opened: bool) -> None:
        self._draw()
        if is_opened:
            self.action_wish("open")

    def _draw(self) -> None:
        results, grid, palette = self._results, self._grid, self._palette
        if not self.is_running or not (run := results.report.run):
            return
        counts = [f"{len(results.failing):,} fail", f"{len(results.differing):,} differ"]
        counts = counts[: 2 if len(run.variants) * run.repeats > 1 else 1]
        _caption(self._rows, _ROWS_TITLES[results.filter], " · ".join(counts))
        is_compact = self.has_class("short")
        wanted = (
            self._standings,
            grid.columns,
            results.variant,
            palette,
            self.classes,
            self._matrix.size.width,
        )
        if self._standings and wanted != self._drawn_figures:
            self._drawn_figures = wanted
            self._figures.show(figures(self._standings, grid.columns, palette, is_compact=is_compact))
            self._draw_matrix()
        shown = results.chosen, self._details.scrollable_content_region.width, palette
        if shown != self._drawn_details:
            self._drawn_details = shown
            self.app.precedence.begin("details")
            self._draw_details(*shown)

    def _draw_matrix(self) -> None:
        results, run, lines = self._results, self._results.report.run, list[Text]()
        assert run
        for output, labels in run.classes.items():
            if len(run.classes) > 1:
                lines.append(Text(one_line(output), "bold"))
            counts = results.confusions[results.variant, output]
            lines += matrix_lines(counts, labels, self._matrix.size.width - 1, self._palette)
        outputs = one_line(", ".join(run.classes), 30)
        _caption(self._matrix, f"Confusion matrix · {outputs} · {letter_of(results.variant)}", "answered →")
        self._matrix.show([line.copy for line in lines])

    @work(exclusive=True, group="details")
    async def _draw_details(self, result: Result | None, width: int, palette: Palette) -> None:
        run, lines, title, facts = self._results.report.run, [Text("No result yet.", palette.muted)], "", ""
        assert run
        if result:
            title = f"{run.unit.title()} {result.line} · {letter_of(result.variant)}"
            title += f" · repeat {result.repeat + 1} of {run.repeats}" if run.repeats > 1 else ""
            facts = f"{duration(result.seconds)} · {cost_label(result.cost)} · task {result.task[:8]}"
            await asyncio.sleep(0)  # a held key passes over many rows
            may_be_behind = self._results.is_running
            found = await in_thread(partial(self._read, run.id, result, width, palette))
            if found is None and may_be_behind:
                self._drawn_details = None
            lines = found or [Text("" if may_be_behind else "It is not in the history.", palette.muted)]
        _caption(self._details, title, facts)
        self._details.show([line.copy for line in lines])
        self._details.scroll_to(y=0, animate=False, immediate=True)
        self._details.call_after_refresh(self.app.precedence.end, "details")

    def _read(self, run: str, result: Result, width: int, palette: Palette) -> list[Text] | None:
        """In a quick run the history's writer is far behind, so only the newest results wait for it."""
        for flush in (False, True):
            try:
                stored = row_results(self._store, run, result.row, flush=flush)
            except CrewError as error:
                return [Text(one_line(str(error)), palette.warning)]
            for each, detail in stored:
                is_current = flush or each.task == result.task  # a resumed run replaces some results
                if is_current and (each.variant, each.repeat) == (result.variant, result.repeat):
                    return detail_lines(result, detail, width, palette, is_airy=not self.has_class("short"))
        return None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        results, run = self._results, self._results.report.run
        if action == "stop":
            return results.is_running and not self.has_class("zoomed")
        if action in ("close", "dismiss", "help"):
            return True
        if parameters in (("new",), ("runs",)):
            return not results.is_running
        if action == "repeat":
            return bool(run and run.repeats > 1)
        if action == "matrix":
            return bool(run and run.classes)
        if parameters in (("compare",), ("differing",)):
            return bool(run and len(run.variants) * run.repeats > 1)
        return run is not None or action not in ("wish", "filter", "zoom")

    def action_wish(self, wish: Wish) -> None:
        async def grant() -> None:
            try:
                await self._grant(self, wish)
            except CrewError as error:
                self.notify(str(error), severity="warning")
            finally:
                self._is_granting = False

        if not (self._is_granting or self.is_answered):
            self._is_granting = True
            self.app.run_worker(grant())  # it may outlast this screen

    def action_stop(self) -> None:
        self.action_wish("stop")

    def action_close(self) -> None:
        if self.has_class("zoomed"):
            self.action_zoom()
        else:
            self.dismiss()

    def action_filter(self, wanted: RowFilter) -> None:
        self._results.filter = "all" if self._results.filter == wanted else wanted
        self._grid.take_rows(from_top=self._results.filter != "all")
        self._draw()

    def action_repeat(self) -> None:
        results = self._results
        if chosen := results.chosen:
            cell = results.cell(results.row, results.variant)
            results.repeat = cell[(cell.index(chosen) + 1) % len(cell)].repeat
            self._draw()

    def action_matrix(self) -> None:
        self._results.shows_matrix = not self.has_class("with-matrix")
        self._arrange()

    def action_zoom(self) -> None:
        self.toggle_class("zoomed")
        text = self._matrix if self.has_class("only-matrix") else self._details
        self.set_focus(text if self.has_class("zoomed") else self._grid)
        self._arrange()

    def action_help(self) -> None:
        self.app.push_screen(Help(self))


def _caption(frame: Widget, title: str, subtitle: str) -> None:
    set_caption(frame, "title", Content(title))
    set_caption(frame, "subtitle", Content(subtitle))

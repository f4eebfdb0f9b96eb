"""Lines that are only made once they come into view, so that a thousand are as quick as ten."""

from collections.abc import Callable, Sequence

from rich.text import Text
from textual.content import Content
from textual.css.styles import RulesMap
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip
from textual.style import Style
from textual.visual import RenderOptions, Visual

from axcrew_tui.ui.widgets.drawing import CachedWidget
from axcrew_tui.ui.widgets.textual_private import set_line_count

MakeLine = Callable[[], Text]


class LateLine(Visual):
    """One line of an OptionList, which would otherwise wrap each option to learn its height."""

    def __init__(self, make: MakeLine) -> None:
        self._make = make

    def get_height(self, rules: RulesMap, width: int) -> int:
        return 1

    def get_optimal_width(self, rules: RulesMap, container_width: int) -> int:
        return container_width

    def render_strips(
        self, width: int, height: int | None, style: Style, options: RenderOptions
    ) -> list[Strip]:
        return Content.from_rich_text(self._make()).render_strips(width, height, style, options)


class Lines(ScrollView, CachedWidget, can_focus=True):
    DEFAULT_CSS = "Lines { background: $background; overflow: hidden auto; padding: 0 1; }"
    _lines: Sequence[MakeLine] = ()

    def show(self, lines: Sequence[MakeLine]) -> None:
        self._lines = lines
        set_line_count(self, len(lines))
        self.refresh()

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        text = self._lines[y]() if y < len(self._lines) else Text()
        if self.text_selection and (selected := self.text_selection.get_span(y)):
            start, stop = selected
            text.stylize(self.selection_style, start, None if stop < 0 else stop)
        line = Strip(text.render(self.app.console)).apply_style(self.rich_style).apply_offsets(0, y)
        return line.adjust_cell_length(self.size.width, self.rich_style)

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return selection.extract("\n".join(make().plain for make in self._lines)), "\n"

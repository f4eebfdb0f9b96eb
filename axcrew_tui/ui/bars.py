"""The lines round the panes: the header, the tabs of a narrow screen, and set-up progress."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.style import Style
from rich.text import Text
from textual.message import Message
from textual.widget import Widget

from axcrew_tui.display import cost_label, one_line, size
from axcrew_tui.engine.events import Progress
from axcrew_tui.ui.panes.pane import spread
from axcrew_tui.ui.session import Session
from axcrew_tui.ui.theme import palette_of


class Bar(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Bar { height: 1; padding: 0 1; link-style: none; link-style-hover: none; }"


class Header(Bar):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.model = ""

    def render(self) -> Text:
        palette = palette_of(self.app.current_theme)
        left = Text.assemble(
            ("◆ axcrew", f"bold {palette.accent}"),
            ("  ", ""),
            (one_line(self.session.name), f"bold {palette.text}"),
        )
        if self.session.recording:
            left.append("  ").append(" RECORDING ", f"bold {palette.background} on {palette.warning}")
        total = self.session.metrics.total
        right = Text(one_line(self.model), palette.muted)
        if total.timed:
            right.append(" · ").append(cost_label(total.cost), palette.text)
        return spread(left, right, self.size.width)


class PaneTabs(Bar):
    @dataclass
    class Picked(Message):
        title: str

    def __init__(self, titles: Sequence[str]) -> None:
        super().__init__()
        self.auto_links = False
        self._titles = titles
        self.current = titles[0]

    def render(self) -> Text:
        palette = palette_of(self.app.current_theme)
        line = Text(no_wrap=True)
        for title in self._titles:
            look = Style(color=palette.muted)
            if title == self.current:
                look = Style(color=palette.accent, bgcolor=palette.panel, bold=True)
            line.append(f" {title} ", look + Style(meta={"@click": f"pick('{title}')"})).append(" ")
        return line

    def action_pick(self, title: str) -> None:
        self.post_message(self.Picked(title))


class SetupLine(Bar):
    """A download that belongs to no task."""

    DEFAULT_CSS = "SetupLine { display: none; padding: 0 2; }"
    _progress: Progress | None = None

    def show(self, progress: Progress | None) -> None:
        self._progress, self.display = progress, progress is not None
        self.refresh()

    def render(self) -> Text:
        palette, progress = palette_of(self.app.current_theme), self._progress
        if progress is None:
            return Text()
        right = Text()
        if progress.total:
            share, length = min(progress.done / progress.total, 1), self.size.width // 5
            filled = round(share * length)
            right.append("━" * filled, palette.accent).append("━" * (length - filled), palette.line)
            right.append(f" {share:4.0%} of {size(progress.total)}", palette.muted)
        return spread(Text(one_line(progress.label) + "…", palette.muted), right, self.size.width)

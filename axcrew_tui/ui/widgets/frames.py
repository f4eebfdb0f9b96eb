"""The plain shapes of the screen. The first frame draws them, so they import nothing of the engine."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.style import Style
from rich.text import Text
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip

from axcrew_tui.ui.widgets.drawing import CachedWidget
from axcrew_tui.ui.widgets.theme import palette_of

NAME = "◆ axcrew"


class Holder(Vertical):
    """A container that only places others. With nothing to draw, it costs a frame nothing."""

    def render_lines(self, crop: Region) -> list[Strip]:
        return []


class Frame(Vertical, CachedWidget):
    DEFAULT_CSS = """
    Frame {
        border: round $border-blurred;
        border-title-color: $text-muted;
        border-subtitle-color: $text-muted;
    }
    """

    rows: int | None = None  # that its content needs, if it knows
    is_offered = True  # False for one that the session on screen has no use for

    def __init__(self, title: str, *, is_slight: bool = False) -> None:
        """One that `is_slight` has at most a line to show, and folds to its title."""
        super().__init__(id=title.lower())
        self.title, self.is_slight = title, is_slight
        self.border_title = Content(title)


class Bar(CachedWidget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Bar { height: 1; padding: 0 1; link-style: none; link-style-hover: none; }"


class PaneTabs(Bar):
    @dataclass
    class Picked(Message):
        title: str

    def __init__(self, titles: Sequence[str]) -> None:
        super().__init__()
        self.auto_links = False
        self.titles = titles
        self.current = titles[0]

    def render(self) -> Text:
        palette = palette_of(self.app.current_theme)
        line = Text(no_wrap=True)
        for title in self.titles:
            look = Style(color=palette.muted)
            if title == self.current:
                look = Style(color=palette.accent, bgcolor=palette.panel, bold=True)
            line.append(f" {title} ", look + Style(meta={"@click": f"pick('{title}')"})).append(" ")
        return line

    def action_pick(self, title: str) -> None:
        self.post_message(self.Picked(title))


def spread(left: Text, right: Text, width: int) -> Text:
    """One line with `right` at its right edge. `left` gives way first, down to half of the width."""
    left, right = left.copy(), right.copy()
    right.truncate(max(width - min(left.cell_len + 1, width // 2), 0), overflow="ellipsis")
    left.truncate(max(width - right.cell_len - bool(right), 1), overflow="ellipsis")
    return Text.assemble(left, " " * (width - left.cell_len - right.cell_len), right, no_wrap=True)

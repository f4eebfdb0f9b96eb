"""The styles that entries are drawn in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from rich.style import Style

from axcrew_tui.ui.widgets.theme import Palette, agent_colour

SPINNER = "◐◓◑◒"


class Inks:
    def __init__(self, palette: Palette) -> None:
        self.palette = palette
        self.text = Style(color=palette.text)
        self.strong = Style(color=palette.text, bold=True)
        self.muted = Style(color=palette.muted)
        self.aside = Style(color=palette.muted, italic=True)
        self.line = Style(color=palette.line)
        self.accent = Style(color=palette.accent)
        self.heading = Style(color=palette.accent, bold=True)
        self.link = Style(color=palette.agents[0], underline=True)
        self.code = Style(color=palette.agents[1], bgcolor=palette.surface)
        self.success = Style(color=palette.success)
        self.warning = Style(color=palette.warning)
        self.error = Style(color=palette.error)
        self.surface = Style(bgcolor=palette.surface)
        self.surface_edge = Style(color=palette.surface)
        self.button = Style(color=palette.accent, bgcolor=palette.panel, bold=True)
        self.selected = Style(bgcolor=palette.selection)
        self.resting = Style(bgcolor=palette.panel)  # the cursor, where the keys are elsewhere
        self.match = Style(color=palette.warning, bgcolor=palette.panel, underline=True)
        self.current_match = Style(color=palette.background, bgcolor=palette.warning)


inks_of = cache(Inks)


@dataclass(slots=True)
class Look:
    """What one frame is drawn with."""

    inks: Inks
    crew: Sequence[str] = ()
    tick: int | None = None  # None where the user has turned animations off
    is_animated: bool = False

    def agent(self, name: str) -> Style:
        return Style.parse(f"bold {agent_colour(self.inks.palette, name, self.crew)}")

    def spinner(self) -> str:
        """Drawing a spinner is what asks for the next frame, so none is drawn while nothing moves."""
        self.is_animated = self.tick is not None
        return SPINNER[(self.tick or 0) % len(SPINNER)]

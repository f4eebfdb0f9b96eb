"""The first frame: the panes, still empty, while the engine loads. Keys wait for the main screen."""

from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Static

from axcrew_tui.ui.panes.layout import PaneLayout
from axcrew_tui.ui.widgets.frames import NAME, Frame


class Opening(Screen[None]):
    DEFAULT_CSS = """
    Opening { padding-bottom: 1; }
    Opening #name { padding: 0 1; color: $accent; text-style: bold; }
    Opening #message { height: 3; border: round $border-blurred; }
    """

    def compose(self) -> ComposeResult:
        left = [Frame("Crews"), Frame("Flow", is_slight=True), Frame("Trace", is_slight=True)]
        right = [Frame(title, is_slight=True) for title in ("Inspector", "State", "Metrics", "Playbook")]
        yield Static(NAME, id="name")
        yield PaneLayout(Frame("Chat"), left, right, [Static(id="message")])

"""The line at the foot of a pane in which a search is typed."""

from textual.containers import Horizontal
from textual.widgets import Input, Static


class SearchLine(Horizontal):
    DEFAULT_CSS = """
    SearchLine {
        display: none; dock: bottom; height: 1; background: $surface; padding: 0 1;
        Static { width: auto; color: $text-muted; }
        Input, Input:focus { width: 1fr; background: $surface; background-tint: $surface 0%; }
    }
    """

    def __init__(self) -> None:
        self.input, self._found = Input(compact=True), Static(markup=False)
        super().__init__(Static("Find  "), self.input, self._found)

    def open(self, text: str) -> None:
        self.display = True
        self.input.value = text or self.input.value
        self.screen.set_focus(self.input)

    def close(self) -> bool:
        """False if it was not open."""
        was_open, self.display = self.display, False
        self.input.value = ""
        return was_open

    def tell(self, found: str) -> None:
        if found != self._found.content:
            self._found.update(found)

"""A box for typing that grows with its text. Enter submits, and a paste stays whole and unsent."""

import asyncio
from collections.abc import Callable

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.widgets import TextArea

from axcrew_tui.display import printable

_EDITS = {
    "backspace": "delete_left",
    "delete": "delete_right",
    "left": "cursor_left",
    "right": "cursor_right",
    "home": "cursor_line_start",
    "end": "cursor_line_end",
}


class TextBox(TextArea):
    DEFAULT_CSS = """
    TextBox, TextBox:focus { height: auto; max-height: 10; border: none; padding: 0 1; }
    TextBox > .text-area--placeholder { color: $text-muted; }
    """
    # With priority, the app runs these before it hands on the next key.
    BINDINGS = [
        Binding("enter", "submit", "Send", priority=True, show=False),
        Binding("shift+enter,alt+enter,ctrl+j", "new_line", "New line", priority=True, show=False),
    ]

    def __init__(self, submit: Callable[["TextBox"], None], text: str = "", placeholder: str = "") -> None:
        super().__init__(printable(text), placeholder=Content(placeholder), highlight_cursor_line=False)
        self._submit = submit
        self.move_cursor(self.document.end)

    def shown(self, text: str) -> str:
        """What goes into the box for text that was not typed."""
        return printable(text)

    def put(self, text: str) -> None:
        self.load_text(self.shown(text))
        self.move_cursor(self.document.end)

    async def action_submit(self) -> None:
        await self.catch_up()
        self._submit(self)

    async def action_new_line(self) -> None:
        await self.catch_up()
        self.replace("\n", *self.selection, maintain_selection_offset=False)

    async def catch_up(self) -> None:
        """Keys that came in one burst, as over ssh, may still wait in this box's queue."""
        done = asyncio.Event()
        if self.call_later(done.set):
            await done.wait()

    async def on_key(self, event: events.Key) -> None:
        """As bindings these would run late, after letters that came behind them in one burst."""
        if action := _EDITS.get(event.key):
            event.stop()
            await self.run_action(action)

    def on_paste(self, event: events.Paste) -> None:
        """Runs before the text area's own handler. Terminals paste line breaks as carriage returns."""
        event.text = self.shown(event.text.replace("\r\n", "\n").replace("\r", "\n"))
        event.stop()

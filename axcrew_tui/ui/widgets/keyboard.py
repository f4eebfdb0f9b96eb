"""Keys in the order in which they were pressed, however fast they come."""

import asyncio
from typing import Protocol, TypeVar, runtime_checkable

from textual import events
from textual.widget import Widget

from axcrew_tui.ui.widgets.gc import Collector
from axcrew_tui.ui.widgets.precedence import Precedence
from axcrew_tui.ui.widgets.textual_private import BaseApp

Result = TypeVar("Result")


@runtime_checkable
class ExpectsText(Protocol):
    def expect_text(self, text: str) -> None:
        """The user has typed or pasted this outside any field. It then goes to whatever has the focus."""


class OrderedKeysApp(BaseApp[Result]):
    """An app that runs a key's binding before it takes the next key. Textual's own waits until the key has
    bubbled up, when later keys may have moved the focus or closed a dialog."""

    def __init__(self) -> None:
        self.precedence, self.collector = Precedence(), Collector()
        super().__init__()

    async def on_event(self, event: events.Event) -> None:
        is_new_key = isinstance(event, events.Key) and not event.is_forwarded
        await self._hand_on(event)
        if is_new_key and self.screen_stack:
            self.collector.put_off()
            (self.focused or self.screen).call_after_refresh(self.precedence.end)

    async def _hand_on(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste):
            if event.is_forwarded or await self._take_key(event):
                return
            text = event.text if isinstance(event, events.Paste) else event.is_printable and event.character
            if text and not _takes_text(self.focused) and isinstance(self.screen, ExpectsText):
                self.screen.expect_text(text)
        await super().on_event(event)

    async def _take_key(self, event: events.Key | events.Paste) -> bool:
        self.app_focus = True
        if not self.screen.is_mounted:
            await _catch_up(self.screen)
        if isinstance(event, events.Paste):
            return False
        focused = self.focused
        if event.key in ("pageup", "pagedown") and focused and not focused.scrollable_content_region:
            return True  # Textual's lists fail on a page while they have no size yet
        if focused and _takes_text(focused):
            if event.is_printable:
                return False
            await _catch_up(focused)
        return await self.run_binding(event.key)


def _takes_text(widget: Widget | None) -> bool:
    return widget is not None and widget.check_consume_key("a", "a")


async def _catch_up(widget: Widget) -> None:
    """Waits until it has handled all that was sent to it."""
    done = asyncio.Event()
    if widget.call_later(done.set):
        await done.wait()

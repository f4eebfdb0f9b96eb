"""Every use of a name that Textual keeps private. Check each one when its version is raised."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

from rich.text import Text
from textual._xterm_parser import BRACKETED_PASTE_END, BRACKETED_PASTE_START, XTermParser
from textual.app import App
from textual.command import CommandList, CommandPalette
from textual.content import Content
from textual.geometry import Region, Size
from textual.screen import Screen
from textual.scroll_view import ScrollView
from textual.widget import Widget
from textual.widgets import TextArea, Tree

__all__ = ["BRACKETED_PASTE_END", "BRACKETED_PASTE_START", "XTermParser"]

Result = TypeVar("Result")
FRAME_TIMER = "screen_update"


class BaseApp(App[Result]):
    def describe_crash(self, error: BaseException) -> str:
        """In place of Textual's own report, whose local variables can hold keys."""
        raise NotImplementedError

    def _fatal_error(self) -> None:
        if self._exception and not self._exit_renderables:  # later errors only follow from the first
            self.panic(Text(self.describe_crash(self._exception)))
        else:
            self.panic()

    @property
    def _background_screens(self) -> list[Screen[Any]]:
        """Textual's own has the screen under an opaque one too, and draws all anew for each change there."""
        if self._screen_stack and self._screen_stack[-1].styles.background.a == 1:
            return []
        return super()._background_screens

    async def run_binding(self, key: str) -> bool:
        return await self._check_bindings(key, priority=True) or await self._check_bindings(key)


class BasePalette(CommandPalette):
    def _action_command_list(self, action: str) -> None:
        if not action.startswith("page") or self.query_one(CommandList).scrollable_content_region:
            super()._action_command_list(action)  # a page fails while the list has no size yet


class BaseTextArea(TextArea):
    def _recompute_cursor_offset(self) -> None:
        """During an undo, Textual asks for this while the cursor is still on a line that has gone."""
        location = self.clamp_visitable(self.cursor_location)
        self._cursor_offset = self.wrapped_document.location_to_offset(location)


def repaint_tree(tree: Tree[Any]) -> None:
    """Its labels. A change of its nodes lays out the screen by itself."""
    tree._updates += 1
    tree.refresh(Region(0, 0, tree.size.width, min(tree.virtual_size.height, tree.size.height)))


def set_line_count(view: ScrollView, count: int) -> None:
    """Textual's own way lays out the whole screen, even where the scrollbar stays."""
    size = Size(0, count)
    if view.styles.is_auto_height:
        view.virtual_size = size
    elif size != view.virtual_size:
        view.set_reactive(ScrollView.virtual_size, size)
        view._scroll_update(size)


def set_caption(frame: Widget, which: Literal["title", "subtitle"], caption: Content) -> None:
    """One line of text in its border. Textual's own way draws the whole frame, even where nothing changes."""
    old = getattr(frame, f"_border_{which}", None)
    if old is None or not caption.is_same(old):
        setattr(frame, f"_border_{which}", caption)
        (x, y), (width, height) = frame.content_offset, frame.outer_size
        frame.refresh(Region(-x, (0 if which == "title" else height - 1) - y, width, 1))


def wrap_output(driver: Any, wrap: Callable[[Any], object]) -> None:
    driver._file = wrap(driver._file)

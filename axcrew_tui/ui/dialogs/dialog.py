"""The frame that all dialogs share, and the simplest of them: a question."""

from collections.abc import Iterable, Sequence
from typing import Protocol, Self, TypeVar, runtime_checkable

from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Button, Checkbox, Static

from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.text.display import one_line
from axcrew_tui.ui.widgets.asking import Modal
from axcrew_tui.ui.widgets.text_box import TextBox

Result = TypeVar("Result")
_SCROLL_KEYS = {"up": -1, "down": 1, "pageup": -10, "pagedown": 10, "home": -1_000_000, "end": 1_000_000}


@runtime_checkable
class MakesRoom(Protocol):
    def make_room(self, rows: int) -> None:
        """A sheet covers this many rows at the foot of the screen."""


class _Frame(Vertical):
    def on_resize(self) -> None:
        if isinstance(self.screen, Dialog):
            self.screen.tell_beneath(self.outer_size.height)


class Dialog(Modal[Result]):
    """A frame with a heading, a body and buttons. Esc dismisses it with None."""

    CLOSING_HINT = "Esc closes"
    SCOPED_CSS = False
    DEFAULT_CSS = """
    Dialog { align: center middle; background: $background 70%; }
    Dialog #frame {
        width: 78; max-width: 100%; height: auto; max-height: 100%; padding: 1 2 0 2;
        background: $background; border: round $accent;
        border-title-color: $accent; border-title-style: bold; border-subtitle-color: $text-muted;
    }
    Dialog #body { height: auto; max-height: 100vh; }
    Dialog #body > OptionList, Dialog #body > OptionList:focus {
        border: none; padding: 0; background: $background; background-tint: $background 0%;
    }
    Dialog #body > OptionList > .option-list--option-highlighted { background: $block-cursor-background; }
    Dialog #foot { dock: bottom; height: auto; }
    Dialog #problem { display: none; color: $error; margin-top: 1; }
    Dialog #buttons { height: 1; margin: 1 0; align-horizontal: right; }
    Dialog #buttons Button { margin-left: 2; min-width: 6; background: $panel; color: $foreground; }
    Dialog #buttons Button.-primary { color: $accent; text-style: bold; }
    Dialog #buttons Button.-primary:blur:nocolor { color: $foreground; text-style: bold underline; }
    Dialog #buttons Button:focus, Dialog #buttons Button:hover { background: $accent; color: $background; }
    Dialog.sheet { align: center bottom; background: $background 0%; }
    Dialog.sheet #frame { width: 100%; padding: 0 2; }
    Dialog.sheet #buttons { margin: 1 0 0 0; align-horizontal: left; }
    Dialog.sheet #buttons Button { margin: 0 2 0 0; }
    Dialog .muted { color: $text-muted; }
    """
    BINDINGS = [
        Binding("escape", "dismiss", "Close"),
        Binding("left", "app.focus_previous", show=False),
        Binding("right", "app.focus_next", show=False),
        *(Binding(key, f"scroll_body({rows})", show=False) for key, rows in _SCROLL_KEYS.items()),
    ]

    def __init__(self, heading: str, buttons: Sequence[str] = ()) -> None:
        super().__init__()
        self._heading, self._buttons = heading, buttons

    def as_sheet(self) -> Self:
        """At the foot of the screen, with the panes in view above it: for a decision about a step."""
        return self.add_class("sheet")

    def tell_beneath(self, rows: int) -> None:
        if self.has_class("sheet"):
            for screen in self.app.screen_stack:
                if isinstance(screen, MakesRoom):
                    screen.make_room(rows)

    def on_unmount(self) -> None:
        sheets = (each for each in self.app.screen_stack if each.has_class("sheet") and each is not self)
        self.tell_beneath(
            max((frame.outer_size.height for each in sheets for frame in each.query("#frame")), default=0)
        )

    def body(self) -> Iterable[Widget]:
        raise NotImplementedError

    def pressed(self, button: str) -> None:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with _Frame(id="frame") as frame:
            frame.border_title, frame.border_subtitle = Content(one_line(self._heading)), self.CLOSING_HINT
            yield VerticalScroll(*self.body(), id="body", can_focus=False)
            with Vertical(id="foot"):
                yield Static(id="problem", markup=False)
                with Horizontal(id="buttons"):
                    for index, label in enumerate(self._buttons):
                        yield Button(
                            Content(label), "default" if index else "primary", name=label, compact=True
                        )

    def expect_text(self, text: str) -> None:
        """The Enter at the end of a sentence must not press a button."""
        if isinstance(self.focused, Button):
            self.set_focus(None)

    def action_press(self, button: str) -> None:
        self.pressed(button)

    def action_scroll_body(self, rows: int) -> None:
        self.query_one("#body").scroll_relative(y=rows, animate=False)

    def on_resize(self) -> None:
        most = self.size.height - 6
        if self.has_class("sheet"):
            most = min(most, max(self.size.height * 2 // 3 - 4, 13))
        self.query_one("#body").styles.max_height = max(most, 3)

    def show_problem(self, text: str) -> None:
        problem = self.query_one("#problem", Static)
        problem.update(printable(text))
        problem.display = bool(text)

    @on(Button.Pressed)
    def _press(self, event: Button.Pressed) -> None:
        event.stop()
        self.pressed(event.button.name or "")


class Tick(Checkbox):
    """A checkbox. Textual's own shows a dim X when it is off, which reads as ticked."""

    DEFAULT_CSS = "Tick, Tick:focus { background: $background; background-tint: $background 0%; }"

    def __init__(self, label: str | Content, value: bool = False) -> None:
        super().__init__(label, value, compact=True)

    def render(self) -> Content:
        self.BUTTON_INNER = "✓" if self.value else " "
        return super().render()


class Question(Dialog[str]):
    """A text with buttons, dismissed with the label of the one that was pressed.

    It may open while the user types. So only a harmless button may be the `default`, and what is typed goes
    on into the box that it was meant for."""

    AUTO_FOCUS = ""
    CLOSING_HINT = "← → choose · Esc closes"

    def __init__(self, heading: str, text: Text, buttons: Sequence[str], default: str = "") -> None:
        super().__init__(heading, buttons)
        self._text, self._default = text, default

    def body(self) -> Iterable[Widget]:
        yield Static(self._text)

    def on_mount(self) -> None:
        if self._default:
            self.set_focus(self.query(Button)[self._buttons.index(self._default)])

    def expect_text(self, text: str) -> None:
        super().expect_text(text)
        beneath = next(each for each in reversed(self.app.screen_stack) if not isinstance(each, Question))
        if isinstance(beneath.focused, TextBox):
            beneath.focused.post_message(events.Paste(text))

    def pressed(self, button: str) -> None:
        self.dismiss(button)

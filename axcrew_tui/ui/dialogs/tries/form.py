"""The form that says what to try at a step: a prompt, models, and how often."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.debug.tries import MOST_TIMES, Prompt, Tries
from axcrew_tui.text.display import one_line
from axcrew_tui.ui.dialogs.dialog import Dialog, Tick
from axcrew_tui.ui.widgets.text_box import TextBox

_LONGEST_EDIT = 200_000
_ABOUT = "Only this model call runs, and none of the tools that it asks for."


@dataclass(frozen=True, slots=True)
class Draft:
    """What the form holds."""

    prompt: Prompt
    models: Sequence[str]
    times: str = "3"

    @property
    def count(self) -> int:
        if not re.fullmatch(r"[0-9]{1,6}", self.times):
            raise CrewError("input", f"Times must be a whole number from 1 to {MOST_TIMES}.")
        return int(self.times)


class _Editor(TextBox):
    """A box for a long text, in which Enter starts a new line."""

    def __init__(self, text: str) -> None:
        self._given, self._shown = text, printable(text) if len(text) <= _LONGEST_EDIT else ""
        too_large = "Too large to show. Type to replace it." if text and not self._shown else ""
        super().__init__(TextBox.action_new_line, self._shown, too_large)
        self._shown = self.text

    @property
    def value(self) -> str:
        return self._given if self.text == self._shown else self.text


class _Number(TextBox):
    def on_focus(self) -> None:
        self.select_all()

    def on_blur(self) -> None:
        self.move_cursor(self.document.end)


class TryForm(Dialog[bool]):
    """`accept` raises CrewError to keep the form open. However it closes, `draft` has what was typed."""

    AUTO_FOCUS = "_Editor"
    CLOSING_HINT = "Tab moves · Space ticks · Ctrl+R runs · Esc closes"
    BINDINGS = [Binding("ctrl+r", "press('Run')", show=False, priority=True)]
    DEFAULT_CSS = """
    TryForm #frame { width: 110; }
    TryForm .field { height: auto; margin-top: 1; }
    TryForm .field > Static { width: 12; text-style: bold; }
    TryForm .field > TextBox, TryForm .field > Vertical { width: 1fr; height: auto; }
    TryForm TextBox { background: $surface; }
    TryForm TextBox:focus { background: $panel; }
    TryForm .field > _Number { width: 8; }
    TryForm #definition { min-height: 3; max-height: 35vh; }
    TryForm #message { max-height: 14vh; }
    TryForm.short #frame { padding: 0 1; }
    TryForm.short #definition { max-height: 5; }
    TryForm.short #message { max-height: 2; }
    TryForm.short #buttons { margin-bottom: 0; }
    """

    def __init__(
        self, tries: Tries, draft: Draft, at_hand: Sequence[str], accept: Callable[[Draft], object]
    ) -> None:
        super().__init__(f"Try a change at {tries.step.id} · {tries.agent}", ["Run", "Cancel"])
        self._tries, self._accept, message = tries, accept, draft.prompt.message
        self._definition = _Editor(draft.prompt.definition)
        self._message = None if message is None else _Editor(message)
        self._ticks = {model: Tick(Content(one_line(model)), model in draft.models) for model in at_hand}
        others = ", ".join(model for model in draft.models if model not in at_hand)
        self._others = TextBox(self._run, others, "others: PROVIDER/MODEL, PROVIDER/MODEL")
        self._times = _Number(self._run, draft.times)

    @property
    def draft(self) -> Draft:
        ticked = [model for model, tick in self._ticks.items() if tick.value]
        return Draft(
            Prompt(self._definition.value, self._message.value if self._message else None),
            [*ticked, *self._others.text.replace(",", " ").split()],
            self._times.text.strip(),
        )

    def body(self) -> Iterable[Widget]:
        yield Static(_ABOUT, classes="muted")
        self._definition.id = "definition"
        yield _field("Definition" if self._tries.has_definition else "System", self._definition)
        if self._message:
            self._message.id = "message"
            yield _field(self._tries.message_title, self._message)
        yield _field("Models", Vertical(*self._ticks.values(), self._others))
        yield _field("Times each", self._times)

    def on_resize(self) -> None:
        self.set_class(self.size.height < 32, "short")

    def _run(self, _: TextBox) -> None:
        self.pressed("Run")

    def pressed(self, button: str) -> None:
        if self.is_answered:
            return
        try:
            if button == "Run":
                if not self.draft.models:
                    raise CrewError("input", "Tick a model, or name one.")
                self._accept(self.draft)
        except CrewError as error:
            self.show_problem(str(error))
        else:
            self.dismiss(button == "Run")


def _field(title: str, editor: Widget) -> Widget:
    return Horizontal(Static(title), editor, classes="field")

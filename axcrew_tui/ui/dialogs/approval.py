"""Asking whether a tool may run."""

from time import monotonic
from typing import Any

from rich.text import Text
from textual import events
from textual.app import App

from axcrew_tui.display import as_text, one_line, printable
from axcrew_tui.engine.approval import Always, Answer, ApprovalRequest
from axcrew_tui.ui.asking import ask
from axcrew_tui.ui.dialogs.arguments import ArgumentsForm
from axcrew_tui.ui.dialogs.dialog import Question
from axcrew_tui.ui.theme import palette_of

TYPING_SECONDS = 0.5
_LONGEST_SHOWN = 20_000
_CHOICES = ("Once", "Always", "Edit", "Deny")


class Approval(Question):
    CLOSING_HINT = "First letters choose · Esc stops the task"
    BINDINGS = [(choice[0].lower(), f"dismiss('{choice}')", choice) for choice in _CHOICES]

    def __init__(self, crew: str, text: Text) -> None:
        super().__init__(f"Approve this call? · {crew}", text, _CHOICES)
        self._deaf_until = monotonic() + TYPING_SECONDS

    def on_key(self, event: events.Key) -> None:
        """It may open while the user is typing a message, and those keys must not answer it."""
        if monotonic() < self._deaf_until and event.key != "escape":
            self._deaf_until = monotonic() + TYPING_SECONDS
            event.stop()
            event.prevent_default()


async def ask_approval(app: App[Any], crew: str, request: ApprovalRequest) -> Answer | None:
    """None where the user wants the task stopped."""
    palette = palette_of(app.current_theme)
    text = Text(f"{one_line(request.agent)} wants to call ")
    text.append(one_line(request.tool.name), f"bold {palette.warning}").append(".\n")
    for name, value in request.arguments.items():
        shown = as_text(value)
        text.append(f"\n{one_line(name)}\n", palette.muted).append(printable(shown[:_LONGEST_SHOWN]) + "\n")
        if len(shown) > _LONGEST_SHOWN:
            text.append(
                f"… and {len(shown) - _LONGEST_SHOWN:,} more characters. Edit shows all.\n", palette.warning
            )
    text.append("\nAlways lasts until you quit. For good, list the tool in autoApprove.", palette.muted)
    while (choice := await ask(app, Approval(crew, text))) == "Edit":
        form = ArgumentsForm(f"Edit the call of {request.tool.name}", request.tool, request.arguments, "Run")
        if await ask(app, form) is not None:
            return form.arguments
    answers: dict[str | None, Answer] = {"Once": True, "Always": Always(), "Deny": False}
    return answers.get(choice)

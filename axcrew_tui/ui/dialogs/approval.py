"""Asking whether a tool may run."""

from collections.abc import Callable, Sequence
from typing import Any

from rich.text import Text
from textual import events
from textual.app import App

from axcrew_tui.display import as_text, one_line, printable
from axcrew_tui.engine.approval import Always, Answer, ApprovalRequest, UseRecorded
from axcrew_tui.ui.asking import ask
from axcrew_tui.ui.dialogs.arguments import ArgumentsForm
from axcrew_tui.ui.dialogs.dialog import Question
from axcrew_tui.ui.theme import palette_of

_LONGEST_SHOWN = 20_000


class Approval(Question):
    """It may open while the user types a message. So no letter answers it, no button has the focus at
    first, and what is typed goes on into the message box."""

    CLOSING_HINT = "← → choose · Esc stops the task"

    def __init__(
        self, title: str, text: Text, choices: Sequence[str], type_on: Callable[[str], object]
    ) -> None:
        super().__init__(title, text, choices, None)
        self._type_on = type_on

    def on_key(self, event: events.Key) -> None:
        if event.is_printable and event.character:
            event.stop()
            self._type_on(event.character)


async def ask_approval(
    app: App[Any], crew: str, request: ApprovalRequest, type_on: Callable[[str], object]
) -> Answer | None:
    """None where the user wants the task stopped."""
    palette = palette_of(app.current_theme)
    text = Text(f"{one_line(request.agent)} wants to call ")
    text.append(one_line(request.tool.name), f"bold {palette.warning}").append(".\n")
    values = {name: as_text(value) for name, value in request.arguments.items()}
    for name, shown in sorted(values.items(), key=lambda item: len(item[1])):  # a long one hides no other
        text.append(f"\n{one_line(name)}\n", palette.muted).append(printable(shown[:_LONGEST_SHOWN]) + "\n")
        if len(shown) > _LONGEST_SHOWN:
            text.append(
                f"… and {len(shown) - _LONGEST_SHOWN:,} more characters. Edit shows all.\n", palette.warning
            )
    title, choices = f"Approve this call? · {crew}", ["Once", "Always", "Edit", "Deny"]
    if request.repeat:
        title = f"Run it again? · {crew}"
        choices = ["Use recorded", "Run again", "Deny"] if request.has_recorded else ["Run again", "Deny"]
        text.append(
            f"\n{printable(request.repeat.warning)} If it changes nothing, list it under readOnly.",
            palette.muted,
        )
    else:
        for_good = "take it out of approve" if request.tool.is_function else "list the tool in autoApprove"
        text.append(f"\nAlways lasts until you quit. For good, {for_good}.", palette.muted)
    while (choice := await ask(app, Approval(title, text, choices, type_on))) == "Edit":
        form = ArgumentsForm(f"Edit the call of {request.tool.name}", request.tool, request.arguments, "Run")
        if await ask(app, form) is not None:
            return form.arguments
    answers: dict[str | None, Answer] = {"Once": True, "Always": Always(), "Deny": False}
    answers |= {"Run again": True, "Use recorded": UseRecorded()}
    return answers.get(choice)

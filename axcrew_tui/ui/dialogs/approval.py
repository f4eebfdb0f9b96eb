"""Asking whether a tool may run."""

from typing import Any

from rich.text import Text
from textual.app import App

from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.run.approval import Always, Answer, ApprovalRequest, UseRecorded
from axcrew_tui.text.display import as_text, one_line
from axcrew_tui.ui.dialogs.arguments import ArgumentsForm
from axcrew_tui.ui.dialogs.dialog import Question
from axcrew_tui.ui.widgets.asking import ask
from axcrew_tui.ui.widgets.theme import palette_of

_LONGEST_SHOWN = 20_000
_ABOUT_READ_ONLY = "If the tool changes nothing, choose Read-only: it runs, and you are never asked again."


class Approval(Question):
    CLOSING_HINT = "← → choose · Esc stops the task"


class ReadOnly:
    """Runs the call, and marks its tool read-only for good."""


async def ask_approval(app: App[Any], crew: str, request: ApprovalRequest) -> Answer | ReadOnly | None:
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
    title, choices = f"Approve this call? · {crew}", ["Once", "Always", "Read-only", "Edit", "Deny"]
    note = "Always lasts until you quit."
    if request.repeat:
        title, choices = f"Run it again? · {crew}", ["Run again", "Read-only", "Deny"]
        choices = ["Use recorded", *choices] if request.has_recorded else choices
        note = printable(request.repeat.warning)
    text.append(f"\n{note} {_ABOUT_READ_ONLY}", palette.muted)
    while (choice := await ask(app, Approval(title, text, choices).as_sheet())) == "Edit":
        form = ArgumentsForm(f"Edit the call of {request.tool.name}", request.tool, request.arguments, "Run")
        if await ask(app, form.as_sheet()) is not None:
            return form.arguments
    answers: dict[str | None, Answer | ReadOnly] = {"Once": True, "Always": Always(), "Deny": False}
    answers |= {"Run again": True, "Use recorded": UseRecorded(), "Read-only": ReadOnly()}
    return answers.get(choice)

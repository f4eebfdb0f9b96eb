"""Asking whether a tool may run."""

from collections.abc import Mapping
from textwrap import indent
from typing import Any

from rich.text import Text
from textual.app import App

from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.run.approval import Always, Answer, ApprovalRequest, UseRecorded
from axcrew_tui.text.display import as_text, one_line
from axcrew_tui.ui.dialogs.arguments import ArgumentsForm
from axcrew_tui.ui.dialogs.dialog import Question
from axcrew_tui.ui.widgets.asking import ask
from axcrew_tui.ui.widgets.theme import Palette, palette_of

_LONGEST_SHOWN = 20_000
_LONGEST_BESIDE = 50  # a longer value starts under its name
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
    if request.repeat:
        text.append(f"{printable(request.repeat.warning)}\n", palette.warning)
    text.append_text(_arguments(request.arguments, palette))
    title, choices = f"Approve this call? · {crew}", ["Once", "Always", "Read-only", "Edit", "Deny"]
    note = "" if request.repeat else "Always lasts until you quit. "
    if request.repeat:
        title, choices = f"Run it again? · {crew}", ["Run again", "Read-only", "Deny"]
        choices = ["Use recorded", *choices] if request.has_recorded else choices
    text.append(f"\n{note}{_ABOUT_READ_ONLY}", palette.muted)
    while (choice := await ask(app, Approval(title, text, choices).as_sheet())) == "Edit":
        form = ArgumentsForm(f"Edit the call of {request.tool.name}", request.tool, request.arguments, "Run")
        if await ask(app, form.as_sheet()) is not None:
            return form.arguments
    answers: dict[str | None, Answer | ReadOnly] = {"Once": True, "Always": Always(), "Deny": False}
    answers |= {"Run again": True, "Use recorded": UseRecorded(), "Read-only": ReadOnly()}
    return answers.get(choice)


def _arguments(arguments: Mapping[str, Any], palette: Palette) -> Text:
    """The shortest first, so that a long one hides no other."""
    values = [(one_line(name), as_text(value)) for name, value in arguments.items()]
    text, widest = Text(), min(max((len(name) for name, _ in values), default=0), 20)
    for name, shown in sorted(values, key=lambda item: len(item[1])):
        is_short = len(shown) <= _LONGEST_BESIDE and "\n" not in shown
        text.append(f"{name:{widest}}  " if is_short else f"{name}\n", palette.muted)
        value = printable(shown[:_LONGEST_SHOWN])
        text.append((value if is_short else indent(value, "  ")) + "\n")
        if (more := len(shown) - _LONGEST_SHOWN) > 0:
            text.append(f"… and {more:,} more characters. Edit shows all.\n", palette.warning)
    return text

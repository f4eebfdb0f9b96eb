"""The forms that change a step: at a pause, and for a fork."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from rich.text import Text
from textual.app import App

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.config.document import json_or_text
from axcrew_tui.engine.core.hooks import Decision, GoOnWith, Pending, Refuse, UseResult
from axcrew_tui.engine.core.messages import ModelRequest
from axcrew_tui.engine.debug.edits import edited_request, edited_result, result_text
from axcrew_tui.engine.debug.fork import Alteration, Fork, find_step
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.ui.dialogs.arguments import ArgumentsForm
from axcrew_tui.ui.dialogs.dialog import Question
from axcrew_tui.ui.dialogs.form import Form, FormField
from axcrew_tui.ui.widgets.asking import ask

Planned = TypeVar("Planned")
_LONGEST_EDIT = 200_000
_NEW_LINE = "Ctrl+J starts a new line"
_MODEL = FormField("model", placeholder="PROVIDER/MODEL")
_WRITES_NOTE = "to the state, as JSON. They are kept with another result"
_RESULT_NOTES = {
    "tool": "JSON or text",
    "group": "its outputs, as a JSON object",
    "agent": "its answer, as its model would write it",
    "model": 'its reply, or {"toolCalls": [{"name", "arguments"}]}',
}


def _editable(name: str, text: str, note: str = "") -> FormField:
    """A value that is too large for a form starts empty, and stays as it is unless something is typed."""
    if len(text) > _LONGEST_EDIT:
        return FormField(name, note, "Too large to show. Type to replace it.")
    return FormField(name, note, value=printable(text))


def _request_fields(request: Any) -> list[FormField]:
    if not isinstance(request, ModelRequest):
        text = json.dumps(request, ensure_ascii=False)
        return [] if request == {} else [_editable("arguments", text, "JSON")]
    last = request.messages[-1]
    fields = [_editable("system", request.system, _NEW_LINE)]
    return fields + (
        [_editable("message", last.content, f"the last, from the {last.role}")]
        if isinstance(last.content, str)
        else []
    )


def _changed(fields: list[FormField], values: dict[str, str]) -> dict[str, str]:
    return {field.name: values[field.name] for field in fields if values[field.name] != field.value}


def _arguments(changed: dict[str, str]) -> Any:
    return json_or_text(changed["arguments"]) if "arguments" in changed else changed


def _writes(text: str) -> dict[str, Any]:
    writes = json_or_text(text) if text.strip() else {}
    if not isinstance(writes, dict):
        raise CrewError("input", 'The writes must be a JSON object, such as {"cart": []}. Use {} for none.')
    return writes


async def decide(app: App[Any], pending: Pending, action: str) -> Decision:
    """What the user wants done with a paused step. None if they close the form."""
    where = f"{pending.step} {pending.name}"
    decision: Decision = None
    tool = pending.tool.spec if pending.tool else None
    if action == "edit" and tool and isinstance(pending.request, dict):
        form = ArgumentsForm(f"Edit {where}", tool, pending.request, "Run")
        return None if await ask(app, form.as_sheet()) is None else GoOnWith(form.arguments)
    shown = result_text(pending.kind, pending.signature, pending.result)
    heading, button, fields = {
        "edit": (f"Edit {where}", "Run", _request_fields(pending.request)),
        "model": (f"Try {pending.step} on another model", "Run", [_MODEL]),
        "answer": (
            f"The result of {where}",
            "Use",
            [_editable("result", shown, _RESULT_NOTES[pending.kind])],
        ),
        "refuse": (
            f"Refuse {where}",
            "Refuse",
            [FormField("reason", "its caller reads this", value="The user refused this.")],
        ),
    }[action]

    def accept(values: dict[str, str]) -> None:
        nonlocal decision
        if action == "refuse":
            decision = Refuse(values["reason"].strip() or "Refused.")
        elif action == "answer":
            result = edited_result(
                pending.kind, pending.agent, pending.request, pending.signature, values["result"]
            )
            decision = UseResult(result, "answered" if pending.moment == "before" else "edited")
        elif action == "model" and not values["model"].strip():
            raise CrewError("input", "Name a model, such as anthropic/claude-haiku-5-5.")
        else:
            changes = _arguments(_changed(fields, values))
            is_same = changes == {} and not isinstance(pending.request, ModelRequest)
            request = (
                pending.request
                if is_same
                else edited_request(pending.kind, pending.request, pending.signature, tool, changes)
            )
            decision = GoOnWith(request)

    await ask(app, Form(heading, fields, accept, button).as_sheet())
    return decision


async def plan_fork(
    app: App[Any], make: Callable[[Alteration], Planned], recording: Recording, at: str, *, confirm: bool
) -> Planned | None:
    """`confirm` is for a form that one letter opened, where a sentence and its Enter would fork."""
    step, fork = find_step(recording, at), None
    started, end = step.started, step.finished
    shown = result_text(started.kind, started.signature, end.result if end else None)
    result = _editable("result", shown, _RESULT_NOTES[started.kind])
    model = replace(_MODEL, note="optional: for every model call from here on")
    fields = [result, *_request_fields(recording.request_of(step)), model]
    if writes := Fork.writes_of(recording, at) if started.kind == "tool" else {}:
        fields.insert(1, _editable("writes", json.dumps(writes, ensure_ascii=False), _WRITES_NOTE))

    def accept(values: dict[str, str]) -> None:
        nonlocal fork
        changed = _changed(fields, values)
        other_model, new_result = changed.pop("model", "").strip(), changed.pop("result", None)
        new_writes = _writes(changed.pop("writes")) if "writes" in changed else None
        if new_writes is not None and new_result is None:
            if end is None or end.error:
                raise CrewError("input", "This step gave no result. Write one to go with its writes.")
            new_result = shown
        if new_result is not None and changed:
            raise CrewError("input", "Change what it gave or what it was asked, not both.")
        fork = make(Alteration(new_result, _arguments(changed) if changed else None, other_model, new_writes))

    about = "Earlier steps are reused. Change one thing, or nothing to run it again."
    form = Form(f"Fork at {at} {started.name}", fields, accept, "Fork", about=about, submit_at=0)
    await ask(app, form.as_sheet())
    if fork and confirm:
        question = Question(f"Fork at {at}?", Text("The task goes on live from there."), ["Fork", "Cancel"])
        return fork if await ask(app, question.as_sheet()) == "Fork" else None
    return fork

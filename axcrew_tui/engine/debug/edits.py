"""What a user may put in place of a step's request or result. Each is checked as the step would check it."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.document import json_or_text
from axcrew_tui.engine.config.providers import split_model
from axcrew_tui.engine.core.events import StepKind
from axcrew_tui.engine.core.messages import NEAREST, Message, ModelRequest, ToolCall
from axcrew_tui.engine.core.tool import ToolSpec
from axcrew_tui.engine.signature import Declined, FieldError, parse_signature

_CALLS_FORM = '{"toolCalls": [{"name": "…", "arguments": {…}}]}'


def edited_result(kind: StepKind, agent: str, request: Any, signature: str, text: str) -> Any:
    """A tool's is JSON where it is JSON. A model's or an agent's is what the model would have written."""
    try:
        if kind == "agent":
            return parse_signature(signature).parse_reply(text)
        if kind == "model":
            return _reply(agent, request, text)
    except FieldError as error:
        raise CrewError("input", f"That does not fit the outputs of {agent}: {error}") from None
    result = json_or_text(text)
    if kind == "group" and not isinstance(result, dict):
        raise CrewError("input", "The result of a group of stages is its outputs, as one JSON object.")
    return result


def result_text(kind: StepKind, signature: str, result: Any) -> str:
    """Text that `edited_result` reads back as this result."""
    if isinstance(result, Message):
        calls = [{"name": call.name, "arguments": call.arguments} for call in result.tool_calls]
        return (
            json.dumps({"toolCalls": calls}, ensure_ascii=False, indent=2) if calls else str(result.content)
        )
    if kind == "agent" and result and parse_signature(signature).is_plain:
        return str(next(iter(result.values())))
    if isinstance(result, str) and json_or_text(result) == result:
        return result
    return "" if result is None else json.dumps(result, ensure_ascii=False, indent=2)


def edited_request(kind: StepKind, request: Any, signature: str, tool: ToolSpec | None, changes: Any) -> Any:
    """`changes`: a tool's arguments, an agent's inputs, or a model call's `system`, `message` or `model`."""
    if not isinstance(changes, dict):
        raise CrewError("input", "The arguments must be one JSON object.")
    if kind == "model":
        return _prompt(request, changes)
    if kind == "tool":
        if faults := tool.faults_in(changes) if tool else "":
            raise CrewError("input", faults)
        return changes
    if kind == "group":
        return _group_request(request, changes)
    if not request:
        raise CrewError(
            "input", "This agent was handed the conversation, and has no inputs.", "Edit its model call."
        )
    try:
        return parse_signature(signature).validate_inputs(changes, allow_paths=True)
    except FieldError as error:
        raise CrewError("input", str(error)) from None


def _group_request(request: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """An item has its value, and a forEach its `items`."""
    if not request:
        raise CrewError("input", "This group has no inputs of its own.", "Edit a stage inside it.")
    [(name, value)] = request.items()
    if changes.keys() != {name} or (isinstance(value, list) and not isinstance(changes[name], list)):
        form = "[…]" if isinstance(value, list) else "…"
        raise CrewError("input", f'This group takes {{"{name}": {form}}}.')
    return changes


def _prompt(request: ModelRequest, changes: dict[str, Any]) -> ModelRequest:
    are_texts = all(isinstance(value, str) for value in changes.values())
    if changes.keys() - {"system", "message", "model"} or not are_texts:
        message = 'A model call takes "system", "message" (its last) and "model", each as text.'
        raise CrewError("input", message)
    if changes.get("system", request.system) != request.system:
        instructions = {"edited": changes["system"], NEAREST: request.nearest}
        examples = {part: ids for part, ids in request.examples.items() if part == NEAREST}
        request = replace(request, instructions=instructions, playbook={}, examples=examples, comments={})
    if changes.get("message", request.messages[-1].content) != request.messages[-1].content:
        if not changes["message"].strip():
            raise CrewError("input", "The last message cannot be empty.")
        last = replace(request.messages[-1], content=changes["message"])
        request = replace(request, messages=(*request.messages[:-1], last))
    if changes.get("model"):
        provider, model = split_model(changes["model"])
        request = replace(request, model=f"{provider.name}/{model}")
    return request


def _reply(agent: str, request: ModelRequest, text: str) -> Message:
    written = json_or_text(text)
    if not (isinstance(written, dict) and written.keys() == {"toolCalls"}):
        with suppress(Declined):
            parse_signature(request.signature).parse_reply(text)
        return Message("assistant", text, agent)
    tools, calls = {tool.name: tool for tool in request.tools}, []
    for index, call in enumerate(written["toolCalls"] if isinstance(written["toolCalls"], list) else ()):
        if not (isinstance(call, dict) and isinstance(call.get("name"), str) and call["name"] in tools):
            raise CrewError(
                "input", f"Write calls as {_CALLS_FORM}.", f"The tools are: {', '.join(tools) or 'none'}."
            )
        arguments = edited_request("tool", None, "", tools[call["name"]], call.get("arguments", {}))
        calls.append(ToolCall(f"user{index:05}", call["name"], arguments))
    if not calls:
        raise CrewError("input", f"Write calls as {_CALLS_FORM}.")
    return Message("assistant", "", agent, tuple(calls))

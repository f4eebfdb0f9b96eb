"""Messages as the caller holds them: OpenAI's chat form, with the agent's name."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.messages import Message, ToolCall


def to_dict(message: Message) -> dict[str, Any]:
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": _text(call.arguments)},
        }
        | ({"private": call.private} if call.private else {})
        for call in message.tool_calls
    ]
    optional = {
        "tool_calls": calls,
        "tool_call_id": message.call_id,
        "images": list(message.images),
        "model": message.model,
        "private": message.private,
    }
    plain = {"role": message.role, "content": message.content, "agent": message.agent}
    return plain | {key: value for key, value in optional.items() if value}


def from_dicts(messages: Iterable[Mapping[str, Any]]) -> list[Message]:
    """Raises for a history that a provider would refuse."""
    history: list[Message] = []
    waiting: set[str] = set()
    for index, given in enumerate(messages):
        try:
            message = _from_dict(given)
            if message.role == "tool" and message.call_id not in waiting:
                raise ValueError("it is a tool result that answers no call")
            if message.role != "tool" and waiting:
                raise ValueError(f"the tool call {waiting.pop()} before it has no result")
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            hint = 'A message looks like {"role": "user", "content": "Hello"}.'
            raise CrewError("input", f"messages[{index}] is not valid: {error}.", hint) from None
        waiting = waiting - {message.call_id} | {call.id for call in message.tool_calls}
        history.append(message)
    return history


def _from_dict(given: Mapping[str, Any]) -> Message:
    role, content = given.get("role"), given.get("content") or ""
    if role not in ("system", "user", "assistant", "tool"):
        raise ValueError("its role must be system, user, assistant or tool")
    if not isinstance(content, str | list) or not (content or given.get("tool_calls") or role == "tool"):
        raise ValueError("its content must be text or a list of parts")
    calls = tuple(
        ToolCall(
            call["id"],
            call["function"]["name"],
            _parsed(call["function"]["arguments"]),
            call.get("private", {}),
        )
        for call in given.get("tool_calls") or ()
    )
    return Message(
        role,
        content,
        given.get("agent") or "",
        calls,
        given.get("tool_call_id", ""),
        model=given.get("model", ""),
        private=given.get("private", {}),
        images=tuple(given.get("images", ())),
    )


def _text(arguments: dict[str, Any] | str) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def _parsed(arguments: Any) -> Any:
    try:
        return json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return arguments

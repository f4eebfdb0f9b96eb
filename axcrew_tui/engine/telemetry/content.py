"""What was said, as span attributes, for those who ask for it. Keys are taken out."""

from collections.abc import Mapping
from typing import Any

from axcrew_tui.engine.base.secrets import Scrubber, secrets_in, to_text
from axcrew_tui.engine.core.events import StepFinished, StepStarted
from axcrew_tui.engine.core.messages import Message, ModelRequest


class Content:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self.scrubber = Scrubber(secrets_in(variables))

    def of_request(self, step: StepStarted) -> dict[str, str]:
        request = step.request
        values: dict[str, Any]
        if isinstance(request, ModelRequest):
            values = {
                "gen_ai.system_instructions": _text(request.system),
                "gen_ai.input.messages": [
                    _message(message) for message in request.with_nearest(request.messages)
                ],
                "gen_ai.tool.definitions": [
                    {
                        "type": "function",
                        "name": tool.name,
                        "description": tool.description,
                        "parameters": tool.parameters,
                    }
                    for tool in request.tools
                ],
            }
        elif step.kind == "tool":
            values = {"gen_ai.tool.call.arguments": request}
        else:
            values = {"gen_ai.input.messages": [_message(Message("user", _values(request)))]}
        return {name: self.scrubber.json(value) for name, value in values.items() if value != []}

    def of_result(self, step: StepFinished) -> dict[str, str]:
        if step.kind == "tool":
            return {"gen_ai.tool.call.result": self.scrubber.json(step.result)}
        result = step.result
        reply = result if isinstance(result, Message) else Message("assistant", _values(result))
        message = _message(reply) | {"finish_reason": "tool_call" if reply.tool_calls else "stop"}
        return {"gen_ai.output.messages": self.scrubber.json([message])}


def _message(message: Message) -> dict[str, Any]:
    if message.role == "tool":
        response = {"type": "tool_call_response", "id": message.call_id, "response": message.content}
        return {"role": "tool", "parts": [response]}
    parts = _text(message.thinking, "reasoning")
    if isinstance(message.content, str):
        parts += _text(message.content)
    else:  # of an image or a file, only that it was there
        for part in message.content:
            parts += _text(part["text"]) if part["type"] == "text" else [{"type": part["type"]}]
    for call in message.tool_calls:
        parts.append({"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments})
    return {"role": message.role, "parts": parts}


def _text(text: str, kind: str = "text") -> list[dict[str, Any]]:
    return [{"type": kind, "content": text}] if text else []


def _values(values: Any) -> str:
    return to_text(_without_media(values))


def _without_media(value: Any) -> Any:
    if isinstance(value, dict):
        kept = (name for name in value if not (name == "data" and "mimeType" in value))
        return {name: _without_media(value[name]) for name in kept}
    return list(map(_without_media, value)) if isinstance(value, list) else value

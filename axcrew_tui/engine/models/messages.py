"""A conversation's messages, kept in one form and written out as each provider needs them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, Literal

from axcrew_tui.engine.tools.tool import ToolSpec

Content = str | list[dict[str, Any]]
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # what every seeing model takes
_CACHE = {"cache_control": {"type": "ephemeral"}}


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any] | str  # text where the model wrote no JSON object
    private: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: Content
    agent: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    call_id: str = ""  # the call that a tool message answers
    thinking: str = ""
    model: str = ""  # who wrote it; only that model gets `private` back
    private: dict[str, Any] = field(default_factory=dict)  # signed thinking and the like
    images: tuple[str, ...] = ()  # of a tool's result, as data URLs


@dataclass(frozen=True, slots=True)
class ModelRequest:
    instructions: dict[str, str]  # the system prompt by section, the most stable first
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    signature: str = ""  # whose outputs the reply must fit
    repair: bool = False
    settings: dict[str, Any] = field(default_factory=dict)  # of `ai` and `options`, in OpenAI's names
    address: dict[str, str] = field(default_factory=dict)  # provider, model, url and keyName
    model: str = ""  # PROVIDER/MODEL, where the user asked for another than the agent's

    @property
    def system(self) -> str:
        return "\n\n".join(text for text in self.instructions.values() if text)


def tool_message(agent: str, call_id: str, result: Any) -> Message:
    attachments = attachments_in(result)
    if not attachments:
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        return Message("tool", text or "(empty)", agent, call_id=call_id)
    notes = [f"[attached: {item.get('filename') or 'a file'}, {item['mimeType']}]" for item in attachments]
    images = (
        f"data:{item['mimeType']};base64,{item['data']}"
        for item in attachments
        if item["mimeType"] in _IMAGES
    )
    text = "\n".join(filter(None, [str(result["text"]), *notes]))
    return Message("tool", text, agent, call_id=call_id, images=tuple(images))


def attachments_in(result: Any) -> list[dict[str, Any]]:
    """A tool returns media as {"text": …, "attachments": [{"mimeType", "data", "filename"}]}."""
    items = (
        result["attachments"]
        if isinstance(result, dict) and result.keys() == {"text", "attachments"}
        else None
    )
    is_media = isinstance(items, list) and all(
        isinstance(item, dict) and all(isinstance(item.get(key), str) for key in ("mimeType", "data"))
        for item in items
    )
    return items if is_media and items else []


def to_wire(
    system: str, messages: Sequence[Message], model: str, *, mark_cache: bool
) -> list[dict[str, Any]]:
    """OpenAI's chat form. With `mark_cache`, the stable prefix is marked as Anthropic's models need it."""
    images: list[str] = []
    wire: list[dict[str, Any]] = [{"role": "system", "content": system}] if system else []
    ids: dict[str, str] = {}
    used: set[str] = set()
    for message in messages:
        if images and message.role != "tool":
            wire.append(_shown(images))
        images += message.images
        entry: dict[str, Any] = {"role": message.role, "content": message.content}
        if message.role == "tool":
            entry["tool_call_id"] = ids[message.call_id]
        elif message.role == "assistant":
            own = message.model == model
            if own:
                entry |= message.private
            if message.tool_calls:
                entry["content"] = message.content or None
                entry["tool_calls"] = [_call(call, own, ids, used) for call in message.tool_calls]
        elif not isinstance(message.content, str) and not (mark_cache and message is messages[-1]):
            entry["content"] = _unmarked(message.content)
        wire.append(entry)
    if images:
        wire.append(_shown(images))
    if mark_cache:
        if system:
            _mark(wire[0])
        if len(messages) > 1:  # a write costs extra, so only where the next call is likely to read it
            _mark(wire[-1])
    return wire


def tools_to_wire(tools: Sequence[ToolSpec]) -> list[dict[str, Any]]:
    specs = ({"name": t.name, "description": t.description, "parameters": t.parameters} for t in tools)
    return [{"type": "function", "function": spec} for spec in specs]


def _shown(images: list[str]) -> dict[str, Any]:
    """A tool message holds only text, so its images follow the results. Empties `images`."""
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in images]
    images.clear()
    return {"role": "user", "content": [{"type": "text", "text": "The attached images:"}, *parts]}


def _call(call: ToolCall, own: bool, ids: dict[str, str], used: set[str]) -> dict[str, Any]:
    wire_id = call.id
    if not own or wire_id in used:  # nine letters and digits is the one form that all providers take
        wire_id = blake2b(f"{len(used)} {call.id}".encode(errors="replace")).hexdigest()[:9]
    used.add(wire_id)
    ids[call.id] = wire_id
    arguments = json.dumps(call.arguments, ensure_ascii=False) if isinstance(call.arguments, dict) else "{}"
    entry = {"id": wire_id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
    return entry | call.private if own else entry


def _unmarked(parts: list[dict[str, Any]]) -> Content:
    if all(part["type"] == "text" for part in parts):
        return "\n".join(part["text"] for part in parts)
    return [{key: value for key, value in part.items() if key not in _CACHE} for part in parts]


def _mark(entry: dict[str, Any]) -> None:
    content = entry["content"]
    *head, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
    entry["content"] = [*head, last | _CACHE]

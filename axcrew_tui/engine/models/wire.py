"""Messages and tools in OpenAI's chat form. A loop sends them again and again, so each is written once."""

import json
from collections.abc import Sequence
from functools import cached_property
from hashlib import blake2b
from typing import Any

from axcrew_tui.engine.models.messages import Content, Message, ToolCall
from axcrew_tui.engine.tools.tool import ToolSpec

_CACHE = {"cache_control": {"type": "ephemeral"}}
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Entry(dict[str, Any]):
    """A message or a tool that no longer changes."""

    @cached_property
    def text(self) -> str:
        return _encode(self)


def encode_body(body: dict[str, Any]) -> bytes:
    lists = {
        name: body[name] for name in ("messages", "tools") if body.get(name) and type(body[name][0]) is Entry
    }
    rest = _encode({name: value for name, value in body.items() if name not in lists})
    joined = (f',"{name}":[{",".join([entry.text for entry in entries])}]' for name, entries in lists.items())
    return "".join((rest[:-1], *joined, "}")).encode()


class Wire:
    """It remembers the last request, and writes only what the next one adds."""

    def __init__(self) -> None:
        self._specs: Sequence[ToolSpec] = ()
        self._tools: list[Entry] = []
        self._history = _History("")
        self._system = Entry(role="system", content="")

    def tools(self, specs: Sequence[ToolSpec]) -> list[Entry]:
        if specs != self._specs:
            functions = (
                {"name": s.name, "description": s.description, "parameters": s.parameters} for s in specs
            )
            self._specs, self._tools = specs, [Entry(type="function", function=each) for each in functions]
        return self._tools

    def messages(
        self, system: str, messages: Sequence[Message], model: str, *, mark_cache: bool
    ) -> list[Entry]:
        """With `mark_cache`, the stable prefix is marked as Anthropic's models need it."""
        known = self._history.messages
        if self._history.model != model or list(messages[: len(known)]) != known:
            self._history = _History(model)
        for message in messages[len(self._history.messages) :]:
            self._history.add(message)
        if system != self._system["content"]:
            self._system = Entry(role="system", content=system)
        wire = [self._system] * bool(system) + self._history.entries + self._history.shown_images()
        if mark_cache:
            if messages[-1].role == "user":  # with the marks of its `cache` fields
                wire[-1] = Entry(wire[-1], content=messages[-1].content)
            if system:
                wire[0] = _marked(wire[0])
            if len(messages) > 1:  # a write costs extra, so only where the next call is likely to read it
                wire[-1] = _marked(wire[-1])
        return wire


class _History:
    def __init__(self, model: str) -> None:
        self.model = model
        self.messages: list[Message] = []
        self.entries: list[Entry] = []
        self._images: list[str] = []
        self._wire_ids: dict[str, str] = {}
        self._used_ids: set[str] = set()

    def add(self, message: Message) -> None:
        if message.role != "tool":
            self.entries += self.shown_images()
            self._images.clear()
        self._images += message.images
        entry = Entry(role=message.role, content=message.content)
        if message.role == "tool":
            entry["tool_call_id"] = self._wire_ids[message.call_id]
        elif message.role == "assistant":
            is_own = message.model == self.model
            if is_own:
                entry.update(message.private)
            if message.tool_calls:
                entry["content"] = message.content or None
                entry["tool_calls"] = [self._call(call, is_own) for call in message.tool_calls]
        elif not isinstance(message.content, str):
            entry["content"] = _unmarked(message.content)
        self.messages.append(message)
        self.entries.append(entry)

    def shown_images(self) -> list[Entry]:
        """A tool message holds only text, so its images follow the results."""
        if not self._images:
            return []
        parts = [{"type": "image_url", "image_url": {"url": url}} for url in self._images]
        return [Entry(role="user", content=[{"type": "text", "text": "The attached images:"}, *parts])]

    def _call(self, call: ToolCall, is_own: bool) -> dict[str, Any]:
        wire_id, used = call.id, self._used_ids
        if not is_own or wire_id in used:  # nine letters and digits is the one form that all providers take
            wire_id = blake2b(f"{len(used)} {call.id}".encode(errors="replace")).hexdigest()[:9]
        used.add(wire_id)
        self._wire_ids[call.id] = wire_id
        arguments = (
            json.dumps(call.arguments, ensure_ascii=False) if isinstance(call.arguments, dict) else "{}"
        )
        entry = {"id": wire_id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
        return entry | call.private if is_own else entry


def _unmarked(parts: list[dict[str, Any]]) -> Content:
    if all(part["type"] == "text" for part in parts):
        return "\n".join(part["text"] for part in parts)
    return [{key: value for key, value in part.items() if key not in _CACHE} for part in parts]


def _marked(entry: Entry) -> Entry:
    content = entry["content"]
    *head, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return Entry(entry, content=[*head, last | _CACHE])

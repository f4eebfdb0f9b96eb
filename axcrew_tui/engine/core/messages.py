"""A conversation's messages, in one form for all providers."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from axcrew_tui.engine.core.tool import ToolSpec

Content = str | list[dict[str, Any]]
# Parts of the instructions. The nearest are chosen for one input, and go with it, after the cached prefix.
ALL_EXAMPLES, NEAREST = "rated examples", "nearest examples"
PLAYBOOK_PARTS = ("playbook", ALL_EXAMPLES, NEAREST)
_AFTER_NEAREST = "End of the examples. Now answer this input:"
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # what every seeing model takes


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any] | str  # text where the model wrote no JSON object
    private: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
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
    objection: str | None = None  # why the coach sent this reply back: "" if it passed, None if unchecked
    held_calls: tuple[ToolCall, ...] = ()  # those that it held back, as they guessed an earlier one's result

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n".join(
            str(part["text"]) for part in self.content if isinstance(part, dict) and "text" in part
        )

    @property
    def is_error(self) -> bool:
        return self.role == "tool" and self.text.startswith("Error: ")

    @cached_property
    def size(self) -> int:
        """In characters. Attachments don't count, as their bytes say little about their tokens."""
        content = self.content
        text = (
            len(content) if isinstance(content, str) else sum(len(part.get("text", "")) for part in content)
        )
        return text + sum(len(call.name) + len(str(call.arguments)) for call in self.tool_calls)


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
    may_decline: bool = False  # it was told that it may, so an enforced schema must allow that
    playbook: dict[str, list[str]] = field(default_factory=dict)  # the bullets in `instructions`, by section
    examples: dict[str, list[str]] = field(default_factory=dict)  # the ids of those in each of its parts
    comments: dict[str, str] = field(default_factory=dict)  # the bullets that are a user's own words, by id

    @property
    def system(self) -> str:
        return "\n\n".join(text for name, text in self.instructions.items() if text and name != NEAREST)

    @property
    def nearest(self) -> str:
        return self.instructions.get(NEAREST, "")

    def with_nearest(self, messages: tuple[Message, ...]) -> tuple[Message, ...]:
        """The messages as they are sent: the nearest examples open the one that is being answered."""
        for at in reversed(range(len(messages))) if self.nearest else ():
            if (asked := messages[at]).role == "user" and not asked.agent:
                content = _opened_with(f"{self.nearest}\n\n{_AFTER_NEAREST}", asked.content)
                return (*messages[:at], replace(asked, content=content), *messages[at + 1 :])
        return messages


def _opened_with(text: str, content: Content) -> Content:
    if isinstance(content, str):
        return f"{text}\n{content}"
    cached = max((at + 1 for at, part in enumerate(content) if "cache_control" in part), default=0)
    return [*content[:cached], {"type": "text", "text": text}, *content[cached:]]


@dataclass(frozen=True, slots=True)
class Exchange:
    """A tool call with its result."""

    call: ToolCall
    result: str
    has_failed: bool

    def is_same(self, call: ToolCall) -> bool:
        return (call.name, call.arguments) == (self.call.name, self.call.arguments)


def exchanges_in(messages: Iterable[Message]) -> list[Exchange]:
    calls: dict[str, ToolCall] = {}
    found = []
    for message in messages:
        calls |= {call.id: call for call in message.tool_calls}
        if message.call_id in calls:
            found.append(Exchange(calls[message.call_id], message.text, message.is_error))
    return found


def with_arguments(reply: Message, by_call: Mapping[str, Any]) -> Message:
    """The reply with its calls as they really ran."""
    calls = (replace(call, arguments=by_call.get(call.id, call.arguments)) for call in reply.tool_calls)
    return replace(reply, tool_calls=tuple(calls))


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
    if not (isinstance(result, dict) and result.keys() == {"text", "attachments"}):
        return []
    items = result["attachments"]
    is_media = isinstance(items, list) and all(
        isinstance(item, dict) and all(isinstance(item.get(key), str) for key in ("mimeType", "data"))
        for item in items
    )
    return items if is_media else []

"""Messages and tools in OpenAI's chat form. A loop sends them again and again, so each is written once."""

import json
from collections.abc import Sequence
from functools import cached_property
from hashlib import blake2b
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from axcrew_tui.engine.config.profile import Habit, ProtocolName
from axcrew_tui.engine.core.messages import Content, Message, ToolCall
from axcrew_tui.engine.core.tool import ToolSpec
from axcrew_tui.engine.models.aliases import Aliases, aliased_schema, aliases_of, renamed

UNSIGNED = "skip_thought_signature_validator"  # Google's word for a call that another model made
# One model may be asked in two protocols, and each refuses what only the other keeps of a reply.
_READ_BY = {
    "order": ("anthropic", "responses"),
    "reasoning_items": ("responses", None),
    "phase": ("responses",),
    "native": (),  # what is kept of a reply to an attached program
}
_CACHE = {"cache_control": {"type": "ephemeral"}}
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Form(NamedTuple):
    """How a history is written for one model."""

    model: str
    protocol: ProtocolName | None = "openai"  # None for litellm
    habits: frozenset[Habit] = frozenset()
    marks_cache: bool = False  # the stable prefix is marked, as Anthropic's models need it
    file_part: str = "file"


class WireMessage(dict[str, Any]):
    """A message or a tool that no longer changes."""

    @cached_property
    def text(self) -> str:
        return _encode(self)


def encode_body(body: dict[str, Any]) -> bytes:
    lists = {name: body[name] for name in ("messages", "tools") if _is_written(body.get(name))}
    rest = _encode({name: value for name, value in body.items() if name not in lists})
    joined = (f',"{name}":[{",".join([entry.text for entry in entries])}]' for name, entries in lists.items())
    return "".join((rest[:-1], *joined, "}")).encode()


def _is_written(entries: Any) -> bool:
    return type(entries) is list and set(map(type, entries)) == {WireMessage}


class RequestEncoder:
    """A writer of requests. It remembers the last one, and writes only what the next one adds."""

    def __init__(self) -> None:
        self._offer: tuple[Sequence[ToolSpec], bool] = ((), False)
        self._tools: list[WireMessage] = []
        self._history = _History(Form(""), {})
        self._system = WireMessage(role="system", content="")
        self.aliases: Aliases = {}  # of the tools that were last written

    def tools(self, specs: Sequence[ToolSpec], *, plain_keys: bool = False) -> list[WireMessage]:
        if (specs, plain_keys) != self._offer:
            self._offer, self.aliases = (specs, plain_keys), aliases_of(specs) if plain_keys else {}
            functions = (
                {"name": s.name, "description": s.description, "parameters": aliased_schema(s, self.aliases)}
                for s in specs
            )
            self._tools = [WireMessage(type="function", function=each) for each in functions]
        return self._tools

    def messages(self, system: str, messages: Sequence[Message], form: Form) -> list[WireMessage]:
        history, known = self._history, self._history.messages
        if history.form != form or history.aliases != self.aliases or list(messages[: len(known)]) != known:
            history = self._history = _History(form, self.aliases)
        for message in messages[len(history.messages) :]:
            history.add(message)
        if system != self._system["content"]:
            self._system = WireMessage(role="system", content=system)
        sent = [*([self._system] if system else ()), *history.entries, *history.shown_images()]
        if form.marks_cache:
            if messages[-1].role == "user":  # with the marks of its `cache` fields
                sent[-1] = WireMessage(sent[-1], content=_parts(messages[-1].content, form))
            if system:
                sent[0] = _marked(sent[0], form)
            if len(messages) > 1:  # a write costs extra, so only where the next call is likely to read it
                sent[-1] = _marked(sent[-1], form)
        if "no_system" in form.habits:
            sent = [WireMessage(entry, role="user") if entry["role"] == "system" else entry for entry in sent]
        return _alternating(sent, form) if form.habits & {"alternating", "no_system"} else sent


class _History:
    def __init__(self, form: Form, aliases: Aliases) -> None:
        self.form, self.aliases = form, aliases
        self.messages: list[Message] = []
        self.entries: list[WireMessage] = []
        self._images: list[str] = []
        self._wire_ids: dict[str, str] = {}
        self._used_ids: set[str] = set()

    def add(self, message: Message) -> None:
        if message.role != "tool":
            self.entries += self.shown_images()
            self._images.clear()
        self._images += message.images
        entry = WireMessage(role=message.role, content=message.content)
        if message.role == "tool":
            entry["tool_call_id"] = self._wire_ids[message.call_id]
        elif message.role == "assistant":
            self._fill_reply(entry, message)
        elif not isinstance(message.content, str):
            entry["content"] = _parts(_unmarked(message.content), self.form)
        self.messages.append(message)
        self.entries.append(entry)

    def shown_images(self) -> list[WireMessage]:
        """A tool message holds only text, so its images follow the results."""
        if not self._images:
            return []
        parts = [{"type": "image_url", "image_url": {"url": url}} for url in self._images]
        return [WireMessage(role="user", content=[{"type": "text", "text": "The attached images:"}, *parts])]

    def _fill_reply(self, entry: WireMessage, message: Message) -> None:
        form = self.form
        is_own = message.model == form.model
        for key, value in message.private.items() if is_own else ():
            if key not in _READ_BY or form.protocol in _READ_BY[key]:
                entry[key] = value
        if "no_echo" in form.habits:
            entry.pop("reasoning_content", None)
        elif "echo_thinking" in form.habits:
            entry["reasoning_content"] = (is_own and message.thinking) or " "  # the least that is taken
        if message.tool_calls:
            entry["content"] = message.content or None
            entry["tool_calls"] = [self._call(call, is_own) for call in message.tool_calls]
            if "signed_calls" in form.habits:
                entry["tool_calls"][0].setdefault(
                    "extra_content", {"google": {"thought_signature": UNSIGNED}}
                )

    def _call(self, call: ToolCall, is_own: bool) -> dict[str, Any]:
        wire_id, used = call.id, self._used_ids
        if not is_own or wire_id in used:  # nine letters and digits is the one form that all providers take
            wire_id = blake2b(f"{len(used)} {call.id}".encode(errors="replace")).hexdigest()[:9]
        used.add(wire_id)
        self._wire_ids[call.id] = wire_id
        given = renamed(call.arguments, self.aliases.get(call.name))
        arguments = json.dumps(given, ensure_ascii=False) if isinstance(given, dict) else "{}"
        entry = {"id": wire_id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
        return entry | call.private if is_own else entry


def _alternating(sent: list[WireMessage], form: Form) -> list[WireMessage]:
    turns: list[WireMessage] = []
    for entry in sent:
        before = turns[-1]["role"] if turns and entry["role"] == "user" else ""
        if before == "user":
            first, second = turns.pop()["content"], entry["content"]
            are_texts = isinstance(first, str) and isinstance(second, str)
            entry = WireMessage(
                entry, content=f"{first}\n\n{second}" if are_texts else _listed(first) + _listed(second)
            )
        elif before == "tool":
            bridge = WireMessage(role="assistant", content="I have the results.")
            turns.append(
                WireMessage(bridge, reasoning_content=" ") if "echo_thinking" in form.habits else bridge
            )
        turns.append(entry)
    return turns


def _parts(content: Content, form: Form) -> Content:
    if isinstance(content, str) or form.protocol != "openai":
        return content
    return [_chat_part(part, form) for part in content]


def _chat_part(part: dict[str, Any], form: Form) -> dict[str, Any]:
    """A file's URL is kept as its `file_id`, which is litellm's form and no server's."""
    file = part.get("file") or {}
    url = file["file_id"] if "://" in file.get("file_id", "") else ""
    if form.file_part == "document_url":  # Mistral's forms
        if audio := part.get("input_audio"):
            return {"type": "input_audio", "input_audio": audio["data"]}
        if source := url or file.get("file_data"):
            return {"type": "document_url", "document_url": source}
    if url:
        name = urlsplit(url).path.rpartition("/")[2] or "file"
        return part | {"file": {"filename": name, "file_data": url}}
    return part


def _listed(content: Content) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _unmarked(parts: list[dict[str, Any]]) -> Content:
    if all(part["type"] == "text" for part in parts):
        return "\n".join(part["text"] for part in parts)
    return [{key: value for key, value in part.items() if key not in _CACHE} for part in parts]


def _marked(entry: WireMessage, form: Form) -> WireMessage:
    if entry["role"] == "tool" and form.protocol != "openai":  # Anthropic refuses a mark inside a result
        return WireMessage(entry, **_CACHE)
    *head, last = _listed(entry["content"])
    return WireMessage(entry, content=[*head, last | _CACHE])

"""A program's model call as it sent it: what it asks, and the same with a change."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Literal
from urllib.parse import quote, unquote

from axcrew_tui.engine.attach.wire.anthropic import Anthropic
from axcrew_tui.engine.attach.wire.dialect import PARAGRAPH, Dialect, Entry
from axcrew_tui.engine.attach.wire.gemini import Gemini
from axcrew_tui.engine.attach.wire.openai import Chat
from axcrew_tui.engine.attach.wire.other_fields import other_fields
from axcrew_tui.engine.attach.wire.responses import Responses
from axcrew_tui.engine.attach.wire.values import as_object, as_text
from axcrew_tui.engine.core.messages import Message, ModelRequest
from axcrew_tui.engine.models.protocols import Json, without_none

NATIVE = "native"  # the key in a message's `private` for what its text and calls don't say
ProtocolName = Literal["openai", "responses", "anthropic", "gemini"]
_DIALECTS: dict[ProtocolName, Dialect] = {
    "openai": Chat(),
    "responses": Responses(),
    "anthropic": Anthropic(),
    "gemini": Gemini(),
}
_GEMINI_PATH = re.compile(
    r"[^?]*/(?:models|tunedModels)/([^/?]+)(?::|%3A)(generate|streamGenerate)Content/?(\?|$)"
)


def protocol_of(method: str, path: str) -> ProtocolName | None:
    """None for what is no model call."""
    if method.upper() != "POST":
        return None
    address = "/" + path.partition("?")[0].strip("/")
    if address.endswith("/chat/completions"):
        return "openai"
    if address.endswith("/responses"):
        return "responses"
    if address.endswith("/messages") and "/threads/" not in address:
        return "anthropic"
    return "gemini" if _GEMINI_PATH.match(path) else None


def parse_request(method: str, path: str, body: bytes) -> "NativeRequest | None":
    """None for what is no model call, or is one whose reply the program fetches later."""
    if not (protocol := protocol_of(method, path)):
        return None
    try:
        data = json.loads(body)
    except (ValueError, RecursionError):
        return None
    if not isinstance(data, dict) or (protocol == "responses" and data.get("background")):
        return None
    return NativeRequest(protocol, path, data, body)


class NativeRequest:
    """A model call in its program's protocol. A change makes a new one."""

    def __init__(
        self, protocol: ProtocolName, path: str, data: Json, body: bytes = b"", expanded: Json | None = None
    ) -> None:
        """`data` is what is sent. `expanded` also has the history that it only refers to."""
        self.protocol, self.path, self.data, self._body = protocol, path, data, body
        self.expanded = data if expanded is None else expanded
        self.dialect = _DIALECTS[protocol]
        named = data.get("conversation")
        self.conversation = as_text(as_object(named).get("id", named))  # as the program named it
        self._known: tuple[list[Entry], int] = [], 0  # what is read already, and where it ends
        self._in_path = _GEMINI_PATH.match(path) if protocol == "gemini" else None

    @cached_property
    def body(self) -> bytes:
        return self._body or json.dumps(self.data, separators=(",", ":")).encode()

    @property
    def model(self) -> str:
        return unquote(self._in_path[1]) if self._in_path else as_text(self.data.get("model"))

    @property
    def is_streamed(self) -> bool:
        return self._in_path[2] != "generate" if self._in_path else bool(self.data.get("stream"))

    @property
    def previous_response_id(self) -> str:
        return as_text(self.data.get("previous_response_id"))

    @cached_property
    def request(self) -> ModelRequest:
        dialect, data = self.dialect, self.expanded
        named = {"protocol": self.protocol}
        try:
            return ModelRequest(
                {"system": system} if (system := dialect.system(data)) else {},
                tuple(entry.message for entry in self._entries),
                tuple(dialect.tools(data)),
                settings=named | without_none(dialect.settings(data) | {"other": other_fields(data) or None}),
            )
        except RecursionError:
            return ModelRequest({}, (), settings=named)

    @cached_property
    def _entries(self) -> list[Entry]:
        read, first = self._known
        return [*read, *self.dialect.entries(self.dialect.history(self.expanded), first)]

    @cached_property
    def _last_reply(self) -> int:
        places = reversed(range(len(self._entries)))
        return next((at for at in places if self._entries[at].message.role == "assistant"), 0)

    def follows(self, earlier: "NativeRequest") -> bool:
        """Whether it has that history up to its last reply. If so, that part is not read again."""
        history, known = self.dialect.history(self.expanded), earlier.dialect.history(earlier.expanded)
        with suppress(RecursionError):
            if earlier.protocol == self.protocol and (last := earlier._last_reply):
                turn = earlier._entries[last].turn
                if history[turn : turn + 1] == known[turn : turn + 1] and history[:turn] == known[:turn]:
                    self._known = earlier._entries[:last], turn
                    return True
        return False

    def with_system(self, text: str) -> "NativeRequest":
        if text == self.dialect.system(self.expanded):
            return self
        return self._changed(self.dialect.with_system(self.expanded, text))

    def with_system_suffix(self, text: str) -> "NativeRequest":
        return self.with_system(PARAGRAPH.join(filter(None, (self.dialect.system(self.expanded), text))))

    def with_messages(
        self, edits: Mapping[int, Message], inserted: Mapping[int, Sequence[Message]] | None = None
    ) -> "NativeRequest":
        """With other texts and calls in the messages at those places of `request.messages`.

        `inserted` has the replies, each with its calls' results, to follow a message, or at -1 the prompt.
        """
        changed = {at for at, new in edits.items() if said(new) != said(self._entries[at].message)}
        if not (changed or inserted):
            return self
        history = list(self.dialect.history(self.expanded))
        for at in sorted({*changed, *(inserted or ())}, reverse=True):
            if inserted and at in inserted:
                first = self._entries[0].turn if self._entries else len(history)
                end = self.dialect.end_of(self._entries[at]) if at >= 0 else first
                history[end:end] = self._turns_of(inserted[at])
            if at in changed:
                self.dialect.edit(history, self._entries[at], edits[at])
        return self.inline(self.expanded | {self.dialect.history_key: history})

    def kept_of(self, reply: Message) -> Json:
        """What was kept of its native form, if that is in this protocol."""
        kept: Json = reply.private.get(NATIVE, {})
        return kept if kept.get("protocol") == self.protocol else {}

    def parts_of(self, reply: Message) -> list[Json]:
        return self.dialect.edited_reply(self.kept_of(reply).get("parts", []), reply)

    def _turns_of(self, messages: Sequence[Message]) -> Iterator[Json]:
        for at, reply in enumerate(messages):
            if reply.role == "assistant":
                results = messages[at + 1 :]
                yield from self.dialect.exchange(
                    self.parts_of(reply),
                    [(call, result.text) for call, result in zip(reply.tool_calls, results, strict=False)],
                )

    def with_model(self, name: str) -> "NativeRequest":
        if name == self.model:
            return self
        if not self._in_path:
            return self._changed(self.expanded | {"model": name})
        start, end = self._in_path.span(1)
        path = self.path[:start] + quote(name, safe="") + self.path[end:]
        data = self.data | {"model": f"models/{name}"} if "model" in self.data else self.data
        return NativeRequest(self.protocol, path, self.dialect.sendable(data, name))

    def inline(self, expanded: Json) -> "NativeRequest":
        """The call that sends all of this history."""
        return NativeRequest(
            self.protocol, self.path, self.dialect.sendable(expanded, self.model), b"", expanded
        )

    def referring_to(self, expanded: Json) -> "NativeRequest":
        """The same call, known to mean this history."""
        return NativeRequest(self.protocol, self.path, self.data, self._body, expanded)

    def _changed(self, expanded: Json) -> "NativeRequest":
        if self.expanded is self.data:
            return NativeRequest(self.protocol, self.path, expanded)
        changes = {key: value for key, value in expanded.items() if value is not self.expanded.get(key)}
        is_thread = self.protocol == "anthropic"  # which keeps what it was created with
        if is_thread or self.dialect.history_key in changes or self.expanded.keys() - expanded.keys():
            return self.inline(expanded)
        return NativeRequest(self.protocol, self.path, self.data | changes, b"", expanded)


def said(message: Message) -> tuple[object, ...]:
    """All of a message that an edit can change."""
    return message.text, [(call.id, call.name, call.arguments) for call in message.tool_calls]

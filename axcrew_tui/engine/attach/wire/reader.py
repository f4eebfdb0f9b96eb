"""A reply in its program's protocol, read as its bytes go by."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from axcrew_tui.engine.attach.wire.native import NATIVE, NativeRequest
from axcrew_tui.engine.attach.wire.values import as_arguments, as_text
from axcrew_tui.engine.core.messages import Message
from axcrew_tui.engine.core.usage import Usage
from axcrew_tui.engine.models.event_stream import EventDecoder
from axcrew_tui.engine.models.faults import Fault
from axcrew_tui.engine.models.pricing import read_usage
from axcrew_tui.engine.models.protocols import Json, protocol_named
from axcrew_tui.engine.models.reply import ReplyBuilder

_MAX_ERROR_BYTES = 65536
_ODD = (AttributeError, TypeError, LookupError, ValueError, RecursionError)


@dataclass(frozen=True, slots=True)
class Reply:
    message: Message  # what came, even if it was cut short
    usage: Usage | None
    id: str
    finish_reason: str
    fault: Fault | None
    output: list[Json]  # its native parts


class ReplyReader:
    """A reader of one reply. Whatever the bytes are, it never raises."""

    def __init__(
        self,
        request: NativeRequest,
        status: int = 200,
        on_text: Callable[[str], None] | None = None,
        on_thinking: Callable[[str], None] | None = None,
    ) -> None:
        self._request, self._status = request, status
        self._builder = ReplyBuilder(_listener(on_text), _listener(on_thinking), is_verbatim=True)
        self._collector = request.dialect.collector()
        self._translate = protocol_named(request.protocol).translator()
        self._decoder = EventDecoder(self._hear)
        self._refusal = b""
        self._fault: Fault | None = None

    @property
    def is_done(self) -> bool:
        """Whether the reply has said how it ends. Its usage may still follow."""
        return bool(self._builder.finish_reason or self._fault)

    def feed(self, data: bytes) -> None:
        if self._status >= 300:
            self._refusal += data[: _MAX_ERROR_BYTES - len(self._refusal)]
        elif not self._fault:
            try:
                self._decoder.feed(data)
            except Fault as fault:
                self._fault = fault

    def finish(self) -> Reply:
        builder, head = self._builder, self._collector
        if self._status >= 300:
            self._fault = Fault.of_status(self._status, self._refusal.decode(errors="replace"))
        elif not self._fault:
            try:
                self._decoder.close()
            except Fault as fault:
                self._fault = fault
        message, parts = Message("assistant", ""), []
        try:
            built = builder.message("", "")
            parts = self._collector.parts(built, builder.refusal)
            message = self._request.dialect.reply(parts)
            message = replace(
                message, thinking=as_text(built.thinking), private=self._private(parts, message)
            )
        except _ODD:
            self._fault = self._fault or Fault("provider", "its reply is not in the protocol of the request")
        message = replace(message, model=as_text(head.head.get("model")) or self._request.model)
        ending = as_text(builder.finish_reason)
        problem = self._fault or (None if ending else Fault.of_break())
        return Reply(message, read_usage(builder.usage), as_text(head.head.get("id")), ending, problem, parts)

    def _hear(self, event: Json) -> None:
        if isinstance(event, list):  # Gemini's stream, unless it is asked for server-sent events
            for each in event:
                self._hear(each if isinstance(each, dict) else {})
            return
        try:
            self._collector.add(event)
            self._builder.add(self._translate(event) if self._translate else event)
        except _ODD:
            pass  # an event that we don't know is the program's to judge

    def _private(self, parts: list[Json], message: Message) -> Json:
        """Nothing for a reply that can be written again from its text and calls."""
        dialect, ending = self._request.dialect, self._collector.ending
        kept: Json = {}
        if _differ(parts, dialect.edited_reply([], message)):
            kept["parts"] = parts
        if ending and not self._fault and _differ(ending, dialect.usual_ending(message)):
            kept = {"parts": parts, "ending": ending}
        return {NATIVE: {"protocol": self._request.protocol, **kept}} if kept else {}


def _listener(listener: Callable[[str], None] | None) -> Callable[[str], None]:
    return (lambda text: listener(text) if isinstance(text, str) else None) if listener else lambda _: None


def _differ(one: Any, other: Any) -> bool:
    return bool(one != other and _gist(one) != _gist(other))


def _gist(value: Any) -> Any:
    """Without ids, empty fields and the spelling of arguments."""
    if isinstance(value, list):
        return [gist for item in value if (gist := _gist(item))]
    if not isinstance(value, dict):
        return value
    return {
        key: gist
        for key, item in value.items()
        if item and key != "id" and (gist := as_arguments(item) if key == "arguments" else _gist(item))
    }

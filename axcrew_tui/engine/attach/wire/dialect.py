"""What the four protocols have in common: a content is a list of parts, some of them texts and calls."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

from axcrew_tui.engine.attach.wire.values import as_list, as_object, as_objects, as_text
from axcrew_tui.engine.core.messages import Content, Message, ToolCall
from axcrew_tui.engine.core.tool import ToolSpec
from axcrew_tui.engine.core.usage import Usage
from axcrew_tui.engine.models.protocols import Json

PARAGRAPH = "\n\n"  # between the pieces of a system prompt
ERROR = "Error: "
OTHERS = "others"  # in an ending: the candidates after the first, as they came


class Entry(NamedTuple):
    """A message, and where it is in the native history."""

    message: Message
    turn: int
    span: slice  # of the turn's parts; in Responses, of the items


class Collector(ABC):
    """The native parts of a reply, gathered from its events."""

    def __init__(self) -> None:
        self.head: Json = {}  # has the reply's `id` and `model`
        self.ending: Json = {}  # the native fields that say how it ended

    @abstractmethod
    def add(self, event: Json) -> None: ...

    @abstractmethod
    def parts(self, built: Message, refusal: str) -> list[Json]:
        """`built` is what the engine's own reader made of the same events."""


class Dialect(ABC):
    """One protocol's spelling. No method changes a request's own objects."""

    history_key = "messages"
    names_events = False  # each server-sent event has an `event:` line

    @abstractmethod
    def system(self, data: Json) -> str: ...

    @abstractmethod
    def with_system(self, data: Json, text: str) -> Json: ...

    @abstractmethod
    def entries(self, history: list[Any], first: int = 0) -> Iterator[Entry]:
        """`first` is the place of a reply, to read from there on."""

    @abstractmethod
    def edit(self, history: list[Any], entry: Entry, message: Message) -> None:
        """Replaces entries of the list. Those before `entry` keep their places."""

    @abstractmethod
    def exchange(self, parts: list[Json], results: list[tuple[ToolCall, str]]) -> list[Json]:
        """A reply and its calls' results, as a history holds them."""

    @abstractmethod
    def tools(self, data: Json) -> Iterator[ToolSpec]: ...

    @abstractmethod
    def settings(self, data: Json) -> Json:
        """In the chat protocol's names."""

    @abstractmethod
    def media_of(self, part: Json) -> Json | None: ...

    @abstractmethod
    def call_of(self, part: Json, number: int) -> ToolCall | None:
        """`number` counts the reply's calls before it."""

    @abstractmethod
    def with_call(self, part: Json, call: ToolCall) -> Json:
        """The part is empty for a new call."""

    @abstractmethod
    def collector(self) -> Collector: ...

    @abstractmethod
    def usual_ending(self, message: Message) -> Json: ...

    @abstractmethod
    def whole(self, data: Json, model: str, parts: list[Json], ending: Json, usage: Usage) -> Json:
        """The reply to a request that is not streamed."""

    @abstractmethod
    def events(self, data: Json, whole: Json) -> Iterator[Json | str]:
        """The same reply as a stream."""

    @abstractmethod
    def error(self, status: int, text: str) -> Json: ...

    def error_event(self, status: int, text: str) -> Json:
        return self.error(status, text)

    def history(self, data: Json) -> list[Any]:
        return as_list(data.get(self.history_key))

    def end_of(self, entry: Entry) -> int:
        """The place in the history after a message."""
        return entry.turn + 1

    def sendable(self, data: Json, model: str) -> Json:
        """A request with a changed history or model, as its provider takes it."""
        return data

    def text_of(self, part: Json) -> str | None:
        return as_text(part.get("text")) if part.get("type") == "text" else None

    def with_text(self, part: Json, text: str, is_reply: bool) -> Json | None:
        """The part is empty for a new text. None takes it out."""
        return {"type": "text"} | part | {"text": text} if text else None

    def texts(self, content: Any) -> list[str]:
        if isinstance(content, str):
            return [as_text(content)]
        return [text for part in as_objects(content) if (text := self.text_of(part)) is not None]

    def content(self, content: Any) -> Content:
        """Text, unless it has media."""
        if isinstance(content, str):
            return as_text(content)
        parts = []
        for part in as_objects(content):
            if (text := self.text_of(part)) is not None:
                parts.append({"type": "text", "text": text})
            elif media := self.media_of(part):
                parts.append(media)
        if all(part["type"] == "text" for part in parts):
            return "\n".join(part["text"] for part in parts)
        return parts

    def result(self, call_id: Any, content: Any, has_failed: bool = False) -> Message:
        text = "\n".join(self.texts(content))
        media = (self.media_of(part) or {} for part in as_objects(content))
        images = tuple(part["image_url"]["url"] for part in media if "image_url" in part)
        text = ERROR + text if has_failed and not text.startswith(ERROR) else text
        return Message("tool", text, call_id=as_text(call_id), images=images)

    def reply(self, parts: list[Any]) -> Message:
        calls: list[ToolCall] = []
        for part in as_objects(parts):
            if call := self.call_of(part, len(calls)):
                calls.append(call)
        return Message("assistant", "".join(self.texts(parts)), tool_calls=tuple(calls))

    def retexted(self, content: Any, text: str, separator: str = "\n", *, is_reply: bool = False) -> Any:
        """The content with another text. Parts whose text remains, and all others, stay as they are."""
        if not isinstance(content, list | dict):
            return text
        parts, old = as_list(content), self.texts(content)
        if (before := separator.join(old)) == text:
            return parts
        if not old or (separator and text.startswith(before + separator)):
            added = text.removeprefix(before + separator) if old else text
            return [*parts, *filter(None, [self.with_text({}, added, is_reply)])]
        pieces, changed = iter(spread(old, text, separator)), []
        for part in parts:
            was = self.text_of(as_object(part))
            if was is None or (piece := next(pieces)) == was:
                changed.append(part)
            elif new := self.with_text(part, piece, is_reply):
                changed.append(new)
        return changed

    def edited_reply(self, parts: list[Any], message: Message) -> list[Any]:
        """A reply's parts with the message's text and calls."""
        waiting = {call.id: call for call in message.tool_calls}
        changed: list[Any] = []
        number, first_call = 0, len(parts)
        for part in parts:
            if not (old := self.call_of(as_object(part), number)):
                changed.append(part)
                continue
            number, first_call = number + 1, min(first_call, len(changed))
            if new := waiting.pop(old.id, None):
                is_same = (new.name, new.arguments) == (old.name, old.arguments)
                changed.append(part if is_same else self.with_call(part, new))
        changed += [self.with_call({}, call) for call in waiting.values()]
        end = len(changed) if self.texts(changed) else first_call  # a new text goes before the calls
        return [*self.retexted(changed[:end], message.text, "", is_reply=True), *changed[end:]]


def spread(old: list[str], text: str, separator: str) -> list[str]:
    """The text in as many pieces. It keeps those at either end that it still has; one takes the rest."""
    start, end = 0, len(old)
    while start < end - 1 and text.startswith(head := old[start] + separator):
        start, text = start + 1, text.removeprefix(head)
    while start < end - 1 and text.endswith(tail := separator + old[end - 1]):
        end, text = end - 1, text.removesuffix(tail)
    return [*old[:start], *[""] * (end - start - 1), text, *old[end:]]


def spans(are_results: list[bool]) -> Iterator[tuple[slice, bool]]:
    """The messages in a user's turn: each tool result, and each run of other parts."""
    start = 0
    for at, is_result in enumerate(are_results):
        if is_result:
            if start < at:
                yield slice(start, at), False
            yield slice(at, at + 1), True
            start = at + 1
    if start < len(are_results) or not are_results:
        yield slice(start, len(are_results)), False

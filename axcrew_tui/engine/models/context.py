"""A shorter copy of a history that has outgrown the model's context. The history itself stays whole."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

from axcrew_tui.engine.models.messages import Message

_SHORTEST_RESULT = 400
_DROPPED = "[Earlier messages were left out to fit the context.]"


def size_of(messages: Sequence[Message]) -> int:
    return sum(map(attrgetter("size"), messages))


def shorten(messages: Sequence[Message], room: int) -> Sequence[Message]:
    """Cut long tool results, then drop the oldest exchanges. The newest user message is never cut."""
    if size_of(messages) <= room:
        return messages
    kept = _cut_results(messages, max(room // 3, _SHORTEST_RESULT))
    excess, start, passed = size_of(kept) - room, 0, 0
    excess += -excess % max(room // 4, 1)  # in big steps, as each one voids the model's prompt cache
    for index, message in enumerate(kept):
        if message.role == "user" and index and excess > 0:
            excess -= passed - (0 if start else len(_DROPPED) + 2)
            start, passed = index, 0
        passed += message.size
    if start:
        kept = [_with_note(kept[start]), *kept[start + 1 :]]
    longest = room // 3
    while size_of(kept) > room and longest > _SHORTEST_RESULT:
        longest = max(longest * 2 // 3, _SHORTEST_RESULT)
        kept = [kept[0], *_cut_results(messages[start + 1 :], longest)]
    return kept


def _cut_results(messages: Sequence[Message], longest: int) -> list[Message]:
    def cut(message: Message) -> Message:
        text = message.content
        if message.role != "tool" or not isinstance(text, str) or len(text) <= longest:
            return message
        head, tail = longest * 3 // 4, longest // 4
        note = f"\n[… shortened to fit the context: {len(text) - head - tail} characters left out …]\n"
        return replace(message, content=text[:head] + note + text[-tail:])

    return [cut(message) for message in messages]


def _with_note(message: Message) -> Message:
    if isinstance(message.content, str):
        return replace(message, content=f"{_DROPPED}\n\n{message.content}")
    return replace(message, content=[{"type": "text", "text": _DROPPED}, *message.content])

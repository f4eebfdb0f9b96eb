"""The edits to a request. They are kept, as the program sends its own version again in each request."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from axcrew_tui.engine.attach import wire
from axcrew_tui.engine.core.messages import Message

Key = tuple[str, str, str, int]  # a message's role, call and text, and how many like it came before

_START: Key = ("", "", "", 0)  # before the first message, as a program may send only a system prompt
_AFTER_SENTENCE = re.compile(r"(?<=\n)|(?<=[.!?])(?= )")


@dataclass(frozen=True, slots=True)
class PromptEdit:
    """An edit of a system prompt. A later prompt keeps its own data, such as the time or a customer."""

    before: str
    after: str

    def applied_to(self, prompt: str) -> str:
        """Sentence by sentence. Where both have changed one, the edit wins."""
        if prompt == self.before:
            return self.after
        base, edited, later = map(_AFTER_SENTENCE.split, (self.before, self.after, prompt))
        kept = SequenceMatcher(None, base, edited).get_matching_blocks()[:-1]
        for change, start, end, new_start, new_end in reversed(
            SequenceMatcher(None, base, later).get_opcodes()
        ):
            around = (each for each in kept if each.a <= start and end <= each.a + each.size)
            if change != "equal" and (block := next(around, None)):
                shift = block.b - block.a
                edited[start + shift : end + shift] = later[new_start:new_end]
        return "".join(edited)


@dataclass(slots=True)
class HeldEdits:
    """By the program's message: what the model gets in its place, and after it."""

    replaced: dict[Key, Message] = field(default_factory=dict)
    inserted: dict[Key, list[Message]] = field(default_factory=dict)  # calls that the program never saw

    def __bool__(self) -> bool:
        return bool(self.replaced or self.inserted)

    def copy(self) -> "HeldEdits":
        return HeldEdits(dict(self.replaced), {key: list(each) for key, each in self.inserted.items()})

    def replace(self, messages: Sequence[Message], index: int, edited: Message) -> None:
        self.replaced[_keys(messages)[index]] = edited

    def append(self, messages: Sequence[Message], exchange: Sequence[Message]) -> None:
        self.inserted.setdefault(_keys(messages)[-1] if messages else _START, []).extend(exchange)

    def shown(self, messages: tuple[Message, ...]) -> tuple[Message, ...]:
        """The history as the model gets it."""
        if not self:
            return messages
        return tuple(self.inserted.get(_START, ())) + tuple(
            each
            for key, message in zip(_keys(messages), messages, strict=True)
            for each in (self.replaced.get(key, message), *self.inserted.get(key, ()))
        )

    def learn(self, messages: tuple[Message, ...], edited: Sequence[Message]) -> None:
        """`edited` is what `shown` gave, with some messages changed."""
        coming = iter(edited)
        if _START in self.inserted:
            self.inserted[_START] = [next(coming, each) for each in self.inserted[_START]]
        for key, message in zip(_keys(messages), messages, strict=True):
            was = self.replaced.get(key, message)
            if (now := next(coming, was)).role == was.role and now.content != was.content:
                self.replaced[key] = now
            if key in self.inserted:
                self.inserted[key] = [next(coming, each) for each in self.inserted[key]]

    def patch(self, native: wire.NativeRequest) -> wire.NativeRequest:
        if not self:
            return native
        keys = list(enumerate([_START, *_keys(native.request.messages)], -1))
        return native.with_messages(
            {index: self.replaced[key] for index, key in keys if key in self.replaced},
            {index: self.inserted[key] for index, key in keys if key in self.inserted},
        )


def _keys(messages: Sequence[Message]) -> list[Key]:
    """Not by position, as a program may drop the start of a long history."""
    seen, keys = Counter[tuple[str, str, str]](), list[Key]()
    for message in messages:
        like = message.role, message.call_id, message.text
        keys.append((*like, seen[like]))
        seen[like] += 1
    return keys

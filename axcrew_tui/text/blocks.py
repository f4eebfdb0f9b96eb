"""Values, messages and changes as labelled pieces of text, for any front end to draw."""

import json
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, Literal, NamedTuple

from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.core.messages import Message
from axcrew_tui.engine.debug.origins.tokens import Path
from axcrew_tui.text.display import as_text, one_line, without_media
from axcrew_tui.text.origins import path_text

Form = Literal["text", "json", "error", "warning", "added", "removed"]

_LARGEST_INDENTED = 100_000
_LONGEST_ON_ONE_LINE = 60
_MOST_FIELDS = 40
_DEEPEST_CHANGE = 6
_LONGEST_SHOWN_WHOLE = 200  # of a text that has changed
ABSENT: Any = object()


class Block(NamedTuple):
    """A piece of text with its label. Both are printable."""

    label: str
    text: str
    form: Form = "text"


class Section(NamedTuple):
    """Blocks under a heading. Code knows it by its `key`, which is the same for all kinds of step."""

    key: str
    title: str
    blocks: tuple[Block, ...]
    is_folded: bool = False  # at first


def block(label: str, value: Any, form: Form | None = None) -> Block:
    text = as_text(value)
    if not isinstance(value, str) and _LONGEST_ON_ONE_LINE < len(text) < _LARGEST_INDENTED:
        text = json.dumps(value, ensure_ascii=False, default=str, indent=2)
    return Block(one_line(label), printable(text), form or ("text" if isinstance(value, str) else "json"))


def value_blocks(value: Any) -> tuple[Block, ...]:
    """A record has a block for each field, so that its texts read as texts."""
    value = without_media(value)
    if isinstance(value, dict) and len(value) <= _MOST_FIELDS:
        return tuple(block(str(name), without_media(each)) for name, each in value.items())
    return (block("", value),)


def message_blocks(message: Message) -> tuple[Block, ...]:
    """Its text under its role, and then each call."""
    content = message.content
    parts = (
        [content] if isinstance(content, str) else [p.get("text") or f"[{p.get('type')}]" for p in content]
    )
    text = "\n".join(filter(None, [*parts, *["[image]"] * len(message.images)]))
    calls = tuple(block(f"calls {call.name}", call.arguments) for call in message.tool_calls)
    form: Form = "error" if message.is_error else "json" if text.startswith(("{", "[{")) else "text"
    said = block(message.role, text, form)
    return (said, *calls) if text or not calls else calls


def change_blocks(path: Path, old: Any, new: Any) -> Iterator[Block]:
    """Only what differs, so that a list which grows shows its new items. ABSENT stands for no value."""
    if old is new or (type(old) is type(new) and old == new):
        return
    label = path_text(path)
    if isinstance(old, dict) and isinstance(new, dict) and len(path) < _DEEPEST_CHANGE:
        for key in old | new:
            if (was := old.get(key, ABSENT)) is not (now := new.get(key, ABSENT)):
                yield from change_blocks((*path, key), was, now)
    elif isinstance(old, list) and isinstance(new, list) and len(path) < _DEEPEST_CHANGE:
        start, old_end, new_end = _differing(old, new)
        if old_end == new_end:
            for at in range(start, new_end):
                yield from change_blocks((*path, at), old[at], new[at])
        else:
            yield from _items(path, old, start, old_end, "removed")
            yield from _items(path, new, start, new_end, "added")
    else:
        if isinstance(old, str) and isinstance(new, str) and len(old) > _LONGEST_SHOWN_WHOLE:
            kept = len(old) if new.startswith(old) else _shared_lines(old, new)
            label += f", after {kept:,} characters" if kept else ""
            old, new = old[kept:] or ABSENT, new[kept:] or ABSENT
        if old is not ABSENT:
            yield block(label, old, "removed")
        if new is not ABSENT:
            yield block(label, new, "added")


def _shared_lines(old: str, new: str) -> int:
    """The length of the lines that two texts begin with alike."""
    pairs = zip(old.splitlines(keepends=True), new.splitlines(keepends=True), strict=False)
    return sum(len(line) for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _differing(old: list[Any], new: list[Any]) -> tuple[int, int, int]:
    """Where two lists begin to differ, and where that ends in each."""
    shorter = min(len(old), len(new))
    if old[:shorter] == new[:shorter]:
        return shorter, len(old), len(new)
    start = next(at for at in range(shorter) if old[at] != new[at])
    kept = next((back for back in range(shorter - start) if old[~back] != new[~back]), shorter - start)
    return start, len(old) - kept, len(new) - kept


def _items(path: Path, items: list[Any], start: int, end: int, form: Form) -> Iterator[Block]:
    if end - start == 1:
        yield block(path_text((*path, start)), items[start], form)
    elif end > start:
        yield block(f"{path_text(path)}[{start}:{end}]", items[start:end], form)

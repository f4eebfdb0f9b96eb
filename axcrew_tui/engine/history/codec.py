"""Events and checkpoints as JSON in which nothing long is stored twice.

["Message", {field: …}]   one of those in stored_names.py, less the fields that have their default
["tuple", […]]            ["dict", {key: …}]            ["decimal", "0.25"]
["data", …]               plain JSON
["shared", hash]          the value in that row of the table `shared`
["list", […]]             a list whose items are large, and so stored each by itself
["parts", […]]            a long list in parts, so that a change stores only its own part anew
["merged", […]]           a long dict, likewise         ["text", […]]             a long text, likewise
["chain", hash]           messages: that row holds [the hash of those before, the last one]
["request", [rest, chain]]   a ModelRequest: all but its messages is the same from call to call
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass, replace
from decimal import Decimal
from functools import cache, partial
from hashlib import blake2b
from math import isfinite
from operator import attrgetter
from typing import Any, Literal, get_origin, get_type_hints

from axcrew_tui.engine.base.secrets import Scrubber, storable, to_text
from axcrew_tui.engine.core.events import Event
from axcrew_tui.engine.core.messages import Message, ModelRequest
from axcrew_tui.engine.core.stored_names import PLACE, stored_fields, stored_name
from axcrew_tui.engine.history.parts import (
    LONGEST_IN_LINES,
    LONGEST_TEXT,
    LONGEST_WHOLE,
    MOST_ITEMS,
    item_parts,
    line_parts,
    text_parts,
)

LONGEST_INLINE = 200
_SIX_DIGITS = 100_000  # a number from here on may be a password
_MOST_RESTS = 256
_CONSTANTS = {True: "true", False: "false", None: "null"}
_rest_of = attrgetter(*(item.name for item in fields(ModelRequest) if item.name != "messages"))
COLUMNS = [word.partition("=")[0] for word in PLACE.split()]  # of an event, kept beside its fields
History = tuple[Message, ...]
REFERENCE = re.compile(r'\["(shared|chain)","([0-9a-f]{32})"\]')
_LINK = re.compile(r'\[(?:null|"([0-9a-f]{32})"),')


def digest_of(text: str) -> str:
    return blake2b(text.encode(), digest_size=16).hexdigest()


def link_text(previous: str | None, message: str) -> str:
    return f'["{previous}",{message}]' if previous else f"[null,{message}]"


def split_link(text: str) -> tuple[str | None, str]:
    """The link before, and the message. Any other value is its own message."""
    start = _LINK.match(text)
    return (start[1], text[start.end() : -1]) if start else (None, text)


def references(text: str) -> list[str]:
    previous, _ = split_link(text)
    return [digest for _, digest in REFERENCE.findall(text)] + ([previous] if previous else [])


# A request's rest and its hash, by its instructions.
RequestHeads = dict[tuple[str, ...], tuple[tuple[Any, ...], str]]


class _Bullets(list[str]):
    """A section of a playbook. It is stored in small parts, as each lesson changes a bullet or two."""


class Encoder:
    """One for each conversation: it remembers the chains that it wrote, and adds only their new links."""

    def __init__(
        self, scrubber: Scrubber, share: Callable[[str, str], object], rests: RequestHeads | None = None
    ) -> None:
        self._scrubber, self._json, self._share = scrubber, scrubber.json, share
        self._rests = {} if rests is None else rests
        self._state: dict[str, tuple[Any, str]] = {}
        self._chains: dict[int, tuple[History, list[str]]] = {}  # by the identity of the first message
        self._reply: tuple[Message | None, str] = None, ""  # a step's result, and next a link of the history

    def event(self, event: Event) -> str:
        return self._fields(event, len(COLUMNS))

    def value(self, value: Any, *, in_dict: bool = False) -> str:
        """An outermost dict is stored key by key. One `in_dict` stays whole, unless it is large."""
        kind = type(value)
        if kind is str:
            text = self._json(value) if len(value) <= LONGEST_WHOLE else self._long_text(value)
        elif kind is int or (kind is float and isfinite(value)):
            text = (
                repr(value) if kind is float or value < _SIX_DIGITS else self._scrubber.json_text(repr(value))
            )
        elif kind is bool or value is None:
            return _CONSTANTS[value]
        elif kind is Message:
            return self._message(value)
        elif kind is ModelRequest:
            return f'["request",[["shared","{self._rest(value)}"],{self.value(value.messages)}]]'
        elif isinstance(value, tuple) and value and isinstance(value[0], Message):
            return f'["chain","{self._chain(value)}"]'
        else:
            text = self._container(value, in_dict)
        return self._inline_or_shared(text)

    def by_key(self, values: dict[str, Any]) -> str:
        """Each input, output or state value may recur alone."""
        return self._pairs({key: self.value(item, in_dict=True) for key, item in values.items()})

    def state(self, values: dict[str, Any]) -> str:
        """Like `value`, but a snapshot that is the same object as last time is not encoded again."""
        known, self._state = self._state, {}
        for key, value in values.items():
            is_same = key in known and known[key][0] is value
            self._state[key] = known[key] if is_same else (value, self.value(value, in_dict=True))
        return self._state_text({key: text for key, (_, text) in self._state.items()})

    def keep_only(self, histories: Iterable[History]) -> None:
        """Forget the chains of sub-agents, which end with their call."""
        firsts = {id(history[0]) for history in histories if history}
        self._chains = {first: chain for first, chain in self._chains.items() if first in firsts}

    def _container(self, value: Any, in_dict: bool) -> str:
        if type(value) is _Bullets:
            parts = item_parts(value, fewest=4, one_in=6)
            return self._joined("parts", [self.value(value[part], in_dict=True) for part in parts])
        if _is_long(value):
            return self._in_parts(value, partial(self.value, in_dict=True))
        if isinstance(value, dict):
            return (in_dict and self._whole(value, value.values())) or self.by_key(value)
        if isinstance(value, list):
            items = (self.value(item, in_dict=True) for item in value)
            return self._whole(value, value) or f'["list",[{",".join(items)}]]'
        if isinstance(value, tuple):
            return f'["tuple",[{",".join(map(self.value, value))}]]'
        if isinstance(value, Decimal):
            return f'["decimal","{value}"]'
        if is_dataclass(value):
            return f'["{stored_name(type(value))}",{self._fields(value)}]'
        return self._json(value)

    def _whole(self, value: Any, items: Iterable[Any]) -> str:
        """Empty where it is too large to be stored anew with each change."""
        if any(map(_is_huge, items)) or len(text := to_text(value)) > LONGEST_TEXT:
            return ""
        return f'["data",{self._scrubber.json_text(text)}]'

    def _long_text(self, text: str) -> str:
        text = self._scrubber.text(text)  # first, as a cut may go through a secret
        groups = line_parts(text) if len(text) <= LONGEST_IN_LINES else [text]
        parts = (part for group in groups for part in text_parts(group))
        return self._joined("text", [self._inline_or_shared(storable(to_text(part))) for part in parts])

    def _in_parts(self, value: Any, encode: Callable[[Any], str]) -> str:
        if isinstance(value, list):
            return self._joined("parts", [encode(value[part]) for part in item_parts(value)])
        items = list(value.items())
        return self._joined("merged", [encode(dict(items[part])) for part in item_parts(value)])

    def _joined(self, kind: str, parts: list[str]) -> str:
        """Many parts are themselves in parts."""
        while len(parts) > MOST_ITEMS:
            parts = [self._inline_or_shared(self._joined(kind, parts[some])) for some in item_parts(parts)]
        return f'["{kind}",[{",".join(parts)}]]'

    def _pairs(self, texts: dict[str, str]) -> str:
        pairs = [f"{self._json(str(key))}:{text}" for key, text in texts.items()]
        return f'["dict",{{{",".join(pairs)}}}]'

    def _message(self, message: Message) -> str:
        if self._reply[0] is message:
            return self._reply[1]
        text = self._inline_or_shared(f'["{stored_name(Message)}",{self._fields(message)}]')
        if message.role == "assistant":
            self._reply = message, text
        return text

    def _rest(self, request: ModelRequest) -> str:
        key, rest = tuple(request.instructions.values()), _rest_of(request)
        known = self._rests.get(key)
        if known is None or known[0] != rest:
            if len(self._rests) > _MOST_RESTS:
                self._rests.clear()
            head = replace(
                request,
                messages=(),
                playbook={name: _Bullets(texts) for name, texts in request.playbook.items()},
            )
            text = f'["{stored_name(ModelRequest)}",{self._fields(head)}]'
            known = self._rests[key] = rest, self._store(text)
        return known[1]

    def _state_text(self, texts: dict[str, str]) -> str:
        text = self._in_parts(texts, self._state_text) if _is_long(texts) else self._pairs(texts)
        return self._inline_or_shared(text)

    def _inline_or_shared(self, text: str) -> str:
        return text if len(text) <= LONGEST_INLINE else f'["shared","{self._store(text)}"]'

    def _fields(self, record: Any, skipped: int = 0) -> str:
        choices = _choices(record.__class__)
        pairs = [
            f'"{name}":{to_text(value) if attribute in choices else self.value(value)}'
            for name, attribute, default in stored_fields(record.__class__)[skipped:]
            if (value := getattr(record, attribute)) != default
        ]
        return f"{{{','.join(pairs)}}}"

    def _chain(self, history: History) -> str:
        known, links = self._chains.pop(id(history[0]), ((), []))
        common = min(len(known), len(history))
        while common and known[common - 1] is not history[common - 1]:
            common -= 1
        if known[:common] != history[:common]:  # compares pointers, unless someone has edited the past
            common = 0
        del links[common:]
        for message in history[common:]:
            links.append(self._store(link_text(links[-1] if links else None, self.value(message))))
        self._chains[id(history[0])] = history, links
        return links[-1]

    def _store(self, text: str) -> str:
        digest = digest_of(text)
        self._share(digest, text)
        return digest


@cache
def _choices(kind: Any) -> set[str]:
    """The fields that hold one of our own words, which must stay even where a password is that word."""
    return {name for name, hint in get_type_hints(kind).items() if get_origin(hint) is Literal}


def _is_long(value: Any) -> bool:
    return isinstance(value, dict | list) and len(value) > MOST_ITEMS


def _is_huge(value: Any) -> bool:
    return _is_long(value) or (type(value) is str and len(value) > LONGEST_TEXT)

"""A rated case as an entry of a playbook: what an agent was given, and what is right for it."""

import json
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from hashlib import blake2b
from typing import Any, Self

from pydantic.alias_generators import to_camel

from axcrew_tui.engine.base.secrets import storable, to_text
from axcrew_tui.engine.core.traces import cut

LONGEST_INPUTS = 2000  # characters, of all the inputs together
LONGEST_OUTPUTS = 4000
LONGEST_COMMENT = 1000
MOST_CALLS = 8
_LONGEST_ARGUMENTS = 400
_DEEPEST = 20
_MEDIA = "media-"
Values = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Example:
    """Make one with `of`, which bounds it and takes the secrets out."""

    inputs: Values
    outputs: Values = field(default_factory=dict)  # the right ones: all, some or none
    comment: str = ""
    calls: list[Values] = field(default_factory=list)  # of a praised answer: {tool, arguments}
    wrong: Values = field(default_factory=dict)  # the answer that got a thumbs-down; no prompt shows it
    earlier: list[str] = field(default_factory=list)  # the messages that the input follows
    is_good: bool | None = None
    used_tools: bool = False  # the rated answer came after calls
    is_whole: bool = True  # no input or right output was shortened or redacted
    task: str = ""
    step: str = ""
    fingerprints: list[str] = field(default_factory=list)  # of each input, as it was given
    task_fingerprints: list[str] = field(default_factory=list)  # of the task's inputs, where those differ

    @classmethod
    def of(
        cls,
        inputs: Mapping[str, Any],
        outputs: Mapping[str, Any] | None = None,
        comment: str = "",
        *,
        calls: Iterable[Mapping[str, Any]] = (),
        wrong: Mapping[str, Any] | None = None,
        earlier: Sequence[str] | None = None,
        is_good: bool | None = None,
        used_tools: bool = False,
        task: str = "",
        step: str = "",
        task_inputs: Mapping[str, Any] | None = None,
        redact: Callable[[Any], Any] = lambda value: value,
    ) -> Self:
        given, right = dict(inputs), dict(outputs or {})
        kept_inputs = _bounded(redact(_plain_data(given)), LONGEST_INPUTS)
        kept_outputs = _bounded(redact(_plain_data(right)), LONGEST_OUTPUTS)
        own, of_task = fingerprints_of(given), fingerprints_of(task_inputs or {})
        return cls(
            kept_inputs,
            kept_outputs,
            cut(redact(storable(comment.strip())), LONGEST_COMMENT),
            [_call(redact(_plain_data(dict(call)))) for call in list(calls)[:MOST_CALLS]],
            _bounded(redact(_plain_data(dict(wrong or {}))), LONGEST_INPUTS),
            redact(_plain_data(list(earlier or ()))),
            is_good,
            used_tools,
            (kept_inputs, kept_outputs) == (given, right),
            task,
            str(step),
            own,
            [] if of_task == own else of_task,
        )

    def corrected(self, outputs: Mapping[str, Any] | None, comment: str) -> Self:
        """The same case, as the user has edited it."""
        new = self.of({}, self.outputs if outputs is None else outputs, comment)
        return replace(
            self, outputs=new.outputs, comment=new.comment, is_whole=self.is_whole and new.is_whole
        )

    @classmethod
    def from_data(cls, data: Any) -> Self | None:
        """None for what is no example of ours. A part that an editor has spoilt counts as absent."""
        if not (isinstance(data, dict) and isinstance(data.get("inputs"), dict)):
            return None
        return cls(**{name: data[key] for name, key, kind in _KEYS if _is_of(data.get(key), kind)})

    def to_data(self) -> Values:
        bare = Example({})
        stated = {
            key: value for name, key, _ in _KEYS if (value := getattr(self, name)) != getattr(bare, name)
        }
        return {"inputs": self.inputs} | stated

    @property
    def id(self) -> str:
        """Its bullet's id. It is the same for the same question, so a new rating replaces the old one."""
        asked = [self.fingerprints or fingerprints_of(self.inputs), self.earlier]
        return f"example-{_hash(to_text(asked))}"

    @property
    def is_rejected(self) -> bool:
        return self.is_good is False or bool(self.wrong)

    @property
    def questions(self) -> list[set[str]]:
        """The fingerprints of its inputs and of its task's, but for media, which a row names otherwise."""
        asked = [self.fingerprints or fingerprints_of(self.inputs), self.task_fingerprints]
        return [{each for each in question if not each.startswith(_MEDIA)} for question in asked if question]

    @property
    def text(self) -> str:
        """Its bullet's content, for people and for ax-crew."""
        parts = {
            "After": " / ".join(self.earlier),
            "Input": values_text(self.inputs),
            "Calls": calls_text(self.calls),
            "Answer": values_text(self.outputs),
            "Comment": self.comment,
        }
        return "\n".join(f"{label}: {text}" for label, text in parts.items() if text)


_KINDS: dict[str, Any] = {
    **dict.fromkeys(("inputs", "outputs", "wrong"), dict),
    **dict.fromkeys(("comment", "task", "step"), str),
    **dict.fromkeys(("is_good", "used_tools", "is_whole"), bool),
    **dict.fromkeys(("earlier", "fingerprints", "task_fingerprints"), [str]),  # noqa: RUF024
    "calls": [dict],
}
_KEYS = [(each.name, to_camel(each.name), _KINDS[each.name]) for each in fields(Example)]


def fingerprints_of(inputs: Mapping[str, Any]) -> list[str]:
    """A hash of each value, whatever its name, case and spacing."""
    found = []
    for value in inputs.values():
        if text := unicodedata.normalize("NFC", " ".join(_plain(value).casefold().split())):
            found.append(f"{_MEDIA}{_hash(_plain(value))}" if _is_media(value) else _hash(text))
    return found


def _is_media(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_is_media, value))
    return isinstance(value, dict) and (value.keys() == {"url"} or {"mimeType", "data"} <= value.keys())


def values_text(values: Mapping[str, Any]) -> str:
    """A lone value needs no name."""
    if len(values) == 1:
        return _plain(*values.values())
    return "; ".join(f"{name} = {_plain(value)}" for name, value in values.items())


def calls_text(calls: Iterable[Values]) -> str:
    return ", ".join(f"{call.get('tool')}({to_text(call.get('arguments') or {})})" for call in calls)


def _plain(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)


def _hash(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()


def _is_of(value: Any, kind: Any) -> bool:
    if isinstance(kind, list):
        return isinstance(value, list) and all(isinstance(item, kind[0]) for item in value)
    return isinstance(value, kind)


def _call(call: Values) -> Values:
    arguments = call.get("arguments")
    kept = _bounded(arguments, _LONGEST_ARGUMENTS) if isinstance(arguments, dict) else {}
    return {"tool": str(call.get("tool", "")), "arguments": kept}


def _plain_data(value: Any, depth: int = _DEEPEST) -> Any:
    """Without the bytes of media, and as a file can hold it."""
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, dict | list) and not depth:
        return "…"
    if isinstance(value, dict):
        if "mimeType" in value and "data" in value:
            return f"[{value['mimeType']}]"
        return {storable(str(key)): _plain_data(inner, depth - 1) for key, inner in value.items()}
    return [_plain_data(inner, depth - 1) for inner in value] if isinstance(value, list) else value


def _bounded(values: Values, room: int) -> Values:
    """The short values stay whole, and the long ones share what is left. One that is cut becomes text."""
    texts = {name: _plain(value) for name, value in values.items()}
    kept = dict(values)
    for place, name in enumerate(sorted(texts, key=lambda name: len(texts[name]))):
        share = room // (len(texts) - place)
        if len(texts[name]) > share:
            kept[name] = cut(texts[name], share)
        room -= min(len(texts[name]), share)
    return kept

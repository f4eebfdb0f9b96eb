"""What a request shows of a playbook: which examples, where, and in what form."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from axcrew_tui.engine.config.schema import AceOptions
from axcrew_tui.engine.playbook.example import Example, calls_text
from axcrew_tui.engine.playbook.nearest import ExampleIndex
from axcrew_tui.engine.playbook.playbook import CHARACTERS_PER_TOKEN, Bullet, Playbook
from axcrew_tui.engine.signature import FieldError, Signature
from axcrew_tui.engine.signature.values import validate

MOST_NEAREST = 10
_HEADING = "The user has checked these examples. Answer inputs of the same kind in the same way."
_END_OF_NEAREST = "That is the end of the examples. This is the input to answer:"
_LABEL = re.compile(r"^(?=[ \t]*(?:Example|Earlier|Input|Calls|Reply|Note):|That is the end of the)", re.M)
_OVERHEAD = len("\n\nExample:\n")


@dataclass(frozen=True, slots=True)
class Shown:
    """A playbook's part of the requests of one turn."""

    stable: str = ""  # the same for every input, so it ends the system prompt
    nearest: str = ""  # chosen for this input, so it goes with the user's message
    bullets: dict[str, list[str]] = field(default_factory=dict)  # all of those, by section


def shown_for(
    playbook: Playbook,
    signature: Signature,
    options: AceOptions,
    index: ExampleIndex,
    inputs: Mapping[str, Any] | None,
) -> Shown:
    """Rules come first in the budget. Without `inputs`, there is only the stable part."""
    if not (options.examples and playbook.examples_in_force):
        return Shown(playbook.prompt, "", playbook.in_force)
    stable, nearest = list(playbook.pinned_examples), []
    if examples_fit(playbook, options):
        stable = list(playbook.examples_in_force.values())
    elif inputs is not None:
        room = _room(playbook, options) - len(_HEADING + _END_OF_NEAREST) - sum(map(_size, stable))
        for bullet in index.nearest(playbook, inputs, MOST_NEAREST + len(stable)):
            if not bullet.is_pinned and _size(bullet) <= room and len(nearest) < MOST_NEAREST:
                nearest.insert(0, bullet)  # the nearest of all is last, beside the input
                room -= _size(bullet)
    bullets = dict(playbook.in_force)
    for bullet in (*stable, *nearest):
        bullets[bullet.section] = [*bullets.get(bullet.section, ()), bullet.content]
    chosen = _block(nearest, signature)
    return Shown(
        "\n\n".join(filter(None, (playbook.prompt, _block(stable, signature)))),
        chosen and f"{chosen}\n\n{_END_OF_NEAREST}",
        bullets,
    )


def examples_fit(playbook: Playbook, options: AceOptions) -> bool:
    """Whether every prompt has them all."""
    room = _room(playbook, options)
    return all(used <= room for used in accumulate(map(_size, playbook.examples_in_force.values())))


def _room(playbook: Playbook, options: AceOptions) -> int:
    return options.token_budget * CHARACTERS_PER_TOKEN - len(playbook.prompt) - len(_HEADING)


def _size(bullet: Bullet) -> int:
    """With the names of the fields, which its content leaves out where there is only one."""
    names = bullet.example.outputs if bullet.example else ()
    return len(bullet.content) + _OVERHEAD + sum(len(name) + len('{"":""}') for name in names)


def _block(bullets: Iterable[Bullet], signature: Signature) -> str:
    texts = [f"Example:\n{text}" for bullet in bullets if (text := _example_text(bullet, signature))]
    return "\n\n".join([_HEADING, *texts]) if texts else ""


def _example_text(bullet: Bullet, signature: Signature) -> str:
    """As the agent's own messages and replies look. It is empty where there is nothing to learn from it."""
    example = bullet.example
    if example is None or bullet.content != example.text:  # rewritten in an editor
        return bullet.content
    parts = {"Calls": calls_text(example.calls), "Reply": _reply(example, signature), "Note": example.comment}
    if not any(parts.values()):
        return ""
    parts = {"Earlier": " / ".join(example.earlier), "Input": _input(example, signature)} | parts
    # A line of the text itself must not pass for one of ours.
    return "\n".join(f"{label}: {_LABEL.sub('> ', text)}" for label, text in parts.items() if text)


def _input(example: Example, signature: Signature) -> str:
    texts = {name: each if isinstance(each, str) else _json(each) for name, each in example.inputs.items()}
    if len(texts) == len(signature.inputs) == 1 and signature.inputs[0].is_text:
        return "".join(texts.values())
    return "".join(f"\n{name}: {text}" for name, text in texts.items())


def _reply(example: Example, signature: Signature) -> str:
    """Only the outputs that the signature still takes, as it may have changed since."""
    reply: dict[str, Any] = {}
    for output in signature.outputs:
        if output.name in example.outputs:
            with suppress(FieldError):
                reply |= validate((output,), {output.name: example.outputs[output.name]}, "example")
    if not reply:
        return ""
    return str(*reply.values()) if signature.is_plain else _json(reply)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))

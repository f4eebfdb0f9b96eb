"""How an example reads in a request."""

import json
import re
from contextlib import suppress
from typing import Any

from axcrew_tui.engine.core.shown_examples import BEFORE_EACH
from axcrew_tui.engine.playbook.example import Example, Values, calls_text
from axcrew_tui.engine.playbook.playbook import Bullet
from axcrew_tui.engine.signature import FieldError, Signature
from axcrew_tui.engine.signature.values import validate

HEADING = "The user has checked these examples. Answer inputs of the same kind in the same way."
# A line of the text itself must not pass for one of ours.
_OUR_LINE = re.compile(
    r"^(?=[ \t]*(?:Example|Earlier|Input|Calls|(?:Reply|Outcome)(?: includes)?|Note):|End of the examples)",
    re.M,
)
_NEW_EXAMPLE = re.compile(r"^(?=Example:)", re.M)


def example_text(bullet: Bullet, signature: Signature, *, has_tools: bool) -> str:
    """As the agent's own messages and replies look. It is empty where there is nothing to learn from it."""
    example = bullet.example
    if example is None or bullet.content != example.text:  # rewritten in an editor
        return _NEW_EXAMPLE.sub("> ", bullet.content.strip())
    parts, note = {"Calls": calls_text(example.calls)}, {"Note": example.comment}
    if has_tools:
        parts |= note | _reply(_safe_to_copy(example, signature), signature, "Outcome")
    else:
        parts |= _reply(example.outputs, signature, "Reply") | note
    if not any(parts.values()):
        return ""
    parts = {"Earlier": " / ".join(example.earlier), "Input": _input(example, signature)} | parts
    texts = {label: _OUR_LINE.sub("> ", text) for label, text in parts.items() if text}
    return "\n".join(f"{label}:{'' if text[0] == chr(10) else ' '}{text}" for label, text in texts.items())


def size_of(bullet: Bullet) -> int:
    """In characters, with the names of the fields, which its content leaves out where there is only one."""
    outputs = bullet.noted("example").get("outputs")
    names = outputs if isinstance(outputs, dict) else ()
    return len(bullet.content) + len(BEFORE_EACH) + sum(len(name) + len('{"":""}') for name in names)


def _input(example: Example, signature: Signature) -> str:
    texts = {name: each if isinstance(each, str) else _json(each) for name, each in example.inputs.items()}
    if len(texts) == len(signature.inputs) == 1 and signature.inputs[0].is_text:
        return "".join(texts.values())
    return "".join(f"\n{name}: {text}" for name, text in texts.items())


def _safe_to_copy(example: Example, signature: Signature) -> Values:
    """Shown the words that follow a call, a model says that it has acted, and makes no call.

    A comment on a wrong answer may be about a call that was left out.
    """
    may_follow_calls = example.used_tools or (example.comment and not example.is_good)
    if not may_follow_calls:
        return example.outputs
    words = {each.name for each in signature.outputs if each.is_free_text}
    return {name: value for name, value in example.outputs.items() if name not in words}


def _reply(outputs: Values, signature: Signature, label: str) -> dict[str, str]:
    """Only the outputs that the signature still takes, as it may have changed since."""
    reply: dict[str, Any] = {}
    for output in signature.outputs:
        if output.name in outputs:
            with suppress(FieldError):
                reply |= validate((output,), {output.name: outputs[output.name]}, "example")
    if not reply:
        return {}
    # A part must not read as a whole reply, or the model would leave the rest out.
    is_whole = all(each.optional or each.name in reply for each in signature.outputs)
    text = str(*reply.values()) if signature.is_plain else _json(reply)
    return {label if is_whole else f"{label} includes": text}


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))

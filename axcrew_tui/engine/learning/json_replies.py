"""An attached program's answer. It has no signature, so a typed one is a `reply` that holds JSON."""

import json
import re
from contextlib import suppress
from typing import Any

from axcrew_tui.engine.base.errors import CrewError

Values = dict[str, Any]


def json_reply(outputs: Values | None) -> Values:
    """Empty for any other reply."""
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(str((outputs or {}).get("reply"))), dict):
            return data
    return {}


def in_form_of(rated: Values | None, answer: Values) -> Values:
    """The whole object, from some of its keys or the value of its only one. The program can read no other."""
    if not (old := json_reply(rated)):
        return answer
    given, (name, value) = json_reply(answer), next(iter(old.items()))
    if not given and len(old) == 1:
        given = {name: answer["reply"]}
        with suppress(ValueError):
            given = given if isinstance(value, str) else {name: json.loads(answer["reply"])}
    if not given:
        hint = f'Give some or all of them as JSON, such as {{"{name}": …}}.'
        raise CrewError("input", f"The answer is JSON with several keys: {', '.join(old)}.", hint)
    new = old | given if given.keys() <= old.keys() else given
    return dict(rated or {}) if new == old else {"reply": json.dumps(new, ensure_ascii=False)}


def agree(expected: Values, outputs: Values) -> bool | None:
    """A label or a number is compared, also where it is the whole reply. None where a judge must say."""
    right, got = json_reply(expected), json_reply(outputs)
    if not right:
        word, reply = (str(each.get("reply", "")).strip().rstrip(".") for each in (expected, outputs))
        return False if _is_label(word) and word.casefold() != reply.casefold() else None
    differing = [value for name, value in right.items() if got.get(name) != value]
    if not got or any(map(_is_label, differing)):
        return False
    return None if differing else True


def _is_label(value: Any) -> bool:
    return bool(re.fullmatch(r"[!-~]{1,40}", str(value)))  # in some scripts a sentence has no spaces

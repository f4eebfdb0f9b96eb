"""The values that stages pass on, as expressions and inputs read them."""

import json
import textwrap
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.expressions import AbsentValue, ExpressionError, evaluate, names_in, parse
from axcrew_tui.engine.base.suggest import suggest
from axcrew_tui.engine.core.traces import shortened
from axcrew_tui.engine.signature import Field

Values = dict[str, Any]
_LONGEST_BRIEF = 160


class _StateView(Values):
    def __missing__(self, key: str) -> None:
        return None


def value_of(text: str, key: str, values: Values, state: Mapping[str, Any], declared: Collection[str]) -> Any:
    """A declared name that has no value is None, and so is what cannot be worked out without one."""
    names = {"state": _StateView(state)} | values
    used = names_in(parse(text))
    for name in used:
        if name not in names and name not in declared:
            message = f"{key}: no stage has given a value called '{name}'."
            raise CrewError("config", message, suggest(name, names))
        names.setdefault(name, None)
    try:
        return evaluate(text, names)
    except ExpressionError as error:
        if isinstance(error, AbsentValue) or "NoneType" in str(error):
            return None
        message = f"{key}: `{text}` failed: {error}. {_described(used, values)}"
        raise CrewError("config", message.rstrip()) from error


def why_not(text: str, values: Values) -> str:
    """A condition that does not hold, with the values that it read."""
    return f"{text} does not hold. {_described(names_in(parse(text)), values)}".rstrip()


def _described(names: Collection[str], values: Values) -> str:
    parts = [
        f"{name} is {'empty' if values.get(name) is None else brief(values[name])}"
        for name in names
        if name != "state"
    ]
    return f"Here {', '.join(parts)}." if parts else ""


def brief(value: Any) -> str:
    """Cut between words, since the history hides a secret only where it finds all of it."""
    text = json.dumps(shortened(value, 2), ensure_ascii=False, default=str)
    return textwrap.shorten(
        text, _LONGEST_BRIEF, placeholder="…", break_on_hyphens=False, break_long_words=False
    )


def fitted(field: Field, value: Any) -> Any:
    """A forEach may give lists of lists, with gaps. An input such as `string[]` gets all their items."""
    if field.array and field.type != "json" and isinstance(value, list):
        return list(_flattened(value))
    return value


def _flattened(items: list[Any]) -> Iterator[Any]:
    for item in items:
        if isinstance(item, list):
            yield from _flattened(item)
        elif item is not None:
            yield item

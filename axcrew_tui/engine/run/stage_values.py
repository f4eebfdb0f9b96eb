"""The values that stages pass on, as expressions and inputs read them."""

import ast
import json
import textwrap
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.expressions import ExpressionError, names_in, parse
from axcrew_tui.engine.base.stage_expressions import work_out
from axcrew_tui.engine.base.suggest import suggest
from axcrew_tui.engine.config.wiring import Wiring
from axcrew_tui.engine.core.traces import shortened
from axcrew_tui.engine.signature import Field

Values = dict[str, Any]
_LONGEST_BRIEF = 160
_ALIKE = 0.75  # as `knid` is to `kind`


def value_of(
    wiring: Wiring, place: str, values: Values, state: Mapping[str, Any], heard: Collection[str]
) -> Any:
    """Of the expression at a place such as `stages[1].when`. `heard` are the functions that gave outputs."""
    reading = wiring.expressions[place]
    text = reading.expression
    names: Values = {"state": dict(state)} | values
    used = names_in(parse(text))
    for name in (name for name in used if name not in names and name not in wiring.names):
        from difflib import get_close_matches

        givers = reading.follows_unknown.union(*map(wiring.unknown_in, reading.loops))
        labels = (label for each in wiring.outputs.values() for label in each.options)
        known = [*names, *wiring.names]
        # It may be of a function that has not run, unless it looks like a slip.
        if givers.issubset(heard) or name in labels or get_close_matches(name, known, cutoff=_ALIKE):
            hint = "If a function gives it only at times, name it in a return hint, such as a TypedDict."
            message = f"{place}: no stage has given a value called '{name}'."
            raise CrewError("config", message, f"{suggest(name, known)} {hint}")
    for name in _counted(text) if reading.part != "forEach" else ():
        if isinstance(names.get(name), list) and wiring.is_collected(name, reading):
            names[name] = list(_flattened(names[name]))  # or items that found nothing would count
    try:
        return work_out(text, dict.fromkeys(used) | names)
    except ExpressionError as error:
        message = f"{place}: `{text}` failed: {error}. {_described(used, values)}"
        raise CrewError("config", message.rstrip()) from error


def _counted(text: str) -> set[str]:
    """The names that it takes as a whole, and neither indexes, goes over nor writes out."""
    tree = parse(text)
    names = set(names_in(tree))
    for node in ast.walk(tree):
        match node:
            case (
                ast.Subscript(value=ast.Name(id=name))
                | ast.comprehension(iter=ast.Name(id=name))
                | ast.Call(func=ast.Name(id="str"), args=[ast.Name(id=name)])
            ):
                names.discard(name)
    return names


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

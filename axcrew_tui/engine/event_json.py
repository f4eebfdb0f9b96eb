"""An event as JSON."""

from dataclasses import fields, is_dataclass
from decimal import Decimal
from functools import cache
from typing import Any

from pydantic.alias_generators import to_camel, to_snake

from axcrew_tui.engine.events import Event


def event_to_json(event: Event) -> dict[str, Any]:
    return {"type": _type_name(type(event).__name__), **to_json(event)}


def to_json(value: Any) -> Any:
    """Our own records get camel-case keys. Dicts and lists are the user's data, and stay as they are."""
    if is_dataclass(value):
        return {_key(item.name): to_json(getattr(value, item.name)) for item in fields(value)}
    if isinstance(value, tuple):
        return [to_json(item) for item in value]
    return f"{value:f}" if isinstance(value, Decimal) else value


_key, _type_name = cache(to_camel), cache(to_snake)

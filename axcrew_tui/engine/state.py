"""The state that a conversation's agents and functions share."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from pydantic_core import to_jsonable_python

from axcrew_tui.engine.events import Listener, StateChanged
from axcrew_tui.engine.step import current_step


def snapshot(value: Any) -> Any:
    """A JSON-ready copy, which later changes to the value don't reach."""
    try:
        return to_jsonable_python(value, fallback=str, bytes_mode="base64", inf_nan_mode="strings")
    except ValueError:  # it holds itself, or broken text
        return ascii(value)


def copy_of(value: Any) -> Any:
    """Dicts and lists are copied. A program's own objects, such as a connection, are shared."""
    if type(value) is dict:
        return {key: copy_of(inner) for key, inner in value.items()}
    return [copy_of(inner) for inner in value] if type(value) is list else value


class State(MutableMapping[str, Any]):
    """Works like a dict, and tells who changed what. A value changed in place is seen at its next `set`."""

    def __init__(self, initial: Mapping[str, Any], publish: Listener) -> None:
        self._values = dict(initial)
        self._publish = publish

    def set(self, key: str, value: Any) -> None:
        self._values[key] = value
        self._announce(key, snapshot(value), deleted=False)

    def get_all(self) -> dict[str, Any]:
        return dict(self._values)

    def reset(self) -> None:
        self.clear()

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self.set(key, value)

    def __delitem__(self, key: str) -> None:
        del self._values[key]
        self._announce(key, None, deleted=True)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._values))

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"State({self._values!r})"

    def _announce(self, key: str, value: Any, *, deleted: bool) -> None:
        if step := current_step.get():
            step.emit(StateChanged, str(key), value, deleted)
        else:
            self._publish(StateChanged("", "", "", str(key), value, deleted))

"""The state that a conversation's agents and functions share."""

import json
from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import fields, is_dataclass
from math import isfinite
from operator import is_
from types import MappingProxyType
from typing import Any

from pydantic_core import to_jsonable_python

from axcrew_tui.engine.events import Listener, StateChanged
from axcrew_tui.engine.step import current_step

_UNCHANGING = frozenset({str, int, bool, type(None)})
_DEEPEST_SHARED = 10  # JSON takes over below, and notices at once a value that holds itself


def snapshot(value: Any, earlier: Any = None) -> Any:
    """A JSON-ready copy, which later changes to the value don't reach.

    It shares with an `earlier` snapshot all that has not changed, so many of a large value take little room.
    """
    try:
        return _copied(value, earlier, _DEEPEST_SHARED)
    except (ValueError, RecursionError):  # it holds itself
        return ascii(value)


def _copied(value: Any, earlier: Any, depth: int) -> Any:
    """Each container is copied before it is walked, as a function in another thread may be changing it."""
    kind = type(value)
    if kind in _UNCHANGING or (kind is float and isfinite(value)):
        return value
    if depth and kind is dict and {str}.issuperset(map(type, copy := value.copy())):
        old = earlier if type(earlier) is dict else {}
        for key, inner in copy.items():
            if type(inner) not in _UNCHANGING:
                copy[key] = _copied(inner, old.get(key), depth - 1)
        is_same = list(copy) == list(old) and all(map(is_, copy.values(), old.values()))
        return old if is_same else copy
    if depth and kind is list:
        copy, items = value.copy(), earlier if type(earlier) is list else []
        for index, inner in enumerate(copy):
            if type(inner) not in _UNCHANGING:
                copy[index] = _copied(inner, items[index] if index < len(items) else None, depth - 1)
        return items if len(copy) == len(items) and all(map(is_, copy, items)) else copy
    try:
        return json.loads(json.dumps(value, default=_plain), parse_constant=str)
    except TypeError:  # a key that JSON lacks, such as a date
        return _keyed_by_text(value)


def _plain(value: Any) -> Any:
    if isinstance(value, Iterator):  # reading a cursor or a file would use it up
        return repr(value)
    if is_dataclass(value) and not isinstance(value, type):
        return {item.name: getattr(value, item.name) for item in fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    return to_jsonable_python(value, fallback=str, bytes_mode="base64", inf_nan_mode="strings")


def _keyed_by_text(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): snapshot(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [snapshot(inner) for inner in value]
    return snapshot(_plain(value))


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
        self._snapshots: dict[str, Any] = {}  # the latest of each value
        self._untouched: set[str] = set()  # nobody has been handed these since
        self.view: Mapping[str, Any] = MappingProxyType(self._values)  # for those who only look

    def set(self, key: str, value: Any) -> None:
        self._values[key] = value
        self._announce(key, self._take_snapshot(key, value), deleted=False)
        self._untouched.discard(key)  # the caller still holds it, as after `setdefault(key, []).append(…)`

    def get_all(self) -> dict[str, Any]:
        self._untouched.clear()
        return dict(self._values)

    def snapshots(self) -> dict[str, Any]:
        """All values as JSON-ready copies. Only those that may have changed are copied anew."""
        return {
            str(key): self._snapshots.get(key) if key in self._untouched else self._take_snapshot(key, value)
            for key, value in list(self._values.items())
        }

    def reset(self) -> None:
        self.clear()

    def __getitem__(self, key: str) -> Any:
        self._untouched.discard(key)  # the caller may change it in place
        return self._values[key]

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __setitem__(self, key: str, value: Any) -> None:
        self.set(key, value)

    def __delitem__(self, key: str) -> None:
        del self._values[key]
        self._snapshots.pop(key, None)
        self._announce(key, None, deleted=True)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._values))

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"State({self._values!r})"

    def _take_snapshot(self, key: str, value: Any) -> Any:
        copy = self._snapshots[key] = snapshot(value, self._snapshots.get(key))
        self._untouched.add(key)
        return copy

    def _announce(self, key: str, value: Any, *, deleted: bool) -> None:
        if step := current_step.get():
            step.emit(StateChanged, str(key), value, deleted)
        else:
            self._publish(StateChanged("", "", "", str(key), value, deleted))

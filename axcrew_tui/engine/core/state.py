"""The state that a conversation's agents and functions share."""

from collections.abc import Iterator, Mapping, MutableMapping
from types import MappingProxyType
from typing import Any
from weakref import WeakSet

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.branches import Branches
from axcrew_tui.engine.core.events import Listener, StateChanged, StateRead
from axcrew_tui.engine.core.exact_values import LOST, exact_form, from_exact_form
from axcrew_tui.engine.core.snapshots import UNCHANGING, checked_snapshot, copy_of, snapshot
from axcrew_tui.engine.core.state_lock import StateLock
from axcrew_tui.engine.core.step import Step, current_step, function_step
from axcrew_tui.engine.core.step_id import ROOT


class LostValue(CrewError):
    """A function's read of a value that a record could not bring back. No model can work round that."""


class State(MutableMapping[str, Any]):
    """A dict that tells who changed what. A function's changes in place are found when it ends."""

    def __init__(self, initial: Mapping[str, Any], publish: Listener, exact: Mapping[str, Any] = {}) -> None:
        """`exact` has the exact forms of those recorded values that are not plain JSON."""
        self.exact: dict[str, Any] = {}  # likewise, of the latest snapshots
        self._lost: set[str] = set()  # recorded values that could not be made again
        self._values = {key: self._revived(key, value, exact.get(key)) for key, value in initial.items()}
        self._publish = publish
        self._snapshots: dict[str, Any] = {}  # the latest of each value
        self._held: set[str] = set()  # handed to code outside any function call, which may keep them
        self._lent: dict[Step, set[str]] = {}  # those that each running function has read or set
        self._read: dict[Step, set[str]] = {}
        self._linked: set[str] = set()  # those that may share an object, as one function had them together
        self.lock, self.branches = StateLock(), Branches()
        self.watchers: WeakSet[Listener] = WeakSet()  # told of each change that no step makes
        self.view: Mapping[str, Any] = MappingProxyType(self._values)  # for those who only look

    def set(self, key: str, value: Any) -> None:
        if _is_abandoned():
            return
        self._values[key] = value
        self._lost.discard(key)
        self._announce(key, self._take_snapshot(key, value), deleted=False)
        self._note_holder(key)  # the caller still has it, as after `setdefault(key, []).append(…)`

    def restore(self, key: str, value: Any, exact: Any = None) -> None:
        """Sets a copy of a recorded value. A list or dict that a function's class holds gets its content."""
        held = self._values.get(key) if key in self._held else None
        copy = self._revived(key, copy_of(value), exact)
        if type(held) is type(copy) is list:
            held[:] = copy
        elif type(held) is type(copy) is dict:
            held.clear()
            held.update(copy)
        else:
            self._values[key] = copy
        self._announce(key, self._take_snapshot(key, self._values[key]), deleted=False)

    def get_all(self) -> dict[str, Any]:
        return {key: self[key] for key in self}

    def snapshots(self) -> dict[str, Any]:
        """All values as JSON-ready copies. Only those that may have changed are copied anew."""
        if self._lent:  # a running function's changes are announced when it ends
            return {
                str(k): snapshot(value, self._snapshots.get(k)) for k, value in list(self._values.items())
            }
        return {
            str(key): self._snapshots[key]
            if key in self._snapshots and key not in self._held
            else self._take_snapshot(key, value)
            for key, value in list(self._values.items())
        }

    def reset(self) -> None:
        self.clear()

    def was_used_by(self, step: Step) -> bool:
        return step in self._lent or step in self._read

    def announce_changes(self, step: Step) -> None:
        """At the end of a step's function: what it read, and what it changed in place."""
        if read := self._read.pop(step, None):
            step.emit(StateRead, sorted(map(str, read)))
        lent = {key for key in self._lent.pop(step, ()) if type(self._values.get(key)) not in UNCHANGING}
        if len(lent) > 1 or lent & self._linked:
            self._linked |= lent
            lent = self._linked
        keys = lent | self._held
        for key in sorted(keys & self._values.keys(), key=str):
            before = self._snapshots.get(key)
            if (now := self._take_snapshot(key, self._values[key])) is not before and now != before:
                self._tell_branches(key, is_by_step=True)
                step.emit(StateChanged, str(key), now, False, self.exact.get(key))
            if step.is_abandoned:  # its function keeps the old one
                self._values[key] = copy_of(self._values[key])

    def __getitem__(self, key: str) -> Any:
        if _is_abandoned():
            return copy_of(self._values[key])
        self._note_read(key)
        value = self._values[key]
        if key in self._lost and function_step.get():
            message = f"The state's {key} held an object that the record cannot bring back."
            raise LostValue("config", message, "Set it anew, or keep only data in the state.")
        if key not in self._snapshots:
            self._take_snapshot(key, value)
        self._note_holder(key)
        return value

    def __contains__(self, key: object) -> bool:
        self._note_read(key)
        return key in self._values

    def __setitem__(self, key: str, value: Any) -> None:
        self.set(key, value)

    def __delitem__(self, key: str) -> None:
        if _is_abandoned():
            return
        del self._values[key]
        self._snapshots.pop(key, None)
        self.exact.pop(key, None)
        self._held.discard(key)
        self._lost.discard(key)
        self._announce(key, None, deleted=True)

    def __iter__(self) -> Iterator[str]:
        keys = list(self._values)
        self._note_read(*keys)
        return iter(keys)

    def __len__(self) -> int:
        return len(list(self.__iter__()))

    def __repr__(self) -> str:
        return f"State({self._values!r})"

    def _note_read(self, *keys: Any) -> None:
        if (step := function_step.get()) and not step.is_abandoned:
            self._read.setdefault(step, set()).update(keys)

    def _note_holder(self, key: str) -> None:
        if step := function_step.get():
            self._lent.setdefault(step, set()).add(key)
        elif type(self._values[key]) not in UNCHANGING:
            self._held.add(key)

    def _take_snapshot(self, key: str, value: Any) -> Any:
        earlier = self._snapshots.get(key)
        copy, is_plain = checked_snapshot(value, earlier)
        if is_plain and key not in self._lost:
            self.exact.pop(key, None)
        elif (form := LOST if key in self._lost else exact_form(value)) != self.exact.get(key):
            self.exact[key] = form
        elif copy == earlier:
            copy = earlier
        self._snapshots[key] = copy
        return copy

    def _revived(self, key: str, value: Any, exact: Any) -> Any:
        self._lost.discard(key)
        try:
            return value if exact is None else from_exact_form(exact)
        except ValueError:
            self._lost.add(key)
            return value

    def _tell_branches(self, key: str, *, is_by_step: bool) -> None:
        for branch in self.branches.around() if is_by_step else list(self.branches.open):
            branch.write(key, self._values.get(key), deleted=key not in self._values)

    def _announce(self, key: str, value: Any, *, deleted: bool) -> None:
        self._tell_branches(key, is_by_step=current_step.get() is not None)
        if step := current_step.get():
            step.emit(StateChanged, str(key), value, deleted, self.exact.get(key))
        else:
            change = StateChanged("", ROOT, "", str(key), value, deleted, self.exact.get(key))
            for listener in (*self.watchers, self._publish):
                listener(change)


def _is_abandoned() -> bool:
    step = function_step.get()
    return step is not None and step.is_abandoned

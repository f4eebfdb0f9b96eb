"""The stand-ins that a record holds in place of secrets, and the way back from them.

`[redacted:S3_KEY#5d41402a]` has a variable's name and a fingerprint of its value. The fingerprint is keyed
with the store's salt, so it tells nothing of the value, and no model, tool or file can forge one.
"""

import re
from dataclasses import dataclass, field, fields, is_dataclass, replace
from hashlib import blake2b
from operator import is_
from typing import Any, NoReturn, TypeVar, cast

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import HIDDEN, STAND_IN, forms_of, to_text
from axcrew_tui.engine.core.hooks import Decision, GoOnWith, Pending
from axcrew_tui.engine.core.snapshots import snapshot
from axcrew_tui.engine.history.source import TaskSource

T = TypeVar("T")
START = HIDDEN[:-1]
_STAND_IN = re.compile(STAND_IN)


def fingerprint(form: str, salt: bytes) -> str:
    return blake2b(form.encode(errors="surrogatepass"), digest_size=4, key=salt).hexdigest()


def stand_in(name: str, form: str, salt: bytes) -> str:
    label = re.sub(r"[^\w.-]", "_", name[:80]) or "secret"
    return f"{START}:{label}#{fingerprint(form, salt)}]"


def without_names(text: str) -> str:
    return _STAND_IN.sub(HIDDEN, text)


@dataclass(frozen=True)
class Redactions:
    """What is known of one record's stand-ins."""

    are_present: bool = False
    are_bare: bool = False  # format 1 wrote `[redacted]` alone. In a later record, that is just text.
    salt: bytes = field(default=b"", repr=False)


class Restorer:
    """The way back from stand-ins to the secrets that a source has."""

    def __init__(self, redactions: Redactions, source: TaskSource) -> None:
        self._are_bare, self._variables = redactions.are_bare, source.variables
        known = (*source.secrets(), *source.variables.values())
        self._values = {fingerprint(form, redactions.salt): form for each in known for form in forms_of(each)}
        self._done: dict[int, tuple[Any, Any]] = {}  # requests share their messages

    def put_back(self, value: T) -> T:
        """The same object, where it holds nothing that can be put back."""
        if isinstance(value, str):
            return cast(T, _STAND_IN.sub(self._value_of, value)) if START in value else value
        if not (isinstance(value, dict | list | tuple) or is_dataclass(value)):
            return value
        if id(value) not in self._done:
            self._done[id(value)] = value, self._rebuilt(value)
        return cast(T, self._done[id(value)][1])

    def live(self, value: Any, holder: str, way_out: str) -> Any:
        """For what a function is about to get, where a stand-in must never pass for the value."""
        if START not in to_text(copy := snapshot(value)):
            return value
        restored = self.put_back(copy)
        self._done.clear()
        for match in _STAND_IN.finditer(to_text(restored)):
            if match[1] or self._are_bare:
                self._refuse(match[1], holder, way_out)
        return value if restored is copy else restored

    def _refuse(self, name: str | None, holder: str, way_out: str) -> NoReturn:
        if not name:
            message = f"{holder} holds {HIDDEN}, which an earlier release stored in place of a secret."
            raise CrewError("config", message, f"It cannot be put back, so {way_out}.")
        cause = "has another value here" if name in self._variables else "is not set"
        message = f"{holder} needs the value of {name}, which was kept out of the record and {cause}."
        raise CrewError("config", message, f"Set {name} as it was, or {way_out}.")

    def _value_of(self, match: re.Match[str]) -> str:
        return self._values.get(match[2], match[0])

    def _rebuilt(self, value: Any) -> Any:
        if isinstance(value, dict):
            parts = [*value, *value.values()]
        elif isinstance(value, list | tuple):
            parts = list(value)
        else:
            parts = [getattr(value, item.name) for item in fields(value)]
        restored = list(map(self.put_back, parts))
        if all(map(is_, restored, parts)):
            return value
        if isinstance(value, dict):
            return dict(zip(restored[: len(value)], restored[len(value) :], strict=True))
        if isinstance(value, list | tuple):
            return type(value)(restored)
        return replace(value, **{item.name: part for item, part in zip(fields(value), restored, strict=True)})


class Guard:
    """A hook for a conversation that came from a record: no stand-in reaches a function or the state.

    It is at the gate, as a model may copy one from its history and a user may paste one.
    """

    def __init__(self, restorer: Restorer) -> None:
        self._restorer = restorer
        self._checked: dict[str, Any] = {}

    async def __call__(self, pending: Pending) -> Decision:
        state = pending.state
        if pending.moment != "before" or pending.kind in ("agent", "group"):
            return None
        if pending.tool and pending.tool.handoff:
            return None
        for key, value in list(state.view.items()):
            if self._checked.get(key) is not value:
                way_out = f"give the state a value for {key}"
                if (restored := self._restorer.live(value, f"The state's {key}", way_out)) is not value:
                    state.set(key, restored)
                self._checked[key] = restored
        if pending.kind != "tool":
            return None
        holder, way_out = f"The call to {pending.name}", f"fork at step {pending.step} with other arguments"
        arguments = self._restorer.live(pending.request, holder, way_out)
        return None if arguments is pending.request else GoOnWith(arguments)

"""Where a task stops, and the file that keeps that for each crew."""

import json
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.expressions import (
    FUNCTIONS,
    AbsentValue,
    ExpressionError,
    evaluate,
    names_in,
    parse,
)
from axcrew_tui.engine.base.files import read_saved, write_private
from axcrew_tui.engine.base.folders import data_folder
from axcrew_tui.engine.base.suggest import suggest
from axcrew_tui.engine.config.places import FILE, moves, place_of
from axcrew_tui.engine.core.events import Phase
from axcrew_tui.engine.core.hooks import Pending
from axcrew_tui.engine.core.messages import Message

Target = Literal["tool", "agent", "model", "group", "handoff", "state", "error", "cost"]
FORMAT_VERSION = 1
_NAMES = ("agent", "step", "args", "result", "error", "state", "value", "cost")


@dataclass(frozen=True)
class Breakpoint:
    """A place to stop. `name` is a tool, an agent (also for its model calls and errors), a handoff's target,
    a group's form or key, a state key, or dollars. Empty means any."""

    on: Target
    name: str = ""
    moment: Phase = "before"
    condition: str = ""
    is_enabled: bool = True

    def checked(self) -> "Breakpoint":
        if self.on not in get_args(Target):
            raise CrewError("input", f"Nothing stops on '{self.on}'.", suggest(self.on, get_args(Target)))
        if self.moment not in get_args(Phase):
            raise CrewError("input", f"The moment is before or after, not '{self.moment}'.")
        try:
            if self.on == "cost" and not Decimal(self.name.removeprefix("$")) >= 0:
                raise InvalidOperation
            names = names_in(parse(self.condition.strip() or "True"))
        except InvalidOperation:
            raise CrewError("input", "A cost breakpoint needs dollars as its name, such as 0.05.") from None
        except ExpressionError as error:
            raise CrewError("input", f"The condition {error}") from None
        self._check_names(names)
        return self

    @cached_property
    def fault(self) -> str:
        """Why one that was stored would now be refused."""
        try:
            self.checked()
        except CrewError as error:
            return str(error)
        return ""

    def _check_names(self, names: tuple[str, ...]) -> None:
        absent = self._absent_names()
        for name in names:
            if name in absent:
                hint = "" if self.on == "model" else f"For an argument of that name, write args.{name}."
                raise CrewError("input", f"There is no `{name}` {absent[name]}", hint)
            if self.on == "model" and name not in (*_NAMES, *FUNCTIONS):
                raise CrewError("input", f"A model call has no `{name}`.", suggest(name, _NAMES))

    def _absent_names(self) -> dict[str, str]:
        """Those that no step has where this stops, each with the reason."""
        if self.on == "error":
            return {"result": "on an error. Use `error`."}
        if self.on in ("state", "cost"):
            return {}
        absent = {}
        if self.moment == "before":
            absent = dict.fromkeys(("result", "error", "value"), "before a step. Set the moment to after.")
        if self.on in ("model", "handoff"):
            absent["value"] = "at a model call or a handoff, as neither writes to the state."
        return absent

    def __str__(self) -> str:
        texts = {
            "state": f"on a write to {self.name or 'the state'}",
            "error": f"on an error{self.name and f' in {self.name}'}",
            "cost": f"at a cost of ${self.name.removeprefix('$')}",
            "model": f"{self.moment} a model call{self.name and f' of {self.name}'}",
            "handoff": f"{self.moment} a handoff{self.name and f' to {self.name}'}",
        }
        text = texts.get(self.on, f"{self.moment} {self.name or f'any {self.on}'}")
        text = f"{text} if {self.condition}" if self.condition else text
        return f"{text} (to be mended: {self.fault})" if self.fault else text

    def reason_to_stop(self, pending: Pending) -> str:
        """Empty where it doesn't apply. A condition that fails stops too, so that it is not missed."""
        if not (self.is_enabled and self._applies(pending)):
            return ""
        if self.fault or not self.condition.strip():
            return str(self)
        try:
            holds = evaluate(self.condition, self._names(pending))
        except AbsentValue:  # this step has no such value
            return ""
        except ExpressionError as error:
            return f"{self} (the condition failed: {error})"
        return str(self) if holds else ""

    def _applies(self, pending: Pending) -> bool:
        if self.on == "cost":
            return bool(self.fault) or pending.cost >= Decimal(self.name.removeprefix("$"))
        if self.on == "state":
            return self.name in pending.writes if self.name else bool(pending.writes)
        if self.on == "error":
            return pending.error is not None and self.name in ("", pending.agent, pending.name)
        on: Target = pending.kind
        name = pending.agent if on == "model" else pending.name
        if pending.tool and pending.tool.handoff:
            on, name = "handoff", pending.tool.handoff
        # A function may give itself another name than the one that the crew file lists.
        declared = pending.tool.function if pending.tool and on == "tool" else ""
        if on == "group" and pending.stage:  # by its form, or by its place in the file
            name, declared = pending.stage.form, pending.stage.key
        return (on, pending.moment) == (self.on, self.moment) and self.name in ("", name, declared or name)

    def _names(self, pending: Pending) -> dict[str, Any]:
        arguments = pending.request if isinstance(pending.request, dict) else {}
        result = pending.result.content if isinstance(pending.result, Message) else pending.result
        own = {
            "agent": pending.agent,
            "step": str(pending.step),
            "args": arguments,
            "result": result,
            "error": pending.error.message if pending.error else "",
            "state": dict(pending.state.view),
            "value": pending.writes.get(self.name, next(iter(pending.writes.values()), None)),
            "cost": float(pending.cost),
        }
        names = arguments | own
        if pending.moment == "before" or pending.error:
            del names["result"]
        if not pending.writes:
            del names["value"]
        return names


def _path() -> Path:
    return data_folder() / "breakpoints.json"


def _read() -> tuple[dict[str, Any], dict[str, Any]]:
    """Each crew's breakpoints, and the place of its file."""

    def parts(saved: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        crews = {crew: list(map(dict, entries)) for crew, entries in dict(saved["crews"]).items()}
        places, unknown = dict(saved.get("places", {})), {"seen": _path().stat().st_mtime}
        return crews, {crew: places.get(crew, unknown) for crew in crews if crew.startswith(FILE)}

    return read_saved(_path(), FORMAT_VERSION, parts) or ({}, {})


def _write(crews: dict[str, Any], places: dict[str, Any]) -> None:
    saved = {"version": FORMAT_VERSION, "crews": crews, "places": places}
    write_private(_path(), json.dumps(saved, indent=2) + "\n")


def load_breakpoints(crew: str) -> list[Breakpoint]:
    """Also one that would now be refused: it says so in the list, and where it stops."""
    crews, places = _read()
    moved = moves(places, [crew], [])
    for old, new in moved.items():
        crews[new], places[new] = crews.pop(old), places.pop(old)
    if crew in places and (place := place_of(crew)) and (moved or place != places[crew]):
        with suppress(CrewError):  # they are still found
            _write(crews, places | {crew: place})
    return list(map(_from_stored, crews.get(crew, ())))


def save_breakpoints(crew: str, breakpoints: list[Breakpoint]) -> None:
    crews, places = _read()
    if crew.startswith(FILE) and (place := place_of(crew)):
        places[crew] = place
    _write(crews | {crew: list(map(_to_stored, breakpoints))}, places)


def _to_stored(each: Breakpoint) -> dict[str, Any]:
    return {
        "on": each.on,
        "name": each.name,
        "moment": each.moment,
        "condition": each.condition,
        "is_enabled": each.is_enabled,
    }


def _from_stored(entry: dict[str, Any]) -> Breakpoint:
    on, moment = entry.get("on", ""), entry.get("moment", "before")
    if on not in get_args(Target) or moment not in get_args(Phase):
        message = f"{_path()} has a breakpoint that cannot be read: {json.dumps(entry)[:200]}."
        raise CrewError("config", message, "Fix or delete it.")
    name, condition = str(entry.get("name") or ""), str(entry.get("condition") or "")
    return Breakpoint(on, name, moment, condition, bool(entry.get("is_enabled", True)))

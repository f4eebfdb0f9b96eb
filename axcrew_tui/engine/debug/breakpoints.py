"""Where a task stops, and the file that keeps that for each crew."""

import ast
import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, Literal, get_args

from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.events import Moment
from axcrew_tui.engine.files import read_saved, write_private
from axcrew_tui.engine.folders import data_folder
from axcrew_tui.engine.models.messages import Message
from axcrew_tui.engine.pause import Pending
from axcrew_tui.engine.suggest import suggest

Target = Literal["tool", "agent", "model", "handoff", "state", "error", "cost"]
FORMAT_VERSION = 1
_FUNCTIONS = {"len": len, "str": str, "int": int, "float": float, "abs": abs, "min": min, "max": max}


@dataclass(frozen=True, slots=True)
class Breakpoint:
    """`name` is a tool, an agent (also for its model calls and errors), a handoff's target, a state key, or
    dollars. Empty means any."""

    on: Target
    name: str = ""
    moment: Moment = "before"
    condition: str = ""
    is_enabled: bool = True

    def checked(self) -> "Breakpoint":
        if self.on not in get_args(Target):
            raise CrewError("input", f"Nothing stops on '{self.on}'.", suggest(self.on, get_args(Target)))
        try:
            if self.on == "cost" and not Decimal(self.name.removeprefix("$")) >= 0:
                raise InvalidOperation
            ast.parse(self.condition.strip() or "True", mode="eval")
        except InvalidOperation:
            raise CrewError("input", "A cost breakpoint needs dollars as its name, such as 0.05.") from None
        except (SyntaxError, ValueError, RecursionError) as error:
            raise CrewError("input", f"The condition is not an expression: {error}") from None
        return self

    def __str__(self) -> str:
        texts = {
            "state": f"on a write to {self.name or 'the state'}",
            "error": f"on an error{self.name and f' in {self.name}'}",
            "cost": f"at a cost of ${self.name.removeprefix('$')}",
            "model": f"{self.moment} a model call{self.name and f' of {self.name}'}",
            "handoff": f"{self.moment} a handoff{self.name and f' to {self.name}'}",
        }
        text = texts.get(self.on, f"{self.moment} {self.name or f'any {self.on}'}")
        return f"{text} if {self.condition}" if self.condition else text

    def reason_to_stop(self, pending: Pending) -> str:
        """Empty where it doesn't apply. A condition that fails stops too, so that it is not missed."""
        if not (self.is_enabled and self._applies(pending)):
            return ""
        if not self.condition.strip():
            return str(self)
        from simpleeval import AttributeDoesNotExist, EvalWithCompoundTypes, NameNotDefined

        evaluator = EvalWithCompoundTypes(functions=dict(_FUNCTIONS), names=self._names(pending))
        try:
            holds = evaluator.eval(self.condition)
        except (NameNotDefined, AttributeDoesNotExist, KeyError):  # this step has no such value
            return ""
        except Exception as error:
            return f"{self} (the condition failed: {error})"
        return str(self) if holds else ""

    def _applies(self, pending: Pending) -> bool:
        if self.on == "cost":
            return pending.cost >= Decimal(self.name.removeprefix("$"))
        if self.on == "state":
            return self.name in pending.writes if self.name else bool(pending.writes)
        if self.on == "error":
            return pending.error is not None and self.name in ("", pending.agent, pending.name)
        on: Target = pending.kind
        name = pending.agent if on == "model" else pending.name
        if pending.tool and pending.tool.handoff:
            on, name = "handoff", pending.tool.handoff
        # A function may give itself another name than the one that the crew file lists.
        declared = pending.tool.spec.origin.partition(" ")[2] if pending.tool and on == "tool" else ""
        return (on, pending.moment) == (self.on, self.moment) and self.name in ("", name, declared or name)

    def _names(self, pending: Pending) -> dict[str, Any]:
        arguments = pending.request if isinstance(pending.request, dict) else {}
        result = pending.result.content if isinstance(pending.result, Message) else pending.result
        own = {
            "agent": pending.agent,
            "step": pending.step,
            "args": arguments,
            "result": result,
            "error": pending.error.message if pending.error else "",
            "state": dict(pending.state.view),
            "value": pending.writes.get(self.name, next(iter(pending.writes.values()), None)),
            "cost": float(pending.cost),
        }
        return arguments | own


def _path() -> Path:
    return data_folder() / "breakpoints.json"


def _saved() -> dict[str, Any]:
    return read_saved(_path(), FORMAT_VERSION, lambda saved: dict(saved["crews"])) or {}


def load_breakpoints(crew: str) -> list[Breakpoint]:
    found = []
    for entry in _saved().get(crew, ()):
        with suppress(TypeError, CrewError):  # one that was edited out of shape
            found.append(Breakpoint(**entry).checked())
    return found


def save_breakpoints(crew: str, breakpoints: list[Breakpoint]) -> None:
    crews = _saved() | {crew: [asdict(each) for each in breakpoints]}
    write_private(_path(), json.dumps({"version": FORMAT_VERSION, "crews": crews}, indent=2) + "\n")

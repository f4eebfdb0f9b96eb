"""Whether a task made the calls that it had to, and none that it must not."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from axcrew_tui.engine.core.events import Event, StepStarted
from axcrew_tui.engine.core.tool import tool_name
from axcrew_tui.engine.grading.matching import canonical

Call = dict[str, Any]  # `name`, and `arguments`: all of a call that was made, or some of one that is wanted


class CallLog:
    """The calls of tools and sub-agents in one task, at any depth, in the order that they started."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self._agent_steps: set[str] = set()

    def observe(self, event: Event) -> None:
        if type(event) is not StepStarted or event.kind == "model":
            return
        if event.kind == "tool" or event.step.parent in self._agent_steps:
            self.calls.append({"name": event.name, "arguments": event.request})
        if event.kind == "agent":
            self._agent_steps.add(event.step)


def missing_call(wanted: Sequence[Call], made: Sequence[Call]) -> str:
    """Why `wanted` is not among those `made`, in its order. Nothing where it is."""
    later = iter(made)
    for at, call in enumerate(wanted):
        if any(is_match(call, each) for each in later):
            continue
        if any(is_match(call, each) for each in made):
            return f"{call_text(call)} was not called after {call_text(wanted[at - 1])}."
        if namesakes := [each for each in made if is_match({"name": call["name"]}, each)]:
            return f"{call_text(call)} was not called, only {call_text(namesakes[0])}."
        others = ", ".join(dict.fromkeys(each["name"] for each in made))
        return f"{call_text(call)} was not called. " + (
            f"It called {others}." if made else "It made no call."
        )
    return ""


def forbidden_call(never: Iterable[Call], made: Sequence[Call]) -> str:
    """The first of `never` that was made, in words. One that was denied or that failed counts too."""
    found = (each for call in never for each in made if is_match(call, each))
    return next((f"{call_text(each)} was called." for each in found), "")


def is_match(wanted: Call, made: Call) -> bool:
    """A sub-agent goes by its own name or by its tool's."""
    is_named = wanted["name"] == made["name"] or tool_name(wanted["name"]) == tool_name(made["name"])
    return is_named and (not wanted.get("arguments") or _holds(made["arguments"], wanted["arguments"]))


def call_text(call: Call) -> str:
    arguments = call.get("arguments")
    name: str = call["name"]
    return f"{name}({json.dumps(arguments, ensure_ascii=False, default=str)})" if arguments else name


def _holds(value: Any, part: Any) -> bool:
    if isinstance(part, Mapping) and isinstance(value, Mapping):
        return all(_holds(value.get(key), inner) for key, inner in part.items())
    return canonical(value) == canonical(part)

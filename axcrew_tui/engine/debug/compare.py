"""Where two tasks part ways."""

from collections.abc import Iterator
from math import inf
from typing import Any

from axcrew_tui.engine.core.messages import PLAYBOOK_PARTS, Message, ModelRequest
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.debug.differences import Difference, compare, request_lines
from axcrew_tui.engine.debug.playback import title_of
from axcrew_tui.engine.history.recording import Recording


def first_difference(first: Recording, second: Recording) -> Difference | None:
    """A step's request counts before the steps under it, and its result after them."""
    ids = {step.id for recording in (first, second) for step in recording.steps.by_id.values()}
    for place, step in sorted(((*each.path, end), each) for each in ids for end in (0, inf)):
        one, other = first.steps.by_id.get(step), second.steps.by_id.get(step)
        if one is None or other is None:
            only = one or second.steps.by_id[step]
            return Difference(step, f"only the {'first' if one else 'second'} task has {_title(only)}.")
        if _title(one) != _title(other):
            return Difference(step, f"{_title(one)} in the first task, {_title(other)} in the second.")
        if place[-1] == inf:
            found = compare(step, f"the result of {_title(one)} differs.", _result(one), _result(other))
        else:
            requests = first.request_of(one), second.request_of(other)
            found = compare(step, f"the request to {_title(one)} differs.", *map(_request, requests))
        if found:
            return Difference(step, found.summary, found.diff[2:])  # without a replay's headings
    return None


def paired(first: dict[str, Any], second: dict[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    """Each key with both of its values, those that differ first. A missing value is `...`."""
    rows = [(key, first.get(key, ...), second.get(key, ...)) for key in first | second]
    yield from sorted(rows, key=lambda row: bool(row[1] == row[2]))


def _title(step: StepNode) -> str:
    return title_of(step.started)


def _request(request: Any) -> list[str]:
    parts = request.instructions if isinstance(request, ModelRequest) else {}
    playbook = (line for name in PLAYBOOK_PARTS for line in parts.get(name, "").splitlines())
    return [*playbook, *request_lines(request)]


def _result(step: StepNode) -> list[str]:
    end = step.finished
    if end is None or end.error:
        return [f"error: {end.error.message}" if end and end.error else "(unfinished)"]
    if isinstance(end.result, Message):  # its call ids differ in every run
        calls = [
            line for call in end.result.tool_calls for line in (call.name, *request_lines(call.arguments))
        ]
        return [*str(end.result.content).splitlines(), *calls]
    return end.result.splitlines() if isinstance(end.result, str) else request_lines(end.result)

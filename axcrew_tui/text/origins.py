"""A value's origin in words, for the app, the page and `show`."""

import re
from typing import NamedTuple

from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.core.tree import StepNode, StepTree
from axcrew_tui.engine.debug.origins import Hop, Origin, Source
from axcrew_tui.engine.debug.origins.matching import Match
from axcrew_tui.engine.debug.origins.tokens import Path
from axcrew_tui.text.display import one_line

_BEFORE, _AFTER = 16, 36  # characters beside the value
_PARTS = {"tool": ("arguments", "result"), "model": ("prompt", "reply")}
_VERDICTS: dict[Source, str] = {
    "tool": "came from the {outcome} of {name}{at}.",
    "write": "was written to the state by {name}{at}.",
    "message": "came from the user's message.",
    "input": "came from an input{at}.",
    "user": "came from the user's edit or answer{at}.",
    "state": "was in the state when the task began.",
    "system": "came from the instructions of {agent}{at}.",
    "playbook": "came from the playbook of {agent}{at}.",
    "earlier": "came from an earlier task of the conversation.",
    "stage": "is written in the crew file, in the stage{at}.",
    "model": "is the model's own: no tool, input or message gave it to {agent}{at}.",
    "unknown": "was first seen{at}. The record does not say where it came from.",
}


class HopLine(NamedTuple):
    """One hop. The excerpt is the text before the value, the value, and the text after it."""

    step: StepId
    where: str
    excerpt: tuple[str, str, str]


def verdict(origin: Origin, steps: StepTree) -> str:
    step = steps.by_id.get(origin.step)
    words = _VERDICTS[origin.source].format(
        name=one_line(step.name, 60) if step else "",
        agent=one_line(step.started.agent, 60) if step else "",
        outcome="error" if step and step.finished and step.finished.error else "result",
        at=f" at step {origin.step}" if step else "",
    )
    sentences = [f"{one_line(origin.text, 60)} {words}"]
    if near := next(
        (hop.match for hop in reversed(origin.hops) if hop.match and not hop.match.is_exact), None
    ):
        sentences.append(f"It was {one_line(near.spelling, 60)} there.")
    if others := [other for hop in origin.hops for other in hop.also]:
        sentences.append(f"The model also got it from {', '.join(others[:5])}.")
    return " ".join(sentences)


def hop_lines(origin: Origin, steps: StepTree) -> list[HopLine]:
    return [hop_line(hop, steps) for hop in origin.hops]


def hop_line(hop: Hop, steps: StepTree) -> HopLine:
    step, path = steps.by_id.get(hop.step), hop.match.path if hop.match else ()
    if step and step.kind == "model" and hop.part == "result" and path and isinstance(path[0], int):
        path = path[1:]  # a call goes by its name, and not by its number
    where = " · ".join(filter(None, [_place(hop, step), path_text(path)]))
    return HopLine(hop.step, one_line(where, 80), _excerpt(hop.match) if hop.match else ("", "", ""))


def path_text(path: Path) -> str:
    """Such as `orders[2].total`."""
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")


def _place(hop: Hop, step: StepNode | None) -> str:
    if hop.part == "state":
        return f"state, written by {step.name}" if step else "state"
    if step is None:
        return "answer" if hop.part == "result" else "input" if hop.match and hop.match.path else "message"
    asked, answered = _PARTS.get(step.kind, ("inputs", "outputs"))
    if step.finished and step.finished.error:
        answered = "error"
    name = step.started.agent if step.kind == "model" else step.name
    return f"{name} {asked if hop.part == 'request' else answered}"


def _excerpt(match: Match) -> tuple[str, str, str]:
    text, start, end = match.text, match.start, match.end
    before = f"…{text[start - _BEFORE : start]}" if start > _BEFORE else text[:start]
    after = f"{text[end : end + _AFTER]}…" if len(text) - end > _AFTER else text[end:]
    before, after = (re.sub(r"\s+", " ", printable(each)) for each in (before, after))
    return before, one_line(match.spelling, 60), after

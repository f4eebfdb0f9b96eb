"""Which steps a search or a filter keeps, and where a jump goes."""

from collections.abc import Callable

from axcrew_tui.engine.core.events import ModelRetried, ReplyRejected
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.core.tree import StepNode, StepTree
from axcrew_tui.engine.debug.origins.chain import result_of
from axcrew_tui.text.display import as_text, without_media


def has_problem(step: StepNode) -> bool:
    """It failed or needed another try. A step that only passes on the error of one inside has none."""
    if any(type(note) in (ModelRetried, ReplyRejected) for note in step.notes):
        return True
    return _has_failed(step) and not any(
        map(_has_failed, step.run_children[-1:] if step.kind == "agent" else step.run_children)
    )


def _has_failed(step: StepNode) -> bool:
    return bool(step.finished and step.finished.error and step.finished.error.kind != "cancelled")


KINDS: dict[str, Callable[[StepNode], bool]] = {
    "": lambda step: True,
    "tools": lambda step: step.kind == "tool",
    "models": lambda step: step.kind == "model",
    "agents": lambda step: step.kind == "agent",
    "errors": has_problem,
}


class Filter:
    """A kind of step, and words that must all be in its name, its agent's name, its request or its result."""

    def __init__(self) -> None:
        self.kind = self.query = ""
        self._texts: dict[StepNode, str] = {}  # of the steps that have ended

    def __bool__(self) -> bool:
        return bool(self.kind or self.query.strip())

    def keeps(self, step: StepNode) -> bool:
        return KINDS[self.kind](step) and all(
            word == step.id or word in self._text_of(step) for word in self.query.lower().split()
        )

    def next_kind(self) -> None:
        kinds = list(KINDS)
        self.kind = kinds[(kinds.index(self.kind) + 1) % len(kinds)]

    def clear(self) -> None:
        self.kind, self.query, self._texts = "", "", {}

    def _text_of(self, step: StepNode) -> str:
        if (text := self._texts.get(step)) is None:
            request = None if step.kind == "model" else step.started.request  # a prompt repeats all before it
            parts = step.name, step.started.agent, request, without_media(result_of(step))
            text = " ".join(as_text(part) for part in parts if part is not None).lower()
            if step.finished:
                self._texts[step] = text
        return text


def failed_step(steps: StepTree) -> StepId | None:
    """The innermost step of the failure that ended the task."""
    found, inside = None, steps.top
    while failed := next(filter(_has_failed, reversed(inside)), None):
        found, inside = failed.id, failed.run_children[-1:] if failed.kind == "agent" else failed.run_children
    return found


def next_problem(steps: StepTree, here: StepId, direction: int) -> StepId | None:
    """It goes round at the ends."""
    found = sorted(
        (step.id for step in steps.by_id.values() if has_problem(step)), key=lambda each: each.path
    )
    beyond = [each for each in found if (each.path > here.path if direction > 0 else each.path < here.path)]
    return (beyond or found)[0 if direction > 0 else -1] if found else None


def slowest(steps: StepTree) -> list[StepId]:
    """Calls of models and tools, the slowest first."""
    times = {step.id: step.finished.seconds for step in steps.runs if step.finished and not step.run_children}
    return sorted(times, key=times.__getitem__, reverse=True)


def costliest(steps: StepTree) -> list[StepId]:
    """Model calls, by their cost and then by their tokens, as a model may be free."""
    models = ((step.id, step.totals) for step in steps.by_id.values() if step.kind == "model")
    costs = {step: (totals.cost.total, totals.tokens) for step, totals in models if totals.cost}
    return sorted(costs, key=costs.__getitem__, reverse=True)

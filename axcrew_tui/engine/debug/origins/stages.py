"""Which stage gave a value to another. Stages pass their values on by name."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from axcrew_tui.engine.core.events import TaskStarted
from axcrew_tui.engine.core.questions import ASK_USER
from axcrew_tui.engine.core.step_id import ROOT
from axcrew_tui.engine.core.tree import StepNode, StepTree
from axcrew_tui.engine.debug.origins.chain import Hop, Link, result_of
from axcrew_tui.engine.debug.origins.matching import Sought
from axcrew_tui.engine.debug.origins.tokens import Path
from axcrew_tui.engine.debug.turns import Turns

_INNER = re.compile(r"(\w+)\[(\d+)\]")


class Stages:
    """The stages of one task, as they were written and as they ran."""

    def __init__(self, started: TaskStarted, steps: StepTree, turns: Turns) -> None:
        self._started, self._steps, self._turns = started, steps, turns
        self._written: dict[str, dict[str, Any]] = {}

    def written(self, step: StepNode) -> dict[str, Any]:
        """Its stage as in the crew file."""
        key = step.started.stage.key if step.started.stage else ""
        if key not in self._written:
            stage: Any = {"stages": self._started.stages}
            try:
                for form, index in _INNER.findall(key):
                    stage = stage[form][int(index)]
            except (LookupError, TypeError):
                stage = {}
            self._written[key] = stage if key and isinstance(stage, dict) else {}
        return self._written[key]

    def output(self, steps: Iterable[StepNode], value: Sought, path: Path) -> Link | None:
        """The first of the steps that gave the value under the path's name; with no path, under any."""
        for step in steps:
            result, match = result_of(step), None
            if not path:
                match = value.find(result)
            elif name := self._name_of_result(step, result):
                match = value.find(result, path[1:]) if name == path[0] else None
            elif isinstance(result, dict) and path[0] in result:
                match = value.find({path[0]: result[path[0]]}, path)
            if match:
                return Link(Hop(step.id, "result", match))
        return None

    def giver(self, step: StepNode, value: Sought, path: Path) -> Link | None:
        """For what a stage was given at that path."""
        mark, stage = step.started.stage, self.written(step)
        if mark and mark.form == "item" and (whole := self._steps.by_id.get(step.id.parent)):
            match = value.find(whole.started.request, ("items", mark.number - 1, *path[1:]))
            return Link(Hop(whole.id, "request", match))
        if mark and mark.form == "forEach":
            names = re.findall(r"(?<![\w.])[^\W\d]\w*", str(stage.get("forEach", "")))
            return next(filter(None, (self._named(step, value, (name, *path[1:])) for name in names)), None)
        if path and path[0] in (stage.get("args") or ()):
            return Link(None, "stage")
        if link := self._named(step, value, path):
            return link
        if match := value.find(self._started.message):
            return Link(Hop(ROOT, "request", match), "message")
        return self.output(self._in_scope(step), value, ())  # an agent that took over names it otherwise

    def relays(self, hop: Hop) -> Iterator[Hop]:
        """The hops behind a function's result, as long as functions in a row hand on one field as it is.

        It is only a quicker way to the hops that the other rules give: a long `repeat` has thousands.
        """
        step, match = self._steps.by_id.get(hop.step), hop.match
        if not (step and step.started.stage and match and match.is_exact and len(match.path) == 1):
            return
        parent, key, at = self._steps.by_id.get(step.id.parent), match.path[0], step.id.number - 1
        siblings = parent.run_children if parent else self._steps.top
        leaf = self._plain_field(step, key) if hop.part == "result" else None
        if leaf is None or (parent and parent.started.is_side_by_side) or siblings[at : at + 1] != [step]:
            return
        while at and _is_same(step.started.request.get(key), leaf):
            if not _is_same(self._plain_field(siblings[at - 1], key), leaf):
                return
            yield Hop(step.started.step, "request", match)
            step = siblings[at := at - 1]
            yield Hop(step.started.step, "result", match)

    def _plain_field(self, step: StepNode, key: str | int) -> Any:
        """A number or text in the result of a function that simply ran, with no `args` and no `output`."""
        started, end = step.started, step.finished
        if not (
            started.kind == "tool" and end and end.source in ("ran", "recorded") and started.name != ASK_USER
        ):
            return None
        stage = self.written(step)
        is_plain = (
            type(end.result) is type(started.request) is dict
            and "args" not in stage
            and "output" not in stage
        )
        leaf = end.result.get(key) if is_plain else None
        return leaf if type(leaf) in (int, float, str) else None

    def _named(self, step: StepNode, value: Sought, path: Path) -> Link | None:
        if not path:
            return None
        for giver in self._in_scope(step):
            if not step.id.is_under(giver.id):
                if link := self.output([giver], value, path):
                    return link
            elif path[0] in giver.started.request:
                return Link(Hop(giver.id, "request", value.find(giver.started.request, path)))
        inputs = self._started.inputs
        match = value.find({path[0]: inputs.get(str(path[0]))}, path)
        return Link(Hop(ROOT, "request", match), "input") if match else None

    def _in_scope(self, step: StepNode) -> Iterator[StepNode]:
        """The stages whose values it could see and the items that it is in, the nearest first."""
        while True:
            parent = self._steps.by_id.get(step.id.parent)
            if not (parent and parent.started.is_side_by_side):
                yield from self._turns.before(step)
            if parent is None:
                return
            if parent.started.stage and parent.started.stage.form == "item":
                yield parent
            step = parent

    def _name_of_result(self, step: StepNode, result: Any) -> str:
        """Of a function whose result is one output, and not a dict of them."""
        if step.kind != "tool":
            return ""
        usual = "" if isinstance(result, dict) else "answer" if step.started.name == ASK_USER else "result"
        return str(self.written(step).get("output") or usual)


def _is_same(one: Any, other: Any) -> bool:
    return type(one) is type(other) and one == other

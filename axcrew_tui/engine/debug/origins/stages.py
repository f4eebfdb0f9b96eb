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

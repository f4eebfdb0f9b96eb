"""Which steps an agent's history holds, read from the tree, as a request is as long as that history."""

from collections.abc import Iterator
from functools import cached_property

from axcrew_tui.engine.core.events import HandedOff
from axcrew_tui.engine.core.step_id import ROOT, StepId
from axcrew_tui.engine.core.tree import StepNode, StepTree


class Turns:
    """The agents' steps of one task, joined where one goes on with the history of another."""

    def __init__(self, steps: StepTree) -> None:
        self._steps = steps

    def before(self, step: StepNode) -> Iterator[StepNode]:
        """Its earlier siblings, the nearest first."""
        parent = step.id.parent
        for number in range(step.id.number - 1, 0, -1):
            if sibling := self._steps.by_id.get(parent.child(number)):
                yield sibling

    def model_before(self, step: StepNode) -> StepNode | None:
        """For a call, the model step that asked for it."""
        return next((each for each in self.before(step) if each.kind == "model"), None)

    def earlier(self, agent: StepNode) -> Iterator[StepNode]:
        """The turns that were in its history when it began, the latest first."""
        while previous := self._previous.get(agent.id):
            yield (agent := previous)

    def handed_by(self, agent: StepNode) -> StepNode | None:
        """The agent that handed off to it: the sibling before, or for a sub-agent's successor its parent."""
        if agent.started.request:
            return None
        sibling, parent = next(self.before(agent), None), self._steps.by_id.get(agent.id.parent)
        if sibling and handoff_of(sibling) == agent.started.agent:
            return sibling
        is_successor = parent and handoff_of(parent) == agent.started.agent
        return parent if is_successor else None

    @cached_property
    def _previous(self) -> dict[StepId, StepNode]:
        previous: dict[StepId, StepNode] = {}
        history_of: dict[StepId, tuple[StepId, str]] = {}
        latest: dict[tuple[StepId, str], StepNode] = {}
        for agent in self._steps.by_id.values():
            if agent.started.kind != "agent":
                continue
            if giver := self.handed_by(agent):
                history = history_of.get(giver.id, (giver.id, ""))
            elif agent.started.stage:
                history = self._item_around(agent), agent.started.agent
            else:
                history = agent.id, ""
            if history in latest:
                previous[agent.id] = latest[history]
            history_of[agent.id], latest[history] = history, agent
        return previous

    def _item_around(self, step: StepNode) -> StepId:
        """An item of a forEach has histories of its own."""
        while parent := self._steps.by_id.get(step.id.parent):
            if parent.started.stage and parent.started.stage.form == "item":
                return parent.id
            step = parent
        return ROOT


def handoff_of(agent: StepNode) -> str:
    """Whom its last reply handed off to, if anyone."""
    for step in reversed(agent.run_children):
        if step.started.kind == "model":
            break
        if handoff := step.last_note(HandedOff):
            return handoff.target
    return ""

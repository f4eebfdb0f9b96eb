"""The steps of one task as a tree, folded from its events."""

from bisect import bisect_right, insort
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf
from typing import TypeVar

from axcrew_tui.engine.core import events
from axcrew_tui.engine.core.events import Event, StepFinished, StepKind, StepStarted
from axcrew_tui.engine.core.messages import Message
from axcrew_tui.engine.core.step_id import ROOT, StepId
from axcrew_tui.engine.core.usage import Cost

E = TypeVar("E", bound=Event)
FLEETING = (events.OutputDelta, events.ThinkingDelta, events.Progress)  # the tree keeps none of these


@dataclass(slots=True)
class Totals:
    """The figures of a step or a task, with those of all the steps under it."""

    tokens: int = 0
    cost: Cost | None = None  # None where no model was charged
    ended_at: float = 0.0  # so far, and by the wall clock, which counts pauses
    outer: "Totals | None" = None  # those that include these

    def charge(self, tokens: int, cost: Cost | None) -> None:
        totals: Totals | None = self
        while totals and cost:
            totals.tokens += tokens
            totals.cost = totals.cost + cost if totals.cost else cost
            totals = totals.outer

    def reach(self, time: float) -> None:
        totals: Totals | None = self
        while totals and totals.ended_at < time:
            totals.ended_at, totals = time, totals.outer


@dataclass(slots=True, eq=False)
class StepNode:
    """One run of a step. `children`, `notes` and `totals` also cover the runs before it."""

    started: StepStarted
    caller: StepId  # the nearest agent's step above it, or ROOT
    earlier: "StepNode | None"  # the run before, where the user ran the step again
    run_totals: Totals
    finished: StepFinished | None = None
    run_children: list["StepNode"] = field(default_factory=list)  # in the order of their ids
    run_notes: list[Event] = field(default_factory=list)  # its other events: retries, charges, logs…

    @property
    def id(self) -> StepId:
        return self.started.step

    @property
    def kind(self) -> StepKind:
        return self.started.kind

    @property
    def name(self) -> str:
        """A model call goes by the model that answered, which may be a fallback."""
        reply = self.finished.result if self.finished else None
        return (isinstance(reply, Message) and reply.model) or self.started.name

    @property
    def children(self) -> list["StepNode"]:
        return self.earlier.children + self.run_children if self.earlier else self.run_children

    @property
    def notes(self) -> list[Event]:
        """The end of each earlier run is among them."""
        if not self.earlier:
            return self.run_notes
        return [*self.earlier.notes, *filter(None, [self.earlier.finished]), *self.run_notes]

    @property
    def totals(self) -> Totals:
        if not self.earlier:
            return self.run_totals
        before, run = self.earlier.totals, self.run_totals
        totals = Totals(before.tokens, before.cost, run.ended_at)
        totals.charge(run.tokens, run.cost)
        return totals

    @property
    def log(self) -> str:
        return "".join(note.text for note in self.notes if isinstance(note, events.StepLogged))

    def last_note(self, kind: type[E]) -> E | None:
        """Of this run alone."""
        return next((note for note in reversed(self.run_notes) if isinstance(note, kind)), None)


class StepTree:
    """A task's steps, of any kind and depth, with their totals and pauses. It grows with each event."""

    def __init__(self, past: Iterable[Event] = ()) -> None:
        self.top: list[StepNode] = []
        self.by_id: dict[str, StepNode] = {}  # each step's latest run
        self.runs: list[StepNode] = []  # all, in the order that they started
        self.paused: dict[StepId, events.StepPaused] = {}  # also steps that have yet to start
        self.totals = Totals()
        self._waits = [(0.0, 0.0)]  # when each wait for the user ended, and the seconds of all until then
        self._has_waited = False
        for event in past:
            self.observe(event)

    def observe(self, event: Event) -> None:
        node = self.by_id.get(event.step)
        totals = node.run_totals if node else self.totals
        match event:
            case StepStarted():
                self._start(event, node)
                return
            case StepFinished() if node:
                node.finished = event
                totals.reach(node.started.at + event.seconds)
                return
            case events.ModelCharged():
                totals.charge(event.usage.total if event.usage else 0, event.cost)
            case events.StepPaused():
                self.paused[event.step] = event
            case events.StepResumed():
                self.paused.pop(event.step, None)
                self._has_waited = True
            case events.TaskStarted():
                totals.reach(event.at)
            case events.TaskFinished():
                self.paused.clear()
        if node and not isinstance(event, FLEETING):
            node.run_notes.append(event)

    def caller_of(self, step: StepId) -> StepId:
        """The nearest agent's step above this one, which need not have started."""
        node = self.by_id.get(step)
        return node.caller if node else _nearest_agent(self.by_id.get(step.parent))

    def side_by_side(self, step: StepId) -> tuple[StepId, ...]:
        """The groups above this step whose children run at once, the nearest first."""
        above = filter(None, map(self.by_id.get, step.parent.lineage()))
        return tuple(node.id for node in above if node.started.is_side_by_side)

    def working_time(self, time: float) -> float:
        """A time of the wall clock, less the waits for the user before it."""
        return time - self._waits[max(bisect_right(self._waits, (time, inf)) - 1, 0)][1]

    def in_order(self) -> list[StepNode]:
        return sorted(self.by_id.values(), key=lambda node: node.id.path)

    def _start(self, event: StepStarted, earlier: StepNode | None) -> None:
        if self._has_waited and (idle := event.at - self.totals.ended_at) > 0:
            self._waits.append((event.at, self._waits[-1][1] + idle))
        self._has_waited = False
        parent = self.by_id.get(event.step.parent)
        siblings, outer = (parent.run_children, parent.run_totals) if parent else (self.top, self.totals)
        node = self.by_id[event.step] = StepNode(event, _nearest_agent(parent), earlier, Totals(outer=outer))
        node.run_totals.reach(event.at)
        self.runs.append(node)
        if earlier and earlier in siblings:
            siblings.remove(earlier)
        if siblings and siblings[-1].id.number > event.step.number:
            insort(siblings, node, key=lambda each: each.id.path)
        else:
            siblings.append(node)


def _nearest_agent(node: StepNode | None) -> StepId:
    if node is None:
        return ROOT
    return node.id if node.kind == "agent" else node.caller

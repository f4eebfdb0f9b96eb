"""Which steps of a recorded task owe something to which, by their order or through the state."""

import asyncio
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from axcrew_tui.engine.core.events import Event, StateChanged, StateRead, StepFinished
from axcrew_tui.engine.core.hooks import Pending
from axcrew_tui.engine.core.messages import Message
from axcrew_tui.engine.core.slots import slots_lent
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.history.recording import Recording


def comes_before(recording: Recording, step: StepId, other: StepId) -> bool:
    """Whether `step` owes nothing to `other`: it is earlier, or in a parallel call of the same reply."""
    if step.is_at_or_under(other) or other.is_under(step):
        return False
    if step.path < other.path:
        return True
    common = next(each for each in step.lineage() if other.is_under(each))
    if common and recording.steps.by_id[common].started.is_side_by_side:
        return True
    level = len(common.path)
    ours, theirs = step.path[level], other.path[level]
    asking = last_model_call(recording.steps.by_id.get(common), theirs)
    reply = asking.finished.result if asking and asking.finished else None
    if asking is None or not isinstance(reply, Message) or asking.id.number == theirs:
        return False
    return ours <= asking.id.number + len(reply.tool_calls)


def last_model_call(parent: StepNode | None, up_to: int) -> StepNode | None:
    children = parent.children if parent else []
    count = bisect_right(children, up_to, key=lambda child: child.id.number)
    return next((children[at] for at in reversed(range(count)) if children[at].kind == "model"), None)


def dependents(
    recording: Recording, reusable: set[StepId], at: str, changed_at: set[str] | None
) -> set[StepId]:
    """The `reusable` steps that used a key of the state after a step that now runs live had written it.

    Also all that follows from those. `changed_at` are the keys that differ at `at`, if it does not run.
    """
    found: set[StepId] = set()
    climbed: set[StepId] = set()
    written: set[str] = set()
    read: set[str] = set()  # a reused write must not reach a live step that read the key before it
    for event in recording.events:
        if not (event.step and isinstance(event, StateChanged | StateRead)):
            continue
        keys = set(event.keys) if isinstance(event, StateRead) else {event.key}
        clashes = keys & written or (isinstance(event, StateChanged) and keys & read)
        if clashes and event.step in reusable and event.step not in found:
            found |= reusable & set(_following(recording, event.step, climbed))
            for note in recording.steps.by_id[event.step].notes:
                written |= {note.key} if isinstance(note, StateChanged) else set()
                read |= set(note.keys) if isinstance(note, StateRead) else set()
        elif event.step in found or event.step not in reusable:
            if isinstance(event, StateChanged):
                written |= changed_at if event.step == at and changed_at is not None else keys
            elif event.step != at:  # WriteOrder holds later writes back for that one
                read |= keys
    return found


def _following(recording: Recording, step: StepId, climbed: set[StepId]) -> Iterator[StepId]:
    """The step and all that do not come before it, but for those that follow a step in `climbed`."""
    tree = recording.steps
    pending = [tree.by_id[step]]
    for each in step.lineage():
        if not each or each in climbed:
            break
        climbed.add(each)
        yield each
        parent = tree.by_id.get(each.parent)
        if not (parent and parent.started.is_side_by_side):
            siblings = parent.children if parent else tree.top
            pending += (
                other
                for other in siblings
                if other.id != each and not comes_before(recording, other.id, each)
            )
    while pending:
        yield (node := pending.pop()).id
        pending += node.children


class OpenSteps:
    """Steps that have yet to end."""

    def __init__(self) -> None:
        self.steps: set[StepId] = set()
        self._under: defaultdict[StepId, list[StepId]] = defaultdict(list)

    def add(self, step: StepId) -> None:
        self.steps.add(step)
        for each in step.lineage():
            self._under[each].append(step)

    def end(self, step: StepId) -> None:
        self.steps.difference_update(self._under.pop(step, ()))


class WriteOrder:
    """The recorded order of the reused writes of parallel branches, which live functions wait for."""

    def __init__(self, recording: Recording, served: set[StepId], at: StepId) -> None:
        self._recording, self._served, self._at = recording, served, at
        self._before = OpenSteps()  # reused steps that wrote before `at` ended, until they are served
        self._after = OpenSteps()
        self._has_passed, self._changed = False, asyncio.Event()
        is_tool = at in recording.steps.by_id and recording.steps.by_id[at].kind == "tool"
        writers = self._before
        tools = {step for step in served if recording.steps.by_id[step].kind == "tool"}
        for event in recording.events:
            if type(event) is StateChanged and event.step in tools:
                writers.add(event.step)
            elif type(event) is StepFinished:
                tools.discard(event.step)  # what a stage writes after that are its outputs
                writers = self._after if event.step == at and is_tool else writers

    def observe(self, event: Event) -> None:
        if type(event) is StepFinished:
            was = self._progress()
            self._has_passed = self._has_passed or self._at.is_at_or_under(event.step)
            self._before.end(event.step)
            self._after.end(event.step)
            if self._progress() != was:
                self._changed.set()

    def _progress(self) -> tuple[bool, bool, bool]:
        return self._has_passed, not self._before.steps, not self._after.steps

    async def wait_for_turn(self, pending: Pending) -> None:
        while pending.moment == "before" and self._must_wait(pending):
            self._changed.clear()
            async with slots_lent():
                await self._changed.wait()

    def _must_wait(self, pending: Pending) -> bool:
        if pending.step in self._served:
            return pending.kind == "tool" and pending.step in self._after.steps and not self._has_passed
        if not (pending.tool and pending.tool.takes_state):
            return False
        # The later writes wait for `at`, so a step that `at` waits for cannot wait for them.
        holds_up_fork = not comes_before(self._recording, self._at, pending.step)
        return bool(self._before.steps or (self._after.steps and not holds_up_fork))

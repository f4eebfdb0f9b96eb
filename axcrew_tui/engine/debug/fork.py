"""A new task that reuses the recorded steps before one step, and goes on live."""

from dataclasses import dataclass, replace
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.config.providers import split_model
from axcrew_tui.engine.core.conversation import Conversation, new_id
from axcrew_tui.engine.core.events import StepKind, TaskFinished
from axcrew_tui.engine.core.hooks import Decision, GoOnWith, Pending, UseResult
from axcrew_tui.engine.core.questions import ASK_USER, Question
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.core.tool import ToolSpec
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.debug.dependence import WriteOrder, comes_before, dependents, last_model_call
from axcrew_tui.engine.debug.edits import edited_request, edited_result
from axcrew_tui.engine.debug.playback import Playback, form_of, title_of
from axcrew_tui.engine.debug.repeats import Repeats
from axcrew_tui.engine.debug.reused_first import ReusedFirst
from axcrew_tui.engine.debug.stale import StaleSteps
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.playbook.playbook import Playbook
from axcrew_tui.engine.run.dispatch import RECOVERABLE
from axcrew_tui.engine.run.held_out import held_out
from axcrew_tui.engine.run.playback_plan import PlaybackPlan
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.engine.run.stage_values import brief

_MOST_LISTED = 30


@dataclass(frozen=True, slots=True)
class Alteration:
    """What is different at the fork's step. With neither, the step just runs again."""

    result: str | None = None
    arguments: Any = None
    model: str = ""  # for this and every later model call
    writes: dict[str, Any] | None = None  # with `result`: in place of the step's own writes to the state


class Fork:
    """A fork, or with no `at` a resumed task. A bad step or alteration raises here, before any cost."""

    def __init__(
        self, runner: Runner, recording: Recording, at: str, alteration: Alteration | None = None
    ) -> None:
        recording.started.require_repeatable()
        recording = recording.with_secrets(runner)
        if recording.started.is_of_row:
            runner = runner.without_examples(recording.started.withheld or [])
        self._runner, self._recording, self._at = runner, recording, StepId(at)
        self._alteration = alteration or Alteration()
        self._playback = Playback(recording)
        if not at:
            _check_resumable(recording)
        if self._alteration.model:
            split_model(self._alteration.model)
        if at:
            step = find_step(recording, at)
            self._alter(step.kind, step.started.agent, recording.request_of(step), step.started.signature)
        self.served = {step.id for step in recording.steps.by_id.values() if self._is_served(step)}
        if at:
            self.served -= dependents(recording, self.served, at, self._keys_changed_at_fork())
        self._order = WriteOrder(recording, self.served, self._at)
        self.first = ReusedFirst(recording, () if at else self.served)
        self._stale = StaleSteps(recording, runner.code.fingerprints, runner.events.emit)
        self.conversation: Conversation = recording.before.conversation(runner, new_id())

    @staticmethod
    def writes_of(recording: Recording, step: str) -> dict[str, Any]:
        """The values that a step left in the state."""
        writes: dict[str, Any] = {}
        for change in Playback(recording).changes_of(step):
            change.apply_to(writes)
        return writes

    def _keys_changed_at_fork(self) -> set[str] | None:
        """None where the step runs again. With only another result, its writes stay as they were."""
        change = self._alteration
        if change.result is None or self._recording.steps.by_id[self._at].kind != "tool":
            return None
        was = self.writes_of(self._recording, self._at)
        now = was if change.writes is None else change.writes
        return {key for key in was | now if (key in was, was.get(key)) != (key in now, now.get(key))}

    async def run(self, store: Store | None = None) -> TaskFinished:
        """`store` holds the recorded task's own originals and forks."""
        recording, started = self._recording, self._recording.started
        repeats = await in_thread(
            lambda: Repeats(self._runner, store or Store(), recording, self._at, self.served)
        )
        playback = PlaybackPlan(
            started.task,
            str(self._at),
            self._hook,
            served=self.served,
            recorded_examples=self._playback.nearest_examples,
        )
        return await self._runner.run(
            self.conversation,
            started.message_to_repeat,
            started.inputs,
            listeners=[self._order.observe, self.first.observe],
            playbooks=await self._playbooks_of_row() if started.is_of_row else None,
            playback=playback,
            find_repeat=repeats,
        )

    async def _playbooks_of_row(self) -> dict[str, Playbook]:
        runner = self._runner
        names = runner.crew.called_by(runner.wiring(self.conversation).agents, handoffs=True)
        playbooks = {name: await runner.agents[name].playbook_store.fetch() for name in names}
        return held_out(playbooks, self._recording.started.inputs)

    async def _hook(self, pending: Pending) -> Decision:
        decision = self._decide(pending)
        await self.first.wait_for_turn(pending)
        await self._order.wait_for_turn(pending)
        is_model_call = pending.kind == "model" and pending.moment == "before"
        if self._alteration.model and is_model_call and not isinstance(decision, UseResult):
            request = decision.request if isinstance(decision, GoOnWith) else pending.request
            return GoOnWith(edited_request("model", request, "", None, {"model": self._alteration.model}))
        return decision

    def _decide(self, pending: Pending) -> Decision:
        step = self._recording.steps.by_id.get(pending.step)
        is_on_the_way = self._at.is_at_or_under(pending.step)
        if pending.moment == "before" and pending.step not in self.served and (is_on_the_way or not self._at):
            self._playback.prepare(pending.state, pending.step)
        if step is None or not (pending.step in self.served or is_on_the_way):
            return None
        if pending.moment == "before":
            self._check_sameness(pending, step)
        if pending.step in self.served:
            return self._stale.correct(pending, step, self._playback.serve(pending, step))
        if pending.moment == "after":
            return None
        is_at_fork = pending.step == self._at
        request = self._recording.request_of(step) if step.started.is_edited else pending.request
        altered = self._alter(pending.kind, pending.agent, request, pending.signature) if is_at_fork else None
        if isinstance(altered, UseResult) and pending.kind == "tool":
            writes = self._playback.writer(pending.state, step.id, self._alteration.writes)
            altered = replace(altered, writes=writes)
        if not step.started.is_edited:
            return altered
        if isinstance(altered, UseResult):
            return replace(altered, request=request)
        return altered or GoOnWith(request)

    def _alter(self, kind: StepKind, agent: str, request: Any, signature: str) -> Decision:
        change = self._alteration
        if change.result is not None and self._recording.steps.by_id[self._at].name == ASK_USER:
            return UseResult(Question.of_call(agent, request).read(change.result))
        if change.result is not None:
            return UseResult(edited_result(kind, agent, request, signature, change.result))
        if change.arguments is not None:
            tool = tool_of(self._recording, self._recording.steps.by_id[self._at])
            return GoOnWith(edited_request(kind, request, signature, tool, change.arguments))
        return None

    def _check_sameness(self, pending: Pending, step: StepNode) -> None:
        """Going on past a difference would run again what was to be reused, side effects and all."""
        was = step.started
        if (
            step.id == self._at
            and self._alteration == Alteration()
            and "skipped" in (form_of(was), form_of(pending))
        ):
            return  # its condition is asked anew
        then, now = title_of(was), title_of(pending)
        is_other_item = form_of(was) == "item" and not was.is_edited and was.request != pending.request
        if is_other_item and then == now:
            then, now = (f"the item {brief(each.request)}" for each in (was, pending))
        elif (pending.kind, pending.agent) == (was.kind, was.agent) and (was.kind == "model" or then == now):
            return
        message = f"The crew has changed: step {step.id} was {then}, and is now {now}."
        raise CrewError("crew_changed", message, "Fork at an earlier step.")

    def _is_served(self, step: StepNode) -> bool:
        end = step.finished
        if end is None or (end.error and (end.error.kind not in RECOVERABLE or not self._was_survived(step))):
            return False
        if self._ended_the_task(step):
            return False
        return not self._at or comes_before(self._recording, step.id, self._at)

    def _ended_the_task(self, step: StepNode) -> bool:
        """Whether it is one of the replies over which an agent failed, which would only fail again."""
        agent = self._recording.steps.by_id.get(step.caller) if step.kind == "model" else None
        error = agent.finished.error if agent and agent.finished else None
        if not (agent and error and error.kind in ("invalid_reply", "refused")) or agent.caller:
            return False
        later = agent.children[agent.children.index(step) :] if step in agent.children else []
        return not self._at.is_under(agent.id) and all(each.kind == "model" for each in later)

    def _was_survived(self, step: StepNode) -> bool:
        """An error that went back to a model, and did not end the task."""
        failed = self._recording.steps.by_id.get(step.caller) if step.kind == "model" else step
        return bool(failed and failed.caller)


def was_refused(end: TaskFinished | None) -> bool:
    """Whether a fork stopped because the crew no longer fits the record."""
    return bool(end and end.error and end.error.kind == "crew_changed")


def _check_resumable(recording: Recording) -> None:
    if recording.status in ("done", "running"):
        state = "still running" if recording.status == "running" else "done, so there is nothing to resume"
        raise CrewError("input", f"Task {recording.id} is {state}.", "Name a step to fork at, with --at.")
    original, at = recording.started.forked_from, recording.started.forked_at
    if was_refused(recording.finished) or (at and at not in recording.steps.by_id):
        # It would run again all that it had yet to reuse.
        hint = f"Start from its original: fork {original}" + (f" --at {at}" if at else "")
        raise CrewError("input", f"Task {recording.id} is a fork that ended before it got going.", hint)


def tool_of(recording: Recording, step: StepNode) -> ToolSpec | None:
    """A tool step's schema, as its model was told it."""
    parent = recording.steps.by_id.get(step.id.parent)
    asking = last_model_call(parent, step.id.number) if step.kind == "tool" and step.caller else None
    tools = recording.request_of(asking).tools if asking else ()
    return next((tool for tool in tools if tool.name == step.started.name), None)


def find_step(recording: Recording, step: str) -> StepNode:
    if step not in recording.steps.by_id:
        steps = [f"{each.id} ({each.kind} {each.started.name})" for each in recording.steps.in_order()]
        listed = [*steps[:_MOST_LISTED], "…"] if len(steps) > _MOST_LISTED else steps
        raise CrewError("input", f"Task {recording.id} has no step {step}.", f"It has: {', '.join(listed)}")
    return recording.steps.by_id[step]

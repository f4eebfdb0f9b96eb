"""Running one agent's rated call again, with no effect on the world or on the user's state."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.conversation import Conversation
from axcrew_tui.engine.core.events import Listener, StateChanged
from axcrew_tui.engine.core.hooks import Decision, Pending, UseResult
from axcrew_tui.engine.core.messages import Message, ModelRequest
from axcrew_tui.engine.core.questions import ASK_USER
from axcrew_tui.engine.core.snapshots import copy_of
from axcrew_tui.engine.core.state import State
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.core.traces import shortened
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.models.endpoint import ModelChoice, resolve_endpoint
from axcrew_tui.engine.playbook.example import Example, fingerprints_of
from axcrew_tui.engine.playbook.playbook import Playbook
from axcrew_tui.engine.run.agent import Agent
from axcrew_tui.engine.run.loop import AgentLoop
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.engine.run.task import Task, TaskRequest

Values = dict[str, Any]
NOT_RUN = "This is a trial, so the call was not run. Go on as if it had succeeded."
_OWN_FAULTS = ("invalid_reply", "truncated", "refused", "context", "limit")


class OutOfCalls(CrewError):
    """The check has made all the model calls that it may."""

    def __init__(self, most: int) -> None:
        super().__init__("limit", f"The check stopped at its limit of {most} model calls (maxCheckCalls).")


@dataclass(frozen=True, slots=True)
class Original:
    """What a rated call was given, and what it did."""

    inputs: Values | None  # None where the history ends with them, as after a handoff
    history: tuple[Message, ...] = ()
    calls: list[Values] = field(default_factory=list)
    read_only: frozenset[str] = frozenset()  # its tools that have no effects
    model: str = ""
    instructions: dict[str, str] = field(default_factory=dict)
    recording: Recording | None = None
    node: StepNode | None = None
    request: ModelRequest | None = None  # its first

    @property
    def is_attached(self) -> bool:
        return bool(self.recording and self.recording.started.is_attached)

    @classmethod
    def of(cls, agent: str, case: Example, recording: Recording | None, given: Values | None) -> Self | None:
        """None where too little of it is left to run it. `given` has its whole inputs, if those are known."""
        node = recording.steps.by_id.get(case.step) if recording else None
        asked = next((each for each in node.run_children if each.kind == "model"), None) if node else None
        is_attached = recording and recording.started.is_attached
        if node and is_attached:  # it may have been renamed since
            agent = node.started.agent
        if not (recording and node and asked and _is_call_of(agent, case, node)):
            inputs = case.inputs if case.is_whole else given
            return None if case.earlier or inputs is None else cls(inputs, calls=case.calls)
        request, inputs = recording.request_of(asked), None if is_attached else node.started.request or None
        return cls(
            inputs,
            request.messages[:-1] if inputs else request.messages,
            [_call(each.started.name, each.started.request) for each in node.run_children if _is_call(each)],
            frozenset(tool.name for tool in request.tools if tool.is_read_only),
            asked.name,
            request.instructions,
            recording,
            node,
            request,
        )


@dataclass(slots=True)
class Rerun:
    """What the agent did this time."""

    outputs: Values = field(default_factory=dict)
    calls: list[Values] = field(default_factory=list)
    withheld: set[str] = field(default_factory=set)  # the tools whose results it did not get
    has_failed: bool = False


class Sandbox:
    """The hook of one rerun. Only a read-only tool ever runs, and on a copy of the state."""

    def __init__(self, runner: Runner, original: Original, step: StepId) -> None:
        self.rerun, self._step = Rerun(), step
        self._recorded: list[StepNode] = []
        self._writes: defaultdict[StepId, list[StateChanged]] = defaultdict(list)
        recording, node = original.recording, original.node
        if not (recording and node):
            self.state = State(copy_of(runner.crew.config.state), lambda _: None)
            return
        self.state = State(copy_of(recording.before.state), lambda _: None, recording.before.exact)
        has_started = False
        for event in recording.events:
            has_started = has_started or event is node.started
            if type(event) is StateChanged and has_started:
                self._writes[event.step].append(event)
            elif type(event) is StateChanged:
                self._write([event])
        self._recorded = [each for each in recording.steps.in_order() if each.id.is_under(node.id)]

    def decide(self, pending: Pending) -> Decision:
        if pending.kind == "model" or pending.step == self._step:
            return None
        if not pending.step.is_under(self._step):  # whom it handed off to, which is another's case
            return UseResult({})
        if pending.step.parent == self._step:
            self.rerun.calls.append(_call(pending.name, pending.request))
        tool = pending.tool
        if tool and tool.handoff:
            return None
        if recorded := self._from_record(pending):
            return recorded
        if tool and (tool.may_have_effects or tool.needs_approval or tool.function == ASK_USER):
            self.rerun.withheld.add(pending.name)
            return UseResult(NOT_RUN)
        return None

    def _from_record(self, pending: Pending) -> UseResult | None:
        asked = pending.kind, pending.name, pending.request
        same = [
            (each, each.finished)
            for each in self._recorded
            if (each.kind, each.started.name, each.started.request) == asked
            if each.finished and (not each.finished.error or each.finished.error.kind in ("tool", "refused"))
        ]
        if not same:
            return None
        node, end = same[0]
        if len(same) > 1:  # a repeated call gets its results in turn
            self._recorded.remove(node)
        writes = [
            each for step, made in self._writes.items() if step.is_at_or_under(node.id) for each in made
        ]
        return UseResult(copy_of(end.result), "recorded", end.error, writes=partial(self._write, writes))

    def _write(self, changes: list[StateChanged]) -> None:
        for change in changes:
            if change.deleted:
                self.state.pop(change.key, None)
            else:
                self.state.restore(change.key, change.value, change.exact)


class Reruns:
    """The reruns of one task, one at a time."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._sandbox: Sandbox | None = None
        self._most_calls = self._calls = 0
        self._is_counting = False

    def open_task(
        self, request: TaskRequest, listener: Listener, recorder: Recorder | None, rated_task: str
    ) -> Task:
        """One in which calls can be run again. Their handoffs lead nowhere, so those need no limit."""
        conversation = self._runner.new_conversation()
        conversation.hooks.append(self._hook)
        if recorder:
            recorder.watch(conversation, aside=True, rated_task=rated_task)
        limits = self._runner.crew.config.limits
        limits = limits.model_copy(update={"max_turns": limits.max_calls})
        return self._runner.open_task(request, conversation, [listener], limits)

    def allow(self, calls: int) -> None:
        """So many model calls from now on, in all the blocks that are `counting`."""
        self._most_calls, self._calls = calls, 0

    @contextmanager
    def counting(self) -> Iterator[None]:
        self._is_counting = True
        try:
            yield
        finally:
            self._is_counting = False

    async def _hook(self, pending: Pending) -> Decision:
        if pending.moment == "after":
            return None
        if pending.kind == "model" and self._is_counting:
            if self._calls >= self._most_calls:
                raise OutOfCalls(self._most_calls)
            self._calls += 1
        return self._sandbox.decide(pending) if self._sandbox else None

    async def run(
        self, loop: AgentLoop, root: Step, agent: Agent, original: Original, playbooks: dict[str, Playbook]
    ) -> Rerun | None:
        """None where the agent no longer takes those inputs. A failure that is not its own is raised."""
        self._sandbox = sandbox = Sandbox(self._runner, original, root.next_child_id)
        loop = replace(loop, toolbox=self._runner.toolbox(Conversation(sandbox.state)), playbooks=playbooks)
        agent = agent.as_in(original.request) if original.request else agent
        try:
            turn = await loop.call(agent, root, original.inputs, list(original.history), lambda _: None)
            sandbox.rerun.outputs = turn.outputs
        except CrewError as error:
            if error.kind == "input":
                return None
            if isinstance(error, OutOfCalls) or error.kind not in _OWN_FAULTS:
                raise
            if error.kind == "limit":
                loop.gate.limits.admit_model_call()  # raises if the limit is the task's, and not maxSteps
            sandbox.rerun.has_failed = True
        finally:
            self._sandbox = None
        return sandbox.rerun


def on_its_model(runner: Runner, agent: Agent, original: Original | None) -> Agent:
    """The agent on the model that gave the rated answer, unless the crew file has moved on since."""
    if not (original and original.recording) or original.is_attached:
        return agent
    chosen = {role: ModelChoice(**choice) for role, choice in original.recording.started.models.items()}
    endpoints = list(agent.endpoints)
    with suppress(CrewError):
        override = chosen.get("override", ModelChoice())
        then = resolve_endpoint(agent.config, override, runner.variables, chosen.get("default"))
        endpoints.insert(0 if runner.options.model == ModelChoice() else len(endpoints), then)
    endpoint = next((each for each in endpoints if each.label == original.model and not each.missing), None)
    if endpoint:
        agent = copy(agent)
        agent.endpoint, agent.endpoints = endpoint, [endpoint]
    return agent


def _is_call_of(agent: str, case: Example, node: StepNode) -> bool:
    """A program may give its own inputs beside the answer of some task."""
    inputs = node.started.request
    is_same = not (inputs and case.is_whole) or sorted(fingerprints_of(inputs)) == sorted(case.fingerprints)
    return node.started.agent == agent and is_same


def _is_call(node: StepNode) -> bool:
    return node.kind != "model"


def _call(name: str, arguments: Any) -> Values:
    return {"tool": name, "arguments": shortened(arguments)}

"""The stages that do the work: an agent's turn, and a call of a function."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.stages import Stage
from axcrew_tui.engine.config.wiring import Wiring
from axcrew_tui.engine.core.conversation import MAIN, Conversation
from axcrew_tui.engine.core.messages import Message
from axcrew_tui.engine.core.snapshots import copy_of
from axcrew_tui.engine.core.step import Step, current_step
from axcrew_tui.engine.run.agent import Agent, AgentTurn
from axcrew_tui.engine.run.inputs import InputPlan
from axcrew_tui.engine.run.loop import AgentLoop
from axcrew_tui.engine.run.stage_values import Values, fitted
from axcrew_tui.engine.run.tool_calls import run_to_end
from axcrew_tui.engine.tools.shapes import result_name

Histories = defaultdict[str, list[Message]]


@dataclass(frozen=True, slots=True)
class Scope:
    """What a stage can see. An item of a forEach has histories of its own."""

    values: Values
    histories: Histories
    givers: dict[str, str] = field(default_factory=dict)  # for each output, the key of the last to give it
    heard: set[str] = field(default_factory=set)  # the keys of the stages that have given outputs

    def plus(self, values: Values) -> "Scope":
        return Scope(self.values | values, self.histories, self.givers, self.heard)

    def of_item(self, item: Values) -> "Scope":
        return Scope(self.values | item, defaultdict(list), {}, set(self.heard))

    def renewed(self, key: str, outputs: Values) -> Values:
        """A stage's outputs, with None for what it gave in the round before and now leaves out."""
        stale = dict.fromkeys(name for name, giver in self.givers.items() if giver == key)
        self.givers.update(dict.fromkeys(outputs, key))
        return stale | outputs


@dataclass(slots=True)
class Outcome:
    """What came of one or more stages."""

    values: Values = field(default_factory=dict)  # all that later stages get
    answer: Values | None = None  # the task's outputs, were it to end here; None if nothing ran
    agent: str = ""  # the last that spoke

    def follow_with(self, later: "Outcome", *, keeps_answer: bool = False) -> None:
        self.values |= later.values
        self.agent = later.agent or self.agent
        if keeps_answer and self.answer:  # less what a later round has left out
            kept = (name for name in self.answer if later.values.get(name, True) is not None)
            self.answer = {name: self.answer[name] for name in kept} or None
        if later.answer is not None:
            self.answer = (self.answer or {}) | later.answer if keeps_answer else later.answer


def with_lead(lead: str, error: CrewError) -> CrewError:
    return CrewError.of(replace(error.failure, message=f"{lead}: {error.failure.message}"))


def history_name(agent: Agent, staged: bool) -> str:
    """Each stage has a history of its own."""
    return agent.name if staged else MAIN


@dataclass(frozen=True, slots=True)
class StageCalls:
    """The runner of one task's agent and function stages."""

    loop: AgentLoop
    root: Step
    conversation: Conversation
    wiring: Wiring
    plan: InputPlan
    message: str | None  # None: the history ends with it already
    is_staged: bool  # else the only stage is the agent that has the conversation

    async def agent(self, key: str, stage: Stage, step: Step, parent: Step, scope: Scope) -> Outcome:
        agent = self.loop.agents[stage.agent]
        self._activate(agent.name, is_handoff=False)
        inputs = None if self.message is None else self._inputs(key, scope.values)
        history = scope.histories[history_name(agent, self.is_staged)]
        if step.item and agent.name not in self.loop.playbooks:  # read once, so that all items go by the same
            self.loop.playbooks[agent.name] = await agent.playbook_store.fetch()
        turn = await self.loop.take(AgentTurn(agent, step, history), parent, inputs, self._activate)
        values = turn.outputs
        if turn.agent is not agent and agent.signature.is_plain and turn.agent.signature.is_plain:
            values = {agent.signature.outputs[0].name: next(iter(values.values()), "")} | values
        values = scope.renewed(key, values)
        self.publish(turn.step, {name: None for name in values if values[name] is None} | turn.outputs)
        return Outcome(values, turn.outputs, turn.agent.name)

    async def function(self, key: str, stage: Stage, step: Step, scope: Scope) -> Outcome:
        gate, tool = self.loop.gate, self.loop.toolbox.stage_function(stage, step)
        arguments = self._inputs(key, scope.values) | stage.args

        async def perform(final: Values) -> Any:
            assert tool.call
            try:
                call = tool.call(copy_of(final))  # it may change them in place
                return await run_to_end(call, tool, step, gate.limits.function_seconds, gate.root)
            except CrewError as error:
                if error.kind != "tool":
                    raise
                raise with_lead(f"{stage.function} failed", error) from error

        try:
            result = await gate.run(step, "tool", tool.spec.name, arguments, perform, tool=tool)
        except CrewError as error:
            if error.kind != "refused":
                raise
            raise with_lead(f"The task ends at {stage.function}", error) from error
        outputs = None
        if result is not None or stage.output:
            is_named = isinstance(result, dict) and not stage.output
            outputs = result if is_named else {result_name(stage): result}
            scope.heard.add(key)
        values = scope.renewed(key, outputs or {})
        self.publish(step, values)
        return Outcome(values, outputs)

    def publish(self, step: Step, outputs: Values) -> None:
        """Puts a stage's outputs into the state. An item's get there as lists, when all have ended."""
        if self.is_staged and not step.item:
            token = current_step.set(step)
            for name, value in outputs.items():
                self.conversation.state.restore(name, value)
            current_step.reset(token)

    def _activate(self, name: str, *, is_handoff: bool = True) -> None:
        self.root.agent = name
        if is_handoff and not self.is_staged:  # inside a stage, a handoff ends with that stage
            self.conversation.active_agent = name

    def _inputs(self, key: str, values: Values) -> Values:
        empty = [name for name in self.plan.candidates.get(key, ()) if name not in values]
        known = dict.fromkeys([*self.plan.by_stage[key], *empty[:1]], self.message) | values
        fields = (each for each in self.wiring.shapes[key].inputs if each.name in known)
        given = (each for each in fields if known[each.name] is not None or not each.optional)
        return {each.name: fitted(each, known[each.name]) for each in given}

"""The agent loop: ask the model, run the calls that it asks for, and go on until it answers or hands off."""

import asyncio
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.events import ReplyRejected
from axcrew_tui.engine.core.messages import Message, ModelRequest
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.models.client import ModelClient
from axcrew_tui.engine.models.encoder import RequestEncoder
from axcrew_tui.engine.models.endpoint import Endpoint
from axcrew_tui.engine.models.fallback import first_reply, remaining
from axcrew_tui.engine.playbook.playbook import Playbook
from axcrew_tui.engine.run.agent import Agent, AgentTurn
from axcrew_tui.engine.run.dispatch import Dispatcher
from axcrew_tui.engine.run.gate import Gate
from axcrew_tui.engine.run.repairs import Repairs
from axcrew_tui.engine.run.toolbox import Toolbox
from axcrew_tui.engine.signature import FieldError, Signature
from axcrew_tui.engine.tools.deferred import ToolSearch

if TYPE_CHECKING:
    from axcrew_tui.engine.run.coach.coach import Coach

Values = dict[str, Any]
RecordedExamples = Callable[[Step, Values], Sequence[str]]  # a fork's: the nearest that an agent's step took
_NOT_ANSWERED = "(I was stopped before I answered.)"


@dataclass(frozen=True, slots=True)
class AgentLoop:
    """The runner of one task's agents."""

    agents: Mapping[str, Agent]
    gate: Gate
    models: ModelClient
    toolbox: Toolbox
    playbooks: dict[str, Playbook]  # by agent, in place of the saved ones
    recorded_examples: RecordedExamples | None = None

    async def call(
        self,
        agent: Agent,
        root: Step,
        inputs: Values | None,
        history: list[Message],
        activate: Callable[[str], None],
    ) -> AgentTurn:
        """The turn of whoever answers in the end. `activate` is told of each agent that takes over."""
        return await self.take(AgentTurn(agent, root.child(agent.name), history), root, inputs, activate)

    async def take(
        self, turn: AgentTurn, parent: Step, inputs: Values | None, activate: Callable[[str], None]
    ) -> AgentTurn:
        """As `call`, for a turn that has its step already."""
        await self._take(turn, inputs)
        return await self._follow(turn, parent, activate)

    async def _follow(self, turn: AgentTurn, parent: Step, activate: Callable[[str], None]) -> AgentTurn:
        while successor := turn.successor:
            activate(successor.name)
            turn = AgentTurn(successor, parent.child(successor.name, turn.step.stage), turn.history)
            await self._take(turn, None)
        return turn

    async def _take(self, turn: AgentTurn, inputs: Values | None, *, is_delegated: bool = False) -> None:
        """`inputs` is None after a handoff, where the history says it all."""
        agent, kept = turn.agent, len(turn.history)
        own: Values | None = None  # what the agent itself answered

        async def perform(given: Values) -> Values:
            nonlocal own
            if inputs is not None:
                turn.history.append(_user_message(agent, given))
            try:
                own = await self._converse(turn, given or _last_asked(turn.history))
            except BaseException as error:
                if turn.history[-1].role == "user" and not isinstance(error, asyncio.CancelledError):
                    del turn.history[kept:]  # nothing happened, so a retry starts clean
                else:
                    turn.history.append(Message("assistant", _NOT_ANSWERED, agent.name))
                raise
            if is_delegated and turn.successor:  # as children, since siblings may be running in parallel
                own = (await self._follow(turn, turn.step, lambda _: None)).outputs
            return own

        signature = agent.config.signature
        turn.outputs = await self.gate.run(turn.step, "agent", agent.name, inputs or {}, perform, signature)
        if turn.outputs is not own:  # the user's answer stands in, also in what the agent remembers
            turn.successor = None
            if len(turn.history) == kept and inputs is not None:
                turn.history.append(_user_message(agent, inputs))
            elif turn.history[-1].role == "assistant":
                turn.history.pop()
            turn.history.append(Message("assistant", reply_text(agent.signature, turn.outputs), agent.name))

    async def _converse(self, turn: AgentTurn, inputs: Values) -> Values:
        agent, step, history = turn.agent, turn.step, turn.history
        playbook = self.playbooks.get(agent.name) or await agent.playbook_store.fetch()
        shown = agent.show(
            playbook, inputs, self.recorded_examples(step, inputs) if self.recorded_examples else ()
        )
        encoder = RequestEncoder()
        if not step.id.depth or (step.stage and not step.item):  # a sub-agent and an item start fresh
            encoder = self.toolbox.conversation.encoders.setdefault(agent.name, encoder)
        repairs = Repairs(agent.name, agent.signature, history)
        coach: Coach | None = None
        endpoints: Sequence[Endpoint] = agent.endpoints
        search = ToolSearch(agent.config.deferred_tools, history) if agent.config.deferred_tools else None
        for _ in range(agent.max_steps):
            if not coach and endpoints[0].provider.is_local:
                coach = _coach_for(agent, history)
            tools = await self.toolbox.tools_of(agent, step)
            if search:
                tools = search.shown(tools)
            flags = {"repair": repairs.needs_format, "may_decline": repairs.may_decline}
            request = agent.request(shown, (*history, *repairs.messages), tools.values(), **flags)
            if coach:
                request = coach.steer(request, tools)
            model_step = step.child()
            reply = await self._ask(agent, endpoints, model_step, request, encoder, coach)
            endpoints = remaining(endpoints, reply)
            if reply.objection is not None and not coach:  # from the record of a task on a small model
                coach = _coach_for(agent, history)
                coach.steer(request, tools)
            try:
                outputs = repairs.read(reply, tools)
            except FieldError as error:
                model_step.emit(ReplyRejected, str(error))
                if coach and reply.objection:  # it asks in its own words
                    coach.reject(reply)
                    repairs.clear()
                else:
                    repairs.ask(reply, error)
                continue
            if outputs is not None:
                history.append(reply)
                return outputs
            await Dispatcher(turn, tools, self.agents, self.gate, self._delegate).run(reply)
            if turn.successor:
                return {}
            repairs.follow(reply)
            if coach:
                coach.follow(reply)
        raise CrewError(
            "limit",
            f"{agent.name} did not answer within its limit of {agent.max_steps} model calls (maxSteps).",
            _hint_at_step_limit(turn.history),
        )

    async def _ask(
        self,
        agent: Agent,
        endpoints: Sequence[Endpoint],
        step: Step,
        request: ModelRequest,
        encoder: RequestEncoder,
        coach: "Coach | None",
    ) -> Message:
        async def ask(final: ModelRequest, endpoint: Endpoint) -> Message:
            tried = self.playbooks.get(agent.name) if endpoint.provider.is_local else None
            is_trial = tried is not None and tried.digest != agent.playbook_store.load().digest
            reply = await self.models.complete(
                endpoint, final, step, self.gate.limits, encoder, is_trial=is_trial
            )
            if not (coach and final.tools and endpoint.provider.is_local):
                return reply
            # Inside the step, so that a reply which the user wrote or a record holds is not judged anew.
            return coach.review(reply, None if final is described else final)

        async def perform(final: ModelRequest) -> Message:
            chosen = [agent.endpoint_for(final.model)] if final.model else endpoints
            return await first_reply(chosen, partial(ask, final), step)

        described = self.models.describe(endpoints[0], request, agent.name)
        return await self.gate.run(step, "model", endpoints[0].label, described, perform)

    async def _delegate(self, agent: Agent, step: Step, arguments: Values) -> Any:
        turn = AgentTurn(agent, step, [])
        await self._take(turn, arguments, is_delegated=True)
        values = list(turn.outputs.values())
        is_text = len(values) == 1 and isinstance(values[0], str) and agent.signature.is_plain
        return values[0] if is_text else turn.outputs


def _last_asked(history: list[Message]) -> Values:
    """After a handoff, the message stands in for the inputs."""
    return {"message": next((each.text for each in reversed(history) if each.role == "user"), "")}


def _coach_for(agent: Agent, history: list[Message]) -> "Coach":
    from axcrew_tui.engine.run.coach.coach import Coach

    return Coach(agent.name, agent.signature, history)


def _hint_at_step_limit(history: list[Message]) -> str:
    asked = [[(c.name, c.arguments) for c in each.tool_calls] for each in history if each.role == "assistant"]
    if len(asked) >= 3 and asked[-1] and asked[-1] == asked[-2] == asked[-3]:
        return (
            f"It kept repeating one call of {asked[-1][0][0]}. Look at what that returns, "
            "say in its definition when to answer, or choose a stronger model."
        )
    return "Raise limits.maxSteps or the agent's options.maxSteps if it really needs more."


def _user_message(agent: Agent, inputs: Values) -> Message:
    try:
        return Message(
            "user", agent.signature.user_content(agent.signature.validate_inputs(inputs, allow_paths=False))
        )
    except FieldError as error:
        raise CrewError("input", f"Bad inputs for {agent.name}: {error}") from error


def reply_text(signature: Signature, outputs: Values) -> str:
    """The outputs as the model would have written them."""
    return (
        str(next(iter(outputs.values()), "…"))
        if signature.is_plain
        else json.dumps(outputs, ensure_ascii=False)
    )

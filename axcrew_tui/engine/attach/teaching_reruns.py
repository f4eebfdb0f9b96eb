"""A program's agent in the check of a lesson: its recorded request is sent again."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

from axcrew_tui.engine.attach.names import ANSWER_TOOL, handoff_target
from axcrew_tui.engine.attach.teaching_playbooks import AgentPlaybook, with_playbook
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.schema import AgentConfig
from axcrew_tui.engine.core.messages import Message, ModelRequest, ToolCall, tool_message
from axcrew_tui.engine.core.tool import Tool, ToolSpec
from axcrew_tui.engine.models.encoder import RequestEncoder
from axcrew_tui.engine.models.endpoint import Endpoint
from axcrew_tui.engine.playbook.playbook import Playbook
from axcrew_tui.engine.playbook.showing import Shown
from axcrew_tui.engine.run.agent import Agent, AgentTurn
from axcrew_tui.engine.run.loop import AgentLoop, Values


class ProgramAgent(Agent):
    """Its prompt, tools and settings are those of a recorded request."""

    def __init__(
        self,
        config: AgentConfig,
        crew: CrewDefinition,
        resolve: Callable[..., Endpoint],
        playbook: AgentPlaybook,
        recorded: ModelRequest,
        answer_tools: frozenset[str],
    ) -> None:
        super().__init__(config, crew, resolve)
        self._playbook, self.playbook_store = playbook, playbook.store
        self._recorded, self._answer_tools = recorded, answer_tools

    def as_in(self, request: ModelRequest) -> Self:
        agent = copy(self)
        agent._recorded = with_playbook(request, Shown({}, {}))
        return agent

    def show(
        self, playbook: Playbook, inputs: Mapping[str, Any] | None = None, recorded: Sequence[str] = ()
    ) -> Shown:
        return self._playbook.show(playbook, self._recorded.system, inputs)

    def request(
        self, shown: Shown, messages: Iterable[Message], tools: Iterable[Tool], **flags: Any
    ) -> ModelRequest:
        return replace(with_playbook(self._recorded, shown), messages=tuple(messages), model="", **flags)

    def answers_by(self, tool: str) -> bool:
        return tool in self._answer_tools or bool(ANSWER_TOOL.fullmatch(tool))


class ResendingLoop(AgentLoop):
    """It stands in for the program's own loop. The check's hook answers each tool call, from the record."""

    async def _converse(self, turn: AgentTurn, inputs: Values) -> Values:
        agent, history = turn.agent, turn.history
        if not isinstance(agent, ProgramAgent):  # the teacher, or a judge
            return await super()._converse(turn, inputs)
        endpoint = agent.endpoint
        request = agent.request(agent.show(self.playbooks[agent.name], inputs), (), ())
        if _is_translated(request, endpoint):  # as the program's own call would be
            request = self.models.describe(endpoint, request, agent.name)
        send = partial(self.models.complete, endpoint, limits=self.gate.limits, encoder=RequestEncoder())
        for _ in range(agent.max_steps):
            step = turn.step.child()
            request = replace(request, messages=tuple(history), address=endpoint.address)
            perform = partial(send, step=step, is_trial=True)
            reply = await self.gate.run(step, "model", endpoint.label, request, perform)
            calls = reply.tool_calls
            if all(agent.answers_by(call.name) for call in calls):
                return {"reply": json.dumps(calls[0].arguments, ensure_ascii=False) if calls else reply.text}
            history += [reply, *[await self._result_of(call, turn) for call in calls]]
            if any(handoff_target(call.name) for call in calls):
                return {}
            if not any(agent.answers_by(tool.name) for tool in request.tools):  # it must be free to answer
                request = replace(request, settings=request.settings | {"tool_choice": "auto"})
        raise CrewError("limit", f"{agent.name} did not answer in {agent.max_steps} model calls.")

    async def _result_of(self, call: ToolCall, turn: AgentTurn) -> Message:
        async def hand_off(_: object) -> str:
            return "Transferred."

        tool = Tool(ToolSpec(call.name, "", {}), handoff=handoff_target(call.name))
        try:
            result = await self.gate.run(
                turn.step.child(), "tool", call.name, call.arguments, hand_off, tool=tool
            )
        except CrewError as error:
            result = f"Error: {error.failure.message}"
        return tool_message(turn.agent.name, call.id, result)


def _is_translated(request: ModelRequest, endpoint: Endpoint) -> bool:
    route, _, model = request.address.get("asked", "").partition("/")
    is_other = route != endpoint.provider.route and model != endpoint.model
    return is_other or request.settings.get("protocol") != endpoint.provider.protocol

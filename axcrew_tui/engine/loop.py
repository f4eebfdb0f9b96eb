"""The agent loop: ask the model, run the calls that it asks for, and go on until it answers."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from axcrew_tui.engine.agent import Agent
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.events import ReplyRejected, Warned
from axcrew_tui.engine.gate import Gate
from axcrew_tui.engine.models.client import ModelClient
from axcrew_tui.engine.models.messages import Message, ModelRequest, ToolCall
from axcrew_tui.engine.signature import FieldError
from axcrew_tui.engine.step import Step
from axcrew_tui.engine.suggest import suggest
from axcrew_tui.engine.tools.tool import Tool
from axcrew_tui.engine.tools.toolbox import Toolbox

Values = dict[str, Any]
MAX_REPAIRS = 2
# The calling model can work round these. A missing key or a limit is for the user, and ends the task.
_RECOVERABLE = ("tool", "input", "invalid_reply", "truncated", "refused", "context")
_NOT_FINISHED = "Error: the task was stopped before this call finished."
_NOT_ANSWERED = "(I was stopped before I answered.)"


@dataclass(frozen=True, slots=True)
class AgentLoop:
    """Runs the agents of one task."""

    agents: Mapping[str, Agent]
    gate: Gate
    models: ModelClient
    toolbox: Toolbox

    async def call(self, agent: Agent, step: Step, inputs: Values, history: list[Message]) -> Values:
        """However this ends, `history` is left as one that every provider accepts."""

        async def perform(given: Values) -> Values:
            try:
                content = agent.signature.user_content(
                    agent.signature.validate_inputs(given, allow_paths=False)
                )
            except FieldError as error:
                raise CrewError("input", f"Bad inputs for {agent.name}: {error}") from error
            exchange = [Message("user", content)]
            try:
                return await self._converse(agent, step, tuple(history), exchange)
            except BaseException as error:
                if len(exchange) > 1 or isinstance(error, asyncio.CancelledError):
                    exchange.append(Message("assistant", _NOT_ANSWERED, agent.name))
                else:
                    exchange.clear()  # nothing happened, so a retry starts clean
                raise
            finally:
                history.extend(exchange)

        return await self.gate.run(step, "agent", agent.name, inputs, perform, agent.config.signature)

    async def _converse(
        self, agent: Agent, step: Step, past: tuple[Message, ...], exchange: list[Message]
    ) -> Values:
        tools = self.toolbox.tools_of(agent)
        specs = tuple(tool.spec for tool in tools.values())
        instructions = _instructions(agent, step)
        repairs: list[Message] = []  # shown to the model, and kept out of the history
        rejected = 0
        for _ in range(agent.max_steps):
            messages = (*past, *exchange, *repairs)
            request = ModelRequest(instructions, messages, specs, agent.config.signature, bool(repairs))
            model_step = step.child()
            reply = await self._ask(agent, model_step, request)
            if reply.tool_calls:
                repairs.clear()
                await self._run_calls(reply, tools, step, exchange)
                continue
            try:
                if not str(reply.content).strip():
                    raise FieldError("The reply was empty.")
                outputs = agent.signature.parse_reply(str(reply.content))
            except FieldError as error:
                model_step.emit(ReplyRejected, str(error))
                rejected += 1
                if rejected > MAX_REPAIRS:
                    raise CrewError(
                        "invalid_reply",
                        f"{agent.name} gave no valid answer in {rejected} tries: {error}",
                        "Describe the outputs more clearly, add an example, or choose a stronger model.",
                    ) from error
                said = reply if str(reply.content).strip() else Message("assistant", "…", agent.name)
                repairs += [said, Message("user", f"That reply is not valid. {error} Answer again.")]
            else:
                exchange.append(reply)
                return outputs
        raise CrewError(
            "limit",
            f"{agent.name} did not answer within its limit of {agent.max_steps} model calls (maxSteps).",
            "Raise limits.maxSteps or the agent's options.maxSteps if it really needs more.",
        )

    async def _ask(self, agent: Agent, step: Step, request: ModelRequest) -> Message:
        async def perform(final: ModelRequest) -> Message:
            return await self.models.complete(agent.endpoint, final, step)

        return await self.gate.run(step, "model", agent.endpoint.label, request, perform)

    async def _run_calls(
        self, reply: Message, tools: Mapping[str, Tool], step: Step, exchange: list[Message]
    ) -> None:
        results = dict.fromkeys((call.id for call in reply.tool_calls), _NOT_FINISHED)

        async def run(call: ToolCall) -> None:
            # Its id is taken before the first await, so ids follow the order of the calls.
            try:
                result = await self._run_call(call, tools, step)
            except CrewError as error:
                results[call.id] = f"Error: {error.failure.message}"
                if error.failure.kind not in _RECOVERABLE:
                    raise
            else:
                results[call.id] = (
                    result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
                )

        try:
            if len(reply.tool_calls) == 1:
                await run(reply.tool_calls[0])
            else:
                async with asyncio.TaskGroup() as group:
                    for call in reply.tool_calls:
                        group.create_task(run(call))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            exchange.append(reply)
            exchange += (
                Message("tool", text or "(empty)", step.agent, call_id=key) for key, text in results.items()
            )

    async def _run_call(self, call: ToolCall, tools: Mapping[str, Tool], parent: Step) -> Any:
        tool = tools.get(call.name)
        if tool and tool.agent and isinstance(call.arguments, dict):
            agent = self.agents[tool.agent]
            names = {field.name for field in agent.signature.inputs}
            inputs = {name: value for name, value in call.arguments.items() if name in names}
            outputs = await self.call(agent, parent.child(agent.name), inputs, [])
            return next(iter(outputs.values()), "") if agent.signature.is_plain else outputs

        async def perform(arguments: Values | str) -> Any:
            if tool is None:
                raise CrewError("tool", f"There is no tool '{call.name}'. {suggest(call.name, tools)}")
            if isinstance(arguments, str) or tool.call is None:
                raise CrewError("tool", f"The arguments are not one JSON object: {str(arguments)[:200]}")
            return await tool.call(arguments)

        return await self.gate.run(parent.child(), "tool", call.name, call.arguments, perform)


def _instructions(agent: Agent, step: Step) -> dict[str, str]:
    try:
        return agent.instructions(agent.playbook.load())
    except CrewError as error:
        step.emit(Warned, str(error))
        return agent.instructions(None)

"""Running the calls of one reply: tools, sub-agents and handoffs."""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.suggest import suggest
from axcrew_tui.engine.core.events import HandedOff
from axcrew_tui.engine.core.messages import Message, ToolCall, tool_message, with_arguments
from axcrew_tui.engine.core.questions import ASK_USER
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.tool import Tool
from axcrew_tui.engine.run.agent import Agent, AgentTurn
from axcrew_tui.engine.run.gate import Gate
from axcrew_tui.engine.run.repairs import MAY_DECLINE
from axcrew_tui.engine.run.tool_calls import run_to_end, run_together

# The calling model can work round these. A missing key or a limit is for the user, and ends the task.
RECOVERABLE = ("tool", "input", "invalid_reply", "truncated", "refused", "context")
_NOT_FINISHED = "Error: the task was stopped before this call finished."


@dataclass(slots=True)
class Dispatcher:
    """The runner of one reply's calls. It leaves the reply and a result for each call in the history."""

    turn: AgentTurn
    tools: Mapping[str, Tool]
    agents: Mapping[str, Agent]
    gate: Gate
    delegate: Callable[[Agent, Step, dict[str, Any]], Awaitable[Any]]

    async def run(self, reply: Message) -> None:
        """In parallel, and then the handoffs, of which the first wins."""
        results: dict[str, Any] = {}

        async def answer(call: ToolCall, tool: Tool | None, step: Step) -> None:
            try:
                result = results[call.id] = await self._call(call, tool, step)
                if call.name == ASK_USER and str(result).startswith("Error: "):  # which marks a failed call
                    results[call.id] = f"The user wrote: {result}"
            except CrewError as error:
                results[call.id] = f"Error: {error.failure.message}{self._effects_under(step)}"
                if self.turn.agent.signature.can_decline:
                    results[call.id] += f"\n{MAY_DECLINE}"
                if error.failure.kind not in RECOVERABLE:
                    raise

        work: list[tuple[ToolCall, Tool | None, Step]] = []
        handoffs = work.copy()
        for call in reply.tool_calls:
            tool = self.tools.get(call.name)
            is_delegation = tool and tool.agent and isinstance(call.arguments, dict)
            step = self.turn.step.child(tool.agent if tool and is_delegation else "")
            (handoffs if tool and tool.handoff else work).append((call, tool, step))
        try:
            as_tasks = len(work) > 1 or any(tool and tool.agent for _, tool, _ in work)  # a chain can be deep
            if as_tasks:
                await run_together([answer(*job) for job in work])
            for job in handoffs if as_tasks else work + handoffs:
                await answer(*job)
        finally:
            edits = self.gate.edits
            if edited := {call.id: edits[step.id] for call, _, step in work if step.id in edits}:
                reply = with_arguments(reply, edited)
            results |= {call.id: self._at_stop(step) for call, _, step in work if call.id not in results}
            self.turn.history.append(reply)
            self.turn.history += (
                tool_message(self.turn.agent.name, call.id, results.get(call.id, _NOT_FINISHED))
                for call in reply.tool_calls
            )

    def _at_stop(self, step: Step) -> Any:
        """What the model is told of a call that was under way when its task stopped."""
        if step.id not in self.gate.effects:
            return _NOT_FINISHED + self._effects_under(step)
        _, end = self.gate.effects[step.id]
        if end.error and end.error.kind == "cancelled":
            return f"{_NOT_FINISHED} It may or may not have taken effect."
        return f"Error: {end.error.message}" if end.error else end.result

    def _effects_under(self, step: Step) -> str:
        """What a sub-agent had done before it failed, so that its caller does not have it done again."""
        calls = sorted(key for key in self.gate.effects if key.is_under(step.id))
        lines = [
            f"\n- {pending.name}({_brief(pending.request)}): "
            + (f"failed: {end.error.message}" if end.error else _brief(end.result))
            for pending, end in map(self.gate.effects.__getitem__, calls)
        ]
        return f"\nIt had already made these calls:{''.join(lines)}" if lines else ""

    async def _call(self, call: ToolCall, tool: Tool | None, step: Step) -> Any:
        if tool and tool.agent and isinstance(call.arguments, dict):
            return await self.delegate(self.agents[tool.agent], step, call.arguments)

        async def perform(arguments: dict[str, Any] | str) -> Any:
            if tool is None:
                raise CrewError("tool", f"There is no tool '{call.name}'. {suggest(call.name, self.tools)}")
            if tool.handoff:
                return self._hand_off(self.agents[tool.handoff], step)
            if isinstance(arguments, str) or tool.call is None:
                raise CrewError("tool", f"The arguments are not one JSON object: {str(arguments)[:200]}")
            seconds = self.gate.limits.function_seconds
            return await run_to_end(tool.call(arguments), tool, step, seconds, self.gate.root)

        return await self.gate.run(step, "tool", call.name, call.arguments, perform, tool=tool)

    def _hand_off(self, target: Agent, step: Step) -> str:
        if self.turn.successor:
            raise CrewError("tool", f"Not transferred: the conversation goes to {self.turn.successor.name}.")
        self.gate.limits.admit_handoff(step.item)
        self.turn.successor = target
        step.emit(HandedOff, target.name)
        return f"Transferred. You are now {target.name}."


def _brief(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)[:300]

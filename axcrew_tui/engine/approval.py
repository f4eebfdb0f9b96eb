"""Approval of tools that may change something."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.pause import Decision, GoOnWith, Pending, Refuse
from axcrew_tui.engine.tools.tool import ToolSpec


@dataclass(frozen=True, slots=True)
class ApprovalRequest:
    agent: str
    tool: ToolSpec
    arguments: dict[str, Any]

    def check(self, edited: Any) -> dict[str, Any]:
        """Edited arguments, if they fit the tool."""
        if faults := self.tool.faults_in(edited):
            raise CrewError("input", faults)
        return dict(edited)


class Always:
    """Approves this call, and the agent's later calls of the same tool."""


Answer = bool | dict[str, Any] | Always  # once or deny; with these arguments; always
AskApproval = Callable[[ApprovalRequest], Awaitable[Answer]]


def nobody_to_ask(request: ApprovalRequest) -> CrewError:
    return CrewError(
        "approval",
        f"{request.agent} wants to call {request.tool.name}, which needs approval, and nobody can be asked.",
        "List the tool in its server's autoApprove, or pass --yes.",
    )


@dataclass(slots=True)
class Approver:
    ask: AskApproval | None  # None approves everything
    _always: set[tuple[str, str]] = field(default_factory=set)
    _one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def decide(self, pending: Pending, tool: ToolSpec) -> Decision:
        key = (pending.agent, tool.name)
        if self.ask is None or key in self._always:
            return None
        request = ApprovalRequest(pending.agent, tool, pending.request)
        with pending.paused(pending, "approval"):
            async with self._one_at_a_time:
                answer = key in self._always or await self.ask(request)
        if isinstance(answer, Always):
            self._always.add(key)
        elif isinstance(answer, dict):
            return GoOnWith(request.check(answer))
        return None if answer is True or isinstance(answer, Always) else Refuse("The user denied this call.")

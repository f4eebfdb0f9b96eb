"""Approval of tools that may change something, and of doing so a second time."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.events import CREW
from axcrew_tui.engine.core.hooks import Decision, GoOnWith, Pending, Refuse, UseResult
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.tool import Tool, ToolSpec


@dataclass(frozen=True, slots=True)
class Repeat:
    """Why a tool's effect may happen more than once."""

    recorded: UseResult | None = None  # how the earlier call ended, if it did, and had the same arguments
    warning: str = "The original task or a fork had started it already, so its effect may happen twice."


@dataclass(frozen=True, slots=True)
class ApprovalRequest:
    agent: str
    tool: ToolSpec
    arguments: dict[str, Any]
    repeat: Repeat | None = None
    is_function: bool = False

    @property
    def has_recorded(self) -> bool:
        return bool(self.repeat and self.repeat.recorded)

    def check(self, edited: Any) -> dict[str, Any]:
        """Edited arguments, if they fit the tool."""
        if faults := self.tool.faults_in(edited):
            raise CrewError("input", faults)
        return dict(edited)


class Always:
    """An answer that approves this call, and the agent's later calls of the same tool."""


class UseRecorded:
    """An answer that takes the result and the state writes of the original call, in place of a repeat."""


Answer = bool | dict[str, Any] | Always | UseRecorded  # a bool: once or deny. A dict: with these arguments.
AskApproval = Callable[[ApprovalRequest], Awaitable[Answer]]
FindRepeat = Callable[[Pending], Repeat | None]


def nobody_to_ask(request: ApprovalRequest, yes: str = "--yes") -> CrewError:
    wish = f"{request.agent} wants to call {request.tool.name}"
    mark = (
        "give its stage `readOnly: true`" if request.agent == CREW else "list it under the agent's readOnly"
    )
    harmless = f"If it changes nothing, {mark}."
    if request.repeat:
        message = f"{wish}, and nobody can be asked. {request.repeat.warning}"
        return CrewError("approval", message, f"Pass {yes} to run it. {harmless}")
    listing = "take it out of `approve`" if request.is_function else "list it in its server's autoApprove"
    message = f"{wish}, which needs approval, and nobody can be asked."
    if request.agent == CREW:
        return CrewError("approval", message, f"Pass {yes}, or take `approve` out of its stage.")
    return CrewError("approval", message, f"Pass {yes}, or {listing}. {harmless}")


async def seek_approval(step: Step, pending: Pending, tool: Tool, repeat: Repeat | None) -> Decision:
    """An earlier "always" holds for new calls, and never for a repeat."""
    asker, key = step.asker, (pending.agent, tool.spec.name)
    assert asker
    if asker.ask_approval is None or (key in asker.always_approved and not repeat):
        return None
    request = ApprovalRequest(pending.agent, tool.spec, pending.request, repeat, bool(tool.function))
    async with asker.turn(pending.name, "approval", step):
        answer: Answer = (key in asker.always_approved and not repeat) or await asker.ask_approval(request)
    if isinstance(answer, Always):
        asker.always_approved.add(key)
    elif isinstance(answer, dict):
        return GoOnWith(request.check(answer))
    elif isinstance(answer, UseRecorded) and repeat and repeat.recorded:
        return repeat.recorded
    return None if answer is True or isinstance(answer, Always) else Refuse("The user denied this call.")

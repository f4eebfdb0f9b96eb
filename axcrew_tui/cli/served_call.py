"""One call from the client of `serve`: its task, its progress, and its questions, which go by elicitation."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import mcp_types as types
from mcp.server.session import ServerSession
from mcp.shared.exceptions import MCPError

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core import events
from axcrew_tui.engine.core.conversation import new_id
from axcrew_tui.engine.core.questions import Question, Reply
from axcrew_tui.engine.run.approval import ApprovalRequest, nobody_to_ask

_current_call: ContextVar["ServedCall"] = ContextVar("current_call")
_KEY = "question"
_ALLOW = {
    "type": "object",
    "properties": {"allow": {"type": "boolean", "title": "Allow this call"}},
    "required": ["allow"],
}


@dataclass(frozen=True, slots=True)
class _Form:
    params: types.ElicitRequestFormParams
    filled: asyncio.Future[types.ElicitResult]

    def settle(self, outcome: object) -> None:
        """Does nothing if the question was withdrawn."""
        if self.filled.done():
            return
        if isinstance(outcome, Exception):
            self.filled.set_exception(outcome)
        elif isinstance(outcome, types.ElicitResult):
            self.filled.set_result(outcome)
        else:
            self.filled.set_result(types.ElicitResult(action="cancel"))


class ServedCall:
    """It may outlast a request: a client that takes no requests is sent the question, and calls again."""

    def __init__(self, run: Callable[[events.Listener], Coroutine[Any, Any, events.TaskFinished]]) -> None:
        self.warnings: dict[str, None] = {}
        self._heard: asyncio.Queue[events.Event | _Form | None] = asyncio.Queue()
        self._sent: _Form | None = None
        self._reports = 0
        # A task of its own is cancelled once and can tidy up. The SDK would cancel each of its waits.
        token = _current_call.set(self)
        self._task = asyncio.create_task(run(self._heard.put_nowait))
        _current_call.reset(token)
        self._task.add_done_callback(lambda _: self._heard.put_nowait(None))

    async def follow(
        self, session: ServerSession, responses: types.InputResponses | None
    ) -> events.TaskFinished | types.InputRequiredResult:
        if self._sent:
            self._sent.settle((responses or {}).get(_KEY))
        while item := await self._heard.get():
            if isinstance(item, _Form) and session.can_send_request:
                try:
                    item.settle(await session.elicit_form(item.params.message, item.params.requested_schema))
                except (MCPError, ValueError) as error:
                    item.settle(error)
            elif isinstance(item, _Form):
                self._sent, request = item, types.ElicitRequest(params=item.params)
                return types.InputRequiredResult(input_requests={_KEY: request}, request_state=new_id())
            elif type(item) is events.Warned:
                self.warnings[item.message] = None
            elif news := _describe(item):
                self._reports += 1
                await session.report_progress(self._reports, message=news)
        return self._task.result()

    async def stop(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def elicit(self, message: str, schema: dict[str, Any]) -> dict[str, Any] | None:
        """None unless the user accepts."""
        params = types.ElicitRequestFormParams(message=message, requested_schema=schema)
        form = _Form(params, asyncio.get_running_loop().create_future())
        self._heard.put_nowait(form)
        result = await form.filled
        return dict(result.content or {}) if result.action == "accept" else None


def can_elicit(session: ServerSession) -> bool:
    forms = types.ElicitationCapability(form=types.FormElicitationCapability())
    return session.check_client_capability(types.ClientCapabilities(elicitation=forms))


async def ask_client(crew: str, question: Question) -> Reply:
    """A page to visit is declined, as the client's user may be at another machine."""
    if question.is_sign_in:
        raise CrewError("auth", "It needs a sign-in.", f"Run `axcrew-tui login {crew}`.")
    if question.url:
        return None
    message = question.message if question.wants_text else f"{question.asker} asks: {question.message}"
    return await _current_call.get().elicit(message, question.schema or {"type": "object", "properties": {}})


async def approval_of_client(request: ApprovalRequest) -> bool:
    arguments = json.dumps(request.arguments, ensure_ascii=False, indent=2)
    message = f"{request.agent} wants to call {request.tool.name} with {arguments}"
    try:
        values = await _current_call.get().elicit(message, _ALLOW)
    except (MCPError, ValueError):
        raise nobody_to_ask(request) from None
    return values is not None and values.get("allow") is True


def _describe(event: events.Event) -> str:
    match event:
        case events.StepStarted(kind="model"):
            return f"{event.agent} is waiting for {event.name}"
        case events.StepStarted(kind="tool"):
            return f"{event.agent} calls {event.name}"
        case events.ToolProgressed():
            return event.message or f"{event.agent} is waiting for a tool"
        case events.Progress():
            return event.label
    return ""

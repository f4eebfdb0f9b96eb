"""The requests that wait for a server's answer, and the server's questions to the user meanwhile."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any

import anyio
import mcp_types as types

from axcrew_tui.engine.core.asker import Asker
from axcrew_tui.engine.core.events import Warned
from axcrew_tui.engine.core.questions import Question
from axcrew_tui.engine.core.step import current_step
from axcrew_tui.engine.tools.mcp.log import ServerLog

NOBODY_HINT = "Run it in the app or at a terminal, or give `Crew` an `ask` function."


class Wait:
    """One request's timeout on silence. It doesn't run out while the user is being asked."""

    def __init__(self, seconds: float) -> None:
        self.scope, self.step, self.context = anyio.CancelScope(), current_step.get(), copy_context()
        self.questions = 0
        self._seconds = seconds

    def restart(self) -> None:
        self.scope.deadline = math.inf if self.questions else anyio.current_time() + self._seconds


_current_wait: ContextVar[Wait | None] = ContextVar("current_wait", default=None)


class Waiting:
    def __init__(self, server: str, asker: Asker, log: ServerLog) -> None:
        self._who, self._asker, self._log = f"The MCP server '{server}'", asker, log
        self._waits: list[Wait] = []
        self._asking: dict[asyncio.Task[Any], list[Wait]] = {}  # each with the requests that it may be for

    @contextmanager
    def request(self, seconds: float) -> Iterator[Wait]:
        """Raises TimeoutError after that long a silence."""
        wait = Wait(seconds)
        wait.questions = len(self._asking)
        wait.restart()
        self._waits.append(wait)
        token = _current_wait.set(wait)
        try:
            with wait.scope:
                yield wait
        finally:
            _current_wait.reset(token)
            self._waits.remove(wait)
            for asking, waits in self._asking.items():
                if not any(each in self._waits for each in waits):
                    asking.cancel()
        if wait.scope.cancelled_caught:
            raise TimeoutError

    async def elicit(self, params: types.ElicitRequestParams) -> types.ElicitResult:
        own = _current_wait.get()  # over stdio and SSE, nothing tells which request a question belongs to
        waits = [own] if own and own in self._waits else self._waits.copy()
        is_page = isinstance(params, types.ElicitRequestURLParams)
        question = Question(
            self._who,
            self._log.redact(params.message),
            getattr(params, "requested_schema", {}),
            getattr(params, "url", ""),
        )
        if not waits:
            return self._decline(question, waits, "It came outside any call.")
        if is_page and not question.url.lower().startswith(("https://", "http://")):
            return self._decline(question, waits, "Its address is not a web page's.")
        if not self._asker.has_user:
            return self._decline(question, waits, f"Nobody can be asked. {NOBODY_HINT}")
        asking = asyncio.create_task(self._asker.ask(question), context=waits[-1].context.copy())
        with self._clocks_stopped(asking, waits):
            await asyncio.wait([asking])
        if asking.cancelled():
            return types.ElicitResult(action="cancel")
        if error := asking.exception():
            return self._decline(question, waits, f"The answer failed: {error}")
        if (values := asking.result()) is None:
            return types.ElicitResult(action="decline")
        return types.ElicitResult(action="accept", content=None if is_page else values)

    @contextmanager
    def _clocks_stopped(self, asking: asyncio.Task[Any], waits: list[Wait]) -> Iterator[None]:
        """Those of all requests: a server that works on one at a time keeps the others waiting too."""

        def count() -> None:
            for wait in self._waits:
                wait.questions = len(self._asking)
                wait.restart()

        self._asking[asking] = waits
        count()
        try:
            yield
        finally:
            asking.cancel()  # if the server has withdrawn it
            del self._asking[asking]
            count()

    def _decline(self, question: Question, waits: list[Wait], reason: str) -> types.ElicitResult:
        note = f'{self._who} asked "{question.message[:300]}", and that was declined. {reason}'
        self._log.note(note)
        if waits and (step := waits[-1].step):
            step.emit(Warned, note)
        return types.ElicitResult(action="decline")

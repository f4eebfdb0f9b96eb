"""Keys before the crew's work, with which they share the event loop."""

import asyncio
from collections.abc import Callable
from contextvars import Context, ContextVar
from functools import partial
from time import monotonic
from typing import Any

gives_way = ContextVar("gives_way", default=False)  # set by a task, for itself and those that it starts
_LONGEST_SECONDS = 0.03


class Precedence:
    """It keeps the tasks that give way waiting from when a key is read until the key has been drawn.

    That takes about eight turns of the loop, and each turn would first run every task that is ready."""

    def __init__(self) -> None:
        self._until = 0.0
        self._awaited: set[str] = set()
        self._waiting: list[Callable[[], object]] = []
        self._timer: asyncio.TimerHandle | None = None

    def install(self, loop: asyncio.AbstractEventLoop) -> None:
        """asyncio has no priorities, but a task takes each of its steps through `call_soon`."""
        call_soon = loop.call_soon

        def step_or_wait(step: Callable[..., object], context: Context, *arguments: Any) -> None:
            if self._waiting or monotonic() < self._until:
                self._waiting.append(partial(call_soon, step, *arguments, context=context))
                self._timer = self._timer or loop.call_later(self._until - monotonic(), self._resume)
            else:
                step(*arguments)

        def schedule(callback: Any, *arguments: Any, context: Context | None = None) -> asyncio.Handle:
            owner = getattr(callback, "__self__", None)
            if context and context.get(gives_way) and isinstance(owner, asyncio.Task):
                return call_soon(step_or_wait, callback, context, *arguments, context=context)
            return call_soon(callback, *arguments, context=context)

        loop.call_soon = schedule  # type: ignore[method-assign, assignment]

    def begin(self, what: str = "key") -> None:
        """From any thread. `what` is to be drawn: a key, or something that it has asked for."""
        if monotonic() > self._until:
            self._awaited.clear()
        self._awaited.add(what)
        self._until = monotonic() + _LONGEST_SECONDS

    def end(self, what: str = "key") -> None:
        self._awaited.discard(what)
        if not self._awaited:
            self._until = 0.0
            self._resume()

    def _resume(self) -> None:
        """Each takes its step even if another key has come, so no run of keys can stop the work."""
        if self._timer:
            self._timer.cancel()
        waiting, self._waiting, self._timer = self._waiting, [], None
        for schedule in waiting:
            schedule()

"""A caller's callback, plain or async."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Callback(Generic[Value]):
    """The task never waits for an async one, whose calls run in order. `finish` raises what it raised."""

    def __init__(self, function: Callable[[Value], object] | None) -> None:
        self._function = function
        self._latest: asyncio.Task[None] | None = None
        self._error: Exception | None = None

    def __call__(self, value: Value) -> None:
        if self._error or self._function is None:
            return
        try:
            outcome = self._function(value)
        except Exception as error:
            self._error = error
        else:
            if outcome is not None and inspect.isawaitable(outcome):
                self._latest = asyncio.create_task(self._in_turn(self._latest, outcome))

    async def finish(self) -> None:
        if self._latest:
            await self._latest
        if self._error:
            raise self._error

    async def _in_turn(self, earlier: asyncio.Task[None] | None, outcome: Awaitable[object]) -> None:
        if earlier:
            await earlier
        try:
            await outcome
        except Exception as error:
            self._error = self._error or error

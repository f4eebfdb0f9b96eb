"""Blocking work, off the event loop."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


async def in_thread(work: Callable[[], T]) -> T:
    """In a daemon thread of its own: a pool would queue siblings, and wait at exit for work that hangs."""
    outcome: Future[T] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except (StopIteration, SystemExit) as error:  # these would hang or end the event loop
                outcome.set_exception(RuntimeError(repr(error)).with_traceback(error.__traceback__))
            except BaseException as error:
                outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def call_function(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """A user's function, plain or async. A plain one may block."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments, **keywords)
    result = await in_thread(lambda: function(*arguments, **keywords))
    return await result if inspect.isawaitable(result) else result

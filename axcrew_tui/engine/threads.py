"""Blocking work, off the event loop."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


class DaemonThreads(ThreadPoolExecutor):
    """A thread for each job: a pool would queue siblings, and wait at exit for a job that hangs."""

    def submit(self, work: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        outcome: Future[T] = Future()

        def run() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(work(*arguments, **keywords))
                except (StopIteration, SystemExit) as error:  # these would hang or end the event loop
                    outcome.set_exception(RuntimeError(repr(error)).with_traceback(error.__traceback__))
                except BaseException as error:
                    outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return outcome


async def in_thread(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(DaemonThreads().submit(contextvars.copy_context().run, work))


async def call_function(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """A user's function, plain or async. A plain one may block."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments, **keywords)
    result = await in_thread(lambda: function(*arguments, **keywords))
    return await result if inspect.isawaitable(result) else result

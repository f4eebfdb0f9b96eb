"""A running tool call, and what becomes of it when its task stops."""

import asyncio
import atexit
from collections.abc import Awaitable, Coroutine, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import thread_jobs
from axcrew_tui.engine.core.events import ToolAwaited
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.tool import Tool

_SHORTEST_WAIT = 0.05  # seconds, so that a clock which stands near its deadline is not polled hard
_with_effects: set[asyncio.Task[Any]] = set()


class EndedLate(BaseException):
    """A call that came to its end while its task was stopping."""

    def __init__(self, call: asyncio.Future[Any]) -> None:
        self.call = call


async def run_to_end(
    call: Awaitable[Any], tool: Tool, step: Step, seconds: float, root: asyncio.Task[Any]
) -> Any:
    """The call's result. One that may have effects outlasts a stop, unless `root` is cancelled twice."""
    jobs: list[Future[Any]] = []
    token = thread_jobs.set(jobs)
    running, is_stopping, is_late = asyncio.ensure_future(call), False, False
    thread_jobs.reset(token)
    if tool.may_have_effects:
        _with_effects.add(running)
    # An MCP server has a timeout of its own. The step's clock stands while the user is asked.
    deadline = step.clocks.now(step.id) + seconds if tool.function else None
    try:
        while not running.done() and not is_late:
            try:
                left = None if deadline is None else max(deadline - step.clocks.now(step.id), _SHORTEST_WAIT)
                await asyncio.wait([running], timeout=left)
                is_late = not running.done() and deadline is not None and step.clocks.now(step.id) >= deadline
            except asyncio.CancelledError:
                if not running.done() and (not tool.may_have_effects or root.cancelling() > 1):
                    raise
                if not is_stopping and not running.done():
                    step.emit(ToolAwaited, tool.spec.name)
                is_stopping = True
    finally:
        _with_effects.discard(running)
        # Its loop is closing, but a thread can go on.
        if running.cancelling() and tool.may_have_effects:
            atexit.register(wait, jobs)
        if not running.done():
            step.is_abandoned = True
            running.cancel()
            running.add_done_callback(_ignore_outcome)
            with suppress(asyncio.CancelledError):  # for its `finally`, or its word to an MCP server
                await asyncio.wait([running], timeout=1)
    if is_stopping:
        raise asyncio.CancelledError if is_late or running.cancelled() else EndedLate(running)
    if is_late:  # this ends the task: the function may yet take effect, so the model must not call it again
        message = (
            f"{tool.spec.name} did not return within {seconds:g} s (limits.maxFunctionSeconds), "
            "and may still run."
        )
        raise CrewError("limit", message, "Raise that limit if it really needs longer.")
    return running.result()


async def wait_for_effects() -> None:
    """Until this loop's running calls that may have effects have ended, other than the caller's own."""
    loop = asyncio.get_running_loop()
    if thread_jobs.get() is None and (calls := [call for call in _with_effects if call.get_loop() is loop]):
        await asyncio.wait(calls)


def _ignore_outcome(call: asyncio.Future[Any]) -> None:
    if not call.cancelled():
        call.exception()


async def run_together(jobs: Sequence[Coroutine[Any, Any, None]]) -> None:
    """Runs all at once. The first failure stops the rest, and is raised when they have ended.

    Unlike a TaskGroup, it passes on a second cancellation too.
    """
    failures: list[BaseException] = []

    def note_failure(task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (failure := task.exception()):
            failures.append(failure)
            if len(failures) == 1:
                for other in tasks:
                    other.cancel()

    tasks = [asyncio.create_task(job) for job in jobs]
    for task in tasks:
        task.add_done_callback(note_failure)
    await asyncio.gather(*tasks, return_exceptions=True)
    if failures:
        raise failures[0]
    if any(task.cancelled() for task in tasks):
        raise asyncio.CancelledError

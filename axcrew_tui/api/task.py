"""One task around several calls, for control flow of the caller's own."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from contextvars import ContextVar, Token
from typing import TYPE_CHECKING, Any, Self

from axcrew_tui.engine.base.errors import CrewError, Failure, failure_of
from axcrew_tui.engine.core.events import TaskFinished
from axcrew_tui.engine.core.snapshots import snapshot
from axcrew_tui.engine.run.task import Task

if TYPE_CHECKING:
    from axcrew_tui.api.crew import Crew

_entered: ContextVar[tuple["CrewTask", ...]] = ContextVar("entered", default=())


class CrewTask:
    """The block of `crew.task`. Its `outputs` are those of the last call to end, unless you set them."""

    id = ""  # once it is entered
    outputs: Any = None  # a dict, or the one output `result`

    def __init__(self, crew: "Crew", name: str) -> None:
        self._crew, self.name = crew, name
        self._task: Task | None = None  # while it is open, and is not inside another
        self._latest: TaskFinished | None = None
        self._running: dict[Future[None], asyncio.Task[Any]] = {}  # a call may run on any loop
        self._token: Token[tuple[CrewTask, ...]]

    @staticmethod
    def open_in(crew: "Crew") -> "CrewTask | None":
        """The one that this code runs inside."""
        return next((each for each in _entered.get() if each._crew is crew and each._task), None)

    async def __aenter__(self) -> Self:
        await self._open()
        self._token = _entered.set((*_entered.get(), self))
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        _entered.reset(self._token)
        await self._close(error)

    def __enter__(self) -> Self:
        self._crew.sync(self._open())
        self._token = _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        _entered.reset(self._token)
        self._crew.sync(self._close(error))

    async def include(self, call: Callable[[Task | None], Awaitable[TaskFinished]]) -> TaskFinished:
        ended, caller = Future[None](), asyncio.current_task()
        assert caller
        ended.set_running_or_notify_cancel()  # so that a cancelled wait leaves it as it is
        self._running[ended] = caller
        try:
            end = await call(self._task)
        finally:
            del self._running[ended]
            ended.set_result(None)
        self._latest = self._latest if end.error else end
        return end

    async def _open(self) -> None:
        if self.id:
            raise CrewError("input", "This task has been entered before.", "Call crew.task again.")
        if outer := self.open_in(self._crew):
            self.id = outer.id
        else:
            self._task = await self._crew.open_task(self.name)
            self.id = self._task.root.task

    async def _close(self, error: BaseException | None) -> None:
        if not (task := self._task):
            return
        try:
            await self._end_calls(stops=error is not None)
        except asyncio.CancelledError as stop:
            error = stop
            await self._end_calls(stops=True)
            raise
        finally:
            self._task = None
            task.root.agent = self._latest.agent if self._latest else task.root.agent
            if error is None:
                task.close("done", self._final_outputs())
            else:
                task.close("failed" if isinstance(error, Exception) else "cancelled", {}, _failure(error))
        await task.settle()

    def _final_outputs(self) -> dict[str, Any]:
        if self.outputs is None:
            return self._latest.outputs if self._latest else {}
        outputs = snapshot(dict(self.outputs) if isinstance(self.outputs, Mapping) else self.outputs)
        return outputs if isinstance(outputs, dict) else {"result": outputs}

    async def _end_calls(self, *, stops: bool) -> None:
        """`asyncio.gather` leaves the other calls running when one fails."""
        stopped: set[asyncio.Task[Any]] = set()
        while running := dict(self._running):
            for caller in set(running.values()) - stopped if stops else ():
                stopped.add(caller)
                if not caller.cancelling():  # a second stop would leave a tool that may have effects
                    caller.get_loop().call_soon_threadsafe(caller.cancel)
            await asyncio.wait(map(asyncio.wrap_future, running))


def _failure(error: BaseException) -> Failure:
    """The caller's own exception counts as a function's does, and is no bug of ours."""
    if isinstance(error, CrewError) or not isinstance(error, Exception):
        return failure_of(error)
    return Failure("tool", f"{type(error).__name__}: {error}", "", "".join(traceback.format_exception(error)))

"""The one way to the user in the middle of a task: for an approval, a server's question or an agent's."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, cast
from weakref import WeakValueDictionary

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.events import Event, Purpose, TaskFinished, TaskStarted, ToolAwaited
from axcrew_tui.engine.core.questions import ANSWER, AskUser, Question
from axcrew_tui.engine.core.step import Step, current_step, function_step


class Asker:
    """It puts one question at a time, and pauses the step that waits for it."""

    def __init__(
        self, ask_user: AskUser | None = None, ask_approval: Callable[[Any], Awaitable[Any]] | None = None
    ) -> None:
        self.ask_user = ask_user  # None: nobody can be asked
        self.ask_approval = ask_approval  # None: all is approved
        self.always_approved: set[tuple[str, str]] = set()  # agents and their tools
        self.has_queue_per_task = False  # else the tasks share one
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._waiting: dict[asyncio.Task[Any], Step] = {}
        self._stopping: set[str] = set()  # tasks
        self._unattended: dict[str, Purpose] = {}  # by task: rows, and the checks of lessons

    def observe(self, event: Event) -> None:
        """A task that stops waits for a running tool, which then must not wait for the user."""
        if type(event) is ToolAwaited:
            self._stopping.add(event.task)
            for waiter, step in self._waiting.items():
                if (step.task, step.id) == (event.task, event.step):
                    waiter.cancel()
        elif type(event) is TaskStarted and event.purpose not in ("message", "again"):
            self._unattended[event.task] = event.purpose
        elif type(event) is TaskFinished:
            self._stopping.discard(event.task)
            self._unattended.pop(event.task, None)

    @property
    def has_user(self) -> bool:
        return self.ask_user is not None

    @asynccontextmanager
    async def turn(
        self, name: str, reason: str = "question", step: Step | None = None
    ) -> AsyncIterator[None]:
        """Has the user's attention, while `step`, by default the running one, is paused."""
        step = step or current_step.get()
        queue = step.task if step and self.has_queue_per_task else ""
        with self._paused(step, name, reason):
            async with self._queues.setdefault(queue, asyncio.Lock()):
                yield

    async def ask(self, question: Question) -> dict[str, Any] | None:
        """The checked values, or None if it is declined or nobody can be asked."""
        async with self.turn(question.asker):
            return await self.ask_in_turn(question)

    async def ask_in_turn(self, question: Question) -> dict[str, Any] | None:
        reply = await self.ask_user(question) if self.ask_user else None
        return None if reply is None or reply is False else question.values_of(reply)

    async def answer_to(self, question: Question, step: Step) -> str:
        """Without an answer the task ends, as a model would make one up."""
        hint = f"To answer it and go on: axcrew-tui fork {step.task[:8]} --result TEXT"
        if purpose := self._unattended.get(step.task):
            outcome, hint = f"A {purpose} has nobody to ask.", "Put what it needs into the inputs."
        elif not self.has_user:
            outcome = "Nobody can be asked."
        else:
            token = function_step.set(
                None
            )  # a prompt that is printed is for the user, not for the step's log
            try:
                if values := await self.ask(question):
                    return str(values[ANSWER])
                outcome = "It was not answered."
            except CrewError as error:
                outcome = f"The answer was refused. {error}"
            except Exception as error:  # of the caller's own function
                outcome = f"Asking failed. {type(error).__name__}: {error}"
            finally:
                function_step.reset(token)
        raise CrewError("question", f"{question.quoted} {outcome}", hint)

    @contextmanager
    def _paused(self, step: Step | None, name: str, reason: str) -> Iterator[None]:
        if step is None:
            yield
            return
        if step.task in self._stopping:
            raise asyncio.CancelledError
        waiter = cast(asyncio.Task[Any], asyncio.current_task())
        self._waiting[waiter] = step
        try:
            with step.paused(name, reason):
                yield
        finally:
            del self._waiting[waiter]

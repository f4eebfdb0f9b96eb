"""A task: what any source opens, adds steps to and closes."""

import asyncio
import time
from collections.abc import Awaitable, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, cast

from axcrew_tui.engine.base.errors import Failure, failure_of
from axcrew_tui.engine.config.schema import Limits
from axcrew_tui.engine.core.asker import Asker
from axcrew_tui.engine.core.conversation import Conversation, new_id
from axcrew_tui.engine.core.events import (
    OF_DATA,
    Event,
    EventBus,
    Listener,
    Purpose,
    TaskFinished,
    TaskStarted,
    TaskStatus,
)
from axcrew_tui.engine.core.hooks import Hook
from axcrew_tui.engine.core.step import SharedStep, Step
from axcrew_tui.engine.core.step_id import ROOT
from axcrew_tui.engine.models.limits import TaskLimits
from axcrew_tui.engine.run.approval import FindRepeat
from axcrew_tui.engine.run.gate import Gate


@dataclass(frozen=True, slots=True)
class TaskRequest:
    """What a task is asked, by whom, and where it comes from."""

    agent: str
    message: str
    inputs: dict[str, Any] = field(default_factory=dict)
    purpose: Purpose = "message"
    forked_from: str = ""
    forked_at: str = ""
    is_in_history: bool = False  # the caller's own history ends with the message
    models: dict[str, dict[str, str]] = field(default_factory=dict)
    stages: list[dict[str, Any]] = field(default_factory=list)
    shapes: dict[str, Any] = field(default_factory=dict)
    is_program: bool = False
    withheld: list[str] | None = None


class Task:
    """An open task. Each step is a child of `root`, and is run by `gate.run`."""

    def __init__(
        self,
        request: TaskRequest,
        conversation: Conversation,
        events: EventBus,
        limits: TaskLimits,
        asker: Asker,
        hooks: Sequence[Hook] = (),
        listeners: Sequence[Listener] = (),
        find_repeat: FindRepeat | None = None,
    ) -> None:
        """`listeners` hear this task alone."""
        self.conversation, self.settle, self._purpose = conversation, events.settle, request.purpose
        self.gate = Gate(limits, hooks, request.purpose, conversation.state, events.settle, find_repeat)
        own = EventBus()
        for_hooks = [self.gate.observe] if hooks else []  # each listener is called for each chunk
        for listener in (limits.observe, *for_hooks, events.emit, asker.observe, *listeners):
            own.subscribe(listener)
        self.root = Step(new_id(), ROOT, request.agent, own.emit, self.gate.clocks, asker)
        self._publish = own.emit
        origin = (request.forked_from, request.forked_at, request.is_in_history)
        asked = (conversation.id, request.message, request.inputs)
        started = (*asked, time.time(), request.purpose, request.models, *origin, request.stages)
        self.root.emit(TaskStarted, *started, request.is_program, request.shapes, request.withheld)
        self._started = self.gate.clocks.now("")

    def part(
        self, agent: str, conversation: Conversation, listeners: Sequence[Listener], limits: Limits
    ) -> "Task":
        """One of a program's calls. Its steps are this task's, and only its `listeners` hear its end."""
        part, own = copy(self), EventBus()
        for listener in listeners:
            own.subscribe(listener)

        def publish(event: Event) -> None:
            self._publish(event)
            own.emit(event)

        part.conversation, part._publish = conversation, own.emit
        part.root, part.gate = SharedStep(self.root, agent, publish), copy(self.gate)
        part.gate.root = cast(asyncio.Task[Any], asyncio.current_task())
        part.gate.limits = self.gate.limits.for_call(limits)
        return part

    def close(
        self, status: TaskStatus, outputs: dict[str, Any], error: Failure | None = None
    ) -> TaskFinished:
        seconds = self.gate.clocks.now("") - self._started
        end = TaskFinished(self.root.task, ROOT, self.root.agent, status, outputs, error, seconds)
        self._publish(end)
        return end

    async def complete(self, work: Awaitable[dict[str, Any]]) -> TaskFinished:
        """Closes the task as `work` ends. A failure is in the result, and a cancellation is passed on."""
        try:
            outputs = await work
        except Exception as error:
            end = self.close("failed", {}, failure_of(error))
        except BaseException as error:
            self.close("cancelled", {}, failure_of(error))
            raise
        else:
            end = self.close("done", outputs)
        if self._purpose not in OF_DATA:
            await self.settle()
        return end

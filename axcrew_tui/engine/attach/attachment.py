"""One run of a program with its model calls sent through us: a source of one task."""

import asyncio
import shlex
import sys
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from axcrew_tui.engine.attach import wire
from axcrew_tui.engine.attach.call import Call
from axcrew_tui.engine.attach.playback import Playback
from axcrew_tui.engine.attach.program import OnOutput, Program, check_command, name_of, path_of, secrets_of
from axcrew_tui.engine.attach.proxy import Proxy
from axcrew_tui.engine.attach.relay import Relay
from axcrew_tui.engine.attach.routes import (
    VARIABLES,
    addresses_of,
    environment_with,
    program_variables,
    routes_for,
)
from axcrew_tui.engine.attach.teaching_playbooks import ProgramPlaybooks, program_crew
from axcrew_tui.engine.attach.tracker import Tracker
from axcrew_tui.engine.attach.turn import Shared
from axcrew_tui.engine.base.errors import CrewError, Failure, failure_of
from axcrew_tui.engine.base.secrets import secrets_in
from axcrew_tui.engine.config.providers import split_model
from axcrew_tui.engine.config.schema import Limits
from axcrew_tui.engine.core.asker import Asker
from axcrew_tui.engine.core.conversation import Conversation
from axcrew_tui.engine.core.events import CREW, Event, EventBus, StepFinished, TaskFinished, Warned
from axcrew_tui.engine.core.hooks import Decision, Hook, Pending
from axcrew_tui.engine.core.messages import ModelRequest
from axcrew_tui.engine.core.state import State
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.models.endpoint import Endpoint, ModelChoice
from axcrew_tui.engine.models.limits import Budget, TaskLimits
from axcrew_tui.engine.models.local import ConfirmDownload
from axcrew_tui.engine.run.task import Task, TaskRequest

HINT_SECONDS = 30
_INTERRUPTED = 130  # the exit code after Ctrl+C
NO_CALL_HINT = (
    "The program must take its base URL from OPENAI_BASE_URL, ANTHROPIC_BASE_URL or GOOGLE_GEMINI_BASE_URL. "
    "Remove any base_url or baseURL in its code, and load .env without override. Ax and ax-crew need "
    "`apiURL: process.env.OPENAI_BASE_URL`, and some of the AI SDK's providers need it as `baseURL`."
)


@dataclass(frozen=True)
class AttachOptions:
    model: ModelChoice = field(default_factory=ModelChoice)  # for every call
    budget: Budget = field(default_factory=Budget)
    confirm_download: ConfirmDownload | None = None
    hooks: Sequence[Hook] = ()
    # Whether a hook may change the reply that starts now, which is then held back. Default: if there is one.
    holds_replies: Callable[[], bool] | None = None
    on_output: OnOutput | None = None  # None: the program keeps our standard streams


class Attachment:
    """With no command it only listens, until it is stopped."""

    def __init__(
        self,
        command: Sequence[str],
        options: AttachOptions | None = None,
        playback: Playback | None = None,
        events: EventBus | None = None,
    ) -> None:
        check_command(command)
        self.command, self.options, self.playback = list(command), options or AttachOptions(), playback
        self.events, folder = events or EventBus(), Path.cwd()
        self.variables: Mapping[str, str] = program_variables()
        self.crew = program_crew(name_of(command), folder)
        self.playbooks = ProgramPlaybooks(path_of(command, folder))
        self.key = self.playbooks.key
        self.conversation = Conversation(State({}, self.events.emit))
        self.agents = self.playbooks.agents()
        self.program = Program(command, self.options.on_output)
        self.addresses: dict[str, str] = {}  # by variable, from the task's start
        self.exit_code: int | None = None
        self.calls = 0
        self._routes = routes_for(self.options.model, self.variables)
        given = self.options
        holds_replies = given.holds_replies or (lambda: bool(given.hooks))
        self._relay = Relay(given.model, self.variables, holds_replies, given.confirm_download)
        self._stopping, self._is_closing = asyncio.Event(), False
        self._own_failure: Failure | None = None  # it stands, whatever the program makes of it
        self._warned: set[str] = set()

    def secrets(self) -> Iterator[str]:
        yield from secrets_in(self.variables)
        yield from secrets_in({"apiURL": self.options.model.api_url})
        yield from (route.key for route in self._routes.values() if route.key)
        yield from secrets_of(self.command)

    def stop(self) -> None:
        """Ends the program and its children. `run` then returns."""
        self._stopping.set()

    def is_editable(self, step: StepId) -> bool:
        """False at a pause whose reply began to stream before anything was set to stop it."""
        turn = self._tracker.turn_of(step)
        return bool(turn and not turn.call.has_begun)

    def endpoint_of(self, request: ModelRequest) -> Endpoint | None:
        """Where a recorded request goes, with the key that the program sent. None if it sent none there."""
        return self._relay.endpoint_of(request)

    async def run(self) -> TaskFinished:
        """A failure is in the result, and a cancellation is passed on."""
        relay = self._relay
        async with AsyncExitStack() as stack:
            stack.push_async_callback(relay.close)
            proxy = Proxy(self._routes, relay.connections, self._on_call, self._on_other)
            self.addresses = addresses_of(self._routes, await proxy.start())
            stack.push_async_callback(proxy.close)
            task = self._open_task()
            playbooks = None if self.playback and not self.playback.at else self.playbooks
            shared = Shared(task.gate, relay, self.agents, proxy.remember, playbooks)
            self._root, self._tracker = task.root, Tracker(shared, task.root)
            try:
                try:
                    await self._run_program()
                finally:
                    await self._tracker.close(is_clean=self.exit_code == 0 or not self.command)
            except BaseException as error:
                task.close("failed" if isinstance(error, Exception) else "cancelled", {}, failure_of(error))
                raise
            for message in playbooks.lost(self.agents) if playbooks else ():
                self._warn(message)
            failure = self._failure()
            if failure:
                end = task.close("cancelled" if failure.kind == "cancelled" else "failed", {}, failure)
            else:
                end = task.close("done", self._tracker.outputs)
        await self.events.settle()
        return end

    def _open_task(self) -> Task:
        choice, playback = self.options.model, self.playback
        request = TaskRequest(
            CREW,
            shlex.join(self.command) or "A program that was started elsewhere",
            {"command": self.command},
            forked_from=playback.recording.id if playback and playback.at else "",
            forked_at=str(playback.at) if playback else "",
            models={"override": asdict(choice)} if choice != ModelChoice() else {},
            is_program=True,
        )
        # A program has its own idea of when to stop, so only a cap that the user states holds.
        limits = TaskLimits(
            Limits.model_construct(max_cost_usd=None, max_calls=sys.maxsize), self.options.budget
        )
        unwaited = EventBus()  # no call waits for the history's commit, which comes within 50 ms
        unwaited.subscribe(self.events.emit)
        hooks: list[Hook] = [playback, *self.options.hooks] if playback else [*self.options.hooks]
        watched = [partial(self._ask, hook) for hook in hooks]
        return Task(request, self.conversation, unwaited, limits, Asker(), watched, [self._observe])

    async def _ask(self, hook: Hook, pending: Pending) -> Decision:
        return None if self._is_closing else await hook(pending)

    def _observe(self, event: Event) -> None:
        if event.step:
            self._tracker.observe(event)
            self._relay.observe(event)
            if (
                type(event) is StepFinished
                and event.error
                and event.error.kind in ("limit", "config", "setup")
            ):
                self._own_failure = self._own_failure or event.error

    async def _run_program(self) -> None:
        if self.playback:
            self.playback.start(self, self._root, self.stop, self._begin_reply)
        try:
            await self._unless_stopped(self._serve_program())
        except CrewError as error:
            self._own_failure = error.failure
        is_stopped = self._stopping.is_set() or self.exit_code == _INTERRUPTED
        if not (self.calls or self._warned or self._own_failure or is_stopped):
            self._warn(f"No model call came. {NO_CALL_HINT}")

    async def _begin_reply(self, step: StepId, text: str) -> None:
        if turn := self._tracker.turn_of(step):
            await turn.call.begin_with(text)

    async def _serve_program(self) -> None:
        if not self.playback or self.playback.at:
            await self._relay.prepare(self._root)
        hint = f"No model call has come in {HINT_SECONDS} s. {NO_CALL_HINT}"
        timer = asyncio.get_running_loop().call_later(
            HINT_SECONDS, lambda: None if self.calls else self._warn(hint)
        )
        try:
            if self.command:
                self.exit_code = await self.program.run(environment_with(self.addresses, self._keyless()))
            else:
                await self._stopping.wait()
        finally:
            timer.cancel()

    async def _unless_stopped(self, work: Coroutine[Any, Any, None]) -> None:
        jobs = asyncio.create_task(work), asyncio.create_task(self._stopping.wait())
        try:
            await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._is_closing = True
            for job in jobs:
                job.cancel()
            await asyncio.wait(jobs)
        if not jobs[0].cancelled():
            jobs[0].result()

    def _keyless(self) -> list[str]:
        choice, playback = self.options.model, self.playback
        if playback and not playback.at:
            return [name for name in VARIABLES if name in playback.providers]
        chosen = split_model(choice.model, has_url=bool(choice.api_url))[0].route if choice.model else ""
        routes = self._routes
        return [
            name
            for name in VARIABLES
            if chosen not in ("", name) or routes[name].is_elsewhere or routes[name].key
        ]

    def _failure(self) -> Failure | None:
        playback, code = self.playback, self.exit_code
        if playback and (code not in (None, _INTERRUPTED) or not self.command):
            playback.finish()
        if playback and playback.difference:
            return Failure("crew_changed", str(playback.difference))
        if self._own_failure:
            return self._own_failure
        if code in (None, _INTERRUPTED):
            return Failure("cancelled", "Stopped before the end.") if self.command else None
        if code:
            return self._tracker.failure or Failure("tool", f"The program ended with exit code {code}.")
        return None

    def _on_call(self, call: Call) -> None:
        self.calls += 1
        if self._is_closing:
            call.fail(Failure("cancelled", "The run has been stopped."))
        else:
            self._tracker.place(call)

    def _on_other(self, method: str, path: str) -> None:
        if wire.protocol_of(method, path):
            if self.playback or self.options.budget.cap is not None or self.options.model.model:
                raise CrewError("input", f"The model call to {path} cannot be read, so it was not sent on.")
            self._warn(f"A model call to {path} cannot be read, so it was passed through and not recorded.")
        elif self.playback and not self.playback.at:
            self._warn(f"{method} {path} is no model call, so it is not replayed, and goes to the provider.")
        elif method == "POST":
            if self.options.budget.cap is not None:
                self.options.budget.check()
                self._warn(f"POST {path} is no model call, so --max-cost does not count what it costs.")
            if self.options.model.model and not self.options.model.api_url:
                self._warn(f"POST {path} is no model call, so --model does not move it from the provider.")

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._root.emit(Warned, message)

"""A crew, from Python."""

import asyncio
import atexit
import logging
import threading
import warnings
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable, Mapping
from dataclasses import replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from axcrew_tui.api import training
from axcrew_tui.api.agent import CrewAgent, OnStream
from axcrew_tui.api.callbacks import Callback
from axcrew_tui.api.loops import BackgroundLoop, Runners
from axcrew_tui.api.recording import InMemory, InStore
from axcrew_tui.api.results import AnswerStream, Result
from axcrew_tui.api.task import CrewTask
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import user_path
from axcrew_tui.engine.base.suggest import suggest
from axcrew_tui.engine.base.threads import call_function
from axcrew_tui.engine.config.discovery import resolve_crew
from axcrew_tui.engine.core.conversation import Conversation
from axcrew_tui.engine.core.events import CREW, Event, EventBus, Listener, ToolAwaited, Warned
from axcrew_tui.engine.core.metrics import Metrics
from axcrew_tui.engine.core.questions import Question, Reply
from axcrew_tui.engine.core.rating import Rating, Strategy
from axcrew_tui.engine.core.state import State
from axcrew_tui.engine.core.traces import Trace, Traces
from axcrew_tui.engine.evals.report import Report
from axcrew_tui.engine.evals.rows import Data
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.learning.lesson import Outcome
from axcrew_tui.engine.models.endpoint import ModelChoice
from axcrew_tui.engine.models.limits import Budget
from axcrew_tui.engine.playbook.store import PlaybookStore
from axcrew_tui.engine.run.approval import Answer, ApprovalRequest, nobody_to_ask
from axcrew_tui.engine.run.debug_log import write_to_stderr
from axcrew_tui.engine.run.loader import load_crew
from axcrew_tui.engine.run.observers import Observers
from axcrew_tui.engine.run.runner import Runner, RunOptions
from axcrew_tui.engine.run.task import Task, TaskRequest
from axcrew_tui.engine.run.tool_calls import wait_for_effects
from axcrew_tui.engine.tools.functions import name_of
from axcrew_tui.text.on_start import compile_where_asked

if TYPE_CHECKING:
    from axcrew_tui.engine.debug.saved_tests import SavedTest

T = TypeVar("T")
_log = logging.getLogger("axcrew_tui")


class _AddedAgents(dict[str, CrewAgent]):
    def __init__(self, known: Collection[str]) -> None:
        self._known = known

    def __missing__(self, name: str) -> CrewAgent:
        if name in self._known:
            raise KeyError(f"{name} is not added yet. Call add_all_agents() first.")
        raise KeyError(f"There is no agent '{name}'. {suggest(str(name), self._known)}")


class Crew:
    """A crew from a file, a bundled crew's name or a dict. Raises CrewError with all of its faults.

    Args:
        functions: A list of functions, or a dict of them by the names that agents list. They come beside
            the built-in ones and the modules'.
        model, api_url, api_key_name: Override every agent's model, like the command's options.
        max_cost: No model call starts once this many dollars are spent, over all tasks.
        approve: Asked before a tool that needs approval. It returns True, False, other arguments or
            `Always()`. True approves every tool. Without it, such a call fails the task.
        ask: Gets a `Question`. For one from AskUser it returns the answer's text; without it, the task
            fails. For an MCP server's it returns a dict of the values, True to agree or None to decline.
        download: Lets the embedded model be downloaded.
        tracer, meter, capture_content: For OpenTelemetry.
        store: Records tasks in this SQLite file; True is the user's own history. Without it, the latest
            100 are kept in memory.
        debug: Logs each request and reply to standard error.
    """

    def __init__(
        self,
        source: str | Path | Mapping[str, Any],
        functions: Mapping[str, Any] | Iterable[Callable[..., Any]] | None = None,
        *,
        model: str = "",
        api_url: str = "",
        api_key_name: str = "",
        max_cost: float | Decimal | None = None,
        approve: Callable[[ApprovalRequest], Answer | Awaitable[Answer]] | bool | None = None,
        ask: Callable[[Question], Reply | Awaitable[Reply]] | None = None,
        download: bool = False,
        tracer: Any = None,
        meter: Any = None,
        capture_content: bool | None = None,
        store: str | Path | bool | None = None,
        debug: bool = False,
    ) -> None:
        async def confirm_download(_: object) -> bool:
            return download

        async def ask_approval(request: ApprovalRequest) -> Answer:
            if not callable(approve):
                raise nobody_to_ask(request, "approve=True (--yes to a command)")
            answer: Answer = await call_function(approve, request)
            return answer

        if functions is not None and not isinstance(functions, Mapping):
            functions = {name_of(function): function for function in functions}
        self.functions = functions  # those that the program gave
        self.definition = load_crew(
            source if isinstance(source, Mapping) else resolve_crew(str(source)), functions
        )
        self.agents: dict[str, CrewAgent] = _AddedAgents(self.definition.agents)
        self.metrics, self._traces, self._events = Metrics(), Traces(), EventBus()
        self._options = RunOptions(
            ModelChoice(model, api_url, api_key_name).checked(),
            Budget(None if max_cost is None else Decimal(str(max_cost))),
            confirm_download,
            None if approve is True else ask_approval,
            ask_user=partial(call_function, ask) if ask else None,
        )
        self._runners = Runners(lambda: Runner(self.definition, self._options, self._events))
        self._is_sending, self._can_be_forked = False, store is True and bool(self.definition.path)
        self._background: BackgroundLoop | None = None
        self._starting_background = threading.Lock()

        self._unopened = unopened = Runner(self.definition, self._options, self._events)
        self._conversation = unopened.new_conversation()
        history = None if not store else Store(None if store is True else user_path(store).absolute())
        self.store, self.model_choice = history, self._options.model
        self._observers = Observers(unopened, history, write_to_stderr, debug, tracer, meter, capture_content)
        recorder = self._observers.recorder
        self._record = InStore(history, recorder) if history and recorder else InMemory(self.definition)
        for warning in unopened.warnings(keys=False):
            warnings.warn(f"{self.definition.name}: {warning}", stacklevel=2)
        for listener in (self.metrics.observe, self._traces.observe, _log_warning):
            self._events.subscribe(listener)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def aclose(self) -> None:
        """Close the connections and end the MCP servers."""
        await wait_for_effects()
        await self._runners.close_current()
        await asyncio.to_thread(self.close)

    def close(self) -> None:
        background, self._background = self._background, None
        if background:
            atexit.unregister(self.close)
            background.wait_for(self._runners.close_current())
            background.stop()
        self._observers.stop_telemetry()
        self._record.close()

    def sync(self, work: Coroutine[Any, Any, T]) -> T:
        """Wait for any of the async methods from synchronous code: `crew.sync(crew.add_all_agents())`."""
        with self._starting_background:
            if self._background is None:
                self._background = BackgroundLoop()
                atexit.register(self.close)
        return self._background.wait_for(work)

    @property
    def state(self) -> State:
        return self._conversation.state

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Hear every event, as `run --events` prints them. Returns the function that unsubscribes."""
        return self._events.subscribe(listener)

    async def add_all_agents(self) -> dict[str, CrewAgent]:
        return await self.add_agents_to_crew(self.definition.agents)

    async def add_agents_to_crew(self, names: Iterable[str]) -> dict[str, CrewAgent]:
        """These agents in any order, with all whom they call or hand off to."""
        for name in self.definition.called_by([names] if isinstance(names, str) else names, handoffs=True):
            await self._add(name)
        return self.agents

    async def add_agent(self, name: str) -> CrewAgent:
        """One agent, whose sub-agents must have been added."""
        if missing := [other for other in self.definition.agent(name).agents if other not in self.agents]:
            hint = "Add them first, or use add_agents_to_crew."
            raise CrewError("input", f"{name} calls agents that are not added: {', '.join(missing)}.", hint)
        return await self._add(name)

    async def _add(self, name: str) -> CrewAgent:
        if name not in self.agents:
            agent = CrewAgent(self, name)
            if self.definition.agents[name].ace.persistence.on_load:
                await self.playbook_store(name).fetch()
            await compile_where_asked(await self.runner(), [name])
            self.agents.setdefault(name, agent)  # only now, so that a failed start is tried again
        return self.agents[name]

    async def send(
        self, message: str = "", inputs: Mapping[str, Any] | None = None, *, on_stream: OnStream | None = None
    ) -> Result:
        """A message to the crew as a whole, as in the app: it remembers the conversation."""
        if self._is_sending:
            hint = "Wait for the answer, or use an agent's forward, which can run many tasks at once."
            raise CrewError("input", "A conversation takes one message at a time.", hint)
        self._is_sending = True
        try:
            return await self.run_task(self._conversation, message, inputs or {}, on_stream)
        finally:
            self._is_sending = False

    def new_conversation(self) -> None:
        """Make `send` forget the history and the active agent. The state stays."""
        self._conversation = self.fresh_conversation("")

    async def runner(self) -> Runner:
        return await self._runners.current()

    def playbook_store(self, agent: str) -> PlaybookStore:
        return self._unopened.agents[agent].playbook_store

    def fresh_conversation(self, agent: str) -> Conversation:
        return Conversation(self.state, agent, functions=self._conversation.functions)

    async def run_task(
        self,
        conversation: Conversation,
        message: str | None,
        inputs: Mapping[str, Any],
        on_stream: OnStream | None,
        listener: Listener | None = None,
        max_turns: int | None = None,
    ) -> Result:
        runner, limits, callback = await self.runner(), self.definition.config.limits, Callback(on_stream)
        if max_turns is not None:
            limits = limits.model_copy(update={"max_turns": max_turns})
        listeners = [each for each in (AnswerStream(callback) if on_stream else None, listener) if each]
        run = partial(runner.run, conversation, message, inputs, limits=limits)
        if block := CrewTask.open_in(self):
            end = await block.include(lambda task: run(listeners=listeners, within=task))
        else:
            end = await run(listeners=[*listeners, *self._record.listeners_for(conversation)])
        await callback.finish()
        if end.error and end.error.kind == "question":
            ways = [] if self._options.ask_user else ["Give `Crew` an `ask` function."]
            ways += [end.error.hint] if self._can_be_forked and not block else []
            end = replace(end, error=replace(end.error, hint=" ".join(ways)))
        return Result(end)

    def task(self, name: str = "task") -> CrewTask:
        """With `async with` or `with`: all the calls inside are one task, with one trace and one cost cap."""
        return CrewTask(self, name)

    async def open_task(self, name: str) -> Task:
        runner, conversation = await self.runner(), self.fresh_conversation("")
        request = TaskRequest(CREW, name, is_program=True)
        return runner.open_task(request, conversation, self._record.listeners_for(conversation))

    def export_task(self, task_id: str, path: str | Path) -> None:
        """Write a task, or "last", to a file for `assert_replays`, `show` and the app, or to a web page."""
        from axcrew_tui.text.page import export_task

        export_task(self._record.recording(task_id), path, self._unopened.secrets())

    def save_test(self, task_id: str = "last", name: str | Path = "") -> "SavedTest":
        """Save a task in the project's `tests` folder, or as `name`. The result says how to run it."""
        from axcrew_tui.engine.debug.saved_tests import save_test

        recording, secrets = self._record.recording(task_id), self._unopened.secrets()
        return save_test(recording, name, secrets, needs_program=bool(self.functions))

    def get_crew_metrics(self) -> dict[str, Any]:
        return self.metrics.report()

    def get_aggregated_costs(self) -> dict[str, Any]:
        """Exact amounts as text, or None where unknown."""
        return self.metrics.aggregated_costs()

    def reset_costs(self) -> None:
        self.metrics.reset()

    def get_task_agent_involvement(self, task_id: str) -> dict[str, Any] | None:
        if (trace := self._traces.by_task.get(task_id)) is None:
            return None
        started = trace.started
        return {
            "taskId": task_id,
            "rootAgent": started.agent,
            "involvedAgents": list(dict.fromkeys(call.agent for call in trace.calls)),
            "taskInput": trace.calls[0].inputs if trace.calls else started.inputs,
            "results": {call.agent: call.outputs for call in trace.calls if call.outputs},
            "startTime": started.at * 1000,
            "endTime": (started.at + trace.finished.seconds) * 1000 if trace.finished else None,
        }

    def cleanup_old_executions(self, max_age_ms: float = 3_600_000) -> None:
        self._traces.forget_older_than(max_age_ms / 1000)

    async def apply_task_feedback(
        self,
        task_id: str,
        feedback: str = "",
        *,
        strategy: Strategy = "weighted",
        good: bool | None = None,
        step: str = "",
        answer: Any = None,
    ) -> Outcome:
        """Teach the agents of that task. `good` is the thumb, and `step` names a sub-agent's answer.

        `answer` is the right one: a dict of some or all outputs, or the value of the only output.
        """
        trace = self._traces.by_task.get(task_id)
        if trace is None and self.store:  # such as a row's
            (trace,) = self.store.traces([task_id])
        if trace is None:
            hint = "Pass the task_id of a result."
            raise CrewError("input", f"This crew remembers no task '{task_id}'.", hint)
        return await self.learn_from(trace, Rating(task_id, good, feedback, step, strategy, answer))

    async def evaluate(self, data: Data, **options: Any) -> Report:
        """Score the entry or the stages on rows. The options are those of `training.evaluate`."""
        return await training.evaluate(self, "", data, **options)

    async def learn_from(self, trace: Trace, rating: Rating) -> Outcome:
        from axcrew_tui.engine.learning.feedback import learn

        outcome = await learn(
            await self.runner(), trace, rating, self._record.recorder, past=self._record.past
        )
        if outcome.error:
            raise CrewError.of(outcome.error)
        return outcome

    def open_app(self) -> None:
        """Open the terminal app on this crew, with its functions and a copy of its state."""
        from axcrew_tui.ui.app.application import CrewApp

        config = self.definition.config.model_copy(update={"state": self.state.get_all()})
        CrewApp([replace(self.definition, config=config)], self._options, trusted=True).run()


def _log_warning(event: Event) -> None:
    if type(event) is Warned:
        _log.warning("%s", event.message)
    elif type(event) is ToolAwaited:
        _log.warning("Waiting for %s to finish, as it may have effects.", event.name)

"""One crew as the app holds it: its runner, its conversation and what the panes know of both."""

import asyncio
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from axcrew_tui.engine import events
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.loader import load_crew
from axcrew_tui.engine.conversation import Conversation
from axcrew_tui.engine.debug_log import debug_logger, write_to_log_file
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.metrics import Metrics
from axcrew_tui.engine.runner import Runner, RunOptions
from axcrew_tui.engine.threads import in_thread
from axcrew_tui.engine.usage import Cost


@dataclass(frozen=True, slots=True)
class Write:
    """The latest change of a state key. `agent` is empty where the user made it."""

    agent: str
    step: str
    task: str


class Session:
    """Opening one only reads its file. Nothing of the crew's runs until `start`."""

    runner: Runner
    conversation: Conversation

    def __init__(self, path: Path, options: Callable[[], RunOptions], debug: bool = False) -> None:
        self.path, self._options, self._debug = path, options, debug
        self.is_read = self.is_started = False
        self.crew: CrewDefinition | None = None
        self.error = ""
        self.events, self.metrics = events.EventBus(), Metrics()
        self.selected_agent = ""  # whose playbook is shown
        self.working: Counter[str] = Counter()
        self.writes: dict[str, Write] = {}
        self.recent_calls: deque[tuple[str, int]] = deque(maxlen=200)  # agent, tokens
        self.task_id = ""
        self.task_cost = Cost()
        self.last_request: tuple[str, dict[str, Any]] | None = None
        self.job: asyncio.Task[None] | None = None
        self.events.subscribe(self.metrics.observe)
        self.events.subscribe(self._observe)

    @property
    def name(self) -> str:
        return self.crew.name if self.crew else self.path.stem

    @property
    def agents(self) -> list[str]:
        return list(self.crew.agents) if self.crew else []

    @property
    def recipients(self) -> list[str]:
        return [agent.name for agent in self.runner.recipients(self.conversation)] if self.crew else []

    @property
    def is_busy(self) -> bool:
        return self.job is not None and not self.job.done()

    def read(self) -> None:
        """A broken crew is read again each time, so that it works as soon as it is mended."""
        if self.crew:
            return
        self.is_read = True
        try:
            crew = load_crew(self.path, import_modules=False)
            self.runner = Runner(crew, self._options(), self.events)
        except CrewError as error:
            self.error = str(error)
        else:
            self.crew, self.error = crew, ""
            self.new_conversation()

    async def start(self) -> None:
        """Import the crew's modules, once the user trusts it."""
        assert self.crew
        if self.crew.config.modules and not self.is_started:
            await self.rebuild(await in_thread(lambda: load_crew(self.path)))
        if not self.is_started:
            for warning in self.runner.warnings(keys=False):
                self.events.emit(events.Warned("", "", "", f"{self.path.name}: {warning}"))
        self.is_started = True

    async def rebuild(self, crew: CrewDefinition | None = None) -> None:
        """A new runner for the same conversation, with the options and keys as they are now."""
        if crew := crew or self.crew:
            old, self.runner = self.runner, Runner(crew, self._options(), self.events)
            self.crew = crew
            if self.conversation.active_agent not in crew.agents:
                self.address("")
            await old.close()

    def new_conversation(self) -> None:
        previous = getattr(self, "conversation", None)
        self.conversation = self.runner.new_conversation()
        self.address(self._addressed if previous else "")
        self.writes.clear()
        self.last_request = None

    def address(self, agent: str) -> None:
        """Talk to one agent directly, or with "" to the crew as a whole."""
        self.conversation.active_agent = self._addressed = agent
        self.selected_agent = self.recipients[-1]

    async def run(self, message: str, inputs: dict[str, Any]) -> None:
        unsubscribe = self.events.subscribe(
            debug_logger(self.runner.crew, write_to_log_file, everything=self._debug)
        )
        try:
            await self.runner.run(self.conversation, message, inputs)
        finally:
            unsubscribe()

    async def stop(self) -> None:
        if self.job:
            self.job.cancel()
            await asyncio.wait([self.job])

    async def close(self) -> None:
        await self.stop()
        if self.crew:
            await self.runner.close()

    def _observe(self, event: events.Event) -> None:
        match event:
            case events.OutputDelta():
                pass
            case events.TaskStarted():
                self.task_id, self.task_cost = event.task, Cost()
            case events.StepStarted(kind="agent"):
                self.working[event.agent] += 1
            case events.StepFinished(kind="agent"):
                self.working[event.agent] -= 1
            case events.ModelCharged():
                self.task_cost += event.cost
                if event.usage:
                    self.recent_calls.append((event.agent, event.usage.total))
            case events.StateChanged():
                self.writes[event.key] = Write(event.agent, event.step, event.task or self.task_id)

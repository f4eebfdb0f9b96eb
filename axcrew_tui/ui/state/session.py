"""What the panes show of one crew or recording, and the work that is under way for it."""

import asyncio
from collections.abc import Sequence
from contextvars import copy_context
from pathlib import Path
from typing import Any

from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.stages import Stage
from axcrew_tui.engine.core.events import Event, EventBus, HandedOff, Listener, StepFinished, ToolAwaited
from axcrew_tui.engine.core.metrics import Metrics
from axcrew_tui.engine.core.rating import Rating
from axcrew_tui.engine.core.state import State
from axcrew_tui.engine.core.tool import Tool
from axcrew_tui.engine.core.traces import Trace, Traces
from axcrew_tui.engine.debug.breakpoints import Target
from axcrew_tui.engine.debug.debugger import Debugger
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.models.limits import Budget
from axcrew_tui.engine.playbook.store import PlaybookStore
from axcrew_tui.engine.tools.mcp.connection import McpConnection
from axcrew_tui.engine.tools.mcp.prompts import command_name
from axcrew_tui.text.display import one_line
from axcrew_tui.ui.state.activity import Activity
from axcrew_tui.ui.state.command_table import CREW_COMMANDS, Command
from axcrew_tui.ui.state.open_question import OpenQuestion
from axcrew_tui.ui.state.snapshot import Snapshot
from axcrew_tui.ui.state.timeline import Timeline

_TIDYING_SECONDS = 2  # for a function that ignores its cancellation


def _groups_of(stage: Stage) -> list[str]:
    """The forms of the groups that its steps can be."""
    forms = {"forEach item": stage.for_each, "repeat round": stage.repeat, "parallel": stage.parallel}
    return [form for names, is_used in forms.items() if is_used for form in names.split()]


class Session:
    """A conversation as the app shows it, folded from events. A subclass is its source, and has the words."""

    invitation = ""  # in the empty message box
    refusal = ""  # why nothing can run, where there is no `crew`
    badge = ""  # beside its name
    commands: Sequence[Command] = CREW_COMMANDS

    def __init__(self, path: Path, store: Store) -> None:
        self.path, self.store = path, store
        self.crew: CrewDefinition | None = None  # set once it can run
        self.error = ""
        self.key = ""  # under which its breakpoints are kept, where it can have any
        self.is_read, self.is_resuming, self._is_abandoned = True, False, False
        self.events, self.debugger, self.budget = EventBus(), Debugger(), Budget()
        self.metrics, self.activity, self.traces, self.timeline = Metrics(), Activity(), Traces(), Timeline()
        self.past: Sequence[Event] = ()  # what had happened when it was opened
        self.ratings: Sequence[Rating] = ()  # of that
        self.ending: Snapshot | None = None  # set where nothing more can happen
        self.visited: Snapshot | None = None  # that of the step which is selected in the trace
        self.selected_agent = ""  # whose playbook is shown
        self.new_bullets: set[str] = set()  # learnt since the app opened
        self.job: asyncio.Task[None] | None = None
        self.question: OpenQuestion | None = None
        self.lessons: set[asyncio.Task[Any]] = set()  # those under way
        self.awaited: dict[tuple[str, str], str] = {}  # by task and step, the tools that a stop waits for
        self.trials: dict[asyncio.Task[None], str] = {}  # tools that may have effects, tried outside a task

    @property
    def name(self) -> str:
        return self.crew.name if self.crew else self.path.stem

    @property
    def label(self) -> str:
        """Its name at the start of a sentence."""
        return self.name

    @property
    def addressee(self) -> str:
        """The title of the message box."""
        return ""

    @property
    def caption(self) -> str:
        """For the right of the header."""
        return ""

    @property
    def status(self) -> str:
        """For the foot of the message box, in place of what it says of a crew's task."""
        return ""

    @property
    def taken(self) -> Sequence[Event]:
        """What shows who calls whom, where no crew file does."""
        return self.past

    @property
    def agents(self) -> list[str]:
        return list(self.crew.agents) if self.crew else []

    @property
    def active_agent(self) -> str:
        return ""

    @property
    def recipients(self) -> list[str]:
        return []

    @property
    def state(self) -> State | None:
        return None

    @property
    def playbook_store(self) -> PlaybookStore | None:
        return None

    @property
    def ratings_crew(self) -> CrewDefinition | None:
        """The one under which the history keeps its ratings."""
        return self.crew

    @property
    def moment(self) -> Snapshot | None:
        """What the panes show in place of the present."""
        return self.visited or self.ending

    @property
    def is_busy(self) -> bool:
        return self.job is not None and not self.job.done()

    def read(self) -> None:
        """Loads what was left until it is looked at."""

    def functions_of(self, agent: str) -> list[str]:
        return list(dict.fromkeys(self.crew.agents[agent].functions)) if self.crew else []

    def servers_of(self, agent: str) -> dict[str, McpConnection]:
        return {}

    def server_tools(self, agent: str) -> dict[str, list[Tool]]:
        return {}

    def servers(self) -> list[tuple[str, McpConnection]]:
        return list(dict.fromkeys(pair for agent in self.agents for pair in self.servers_of(agent).items()))

    @property
    def staged_functions(self) -> list[str]:
        stages = self.crew.all_stages.values() if self.crew else ()
        return list(dict.fromkeys(stage.function for stage in stages if stage.function))

    def breakpoint_names(self) -> dict[str, Target]:
        """What `/break` knows, and what each is. A server's tools are known once it has started."""
        agents = list(self.crew.agents) if self.crew else []
        tools = [name for agent in agents for name in self.functions_of(agent)]
        for agent in agents:
            tools += (tool.spec.name for each in self.server_tools(agent).values() for tool in each)
        stages = self.crew.all_stages.values() if self.crew else ()
        groups = [form for stage in stages for form in _groups_of(stage)]
        kinds: dict[Target, list[str]] = {
            "agent": agents,
            "tool": tools + self.staged_functions,
            "group": groups,
        }
        names: dict[str, Target] = {}
        for kind, listed in kinds.items():
            names |= {name: kind for name in listed if name not in names}
        return names

    def prompt_commands(self) -> dict[str, str]:
        """Each with its summary. A server that has not listed its prompts yet has one that lists them."""
        found = {}
        for name, server in self.servers():
            for prompt in server.prompts:
                arguments = " ".join(each.upper() for each in prompt.arguments)
                summary = " · ".join(filter(None, (arguments, prompt.description)))
                found[command_name(name, prompt.name)] = one_line(summary)
            if not server.prompts and server.status != "ready":
                found[command_name(name)] = "List this MCP server's prompts"
        return found

    def runs_in(self, sessions: Sequence["Session"]) -> "Session":
        """The one whose crew takes this one's forks and breakpoints."""
        return self

    def recording_of(self, task: str) -> Recording:
        return self.store.recording(task)

    def task_before(self, task: str) -> str:
        known = list(self.timeline.tasks)
        return ["", *known][known.index(task)]

    async def trace_of(self, task: str) -> Trace:
        return self.traces.by_task.get(task) or await in_thread(lambda: self.store.trace(task))

    def observe(self, event: Event, state: dict[str, Any] | None) -> None:
        """`state` is the conversation's, where the event starts one of its tasks."""
        self.metrics.observe(event)
        self.activity.observe(event)
        self.traces.observe(event)
        self.timeline.observe(event, state)
        if type(event) is HandedOff:
            self.selected_agent = event.target
        elif type(event) is ToolAwaited:
            self.awaited[event.task, event.step] = event.name
        elif type(event) is StepFinished:
            self.awaited.pop((event.task, event.step), None)

    def watch(self, listener: Listener) -> None:
        """For widgets: Textual finds its app in the context, which a server's own task doesn't share."""
        context = copy_context()
        self.events.subscribe(lambda event: context.copy().run(listener, event))

    @property
    def unfinished_tools(self) -> list[str]:
        return [*self.awaited.values(), *self.trials.values()]

    def cancel(self) -> None:
        """The first time, the job still waits for a tool that may have effects. The second time it leaves."""
        if self.job:
            self.job.cancel()

    async def stop(self) -> None:
        """However often it is called, it never leaves a tool."""
        if self.job:
            if not self.job.cancelling():
                self.cancel()
            await asyncio.wait([self.job], timeout=_TIDYING_SECONDS if self._is_abandoned else None)

    async def wind_down(self) -> None:
        await self.stop()
        if self.trials and not self._is_abandoned:
            await asyncio.wait(self.trials)

    def abandon(self) -> None:
        """For quitting at once."""
        self._is_abandoned = True
        self.cancel()
        for trial in self.trials:
            trial.cancel()

    async def close(self) -> None:
        await self.wind_down()
        for lesson in self.lessons:
            lesson.cancel()
        await asyncio.gather(*self.lessons, return_exceptions=True)

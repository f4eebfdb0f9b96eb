"""A session whose source is a crew: its file, its runner and its conversation."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from contextvars import copy_context
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import DaemonThreads, in_thread
from axcrew_tui.engine.config.definition import CrewDefinition, is_bundled, module_path
from axcrew_tui.engine.config.places import crew_key
from axcrew_tui.engine.config.providers import LOCAL
from axcrew_tui.engine.core.conversation import Conversation
from axcrew_tui.engine.core.events import Event, Listener, TaskStarted, Warned
from axcrew_tui.engine.core.hooks import Pending
from axcrew_tui.engine.core.metrics import Metrics
from axcrew_tui.engine.core.state import State
from axcrew_tui.engine.core.step_id import ROOT
from axcrew_tui.engine.core.tool import Tool
from axcrew_tui.engine.debug.breakpoints import load_breakpoints
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.models.endpoint import Endpoint
from axcrew_tui.engine.playbook.store import PlaybookStore
from axcrew_tui.engine.run.approval import FindRepeat, Repeat
from axcrew_tui.engine.run.debug_log import write_to_log_file
from axcrew_tui.engine.run.loader import load_crew, with_modules
from axcrew_tui.engine.run.runner import Runner, RunOptions
from axcrew_tui.engine.run.trust import Permissions, unapproved_reach
from axcrew_tui.engine.tools.functions import function_tool
from axcrew_tui.engine.tools.mcp.connection import McpConnection
from axcrew_tui.text.on_start import compile_where_asked
from axcrew_tui.ui.state.activity import Activity
from axcrew_tui.ui.state.restored import RestoredConversation
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.state.timeline import Timeline

if TYPE_CHECKING:
    from axcrew_tui.engine.debug.fork import Fork


class LiveSession(Session):
    """A crew that is open. Reading one only reads its file: nothing of the crew's runs until `start`."""

    invitation = "Ask the crew, or type / for commands"
    refusal = "This crew has errors."
    runner: Runner  # these two once there is a `crew`
    conversation: Conversation

    def __init__(
        self,
        source: Path | CrewDefinition,
        options: Callable[["LiveSession"], RunOptions],
        store: Store,
        *,
        trusted: bool,
        debug: bool,
    ) -> None:
        super().__init__(source if isinstance(source, Path) else source.path or Path(source.name), store)
        self._source, self._options, self._trusted, self._debug = source, options, trusted, debug
        self.is_read = self.is_started = False
        self.recorder: Recorder | None = None
        self._stamps: dict[Path, int] = {}
        self._last_started: CrewDefinition | None = None  # what a broken module falls back to
        self._import: Future[CrewDefinition] | None = None  # of the modules
        self._tries: list[str] = []  # the earlier tasks of a message that is being retried
        self._addressed = ""  # the user's own choice, which a new conversation keeps
        self._consumers = ExitStack()  # those that belong to the present runner
        self.events.subscribe(self._observe)

    @property
    def label(self) -> str:
        return f"The bundled crew {self.name}" if is_bundled(self.path) else str(self.path)

    @property
    def addressee(self) -> str:
        if not self.crew:
            return "This crew has errors"
        stages = () if self.active_agent else self.crew.config.stages
        is_one_line = all(stage.agent and not (stage.when or stage.for_each) for stage in stages)
        return "To " + (" → ".join(self.recipients) if is_one_line else self.name)

    @property
    def caption(self) -> str:
        if self.needs_model:
            return "no model yet · F2"
        labels = {
            f"local/{end.model.rpartition('/')[2]}" if end.provider is LOCAL else end.label
            for end in self.endpoints()
        }
        return f"{len(labels)} models" if len(labels) > 1 else "".join(labels)

    @property
    def active_agent(self) -> str:
        return self.conversation.active_agent

    @property
    def state(self) -> State | None:
        return self.conversation.state if self.crew else None

    @property
    def playbook_store(self) -> PlaybookStore | None:
        return self.runner.agents[self.selected_agent].playbook_store if self.crew else None

    @property
    def needs_model(self) -> bool:
        """Whether an agent would use the default model, and there is none or it lacks its key."""
        override = self._options(self).model
        if not self.crew or override.model or override.api_url:
            return False
        unnamed = [agent for agent in self.runner.agents.values() if not agent.config.names_model]
        try:
            return bool(unnamed) and (self.runner.default_model is None or unnamed[0].endpoint.lacks_key)
        except CrewError:
            return False  # the task will say what is wrong

    @property
    def recipients(self) -> list[str]:
        return [agent.name for agent in self.runner.recipients(self.conversation)] if self.crew else []

    @property
    def was_saved(self) -> bool:
        """Whether the crew's file or a module has changed since it was read."""
        return self.crew is not None and self._stamps != self._file_stamps()

    def endpoints(self) -> list[Endpoint]:
        found = {}
        for agent in self.runner.agents.values() if self.crew else ():
            with suppress(CrewError):
                found[agent.endpoint.label] = agent.endpoint
        return list(found.values())

    def untrusted(self) -> Permissions | None:
        """What the crew would run or use that the user has yet to allow."""
        return None if self._trusted else unapproved_reach(self.runner)

    def servers_of(self, agent: str) -> dict[str, McpConnection]:
        return self.runner.servers.connections_of(agent)

    def server_tools(self, agent: str) -> dict[str, list[Tool]]:
        if not self.is_started:
            return {}
        own = self.runner.toolbox(self.conversation).own_tools(self.runner.agents[agent])
        return self.runner.servers.known_tools(agent, own)

    def read(self) -> None:
        """A broken crew is read again each time, so that it works as soon as it is mended."""
        if self.crew:
            return
        self.is_read, source = True, self._source
        try:
            crew = load_crew(source, import_modules=False) if isinstance(source, Path) else source
            self.debugger.breakpoints = load_breakpoints(crew_key(crew))
            self.runner = Runner(crew, self._options(self), self.events)
        except CrewError as error:
            self.error = str(error)
        else:
            self.crew, self.error, self.budget = crew, "", self.runner.options.budget
            self.key, self._stamps = crew_key(crew), self._file_stamps(crew)
            self.new_conversation()

    async def reload(self) -> bool:
        """Read the crew again if its file or a module was saved. A broken save raises, once."""
        is_in_use = self.lessons or (self.is_busy and asyncio.current_task() is not self.job)
        if is_in_use or not self.was_saved:
            return False
        self._stamps = self._file_stamps()
        await self._switch_to(load_crew(self.path, import_modules=False))
        return True

    async def run(self, message: str, inputs: dict[str, Any], *, is_retry: bool = False) -> None:
        """A retry asks before it repeats an effect of any earlier try of the message."""
        self._tries = [*self._tries, self.activity.task_id] if is_retry else []
        repeats = await in_thread(self._earlier_calls) if is_retry else []

        def find_repeat(pending: Pending) -> Repeat | None:
            return next(filter(None, (find(pending) for find in repeats)), None)

        await compile_where_asked(self.runner)
        await self.runner.run(self.conversation, message, inputs, find_repeat=find_repeat)

    async def run_fork(self, fork: "Fork") -> None:
        """The conversation goes on in the fork's, unless the fork is refused."""
        from axcrew_tui.engine.debug.fork import was_refused

        old = self.conversation
        self.go_on_in(fork.conversation)
        try:
            is_refused = was_refused(await fork.run(self.store))
        except CrewError:
            self.go_on_in(old)
            raise
        if is_refused:
            self.go_on_in(old)

    def _earlier_calls(self) -> list[FindRepeat]:
        from axcrew_tui.engine.debug.repeats import Repeats

        found: list[FindRepeat] = []
        for task in reversed(self._tries):
            with suppress(CrewError):  # it was forgotten
                found.append(Repeats(self.runner, self.store, self.store.recording(task)))
        return found

    def import_early(self) -> None:
        """Once the user trusts the crew: begin to import its modules. `start` takes the outcome."""
        if (crew := self.crew) and isinstance(self._source, Path) and not (self.is_started or self._import):
            self._import = DaemonThreads().submit(copy_context().run, _with_functions, crew)

    async def read_ahead(self, listener: Listener) -> None:
        """Once the user trusts the crew: has the embedded model read the prompts that come next."""
        crew = await asyncio.shield(asyncio.wrap_future(self._import)) if self._import else self.crew
        assert crew
        await self.runner.read_ahead(self.conversation, crew.functions, listener)

    async def start(self) -> CrewError | None:
        """Once the user trusts the crew: import its modules, and begin to record.

        Returns what was wrong with a save, if the last good crew was started in its place."""
        assert self.crew
        if self.is_started:
            return None
        self.import_early()
        importing, self._import, broken = self._import, None, None
        try:
            if importing:
                await self.rebuild(await asyncio.wrap_future(importing))
            self.runner.verify(str(self.path), models=False)
        except CrewError as error:
            if self._last_started is None:
                raise
            broken = error
            await self._switch_to(self._last_started)
        self.is_started, self._last_started = True, self.crew
        self._attach_consumers()
        for warning in self.runner.warnings(keys=False):
            self.events.emit(Warned("", ROOT, "", f"{self.path.name}: {warning}"))
        return broken

    async def rebuild(self, crew: CrewDefinition | None = None) -> None:
        """A new runner for the same conversation, with the options and keys as they are now."""
        if crew := crew or self.crew:
            old, self.runner = self.runner, Runner(crew, self._options(self), self.events)
            self.crew = crew
            self._attach_consumers()
            await old.close()

    def new_conversation(self) -> None:
        self.go_on_in(self.runner.new_conversation(self._addressed))
        self.metrics, self.activity, self.timeline = Metrics(), Activity(), Timeline()

    def go_on_in(self, conversation: Conversation) -> None:
        """The tasks so far stay in the trace, so that a fork can be compared with its original."""
        self.conversation, self.question = conversation, None
        self.selected_agent = self.recipients[-1]
        if self.recorder:
            self.recorder.watch(conversation)

    def resume(self, past: RestoredConversation) -> None:
        self.go_on_in(past.conversation)
        self.metrics, self.activity, self.timeline = past.metrics, past.activity, past.timeline

    def address(self, agent: str) -> None:
        """Talk to one agent directly, or with "" to the crew as a whole."""
        self.conversation.active_agent = self._addressed = agent
        self.selected_agent = self.recipients[-1]

    async def close(self) -> None:
        await super().close()
        self._consumers.close()
        if self.crew:
            await self.runner.close()

    async def _switch_to(self, crew: CrewDefinition) -> None:
        self.is_started, self._import = False, None
        if self.conversation.active_agent not in crew.agents:
            self.conversation.active_agent = self._addressed = ""
        self.conversation.functions.clear()
        self.selected_agent = self.selected_agent if self.selected_agent in crew.agents else crew.entry
        self._stamps = self._file_stamps(crew)
        await self.rebuild(crew)

    def _file_stamps(self, crew: CrewDefinition | None = None) -> dict[Path, int]:
        """Of the files that were watched so far, and of those that `crew` names."""
        if not isinstance(self._source, Path):
            return {}
        modules = [module_path(crew.folder, name) for name in crew.config.modules] if crew else []
        paths = (self.path, *self._stamps, *modules)
        return {path: path.stat().st_mtime_ns if path.exists() else 0 for path in paths}

    def _attach_consumers(self) -> None:
        if not self.is_started:
            return
        from axcrew_tui.engine.run.observers import Observers

        self._consumers.close()
        observers = Observers(self.runner, self.store, write_to_log_file, self._debug)
        self.recorder = self._consumers.enter_context(observers).recorder
        assert self.recorder
        self.recorder.watch(self.conversation)

    def _observe(self, event: Event) -> None:
        is_own = type(event) is TaskStarted and event.conversation == self.conversation.id
        self.observe(event, self.conversation.state.snapshots() if is_own else None)


def can_run(session: Session) -> TypeGuard[LiveSession]:
    """Whether it is a crew that was read without errors."""
    return session.crew is not None


def _with_functions(listed: CrewDefinition) -> CrewDefinition:
    """With its modules imported, and its functions' hints read, which the engine then remembers."""
    crew = with_modules(listed)
    for name in {name for agent in crew.agents.values() for name in agent.functions}:
        if inspect.isroutine(crew.functions[name]):
            with suppress(CrewError):  # starting tells
                function_tool(name, crew.functions[name], State({}, lambda _: None), {})
    return crew

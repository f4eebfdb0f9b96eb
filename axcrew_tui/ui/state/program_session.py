"""A session whose source is an attached program. Each run of it is one task."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.core.events import Event, StepStarted, TaskStarted
from axcrew_tui.engine.core.messages import ModelRequest
from axcrew_tui.engine.core.metrics import Metrics
from axcrew_tui.engine.debug.breakpoints import Target, load_breakpoints
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.models.endpoint import Endpoint
from axcrew_tui.engine.playbook.store import PlaybookStore
from axcrew_tui.engine.run.debug_log import write_to_log_file
from axcrew_tui.engine.run.runner import RunOptions
from axcrew_tui.text.display import plural
from axcrew_tui.ui.state.activity import Activity
from axcrew_tui.ui.state.command_table import PROGRAM_COMMANDS
from axcrew_tui.ui.state.launch import Launch
from axcrew_tui.ui.state.program_output import ProgramOutput
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.state.timeline import Timeline

if TYPE_CHECKING:
    from axcrew_tui.engine.attach.attachment import Attachment
    from axcrew_tui.engine.attach.playback import Playback
    from axcrew_tui.ui.state.program_teaching import ProgramTeaching

_OF_AGENTS = ("agent", "model", "handoff", "error")  # the breakpoints that may name one


class ProgramSession(Session):
    """An attached program. Its agents and their tools are known from its calls."""

    refusal = "That is for a crew, and this is an attached program."
    commands = PROGRAM_COMMANDS

    def __init__(self, launch: Launch, options: Callable[[], RunOptions], store: Store, debug: bool) -> None:
        super().__init__(Path(), store)
        self.launch, self.options, self._debug = launch, options, debug
        self.command, self.is_agreed = list(launch.command), launch.is_agreed
        self.output = ProgramOutput()
        self.recorder: Recorder | None = None  # of the latest run
        self.attachment = self._attach(None)  # likewise
        self.is_running = self.has_input = False
        self._originals: dict[str, Recording] = {}  # by the id of their replay
        self.key, self.budget = self.attachment.key, options().budget
        self.path = next((Path(word) for word in self.command if Path(word).name == self.name), self.path)
        self.debugger.breakpoints = load_breakpoints(self.key)
        self.debugger.wants_pause = launch.steps
        self._tools: dict[str, list[str]] = {}  # by agent
        self.typed_to: set[str] = set()  # the runs that got input
        self._models: set[str] = set()
        self._sent_to: dict[str, Endpoint] = {}  # by the model that it asks for, with the key that it sends
        self._teaching: ProgramTeaching | None = None
        for old, new in launch.renames:
            self.attachment.agents.rename(old, new)
        self.events.subscribe(self._observe)

    @property
    def name(self) -> str:
        return self.attachment.crew.name

    @property
    def addressee(self) -> str:
        return f"To {self.name}" if self.has_input else self.name

    @property
    def invitation(self) -> str:  # type: ignore[override]
        if self.has_input:
            return "Type to its input, or / for commands"
        return "Enter copies the variables; / for commands" if self.exports else "Type / for commands"

    @property
    def about(self) -> str:
        """For the chat, until the first call."""
        if self.exports:
            return "Start your program in another terminal, with the variables below."
        return "Its model calls will appear here." if self.is_busy else "Ctrl+R runs it."

    @property
    def exports(self) -> str:
        """Shell lines that send the calls of a program which is started elsewhere to us."""
        addresses = self.attachment.addresses if self.is_running and not self.command else {}
        return "".join(f"export {name}={shlex.quote(url)}\n" for name, url in reversed(addresses.items()))

    @property
    def status(self) -> str:
        if self.debugger.pauses:
            return "paused · Esc stops"
        if not self.command:
            return "listening · Esc ends the task" if self.is_running else "Ctrl+R listens again"
        if self.is_running:
            about_input = "Ctrl+D ends its input" if self.has_input else "its input has ended"
            return f"running · {about_input} · Esc stops"
        if self.is_busy or not self.timeline.latest:
            return "starting · Esc stops" if self.is_busy else "Ctrl+R runs it"
        if self.was_replay:
            return "/replay replays it again · Ctrl+R runs it live"
        code = self.attachment.exit_code
        fork = " · /compare shows what the fork changed" if self.timeline.latest.started.forked_at else ""
        return f"{'stopped' if code is None else f'exit code {code}'} · Ctrl+R runs it again{fork}"

    @property
    def caption(self) -> str:
        models = self.options().model.model
        return models or (
            plural(len(self._models), "model") if len(self._models) > 1 else "".join(self._models)
        )

    @property
    def agents(self) -> list[str]:
        return list(self._tools)

    @property
    def taken(self) -> Sequence[Event]:
        return self.timeline.latest.events if self.timeline.latest else ()

    @property
    def playbook_store(self) -> PlaybookStore | None:
        """None until an answer of the program has been rated."""
        agents = self.attachment.agents
        own = self.attachment.playbooks.named(agents.shown(agents.found(self.selected_agent)), agents)
        return own.store if own else None

    @property
    def ratings_crew(self) -> CrewDefinition | None:
        return self.attachment.crew

    @property
    def teaching(self) -> "ProgramTeaching":
        from axcrew_tui.ui.state.program_teaching import ProgramTeaching

        self._teaching = self._teaching or ProgramTeaching(self.attachment, self.store)
        return self._teaching

    async def prepare_lesson(self, task: str) -> None:
        await self.teaching.read(task, self._sent_to)

    async def close(self) -> None:
        await super().close()
        if self._teaching:
            await self._teaching.close()

    def functions_of(self, agent: str) -> list[str]:
        return self._tools.get(agent, [])

    def breakpoint_names(self) -> dict[str, Target]:
        tools: dict[str, Target] = {name: "tool" for names in self._tools.values() for name in names}
        return tools | dict.fromkeys(self._tools, "agent")

    async def run(self, playback: "Playback | None" = None) -> None:
        from axcrew_tui.engine.run.observers import Observers

        assert self.is_agreed
        attachment = self.attachment = self._attach(playback)
        self.output.clear()
        with Observers(attachment, self.store, write_to_log_file, self._debug) as observers:
            self.recorder = observers.recorder
            assert self.recorder
            self.recorder.watch(attachment.conversation)
            self.is_running, self.has_input = True, bool(self.command)
            try:
                await attachment.run()
            finally:
                self.is_running = self.has_input = False

    def original_of(self, recording: Recording) -> Recording:
        """For a replay, the run that it replayed, which is the one to fork or to replay again."""
        return self._originals.get(recording.id, recording)

    @property
    def was_replay(self) -> bool:
        return self.activity.task_id in self._originals

    def type(self, line: str) -> None:
        """The line shows in the output too, as a terminal would echo it."""
        self.output.write(f"{line}\n")
        self.typed_to.add(self.activity.task_id)
        self.attachment.program.type(f"{line}\n")

    def end_input(self) -> None:
        self.has_input = False
        self.attachment.program.end_input()

    def rename(self, old: str, new: str) -> None:
        """For its steps from now on, with its breakpoints."""
        self.attachment.agents.rename(old, new)
        self._tools = {new if name == old else name: tools for name, tools in self._tools.items()}
        self.selected_agent = new if self.selected_agent == old else self.selected_agent
        self.debugger.breakpoints[:] = [
            replace(each, name=new) if each.name == old and each.on in _OF_AGENTS else each
            for each in self.debugger.breakpoints
        ]

    def clear(self) -> None:
        self.metrics, self.activity, self.timeline = Metrics(), Activity(), Timeline()
        self.output.clear()

    def cancel(self) -> None:
        if self.is_running:
            self.attachment.stop()
        else:
            super().cancel()

    def _attach(self, playback: "Playback | None") -> "Attachment":
        from axcrew_tui.engine.attach.attachment import Attachment, AttachOptions

        given = self.options()
        options = AttachOptions(
            given.model,
            given.budget,
            given.confirm_download,
            hooks=(*given.hooks, self.debugger),
            holds_replies=self.debugger.may_stop,
            on_output=self.output.write,
        )
        return Attachment(self.command, options, playback, self.events)

    def _observe(self, event: Event) -> None:
        self.observe(event, {})
        if event.task != self.activity.task_id:  # a lesson's
            return
        if type(event) is TaskStarted:
            self.output.write(self.exports)
            if (playback := self.attachment.playback) and not playback.at:
                self._originals[event.task] = playback.recording
        elif type(event) is StepStarted and event.kind == "agent":
            self._tools.setdefault(event.agent, [])
            self.selected_agent = self.selected_agent or event.agent
        elif type(event) is StepStarted and isinstance(event.request, ModelRequest):
            self._models.add(event.name)
            if endpoint := self.attachment.endpoint_of(event.request):
                self._sent_to[event.request.address["asked"]] = endpoint
            if event.agent in self._tools:
                self._tools[event.agent] = [tool.name for tool in event.request.tools]

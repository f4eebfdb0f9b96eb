"""The debugger's commands: breakpoints, a pause's actions, forks and the editor."""

import os
import shlex
import signal
import subprocess
from collections.abc import Awaitable, Callable
from functools import partial
from typing import cast, get_args

from textual.app import SuspendNotSupported

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.suggest import suggest
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.config.definition import is_bundled
from axcrew_tui.engine.core.events import StepStarted
from axcrew_tui.engine.core.tool import handoff_name
from axcrew_tui.engine.debug.breakpoints import Breakpoint, save_breakpoints
from axcrew_tui.engine.debug.debugger import Pause, Stepping
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.ui.commands.host import Host
from axcrew_tui.ui.panes.crews.rows import CrewRow
from axcrew_tui.ui.panes.pause_bar import PauseBar
from axcrew_tui.ui.panes.trace.pane import TracePane
from axcrew_tui.ui.state.live_session import LiveSession
from axcrew_tui.ui.state.program_session import ProgramSession
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.widgets.asking import ask

ForkProgram = Callable[[Recording, str], Awaitable[None]]


class DebugCommands:
    def __init__(self, host: Host, trace: TracePane, bar: PauseBar, fork_program: ForkProgram) -> None:
        self._fork_program = fork_program
        self._host, self._trace, self._bar = host, trace, bar

    def toggle(self, session: Session, wanted: Breakpoint, *alike: Breakpoint) -> None:
        breakpoints = session.debugger.breakpoints
        places = [(each.on, each.name, each.moment) for each in (wanted, *alike)]
        same = [each for each in breakpoints if (each.on, each.name, each.moment) in places]
        is_set = not any(each.is_enabled for each in same)
        breakpoints[:] = [each for each in breakpoints if each not in same]
        if is_set:
            breakpoints += (wanted, *alike)
        self._host.app.notify(f"{'It stops' if is_set else 'It no longer stops'} {wanted}.", timeout=3)
        self._save(session)

    async def toggle_at(self, started: StepStarted) -> None:
        session = self._host.session.runs_in(self._host.sessions)
        target = next((name for name in session.agents if handoff_name(name) == started.name), "")
        if started.kind == "tool" and target:
            self.toggle(session, Breakpoint("handoff", target))
        elif started.kind == "group" and started.stage:
            self.toggle(session, Breakpoint("group", started.stage.form))
        else:
            name = started.name if started.kind == "tool" else started.agent
            self.toggle(session, Breakpoint(started.kind, name))

    def toggle_on(self, row: CrewRow) -> None:
        if row.session.key and (row.tool or (row.agent and not row.server)):
            self.toggle(row.session, Breakpoint("tool" if row.tool else "agent", row.tool or row.agent))
        else:
            self._host.app.notify("Choose an agent or a tool of a crew that can run.")

    async def do_break(self, name: str) -> None:
        from axcrew_tui.ui.dialogs.breakpoints import BreakpointList

        session, names = self._host.session, self._host.session.breakpoint_names()
        if not session.key:
            self._host.warn("Breakpoints belong to a crew that can run.")
        elif not name:
            listing = BreakpointList(session.name, session.debugger.breakpoints, lambda: self._save(session))
            await ask(self._host.app, listing)
        elif found := next((each for each in names if each.lower() == name.lower()), ""):
            self.toggle(session, Breakpoint(names[found], found))
        elif isinstance(session, ProgramSession):  # whose names show only with its calls
            self.toggle(session, Breakpoint("tool", name), Breakpoint("agent", name))
        else:
            hint = f"{suggest(name, names)} /break alone adds one of any name."
            self._host.warn(f"There is no agent, tool or group '{name}'. {hint}")

    def do_pause(self) -> None:
        """One key for both: it pauses a task that runs, and continues one that is paused."""
        debugger = self._host.session.debugger
        if self._bar.pause:
            self._bar.pause.resume()
            return
        debugger.wants_pause = not debugger.wants_pause
        when = "at the next step" if self._host.session.is_busy else "at the start of the next task"
        told = f"It will pause {when}." if debugger.wants_pause else "It will not pause."
        self._host.app.notify(told, timeout=3)

    def do_step(self) -> None:
        session = self._host.session
        if self._bar.pause:
            self._bar.action_do("over")
        elif not (session.is_busy and session.debugger.wants_pause):
            self.do_pause()

    async def act(self, pause: Pause, action: str) -> None:
        from axcrew_tui.ui.dialogs.changes import decide

        session = self._host.session
        if action in get_args(Stepping):
            pause.resume(None, cast(Stepping, action))
        elif action == "state":
            self._host.show_pane("State")
        elif isinstance(session, ProgramSession) and not session.attachment.is_editable(pause.pending.step):
            self._host.warn(
                "The program already has the start of this reply. To change it, fork here with F7."
            )
        elif decision := await decide(self._host.app, pause.pending, action):
            pause.resume(decision)

    async def do_fork(self, step: str) -> None:
        if not step:
            self._trace.start_at_the_outcome()
        if chosen := self._trace.selected:
            await self.fork(chosen[0], step or chosen[1])
        else:
            self._host.app.notify("There is no task to fork yet.")

    async def do_continue(self) -> None:
        """A pause, or else the shown task, if it did not finish."""
        if self._bar.pause:
            self._bar.pause.resume()
        elif chosen := self._trace.selected:
            await self.fork(chosen[0], "")
        else:
            self._host.app.notify("This conversation has no task. Ctrl+O opens an earlier one to continue.")

    async def fork(self, task: str, step: str, *, confirm: bool = False) -> None:
        from axcrew_tui.engine.debug.fork import Fork
        from axcrew_tui.ui.dialogs.changes import plan_fork

        host, shown = self._host, self._host.session
        recording = await in_thread(lambda: shown.recording_of(task))
        if recording.started.is_attached:
            await self._fork_program(recording, step)
            return
        owner = shown.runs_in(host.sessions)
        if owner.is_busy:
            raise CrewError("input", "The crew is still working.", "Stop the task first, with Esc.")
        if not (session := await host.ready(owner)):
            return
        fork = (
            await plan_fork(
                host.app, partial(Fork, session.runner, recording, step), recording, step, confirm=confirm
            )
            if step
            else Fork(session.runner, recording, "")
        )
        if fork is None:
            return

        host.open(session)
        host.start_job(session, lambda live: live.run_fork(fork))

    async def do_edit(self) -> None:
        host, session = self._host, self._host.session
        if (
            is_bundled(session.path)
            or not session.path.is_file()
            or not isinstance(session, LiveSession | ProgramSession)
        ):
            hint = "Copy it into ./crews, or start from `axcrew-tui init`."
            told = f"{session.label} has no file of yours to edit."
            raise CrewError("input", told, hint if is_bundled(session.path) else "")
        editor = (
            os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
        )
        handler = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C is for the editor
        try:
            command = [*shlex.split(editor, posix=os.name != "nt"), str(session.path.absolute())]
            with host.app.suspend():
                failure = await in_thread(lambda: _run_editor(command))
        except (SuspendNotSupported, ValueError) as error:
            failure = str(error)
        finally:
            signal.signal(signal.SIGINT, handler)
        if failure:
            raise CrewError("input", f"The editor '{editor}' did not start: {failure}", "Set $EDITOR.")
        session.read()
        if isinstance(session, LiveSession):
            await host.refresh(session)
        host.redraw()

    def _save(self, session: Session) -> None:
        try:
            save_breakpoints(session.key, session.debugger.breakpoints)
        except CrewError as error:
            self._host.warn(f"It holds only until you quit. {error}")
        self._host.redraw()


def _run_editor(command: list[str]) -> str:
    """Raises nothing, as the app would then stay suspended."""
    try:
        subprocess.run(command, check=False)
    except OSError as error:
        return str(error.strerror)
    return ""

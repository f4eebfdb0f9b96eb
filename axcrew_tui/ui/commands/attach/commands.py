"""The commands of an attached program: running it again, its input, replays, forks and its agents' names."""

from functools import partial
from typing import TYPE_CHECKING

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.debug.breakpoints import save_breakpoints
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.ui.commands.attach.starting import Starter
from axcrew_tui.ui.commands.host import Host, index_of
from axcrew_tui.ui.dialogs.form import Form, FormField
from axcrew_tui.ui.panes.main_panes import MainPanes
from axcrew_tui.ui.state.launch import Launch
from axcrew_tui.ui.state.program_session import ProgramSession
from axcrew_tui.ui.widgets.asking import ask
from axcrew_tui.ui.widgets.clipboard import copy_text

if TYPE_CHECKING:
    from axcrew_tui.engine.attach.playback import Playback


class ProgramCommands:
    """For a program, these come before the crew's commands of the same names."""

    def __init__(self, host: Host, panes: MainPanes, starter: Starter) -> None:
        self._host, self._panes, self._starter = host, panes, starter

    @property
    def _session(self) -> ProgramSession:
        assert isinstance(self._host.session, ProgramSession)  # no other has these commands
        return self._host.session

    def send(self, typed: str) -> None:
        session = self._session
        if session.has_input:
            session.type(typed.removeprefix("/") if typed.startswith("//") else typed)
        elif session.exports and not typed:
            copy_text(self._host.app, session.exports, "Paste it into the shell that starts your program.")
        elif typed:
            self._panes.composer.restore(typed)
            self._host.warn(_no_input(session))

    def do_eof(self) -> None:
        if self._session.has_input:
            self._session.end_input()
            self._host.redraw()
        else:
            self._host.warn(_no_input(self._session))

    async def do_retry(self) -> None:
        await self._starter.start(self._session)

    async def do_new(self) -> None:
        session = self._session
        await session.stop()
        session.clear()
        self._panes.chat.transcript_of(session).clear()
        self._host.open(session)

    def do_continue(self) -> None:
        if pause := self._panes.bar.pause:
            pause.resume()
        else:
            self._host.warn("Nothing is paused. Ctrl+R runs the program again, and F7 forks it at a step.")

    async def do_replay(self) -> None:
        from axcrew_tui.engine.attach.playback import Playback

        if not (shown := self._panes.trace.shown_task):
            self._host.app.notify("There is no run to replay yet.")
            return
        read = partial(self._host.session.recording_of, shown.started.task)
        await self._play(Playback(self._original_of(await in_thread(read))))

    async def fork(self, recording: Recording, step: str) -> None:
        from axcrew_tui.engine.attach.playback import Playback
        from axcrew_tui.ui.dialogs.changes import plan_fork

        if not step:
            raise CrewError(
                "input", "A program cannot go on from where it ended.", "Fork it at a step, with F7."
            )
        recording = self._original_of(recording)
        make = partial(Playback, recording, step)
        if playback := await plan_fork(self._host.app, make, recording, step, confirm=False):
            await self._play(playback)

    async def do_rename(self, words: str) -> None:
        session = self._session
        old, sign, new = (part.strip() for part in words.partition("="))
        if not session.agents:
            self._host.warn("The program has shown no agent yet.")
        elif not old:
            await self.ask_names(session, session.selected_agent)
        elif (index := index_of(self._host, "agent", old, session.agents)) is None:
            pass
        elif sign:
            self._rename(session, {session.agents[index]: new})
        else:
            await self.ask_names(session, session.agents[index])

    async def ask_names(self, session: ProgramSession, first: str) -> None:
        agents = session.agents
        fields = [FormField(name, value=name) for name in agents]
        about = "A name holds for the agent's later steps, and in later runs."
        focus = agents.index(first) if first in agents else 0
        accept = partial(self._rename, session)
        await ask(self._host.app, Form("Rename agents", fields, accept, "Rename", focus, about, submit_at=0))

    def _rename(self, session: ProgramSession, names: dict[str, str]) -> None:
        for old, new in names.items():
            if old in session.agents and (new := new.strip()) != old:
                session.rename(old, new)
                save_breakpoints(session.key, session.debugger.breakpoints)
                self._host.tell(f"{old} is {new} from its next turn on, and in later runs.", session)

    def _original_of(self, recording: Recording) -> Recording:
        session = self._host.session
        return session.original_of(recording) if isinstance(session, ProgramSession) else recording

    async def _play(self, playback: "Playback") -> None:
        await self._starter.start(self._session_for(playback.recording), playback)

    def _session_for(self, recording: Recording) -> ProgramSession:
        """A record hides the keys in its command, so a session's own run goes by the session's."""
        from axcrew_tui.engine.attach.playback import command_of

        command = command_of(recording)
        programs = [each for each in self._host.sessions if isinstance(each, ProgramSession)]
        own = (each for each in programs if recording.id in each.timeline.tasks or each.command == command)
        return next(own, None) or self._host.program_of(Launch(command, is_agreed=False))


def _no_input(session: ProgramSession) -> str:
    if not session.command:
        return "The program is started elsewhere, so its input is there."
    state = "The program's input has ended" if session.is_running else "The program is not running"
    return f"{state}. Ctrl+R runs it again."

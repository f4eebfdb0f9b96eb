"""The open sessions, and what all commands need done with them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from textual.screen import Screen

from axcrew_tui.engine.base.errors import CrewError, failure_of
from axcrew_tui.engine.base.gc import without_collecting
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.run.runner import RunOptions
from axcrew_tui.ui.app.header import Header
from axcrew_tui.ui.commands.debug.approvals import Approvals
from axcrew_tui.ui.commands.host import Job
from axcrew_tui.ui.commands.models.commands import ModelCommands
from axcrew_tui.ui.commands.models.warm_up import WarmUp
from axcrew_tui.ui.commands.view.quitting import Quitting
from axcrew_tui.ui.dialogs.trust import ask_trust
from axcrew_tui.ui.panes.main_panes import MainPanes
from axcrew_tui.ui.panes.pause_bar import PauseBar
from axcrew_tui.ui.panes.setup_line import SetupLine
from axcrew_tui.ui.state.launch import Launch
from axcrew_tui.ui.state.live_session import LiveSession, can_run
from axcrew_tui.ui.state.program_session import ProgramSession
from axcrew_tui.ui.state.recorded_session import RecordedSession
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.transcript.builder import Builder
from axcrew_tui.ui.widgets.hints import in_the_app
from axcrew_tui.ui.widgets.precedence import gives_way


class Workspace:
    """The commands' `Host`."""

    def __init__(
        self,
        screen: Screen[None],
        crews: Sequence[Path | CrewDefinition | Recording | Launch],
        options: RunOptions,
        bar: PauseBar,
        *,
        trusted: bool,
        agreed: bool,
        debug: bool,
    ) -> None:
        self.app, self._screen, self._store, line = screen.app, screen, Store(), SetupLine()
        self.warm_up, self.approvals, self.quitting = WarmUp(self, line), Approvals(self), Quitting(self)
        self.models = ModelCommands(self, self.warm_up, line, options, agreed)

        def options_of(session: LiveSession) -> RunOptions:
            return replace(
                self.models.options,
                ask_approval=None if agreed else partial(self.approvals.approve, session),
                ask_user=partial(self.approvals.ask_user, session),
                hooks=(*options.hooks, session.debugger),
            )

        self._session_on = partial(LiveSession, options=options_of, store=self._store, debug=debug)
        self._debug = debug
        self.on_new_session: Callable[[Session], None] = lambda _: None
        self.sessions: list[Session] = [
            RecordedSession(crew, self._store)
            if isinstance(crew, Recording)
            else self.program_of(crew)
            if isinstance(crew, Launch)
            else self._session_on(crew, trusted=trusted)
            for crew in crews
        ]
        self.session = self._came_from = self.sessions[0]
        self._guest: Session | None = None  # the last recording that was opened from within the app
        self._go_back: Callable[[], object] | None = None  # to the screen that opened it
        self.session.read()
        self.header, self.panes = Header(self), MainPanes(self.sessions, line, bar)

    async def close(self) -> None:
        """Raises CrewError if the history could not be saved."""
        await asyncio.gather(*(session.close() for session in self.sessions))
        self._store.close()

    def open(self, session: Session) -> None:
        session.read()
        self.session = session
        self._show_chat()
        self.panes.composer.box.focus()
        self.warm_up.warm(session)

    def session_of(self, path: Path) -> Session:
        """The crew in this file, which joins the list if it is not there. Raises if it has errors."""
        live = (each for each in self.sessions if isinstance(each, LiveSession))
        session = next((each for each in live if each.path.resolve() == path.resolve()), None)
        session = session or self._session_on(path, trusted=False)
        session.read()
        if session.error:
            raise CrewError("config", session.error)
        self.add(session)
        return session

    def program_of(self, launch: Launch) -> ProgramSession:
        """It runs nothing, and is not in the list yet."""
        return ProgramSession(launch, lambda: self.models.options, self._store, self._debug)

    def add(self, session: Session) -> None:
        if session not in self.sessions:
            self.sessions.append(session)
            self.on_new_session(session)
            self.panes.crews.add(session)

    async def open_recording(
        self, read: Callable[[], Recording], go_back: Callable[[], object] | None = None
    ) -> None:
        @without_collecting()
        def load() -> tuple[Session, Builder]:
            session = RecordedSession(read(), self._store)
            return session, Builder(session.past)

        session, chat = await in_thread(load)
        old, self._guest, self._go_back = self._guest, session, go_back
        if self.session is not old:
            self._came_from = self.session
        self.panes.chat.transcript_of(session, chat)
        self.open(session)
        if old:
            self.panes.chat.forget(old)

    def leave_recording(self) -> bool:
        """False unless a recording is on screen that was opened from within the app."""
        if can_leave := self.session is self._guest:
            self.open(self._came_from)
            if self._go_back:
                self._go_back()
        return can_leave

    def show_pane(self, title: str) -> None:
        self.panes.go_to(next(pane for pane in self.panes.panes if pane.title == title))

    def redraw(self) -> None:
        self.header.refresh()
        self.panes.show(self.session)
        self.label_composer()

    def label_composer(self) -> None:
        can_go_back = self.session is self._guest
        self.panes.composer.label(self.session, is_quitting=self.quitting.has_begun, can_go_back=can_go_back)

    async def refresh(self, session: LiveSession) -> None:
        """Takes up a save of the crew's file or of a module."""
        try:
            if await session.reload():
                notice = f"{session.path.name} has changed, and was read again."
                self.panes.chat.transcript_of(session).add_notice(notice)
                self.redraw()
        except CrewError as error:
            self._report_broken_save(session, error)

    async def ready(self, session: Session, *, needs_model: bool = True) -> LiveSession | None:
        """Has the crew current, trusted and started. None if it cannot run, or the user backs out."""
        if not can_run(session):
            self.warn(session.refusal)
            return None
        await self.refresh(session)
        if needs_model and session.needs_model and not await self.models.choose(session):
            return None
        if not session.is_started:
            permissions = session.untrusted()
            if permissions and not await ask_trust(self.app, session, permissions):
                return None
            if broken := await session.start():
                self._report_broken_save(session, broken)
        return session

    def start_job(self, session: Session, job: Job) -> bool:
        """A conversation does one thing at a time. False, with the reason shown, if it cannot begin."""
        session.read()
        if not can_run(session) or session.is_busy:
            self.warn("The crew is still working. Esc stops it." if session.is_busy else session.refusal)
            return False
        self.begin(session, partial(job, session))
        return True

    def begin(self, session: Session, work: Callable[[], Awaitable[None]]) -> None:
        """As the job of a session that has none."""

        async def reported() -> None:
            gives_way.set(True)
            try:
                await work()
            except Exception as error:
                self.report(CrewError.of(failure_of(error)), session)

        self.warm_up.stop_reading()
        session.question = None  # that of an earlier task
        session.job = asyncio.create_task(reported())
        session.job.add_done_callback(lambda _: self._screen.call_later(self.redraw))
        self._show_chat()

    def attempt(self, work: Awaitable[object]) -> None:
        """In the background. Its failure goes into the chat."""

        async def reported() -> None:
            session = self.session
            try:
                await work
            except CrewError as error:
                self.report(error, session)

        self._screen.run_worker(reported())

    def tell(self, text: str, session: Session) -> None:
        """In the chat, where it stays and can be copied."""
        chat = self.panes.chat.transcript_of(session)
        chat.add_notice(text)
        chat.action_scroll_end()
        self._show_chat()

    def warn(self, text: str) -> None:
        self.app.notify(text, severity="warning")

    def report(self, error: CrewError, session: Session) -> None:
        chat, failure = self.panes.chat, error.failure
        chat.transcript_of(session).add_notice(failure.message, "error", in_the_app(failure))
        chat.redraw()
        if not chat.display:
            self.app.notify(str(error), severity="error")

    def _report_broken_save(self, session: Session, error: CrewError) -> None:
        hint = f"{error.failure.hint} The last good crew stays in use.".strip()
        self.report(CrewError.of(replace(error.failure, hint=hint)), session)

    def _show_chat(self) -> None:
        self.panes.bring_forward(self.panes.chat)
        self.redraw()

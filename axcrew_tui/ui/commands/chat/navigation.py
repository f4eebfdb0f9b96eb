"""Moving between crews, agents and conversations."""

from functools import partial
from itertools import takewhile

from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.core.events import Event
from axcrew_tui.ui.commands.chat.unanswered import ask_again
from axcrew_tui.ui.commands.host import Host, index_of
from axcrew_tui.ui.panes.chat.pane import ChatPane
from axcrew_tui.ui.state.live_session import LiveSession, can_run
from axcrew_tui.ui.state.restored import LATEST_TASKS, RestoredConversation, read_past
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.transcript.builder import Builder
from axcrew_tui.ui.transcript.search import Index
from axcrew_tui.ui.widgets.asking import ask
from axcrew_tui.ui.widgets.gc import lasting_objects


class NavigationCommands:
    def __init__(self, host: Host, chat: ChatPane) -> None:
        self._host, self._chat = host, chat

    def address(self, session: Session, agent: str) -> None:
        """`agent` is "" for the crew as a whole."""
        session.read()
        if session.is_busy:
            self._host.warn("The crew is still working. Switch when it is done.")
        elif can_run(session):
            session.address(agent)
        self._host.open(session)

    def do_agent(self, name: str) -> None:
        session = self._host.session
        if not name:
            self.address(session, "")
        elif (index := index_of(self._host, "agent", name, session.agents)) is not None:
            self.address(session, session.agents[index])

    def do_crew(self, name: str) -> None:
        host = self._host
        if not name:
            host.show_pane("Crews")
        elif (index := index_of(host, "crew", name, [each.name for each in host.sessions])) is not None:
            host.open(host.sessions[index])

    async def do_new(self) -> None:
        host, session = self._host, self._host.session
        if can_run(session):
            await session.stop()
            if session.activity.task_id:
                host.app.notify("A new conversation. Ctrl+O resumes the last one.", timeout=3)
            session.new_conversation()
            self._chat.transcript_of(session).clear()
            self._host.open(session)

    async def do_resume(self) -> None:
        from axcrew_tui.ui.dialogs.conversations import Conversations

        host, session, crew = self._host, self._host.session, self._host.session.crew
        found = await in_thread(lambda: session.store.conversations(crew)) if crew else []
        if not found:
            host.app.notify("This crew has no earlier conversation.")
        elif chosen := await ask(host.app, Conversations(session.name, found)):
            await session.stop()
            is_long = any(each.id == chosen and each.tasks > LATEST_TASKS for each in found)
            host.start_job(session, partial(self._resume, chosen, is_long))

    async def _resume(self, conversation: str, is_long: bool, session: LiveSession) -> None:
        """The end of a long one is shown at once. If the rest cannot be read, all stays as it was."""
        transcript, runner = self._chat.transcript_of(session), session.runner
        before, latest = transcript.builder, list[Event]()

        def read() -> tuple[RestoredConversation, Builder, Index]:
            past = read_past(session.store, runner, conversation)
            older = Builder(takewhile(lambda event: not latest or event.task != latest[0].task, past.events))
            return past, older, Index(older.root)

        try:
            session.is_resuming = True
            self._host.redraw()
            if is_long and (
                latest := await in_thread(lambda: list(session.store.events(conversation, LATEST_TASKS)))
            ):
                transcript.show(Builder(latest))
                self._host.open(session)
            with lasting_objects(self._host.app):
                past, older, index = await in_thread(read)
        except BaseException:
            transcript.show(before)
            raise
        finally:
            session.is_resuming = False
        session.resume(past)
        if latest:
            transcript.prepend(older, index)
        else:
            transcript.show(older)
            self._host.open(session)
        await ask_again(self._host, session, past.events)

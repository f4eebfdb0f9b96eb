"""The commands that teach: thumbs, a lesson's buttons, training and ablation."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Literal

from axcrew_tui.ui.commands.host import Host
from axcrew_tui.ui.panes.chat.pane import ChatPane
from axcrew_tui.ui.panes.composer import Composer
from axcrew_tui.ui.state.live_session import LiveSession
from axcrew_tui.ui.state.program_session import ProgramSession
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.transcript.entry import Entry
from axcrew_tui.ui.transcript.lessons import LessonCard
from axcrew_tui.ui.transcript.steps import AgentCall

if TYPE_CHECKING:
    from axcrew_tui.ui.commands.learning.lessons import Lessons


class LearningCommands:
    def __init__(
        self, host: Host, chat: ChatPane, composer: Composer, run_program: Callable[[], Awaitable[None]]
    ) -> None:
        self._host, self._chat, self._composer, self._run_program = host, chat, composer, run_program
        self._lessons: dict[Session, Lessons] = {}

    def do_good(self, comment: str) -> None:
        self._rate(True, comment, None)

    def do_bad(self, comment: str) -> None:
        self._rate(False, comment.strip() or None, None)

    def do_again(self) -> None:
        self.press("again", None)

    def do_undo(self) -> None:
        self.press("undo", None)

    async def rate_task(self, session: Session, task: str, is_good: bool) -> None:
        """One that is not in the chat, such as a row's."""
        if lessons := await self._ready(session, task):
            await lessons.rate(task, "", is_good, None)

    async def do_train(self, path: str, mode: Literal["train", "ablate"] = "train") -> None:
        from axcrew_tui.ui.commands.learning.data_runs import run_on_data

        host = self._host
        if host.session.crew and (session := await host.ready(host.session)):
            await run_on_data(host.app, session, mode, path)
            host.redraw()

    async def do_ablate(self, path: str) -> None:
        await self.do_train(path, "ablate")

    def rescore(self) -> None:
        """Runs all the rated cases of the agent whose playbook is shown."""
        host, session = self._host, self._host.session

        async def work(_: Session) -> None:
            latest = session.timeline.latest
            if lessons := await self._ready(session, latest.started.task if latest else ""):
                await lessons.rescore(session.selected_agent)

        if not isinstance(session, ProgramSession):
            host.start_job(session, work)
        elif session.is_busy or not session.timeline.latest:
            host.warn("Let the program run to its end first.")
        else:
            host.begin(session, partial(work, session))

    def press(self, action: str, entry: Entry | None) -> None:
        """A thumb or a lesson's button. Without its `entry`, it is meant for the latest."""
        if action in ("good", "bad"):
            answer = entry if isinstance(entry, AgentCall) and entry.answer else None
            self._rate(action == "good", None, answer)
            return
        host, session = self._host, self._host.session
        lessons = self._lessons.get(session)
        cards = lessons.cards if lessons else []
        latest = next((card for card in reversed(cards) if action in card.buttons), None)
        card = entry if isinstance(entry, LessonCard) else latest
        if lessons is None or card is None or action not in card.buttons:
            host.app.notify("There is no lesson for that. Rate an answer with /good or /bad first.")
        elif action == "again" and isinstance(session, ProgramSession):
            host.attempt(self._run_program())
        elif action == "again":
            host.start_job(session, partial(lessons.again, card))
        else:
            host.attempt(getattr(lessons, action)(card))

    def _rate(self, is_good: bool, comment: str | None, answer: AgentCall | None) -> None:
        host, session = self._host, self._host.session

        async def rate(task: str, step: str) -> None:
            if lessons := await self._ready(session, task):
                await lessons.rate(task, step, is_good, comment)

        if answer := answer or self._chat.transcript.last_answered:
            self._composer.box.focus()
            host.attempt(rate(*answer.place))
        else:
            host.app.notify("There is no answer to rate yet.")

    async def _ready(self, session: Session, task: str) -> "Lessons | None":
        if isinstance(session, ProgramSession):
            await session.prepare_lesson(task)
            return self._lessons_of(session)
        live = await self._host.ready(session)
        return self._lessons_of(live) if live else None

    def _lessons_of(self, session: LiveSession | ProgramSession) -> "Lessons":
        from axcrew_tui.ui.commands.learning.lessons import Lessons

        if session not in self._lessons:
            chat = self._chat.transcript_of(session)
            self._lessons[session] = Lessons(self._host.app, session, chat, self._host.redraw)
        return self._lessons[session]

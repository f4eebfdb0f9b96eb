"""The one screen: it composes the panes and routes between them and the open crew."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import partial
from typing import Any, Literal

from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Footer

from axcrew_tui.display import one_line
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.events import Event, ModelCharged, OutputDelta, Progress, TaskFinished, Warned
from axcrew_tui.engine.gate import failure_of
from axcrew_tui.engine.suggest import suggest
from axcrew_tui.engine.threads import in_thread
from axcrew_tui.ui.asking import ask
from axcrew_tui.ui.bars import Header, PaneTabs, SetupLine
from axcrew_tui.ui.clipboard import copy_text
from axcrew_tui.ui.commands import COMMANDS, Command
from axcrew_tui.ui.composer import Composer
from axcrew_tui.ui.layout import PaneLayout
from axcrew_tui.ui.learning import Learning
from axcrew_tui.ui.model_setup import ModelSetup
from axcrew_tui.ui.panes.chat import ChatPane
from axcrew_tui.ui.panes.chat.welcome import Welcome
from axcrew_tui.ui.panes.crews import CrewsPane
from axcrew_tui.ui.panes.flow import FlowPane
from axcrew_tui.ui.panes.metrics import MetricsPane
from axcrew_tui.ui.panes.pane import Pane
from axcrew_tui.ui.panes.playbook import PlaybookPane
from axcrew_tui.ui.panes.state import StatePane
from axcrew_tui.ui.sending import Sender
from axcrew_tui.ui.session import Session
from axcrew_tui.ui.transcript import Transcript
from axcrew_tui.ui.transcript.lessons import LessonCard
from axcrew_tui.ui.transcript.steps import AgentCall


class MainScreen(Screen[None]):
    AUTO_FOCUS = "MessageBox"
    BINDINGS = [
        *(Binding(c.key, c.action, c.footer or c.summary, show=bool(c.footer)) for c in COMMANDS if c.key),
        Binding("ctrl+c", "interrupt", show=False),
    ]

    def __init__(self, sessions: Sequence[Session], setup: ModelSetup, sender: Sender) -> None:
        super().__init__()
        self.sessions, self._setup, self._sender = sessions, setup, sender
        self.session = session = sessions[0]
        session.read()
        self.chat, self._crews = ChatPane(session), CrewsPane(session, sessions)
        self._playbook = PlaybookPane(session)
        self._header, self._setup_line, self.composer = (
            Header(session),
            SetupLine(),
            Composer(self.arguments_of),
        )
        right = [StatePane(session), MetricsPane(session), self._playbook]
        self._panes = PaneLayout(
            self.chat, [self._crews, FlowPane(session)], right, [self._setup_line, self.composer]
        )
        self._learnings: dict[Session, Learning] = {}
        self._prepared: object = None  # the runner whose models are being made ready

    def compose(self) -> ComposeResult:
        yield self._header
        yield self._panes
        yield Footer(compact=True)

    def on_mount(self) -> None:
        for each in self.sessions:
            each.watch(partial(self._route, each))
        self.redraw()
        self.call_after_refresh(self._after_first_frame)

    @work
    async def _after_first_frame(self) -> None:
        if self._setup.is_needed(self.session):
            self.action_pick_model()
        for session in self.sessions:
            if not session.is_read:
                session.read()
                self._crews.redraw_soon()
                await asyncio.sleep(0)

    def redraw(self) -> None:
        session = self.session
        self._header.session, self._header.model = session, self._setup.label(session)
        self._header.refresh()
        for pane in self._panes.panes:
            pane.show(session)
        self.composer.border_title = Content(one_line("To " + " → ".join(session.recipients or ["nobody"])))
        self.composer.border_subtitle = "working · Esc stops" if session.is_busy else ""
        self.refresh_bindings()

    def _route(self, session: Session, event: Event) -> None:
        if type(event) is OutputDelta:
            return
        for pane in self._panes.panes if session is self.session else [self._crews]:
            pane.observe(event)
        if isinstance(event, Warned):
            self.chat.redraw_soon()
        if isinstance(event, ModelCharged | TaskFinished):
            self._header.refresh()

    def report(self, error: CrewError, session: Session | None = None) -> None:
        failure = error.failure
        self.chat.transcript_of(session or self.session).add_notice(failure.message, "error", failure.hint)
        self.chat.redraw()

    # Sending

    @on(Composer.Sent)
    def _sent(self, event: Composer.Sent) -> None:
        name, _, argument = event.text[1:].partition(" ")
        if not event.text.startswith("/") or "/" in name or "\n" in name:
            if event.text:
                self.send(event.text.removeprefix("/") if event.text.startswith("//") else event.text)
        elif command := next((command for command in COMMANDS if command.slash == name.lower()), None):
            self.run_command(command, argument.strip())
        else:
            self.composer.restore(event.text)
            nearest = suggest(f"/{name}", (f"/{command.slash}" for command in COMMANDS))
            self.notify(f"There is no command /{name}. {nearest}", severity="warning")

    @on(Welcome.Asked)
    def _asked(self, event: Welcome.Asked) -> None:
        self.composer.box.focus()
        self.send(event.question)

    def run_command(self, command: Command, argument: str) -> None:
        action = getattr(self, f"action_{command.action}")
        action(*[argument] * bool(command.argument))

    def send(self, message: str, inputs: dict[str, Any] | None = None, *, always_form: bool = False) -> None:
        session = self.session
        if session.is_busy or not session.crew:
            self.composer.restore("" if inputs is not None else message)
            reason = "The crew is still working. Esc stops it." if session.crew else "This crew has errors."
            self.notify(reason, severity="warning")
            return
        self._start_job(session, self._send(session, message, inputs, always_form))

    def _start_job(self, session: Session, job: Coroutine[Any, Any, None]) -> None:
        async def reported() -> None:
            try:
                await job
            except Exception as error:
                self.report(CrewError.of(failure_of(error)), session)

        session.job = asyncio.create_task(reported())
        session.job.add_done_callback(lambda _: self.call_later(self.redraw))
        self._panes.bring_forward(self.chat)
        self.redraw()

    async def _send(
        self, session: Session, message: str, inputs: dict[str, Any] | None, always_form: bool
    ) -> None:
        task_before = session.activity.task_id
        try:
            if self._setup.is_needed(session) and not await self._choose_model(session):
                return
            if not await self._sender.start(session):
                return
            request = (
                (message, inputs)
                if inputs is not None
                else await self._sender.request(session, message, always_form=always_form)
            )
            if request:
                await session.runner.run(session.conversation, *request)
        finally:
            if session.activity.task_id == task_before and inputs is None and self.is_running:
                self.composer.restore(message)

    @on(Transcript.RetryRequested)
    def action_retry(self) -> None:
        if self.session.activity.last_request:
            self.send(*self.session.activity.last_request)

    def action_inputs(self) -> None:
        self.send("", always_form=True)

    def action_stop(self) -> None:
        if self.chat.close_search():
            self.composer.box.focus()
        elif self.session.is_busy and self.session.job:
            self.session.job.cancel()
        elif self._setup_line.display:
            self.workers.cancel_group(self, "prepare")
        else:
            self._panes.is_zoomed = False
            self._panes.bring_forward(self.chat)
            self.composer.box.focus()

    def action_interrupt(self) -> None:
        if selected := self.get_selected_text():
            copy_text(self.app, selected)
        elif self.session.is_busy:
            self.action_stop()
        else:
            self.notify("Ctrl+Q quits.")

    # Crews and conversations

    def open(self, session: Session, agent: str | None) -> None:
        """`agent` is "" for the crew as a whole, and None to go on with whoever is active."""
        session.read()
        if session.crew and agent is not None and not session.is_busy:
            session.address(agent)
        self.session = session
        self._panes.bring_forward(self.chat)
        self.redraw()
        self.composer.box.focus()

    @on(CrewsPane.Picked)
    def _picked(self, event: CrewsPane.Picked) -> None:
        self.open(event.session, event.agent if event.agent or event.session is self.session else None)

    @on(CrewsPane.Highlighted)
    def _highlighted(self, event: CrewsPane.Highlighted) -> None:
        event.session.selected_agent = event.agent
        self._playbook.show(event.session)

    def arguments_of(self, slash: str) -> Sequence[str]:
        crews, panes = [each.name for each in self.sessions], [pane.TITLE for pane in self._panes.panes]
        return {"agent": self.session.agents, "crew": crews, "pane": panes}.get(slash, [])

    def _index_of(self, slash: str, name: str) -> int | None:
        names = self.arguments_of(slash)
        found = next((index for index, each in enumerate(names) if each.lower() == name.lower()), None)
        if found is None:
            self.notify(f"There is no {slash} '{name}'. {suggest(name, names)}", severity="warning")
        return found

    def action_address(self, name: str = "") -> None:
        if not name:
            self.open(self.session, "")
        elif (index := self._index_of("agent", name)) is not None:
            self.open(self.session, self.session.agents[index])

    def action_open_crew(self, name: str = "") -> None:
        if not name:
            self.action_pane(self._crews.TITLE)
        elif (index := self._index_of("crew", name)) is not None:
            self.open(self.sessions[index], None)

    @work
    async def action_new_conversation(self) -> None:
        session = self.session
        if session.crew:
            await session.stop()
            session.new_conversation()
            self.chat.transcript_of(session).clear()
            self.open(session, None)

    @work
    async def action_resume(self) -> None:
        from axcrew_tui.ui.dialogs.conversations import Conversations

        session, crew = self.session, self.session.crew
        try:
            found = await in_thread(lambda: session.store.conversations(crew)) if crew else []
            if not found:
                self.notify("This crew has no earlier conversation.")
            elif chosen := await ask(self.app, Conversations(session.name, found)):
                await session.stop()
                past = await session.resume(chosen)
                transcript = self.chat.transcript_of(session)
                transcript.clear()
                for event in past:
                    transcript.apply(event)
                self.open(session, None)
        except CrewError as error:
            self.report(error, session)

    @on(CrewsPane.Inspected)
    @work
    async def _inspect(self, event: CrewsPane.Inspected) -> None:
        from axcrew_tui.ui.inspecting import inspect

        try:
            if await self._sender.start(event.row.session):
                await inspect(self.app, event.row)
        except CrewError as error:
            self.report(error)

    # Learning

    def _learning(self, session: Session) -> Learning:
        if session not in self._learnings:
            chat = self.chat.transcript_of(session)
            self._learnings[session] = Learning(self.app, session, chat, self._playbook.redraw)
        return self._learnings[session]

    @work
    async def _when_started(self, act: Callable[[], Awaitable[None]]) -> None:
        """Do something that needs the crew trusted and its modules imported."""
        session = self.session
        try:
            if session.crew and await self._sender.start(session):
                await act()
        except CrewError as error:
            self.report(error, session)

    @on(Transcript.Pressed)
    def _pressed(self, event: Transcript.Pressed) -> None:
        if event.action in ("good", "bad"):
            self._rate(
                event.action == "good", None, event.entry if isinstance(event.entry, AgentCall) else None
            )
        else:
            self._act_on_lesson(event.action, event.entry if isinstance(event.entry, LessonCard) else None)

    def _rate(self, is_good: bool, comment: str | None, answer: AgentCall | None = None) -> None:
        answer = answer if answer and answer.answer else self.chat.transcript.last_answered
        if answer is None:
            self.notify("There is no answer to rate yet.")
            return
        self.composer.box.focus()
        self._when_started(partial(self._learning(self.session).rate, *answer.place, is_good, comment))

    def _act_on_lesson(self, action: str, card: LessonCard | None = None) -> None:
        session, learning = self.session, self._learning(self.session)
        card = card or next((each for each in reversed(learning.cards) if action in each.buttons), None)
        if card is None or action not in card.buttons:
            self.notify("There is no lesson for that. Rate an answer with /good or /bad first.")
        elif action != "again":
            self._when_started(partial(getattr(learning, action), card))
        elif session.is_busy:
            self.notify("The crew is still working. Esc stops it.", severity="warning")
        else:
            self._start_job(session, learning.again(card))

    def action_good(self, comment: str = "") -> None:
        self._rate(True, comment)

    def action_bad(self, comment: str = "") -> None:
        self._rate(False, comment)

    def action_again(self) -> None:
        self._act_on_lesson("again")

    def action_undo(self) -> None:
        self._act_on_lesson("undo")

    def action_eval(self, path: str = "", mode: Literal["eval", "train", "ablate"] = "eval") -> None:
        from axcrew_tui.ui.data_runs import run_on_data

        async def run(session: Session) -> None:
            if not self._setup.is_needed(session) or await self._choose_model(session):
                await run_on_data(self.app, session, mode, path)
                self.redraw()

        self._when_started(partial(run, self.session))

    def action_train(self, path: str = "") -> None:
        self.action_eval(path, "train")

    def action_ablate(self, path: str = "") -> None:
        self.action_eval(path, "ablate")

    # The model

    @work
    async def action_pick_model(self) -> None:
        if any(session.is_busy or session.lessons for session in self.sessions):
            self.notify("Stop the running task first.", severity="warning")
        else:
            await self._choose_model(self.session)

    async def _choose_model(self, session: Session) -> bool:
        if chosen := await self._setup.ask(session):
            self.workers.cancel_group(self, "prepare")
            for each in self.sessions:
                await each.rebuild()
            self.redraw()
            self._prepare(session, download=True)
        return chosen

    @on(Composer.Typed)
    def _prepare_while_typing(self) -> None:
        session = self.session
        if session.crew and self._prepared is not session.runner and not self._setup.is_needed(session):
            self._prepare(session, download=False)

    def _prepare(self, session: Session, *, download: bool) -> None:
        async def prepare() -> None:
            try:
                await self._setup.prepare(session, show, download=download)
            except CrewError as error:
                if download:
                    self.report(error, session)
            finally:
                self._setup_line.show(None)

        def show(event: Event) -> None:
            if isinstance(event, Progress):
                self._setup_line.show(event)

        if session.crew:
            self._prepared = session.runner
            self.run_worker(prepare(), group="prepare")

    # The view

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        pane = next((node for node in event.widget.ancestors_with_self if isinstance(node, Pane)), None)
        if pane or not self._panes.has_class("single"):
            self._panes.bring_forward(pane or self.chat)

    @on(PaneTabs.Picked)
    def _tab_picked(self, event: PaneTabs.Picked) -> None:
        self.action_pane(event.title)

    def action_pane(self, title: str = "") -> None:
        panes = self._panes.panes
        index = (
            self._index_of("pane", title) if title else (panes.index(self._panes.current) + 1) % len(panes)
        )
        if index is not None:
            self.set_focus(None)
            self._panes.bring_forward(panes[index])
            if panes[index] is self.chat:
                self.composer.box.focus()
            else:
                panes[index].take_focus()

    def action_zoom(self) -> None:
        self._panes.is_zoomed = not self._panes.is_zoomed
        self._panes.arrange_panes()

    def action_find(self, text: str = "") -> None:
        self._panes.bring_forward(self.chat)
        self.chat.open_search(text)

    def action_match(self, backwards: bool) -> None:
        self.chat.transcript.next_match(backwards)

    def action_page(self, direction: int) -> None:
        transcript = self.chat.transcript
        transcript.action_page_up() if direction < 0 else transcript.action_page_down()

    def action_copy_answer(self) -> None:
        if answer := self.chat.transcript.last_answer():
            copy_text(self.app, answer)
        self.notify("Copied" if answer else "There is no answer to copy yet.", timeout=2)

    def action_help(self) -> None:
        from axcrew_tui.ui.dialogs.help import Help

        self.app.push_screen(Help(self.focused))

    def action_switch_theme(self) -> None:
        self.app.action_toggle_dark()

    def action_leave(self) -> None:
        self.app.exit()

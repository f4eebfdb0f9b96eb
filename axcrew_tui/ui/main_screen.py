"""The one screen: it composes the panes, and routes events and commands."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Footer, Input

from axcrew_tui.display import one_line
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.events import Event, ModelCharged, OutputDelta, TaskFinished, TaskStarted, Warned
from axcrew_tui.engine.record import Store
from axcrew_tui.engine.record.recording import Recording
from axcrew_tui.engine.runner import RunOptions
from axcrew_tui.engine.suggest import suggest
from axcrew_tui.ui.bars import Header, PaneTabs, SetupLine
from axcrew_tui.ui.clipboard import copy_text
from axcrew_tui.ui.commands import COMMANDS
from axcrew_tui.ui.composer import PLACEHOLDER, Composer
from axcrew_tui.ui.controllers.debugging import Debugging
from axcrew_tui.ui.controllers.looking_back import LookingBack
from axcrew_tui.ui.controllers.models import Models
from axcrew_tui.ui.controllers.navigation import Navigation
from axcrew_tui.ui.controllers.sending import Sending
from axcrew_tui.ui.controllers.teaching import Teaching
from axcrew_tui.ui.debugging.pause_bar import PauseBar
from axcrew_tui.ui.layout import PaneLayout
from axcrew_tui.ui.panes.chat import ChatPane
from axcrew_tui.ui.panes.chat.welcome import Welcome
from axcrew_tui.ui.panes.crews import CrewsPane
from axcrew_tui.ui.panes.flow import FlowPane
from axcrew_tui.ui.panes.metrics import MetricsPane
from axcrew_tui.ui.panes.pane import Pane
from axcrew_tui.ui.panes.playbook import PlaybookPane
from axcrew_tui.ui.panes.state import StatePane
from axcrew_tui.ui.panes.trace import TracePane
from axcrew_tui.ui.recorded_session import RecordedSession
from axcrew_tui.ui.session import Session
from axcrew_tui.ui.transcript import Transcript

_WATCH_SECONDS = 1
_BY_SLASH = {command.slash: command for command in COMMANDS}


class MainScreen(Screen[None]):
    AUTO_FOCUS = "MessageBox"
    BINDINGS = [
        *(Binding(c.key, f"command('{c.slash}')", c.footer, show=bool(c.footer)) for c in COMMANDS if c.key),
        Binding("ctrl+c", "interrupt", show=False),
    ]

    def __init__(
        self,
        crews: Sequence[Path | CrewDefinition | Recording],
        options: RunOptions,
        store: Store,
        *,
        trusted: bool,
        agreed: bool,
        debug: bool,
    ) -> None:
        super().__init__()
        self.models, self.sending = Models(self, options, agreed), Sending(self, trusted)
        self.navigation, self._teaching = Navigation(self), Teaching(self)
        self.looking_back, self._debugging = LookingBack(self), Debugging(self)
        self._under_way: set[str] = set()  # commands that wait for the user

        def options_of(session: Session) -> RunOptions:
            return replace(
                self.models.options,
                ask_approval=None if agreed else partial(self.sending.approve, session),
                checkpoints=(*options.checkpoints, session.debugger),
            )

        self.sessions = [
            RecordedSession(crew, store)
            if isinstance(crew, Recording)
            else Session(crew, options_of, store, debug)
            for crew in crews
        ]
        self.session = session = self.sessions[0]
        session.read()
        self.chat, self._crews, self._playbook = (
            ChatPane(session),
            CrewsPane(session, self.sessions),
            PlaybookPane(session),
        )
        self._header, self.setup_line, self.composer = (
            Header(session),
            SetupLine(),
            Composer(self.arguments_of),
        )
        self.trace = TracePane(session)
        left = [self._crews, FlowPane(session), self.trace]
        self._right = [StatePane(session), MetricsPane(session), self._playbook]
        below = [self.setup_line, self._debugging.bar, self.composer]
        self._panes = PaneLayout(self.chat, left, self._right, below)

    def compose(self) -> ComposeResult:
        yield self._header
        yield self._panes
        yield Footer(compact=True)

    def on_mount(self) -> None:
        for session in self.sessions:
            session.watch(partial(self._route, session))
            session.debugger.on_change = partial(self.call_later, self.redraw)
        self.set_interval(_WATCH_SECONDS, self._take_up_saves)
        self.redraw()
        self.call_after_refresh(self._after_first_frame)

    @work
    async def _after_first_frame(self) -> None:
        if self.models.is_needed(self.session):
            self.action_command("model")
        for session in self.sessions:
            if not session.is_read:
                session.read()
                self._crews.redraw_soon()
                await asyncio.sleep(0)

    def redraw(self) -> None:
        session = self.session
        self._header.session, self._header.model = session, self.models.label(session)
        self._header.refresh()
        for pane in self._panes.panes:
            pane.show(session)
        self._label_composer()
        self._debugging.show_pauses()

    def _take_up_saves(self) -> None:
        if self.is_active and not self._under_way and self.session.was_saved:
            self.attempt(self.sending.refresh(self.session))

    def redraw_moment(self) -> None:
        for pane in self._right:
            pane.redraw()

    def show_chat(self) -> None:
        self._panes.bring_forward(self.chat)
        self.redraw()

    def report(self, error: CrewError, session: Session | None = None) -> None:
        failure = error.failure
        self.chat.transcript_of(session or self.session).add_notice(failure.message, "error", failure.hint)
        self.chat.redraw()

    @work
    async def attempt(self, job: Awaitable[object], name: str = "") -> None:
        """In the background. Its failure goes into the chat."""
        session = self.session
        try:
            await job
        except CrewError as error:
            self.report(error, session)
        finally:
            self._under_way.discard(name)

    def _label_composer(self) -> None:
        session = self.session
        title = (
            "Read-only recording"
            if session.recording
            else "To " + " → ".join(session.recipients or ["nobody"])
        )
        self.composer.border_title = Content(one_line(title))
        self.composer.box.placeholder = "Type / for commands" if session.recording else PLACEHOLDER
        hint = "Esc goes back" * self.looking_back.can_go_back
        doing = "paused · F8 continues" if session.debugger.pauses else "working · Esc stops"
        self.composer.border_subtitle = doing if session.activity.is_running else hint

    def _route(self, session: Session, event: Event) -> None:
        if type(event) is OutputDelta:
            return
        for pane in self._panes.panes if session is self.session else [self._crews]:
            pane.observe(event)
        if isinstance(event, Warned):
            self.chat.redraw_soon()
        elif isinstance(event, TaskStarted | TaskFinished):
            self._label_composer()
        if isinstance(event, ModelCharged | TaskFinished):
            self._header.refresh()

    # Commands

    def action_command(self, slash: str, argument: str = "") -> None:
        owners = (
            self,
            self.sending,
            self.navigation,
            self.models,
            self._teaching,
            self.looking_back,
            self._debugging,
        )
        handler = next(getattr(owner, f"do_{slash}") for owner in owners if hasattr(owner, f"do_{slash}"))
        if slash not in self._under_way and (job := handler(*[argument] * bool(_BY_SLASH[slash].argument))):
            self._under_way.add(slash)
            self.attempt(job, slash)

    def _attempt_once(self, name: str, job: Callable[[], Awaitable[object]]) -> None:
        """A key that is pressed twice opens one dialog."""
        if name not in self._under_way:
            self._under_way.add(name)
            self.attempt(job(), name)

    def arguments_of(self, slash: str) -> Sequence[str]:
        if slash == "break":
            return self._debugging.names()
        crews, panes = [each.name for each in self.sessions], [pane.TITLE for pane in self._panes.panes]
        return {"agent": self.session.agents, "crew": crews, "pane": panes}.get(slash, [])

    def index_of(self, slash: str, name: str) -> int | None:
        names = self.arguments_of(slash)
        found = next((index for index, each in enumerate(names) if each.lower() == name.lower()), None)
        if found is None:
            self.notify(f"There is no {slash} '{name}'. {suggest(name, names)}", severity="warning")
        return found

    @on(Composer.Sent)
    def _sent(self, event: Composer.Sent) -> None:
        name, argument = (*event.text[1:].split(maxsplit=1), "", "")[:2]
        if not event.text.startswith("/") or "/" in name:
            self.sending.send(event.text)
        elif name.lower() in _BY_SLASH:
            self.action_command(name.lower(), argument)
        else:
            self.composer.restore(event.text)
            nearest = suggest(f"/{name}", (f"/{slash}" for slash in _BY_SLASH))
            self.notify(f"There is no command /{name}. {nearest}", severity="warning")

    @on(Composer.Typed)
    def _typed(self) -> None:
        self.models.prepare_early(self.session)

    @on(Welcome.Asked)
    def _asked(self, event: Welcome.Asked) -> None:
        self.composer.box.focus()
        self.sending.send(event.question)

    @on(Transcript.RetryRequested)
    def _retry(self) -> None:
        self.sending.do_retry()

    @on(Transcript.Pressed)
    def _pressed(self, event: Transcript.Pressed) -> None:
        self._teaching.press(event.action, event.entry)

    @on(CrewsPane.Picked)
    def _picked(self, event: CrewsPane.Picked) -> None:
        self.navigation.open(
            event.session, event.agent if event.agent or event.session is self.session else None
        )

    @on(CrewsPane.Highlighted)
    def _highlighted(self, event: CrewsPane.Highlighted) -> None:
        event.session.selected_agent = event.agent
        self._playbook.show(event.session)

    @on(CrewsPane.Inspected)
    def _inspected(self, event: CrewsPane.Inspected) -> None:
        self.attempt(self.navigation.inspect(event.row))

    @on(TracePane.Moved)
    def _trace_moved(self) -> None:
        self.looking_back.follow_trace()

    @on(TracePane.Opened)
    def _step_opened(self, event: TracePane.Opened) -> None:
        act = self.looking_back.copy_curl if event.as_curl else self.looking_back.open_step
        self._attempt_once("step", partial(act, event.task, event.step))

    @on(TracePane.ForkRequested)
    def _fork(self, event: TracePane.ForkRequested) -> None:
        self._attempt_once("fork", partial(self._debugging.fork, event.task, event.step))

    @on(TracePane.BreakRequested)
    def _break_at_step(self, event: TracePane.BreakRequested) -> None:
        self.attempt(self._debugging.toggle_at(event.started))

    @on(CrewsPane.BreakRequested)
    def _break_at_row(self, event: CrewsPane.BreakRequested) -> None:
        self._debugging.toggle_on(event.row)

    @on(PauseBar.Chosen)
    def _pause_answered(self, event: PauseBar.Chosen) -> None:
        self._attempt_once("paused", partial(self._debugging.act, event.pause, event.action))

    @on(PaneTabs.Picked)
    def _tab_picked(self, event: PaneTabs.Picked) -> None:
        self.do_pane(event.title)

    def on_paste(self, event: events.Paste) -> None:
        """A paste that no field took belongs in the message box."""
        if not isinstance(self.focused, Input):
            self.composer.box.focus()
            self.composer.box.post_message(events.Paste(event.text))

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        pane = next((node for node in event.widget.ancestors_with_self if isinstance(node, Pane)), None)
        if pane or not self._panes.has_class("single"):
            self._panes.bring_forward(pane or self.chat)

    # The view

    def do_stop(self) -> None:
        """Esc closes the nearest thing."""
        if self.composer.close_menu():
            return
        if self.chat.close_search():
            self.composer.box.focus()
        elif self.trace.has_focus_within:
            self._back_to_chat()
        elif self.session.is_busy and self.session.job:
            self.session.job.cancel()
        elif self.setup_line.display:
            self.models.stop_preparing()
        elif not (self.composer.box.has_focus and self.looking_back.leave_recording()):
            self._back_to_chat()

    def _back_to_chat(self) -> None:
        self._panes.is_zoomed = False
        self.do_pane(self.chat.TITLE)

    def action_interrupt(self) -> None:
        if selected := self.chat.transcript.selected_text() or self.get_selected_text():
            copy_text(self.app, selected)
            self.notify("Copied", timeout=1.5)
        elif self.session.is_busy and self.session.job:
            self.session.job.cancel()
        else:
            self.notify("Ctrl+Q quits.")

    def do_pane(self, title: str) -> None:
        panes = self._panes.panes
        index = self.index_of("pane", title) if title else (panes.index(self._panes.current) + 1) % len(panes)
        if index is not None:
            self._panes.bring_forward(panes[index])
            if panes[index] is self.chat:
                self.set_focus(self._debugging.bar if self._debugging.bar.display else self.composer.box)
            else:
                self.set_focus(None)
                panes[index].take_focus()

    def do_zoom(self) -> None:
        self._panes.is_zoomed = not self._panes.is_zoomed
        self._panes.arrange_panes()

    def do_find(self, text: str) -> None:
        self._panes.bring_forward(self.chat)
        self.chat.open_search(text)

    def do_copy(self) -> None:
        if answer := self.chat.transcript.last_answer():
            copy_text(self.app, answer)
        self.notify("Copied" if answer else "There is no answer to copy yet.", timeout=2)

    def do_help(self) -> None:
        from axcrew_tui.ui.dialogs.help import Help

        if self.is_active:
            self.app.push_screen(Help(self.focused))

    def do_theme(self) -> None:
        self.app.action_toggle_dark()

    def do_quit(self) -> None:
        self.app.exit()

    def action_match(self, backwards: bool) -> None:
        self.chat.transcript.next_match(backwards)

    def action_page(self, direction: int) -> None:
        transcript = self.chat.transcript
        (transcript.action_page_up if direction < 0 else transcript.action_page_down)()

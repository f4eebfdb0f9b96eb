"""The one screen: it hands events to the panes, and keys and their messages to the commands."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input

from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.core.events import (
    Event,
    ModelCharged,
    OutputDelta,
    TaskFinished,
    TaskStarted,
    ToolAwaited,
    Warned,
)
from axcrew_tui.engine.debug.debugger import Pause
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.run.runner import RunOptions
from axcrew_tui.ui.app.dispatch import Dispatch
from axcrew_tui.ui.app.palette import Everything
from axcrew_tui.ui.app.step_actions import StepActions
from axcrew_tui.ui.app.workspace import Workspace
from axcrew_tui.ui.commands.attach.commands import ProgramCommands
from axcrew_tui.ui.commands.attach.starting import Starter
from axcrew_tui.ui.commands.chat.messages import MessageCommands
from axcrew_tui.ui.commands.chat.navigation import NavigationCommands
from axcrew_tui.ui.commands.chat.prompts import is_prompt
from axcrew_tui.ui.commands.debug.commands import DebugCommands
from axcrew_tui.ui.commands.debug.cursor import CursorCommands
from axcrew_tui.ui.commands.evals.commands import EvalCommands
from axcrew_tui.ui.commands.history.commands import HistoryCommands
from axcrew_tui.ui.commands.learning.commands import LearningCommands
from axcrew_tui.ui.commands.tries.commands import TryCommands
from axcrew_tui.ui.commands.view.commands import ViewCommands
from axcrew_tui.ui.panes.chat.welcome import Welcome
from axcrew_tui.ui.panes.composer import Composer
from axcrew_tui.ui.panes.crews.pane import CrewsPane
from axcrew_tui.ui.panes.pane import Pane
from axcrew_tui.ui.panes.pause_bar import KEYS, PauseBar
from axcrew_tui.ui.panes.playbook.pane import PlaybookPane
from axcrew_tui.ui.panes.state.pane import StatePane
from axcrew_tui.ui.panes.trace.waterfall import Waterfall
from axcrew_tui.ui.state import command_table as commands
from axcrew_tui.ui.state.launch import Launch
from axcrew_tui.ui.state.live_session import can_run
from axcrew_tui.ui.state.program_session import ProgramSession
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.transcript.widget import Transcript
from axcrew_tui.ui.widgets.drawing import PromptScreen
from axcrew_tui.ui.widgets.footer import Footer
from axcrew_tui.ui.widgets.frames import PaneTabs

_TAKEN = ("f6", "f7")  # from a text area, which would select its line or its text
_LEAST_NEEDED = (
    "ctrl+p f2 ctrl+g ctrl+n f3 plus minus dollar_sign s c r v e ctrl+s f7 ctrl+b f4 ctrl+f p t ctrl+q"
)
_WATCH_SECONDS = 1
_BREATH_SECONDS = 0.002  # between crews, for keys and frames


class MainScreen(PromptScreen):
    AUTO_FOCUS = "MessageBox"
    COMMANDS = {Everything}
    BINDINGS = [
        Binding("f5", "results", "Results"),  # in the footer only once there are some
        *(
            Binding(key, f"paused('{name}')", show=False, priority=True)
            for name, (key, _) in KEYS.items()
            if name != "over"
        ),
        *(
            Binding(c.key, f"command('{c.slash}')", c.footer, show=bool(c.footer), priority=c.key in _TAKEN)
            for c in commands.COMMANDS
            if c.key
        ),
        Binding("ctrl+c", "interrupt", show=False),
    ]

    def __init__(
        self,
        crews: Sequence[Path | CrewDefinition | Recording | Launch],
        options: RunOptions | None,
        **flags: bool,
    ) -> None:
        super().__init__()
        self.host = host = Workspace(self, crews, options or RunOptions(), PauseBar(self._act), **flags)
        self.panes = panes = host.panes
        self._is_behind = False  # events came while another screen hid this one
        self._view = ViewCommands(host, panes)
        self._messages = MessageCommands(host, panes.chat, panes.composer)
        self.navigation = NavigationCommands(host, panes.chat)
        self._starter = Starter(host, panes.setup_line)
        self._has_yes = flags["agreed"]
        self._programs = ProgramCommands(host, panes, self._starter)
        self._debugging = DebugCommands(host, panes.trace, panes.bar, self._programs.fork)
        self._history = HistoryCommands(host, panes.trace, panes.right)
        self._learning = LearningCommands(host, panes.chat, panes.composer, self._programs.do_retry)
        self._evals = EvalCommands(host, panes.chat, self._debugging.fork, self._learning.rate_task)
        groups = self._view, self._messages, self.navigation, self._debugging, self._history, self._learning
        self._cursor = cursor = CursorCommands(host, panes)
        self._tries = TryCommands(host, panes, self._starter.start)
        self.commands = Dispatch(
            host,
            self._programs,
            *groups,
            cursor,
            self._tries,
            self._evals,
            host.models,
            host.approvals,
            host.quitting,
        )
        self._steps = StepActions(host, self.commands, cursor, self._debugging, self._history, self._learning)

    def compose(self) -> ComposeResult:
        yield self.host.header
        yield self.panes
        yield Footer(*_LEAST_NEEDED.split())

    def on_mount(self) -> None:
        for session in self.host.sessions:
            self._follow(session)
        self.host.on_new_session = self._follow
        self.set_interval(_WATCH_SECONDS, self._take_up_saves)
        self.host.redraw()
        self.call_after_refresh(self._after_first_frame)

    def _follow(self, session: Session) -> None:
        session.watch(partial(self._route, session))
        session.debugger.on_change = partial(self.call_later, self.host.redraw)

    @work
    async def _after_first_frame(self) -> None:
        host = self.host
        if can_run(host.session) and host.session.needs_model:
            self.commands.run("model")
        elif isinstance(program := host.session, ProgramSession):
            self.commands.once(
                "retry", partial(self._starter.start, program, program.launch.playback, yes=self._has_yes)
            )
        host.warm_up.warm(host.session)
        for session in host.sessions:
            if not session.is_read:
                session.read()
                self.panes.crews.redraw_soon()
                await asyncio.sleep(_BREATH_SECONDS)

    def _take_up_saves(self) -> None:
        session = self.host.session
        if self.is_active and not self.commands.under_way and can_run(session) and session.was_saved:
            self.host.attempt(self.host.refresh(session))

    def _act(self, pause: Pause, action: str) -> None:
        self.commands.once("paused", partial(self._debugging.act, pause, action))

    def _route(self, session: Session, event: Event) -> None:
        if type(event) is OutputDelta:
            return
        for pane in self.panes.panes if session is self.host.session else [self.panes.crews]:
            pane.observe(event)
        if isinstance(event, Warned):
            self.panes.chat.redraw_soon()
        elif isinstance(event, ToolAwaited):
            self.host.quitting.tell_of_wait([event.name])
        if self._is_behind or not self.is_current:
            self._is_behind = True
            return
        if isinstance(event, TaskStarted | TaskFinished):
            self.host.label_composer()
        if isinstance(event, ModelCharged):
            self.host.header.refresh_soon()
        elif isinstance(event, TaskFinished):
            self.host.header.refresh()

    @on(Composer.Sent)
    def _sent(self, event: Composer.Sent) -> None:
        typed = event.text
        name, argument = (*typed[1:].split(maxsplit=1), "", "")[:2]
        if not typed.startswith("/") or "/" in name or is_prompt(self.host.session, typed):
            (self._programs if isinstance(self.host.session, ProgramSession) else self._messages).send(typed)
        elif not self.commands.run(name, argument):
            self.panes.composer.restore(typed)

    @on(Composer.Typed)
    def _typed(self) -> None:
        self.host.warm_up.expect_message(self.host.session)

    @on(Welcome.Asked)
    def _asked(self, event: Welcome.Asked) -> None:
        self.panes.composer.box.focus()
        self._messages.send(event.question)

    @on(Transcript.RetryRequested)
    def _retry(self) -> None:
        session = self.host.session
        self.commands.run("replay" if isinstance(session, ProgramSession) and session.was_replay else "retry")

    @on(Transcript.Pressed)
    def _pressed(self, event: Transcript.Pressed) -> None:
        self._learning.press(event.action, event.entry)

    @on(PlaybookPane.RescoreRequested)
    def _rescore(self) -> None:
        self._learning.rescore()

    @on(CrewsPane.Picked)
    def _picked(self, event: CrewsPane.Picked) -> None:
        if isinstance(event.session, ProgramSession):
            self.host.open(event.session)
            if event.agent:
                self.commands.run("rename", event.agent)
        elif event.agent or event.session is self.host.session:
            self.navigation.address(event.session, event.agent)
        else:
            self.host.open(event.session)

    @on(CrewsPane.Highlighted)
    def _highlighted(self, event: CrewsPane.Highlighted) -> None:
        event.session.selected_agent = event.agent
        self.panes.playbook.show(event.session)

    @on(CrewsPane.Inspected)
    def _inspected(self, event: CrewsPane.Inspected) -> None:
        from axcrew_tui.ui.commands.debug.inspection import inspect

        if event.row.prompt:
            self.host.open(event.row.session)
            self.panes.composer.set_draft_aside()
            self.panes.composer.box.put(f"/{event.row.prompt} ")
        else:
            self.host.attempt(inspect(self.host, event.row))

    @on(Waterfall.Moved)
    def _trace_moved(self, event: Waterfall.Moved) -> None:
        self._cursor.follow_trace(event.is_picked)
        self._history.follow_trace()

    @on(Transcript.Moved)
    def _chat_moved(self, event: Transcript.Moved) -> None:
        if event.transcript is self.panes.chat.transcript:
            self._cursor.follow_chat()

    @on(PauseBar.Reached)
    def _paused(self, event: PauseBar.Reached) -> None:
        self._cursor.follow_pause(event.pause)

    @on(StatePane.OriginRequested)
    async def _origin_in_state(self, event: StatePane.OriginRequested) -> None:
        await self._cursor.origin_in_state(event.path, event.value)

    @on(Pane.Unfolded)
    def _unfolded(self, event: Pane.Unfolded) -> None:
        self.panes.go_to(event.pane)

    @on(CrewsPane.BreakRequested)
    def _break_at_row(self, event: CrewsPane.BreakRequested) -> None:
        self._debugging.toggle_on(event.row)

    @on(PaneTabs.Picked)
    def _tab_picked(self, event: PaneTabs.Picked) -> None:
        self._view.do_pane(event.title)

    def on_screen_resume(self) -> None:
        self.refresh_bindings()  # there may be results to go back to
        if self._is_behind:
            self._is_behind = False
            self.host.header.refresh()
            self.host.label_composer()
        for pane in self.panes.panes:
            pane.catch_up()

    def on_screen_suspend(self) -> None:
        self.panes.bar.unchoose()  # a second Enter, meant for a dialog, must not step

    def make_room(self, rows: int) -> None:
        self.panes.make_room(rows)

    def expect_text(self, text: str) -> None:
        """What no pane has a use for belongs in the message box."""
        self.set_focus(self.panes.composer.box)
        if text == "/":
            self.panes.composer.set_draft_aside()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        panes = self.panes
        if event.widget is not self.focused:  # a later key has moved it on
            return
        pane = next((node for node in event.widget.ancestors_with_self if isinstance(node, Pane)), None)
        if pane or not panes.are_tabs:
            panes.bring_forward(pane or panes.chat)
        if event.widget is not panes.inspector.origin:
            panes.close_origin()
        if pane not in panes.debug_panes and not (
            pane in panes.right and (panes.are_tabs or panes.is_debugging)
        ):
            panes.trace.let_go()

    async def action_step(self, action: str) -> None:
        await self._steps.run(action)

    def action_go_up(self) -> None:
        self._cursor.go_up()

    def action_command(self, slash: str, argument: str = "") -> None:
        self.commands.run(slash, argument)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "results":
            return self._evals.has_results
        if action != "paused":
            return True
        is_editing_text = isinstance(self.focused, Input) or bool(self.panes.composer.box.text)
        return self.panes.bar.pause is not None and not (parameters == ("edit",) and is_editing_text)

    def action_results(self) -> None:
        self.commands.run("results")

    def action_paused(self, action: str) -> None:
        self.panes.bar.action_do(action)

    def action_interrupt(self) -> None:
        self._view.interrupt()

    def action_page(self, direction: int) -> None:
        transcript = self.panes.chat.transcript
        (transcript.action_page_up if direction < 0 else transcript.action_page_down)()

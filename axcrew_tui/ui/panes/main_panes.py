"""The main screen's panes and its message box, in their places."""

from collections.abc import Sequence

from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.ui.panes.chat.pane import ChatPane
from axcrew_tui.ui.panes.composer import Composer
from axcrew_tui.ui.panes.crews.pane import CrewsPane
from axcrew_tui.ui.panes.flow.pane import FlowPane
from axcrew_tui.ui.panes.inspector.pane import InspectorPane
from axcrew_tui.ui.panes.layout import PaneLayout
from axcrew_tui.ui.panes.metrics.pane import MetricsPane
from axcrew_tui.ui.panes.output import OutputPane
from axcrew_tui.ui.panes.pane import Pane
from axcrew_tui.ui.panes.pause_bar import PauseBar
from axcrew_tui.ui.panes.playbook.pane import PlaybookPane
from axcrew_tui.ui.panes.question_bar import QuestionBar
from axcrew_tui.ui.panes.setup_line import SetupLine
from axcrew_tui.ui.panes.state.pane import StatePane
from axcrew_tui.ui.panes.trace.pane import TracePane
from axcrew_tui.ui.state.program_session import ProgramSession
from axcrew_tui.ui.state.session import Session


class MainPanes(PaneLayout[Pane]):
    def __init__(self, sessions: Sequence[Session], setup_line: SetupLine, bar: PauseBar) -> None:
        session, self._sessions, self.setup_line, self.bar = sessions[0], sessions, setup_line, bar
        self.chat, self.crews = ChatPane(session), CrewsPane(session, sessions)
        self.trace, self.playbook = TracePane(session), PlaybookPane(session)
        self.output = OutputPane(session)
        self.inspector, self.question = InspectorPane(session, self._walk), QuestionBar()
        self._is_debugging_for_now = False  # a pause opened the layout, and the task's end closes it
        self.composer = Composer(self._arguments_of, lambda: self.chat.session, bar, self.question)
        self.right = [StatePane(session), MetricsPane(session), self.playbook]  # these can show the past
        left = [self.crews, FlowPane(session), self.trace]
        below = [setup_line, bar, self.question, self.composer]
        super().__init__(self.chat, left, [self.inspector, *self.right], below, self.output)
        self._offer_panes(session)

    def _offer_panes(self, session: Session) -> None:
        """A program has output, and keeps its state to itself."""
        is_program = isinstance(session, ProgramSession)
        self.output.is_offered, self.right[0].is_offered = is_program, not is_program
        self.bar.has_state = not is_program

    def show(self, session: Session) -> None:
        if self.output.is_offered != isinstance(session, ProgramSession):
            self._offer_panes(session)
            self.bring_forward(self.chat)
        for pane in self.panes:
            pane.show(session)
        self.bar.show(session.debugger.pauses, session.agents)
        self.composer.show_question(session.question)
        if self._is_debugging_for_now and not session.is_busy:
            self._is_debugging_for_now = False
            if not any(pane.has_focus_within for pane in self.debug_panes):
                self.is_debugging = False
                self.bring_forward(self.chat if self.current in self.debug_panes else self.current)

    def debug(self) -> None:
        """The debug layout, with the keys in the trace."""
        self._open_debug_layout()
        self.trace.focus_list()
        self.close_origin()

    def debug_while_busy(self) -> None:
        """The debug layout, with the keys left where they are."""
        if not self.is_debugging:
            self._is_debugging_for_now = True
            if self.are_tabs and self.chat.has_focus_within:
                self.screen.set_focus(self.composer.box)
            self._open_debug_layout()

    def _open_debug_layout(self) -> None:
        self.is_debugging, self.is_zoomed = True, False
        self.bring_forward(self.trace)
        self.trace.redraw()

    def _walk(self, step: StepId, way: frozenset[str]) -> None:
        if start := self.inspector.origin_start:
            self.trace.mark(way)
            self.trace.select(start[0].started.task, step or start[1], is_picked=True)

    def close_origin(self) -> None:
        self.inspector.close_origin()
        self.trace.mark(())

    def back_to_chat(self) -> None:
        self.is_zoomed = self.is_debugging = self._is_debugging_for_now = False
        self.trace.clear_filter()
        self.go_to(self.chat)

    def go_to(self, pane: Pane) -> None:
        self.bring_forward(pane)
        if pane is self.chat:
            self.screen.set_focus(self.composer.box)
        else:
            self.screen.set_focus(None)
            pane.take_focus()

    def _arguments_of(self, slash: str) -> Sequence[str]:
        session, crews = self.chat.session, [each.name for each in self._sessions]
        if slash == "break":
            return list(session.breakpoint_names())
        return {"agent": session.agents, "rename": session.agents, "crew": crews, "pane": self.titles}.get(
            slash, []
        )

"""The main screen's panes and its message box, in their places."""

from collections.abc import Sequence

from axcrew_tui.ui.panes.chat.pane import ChatPane
from axcrew_tui.ui.panes.composer import Composer
from axcrew_tui.ui.panes.crews.pane import CrewsPane
from axcrew_tui.ui.panes.flow.pane import FlowPane
from axcrew_tui.ui.panes.layout import PaneLayout
from axcrew_tui.ui.panes.metrics.pane import MetricsPane
from axcrew_tui.ui.panes.pane import Pane
from axcrew_tui.ui.panes.pause_bar import PauseBar
from axcrew_tui.ui.panes.playbook.pane import PlaybookPane
from axcrew_tui.ui.panes.question_bar import QuestionBar
from axcrew_tui.ui.panes.setup_line import SetupLine
from axcrew_tui.ui.panes.state.pane import StatePane
from axcrew_tui.ui.panes.trace.pane import TracePane
from axcrew_tui.ui.state.session import Session


class MainPanes(PaneLayout[Pane]):
    def __init__(self, sessions: Sequence[Session], setup_line: SetupLine, bar: PauseBar) -> None:
        session, self._sessions, self.setup_line, self.bar = sessions[0], sessions, setup_line, bar
        self.chat, self.crews = ChatPane(session), CrewsPane(session, sessions)
        self.trace, self.playbook = TracePane(session), PlaybookPane(session)
        self.question = QuestionBar()
        self.composer = Composer(
            self._arguments_of, lambda: self.chat.session.prompt_commands(), bar, self.question
        )
        self.right = [StatePane(session), MetricsPane(session), self.playbook]  # these can show the past
        left = [self.crews, FlowPane(session), self.trace]
        super().__init__(self.chat, left, self.right, [setup_line, bar, self.question, self.composer])

    def show(self, session: Session) -> None:
        for pane in self.panes:
            pane.show(session)
        self.bar.show(session.debugger.pauses, session.agents)
        self.composer.show_question(session.question)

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
        return {"agent": session.agents, "crew": crews, "pane": self.titles}.get(slash, [])

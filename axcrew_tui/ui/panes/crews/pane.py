"""The crews that were found and their agents, with who is working now."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.message import Message
from textual.widgets import Tree

from axcrew_tui.display import one_line
from axcrew_tui.engine.events import StepFinished, StepStarted
from axcrew_tui.ui.panes.fitted_tree import FittedTree
from axcrew_tui.ui.panes.pane import Pane, spread
from axcrew_tui.ui.session import Session
from axcrew_tui.ui.theme import agent_colour


@dataclass(frozen=True, slots=True)
class Row:
    session: Session
    agent: str = ""


class CrewsPane(Pane):
    TITLE = "Crews"
    REDRAWN_BY = (StepStarted, StepFinished)
    HELP = """\
## Crews

The crews that were found, and their agents. `❯` marks who gets your next message. Each crew keeps its own
conversation, and goes on working while you look at another.

| Key | Action |
|---|---|
| `Enter`, or a click | Talk to this crew, or to this agent directly |
| `↑` `↓` | Move; the playbook pane follows |
| `←` `→` | Fold, unfold |
"""

    @dataclass
    class Picked(Message):
        session: Session
        agent: str

    @dataclass
    class Highlighted(Message):
        session: Session
        agent: str

    def __init__(self, session: Session, sessions: Sequence[Session]) -> None:
        super().__init__(session)
        self._tree = FittedTree(self._draw)
        self._crew_nodes = {each: self._tree.root.add("", Row(each)) for each in sessions}

    def compose(self) -> ComposeResult:
        yield self._tree

    def show(self, session: Session) -> None:
        if session is not self.session:
            self._crew_nodes[self.session].collapse()
        self._crew_nodes[session].expand()
        super().show(session)

    def redraw(self) -> None:
        for session, node in self._crew_nodes.items():
            node.allow_expand = not session.error
            if (
                node.is_expanded
                and [child.data.agent for child in node.children if child.data] != session.agents
            ):
                node.remove_children()
                for agent in session.agents:
                    node.add_leaf("", Row(session, agent))
        self._tree.repaint()

    def _draw(self, row: Row, width: int) -> Text:
        palette, session = self.palette, row.session
        is_open = session is self.session
        if not row.agent:
            name = Text(one_line(session.name), f"bold {palette.text}" if is_open else palette.muted)
            note = Text("broken", palette.error) if session.error else Text()
            return spread(
                name, Text("working", palette.accent) if session.is_busy and not is_open else note, width
            )
        colour = agent_colour(palette, row.agent, session.agents)
        working, recipients = session.working[row.agent], session.recipients
        name = Text.assemble(("● " if working else "○ ", colour), (one_line(row.agent), colour))
        note = Text()
        if working:
            name.stylize("bold")
            note = Text("working" if working == 1 else f"×{working}", colour)
        elif is_open and row.agent in recipients:
            note = Text(f"❯ {recipients.index(row.agent) + 1}" if len(recipients) > 1 else "❯", palette.muted)
        return spread(name, note, width)

    @on(Tree.NodeExpanded)
    def _read_when_unfolded(self, event: Tree.NodeExpanded[Row]) -> None:
        if event.node.data:
            event.node.data.session.read()
            self.redraw()

    @on(Tree.NodeSelected)
    def _pick(self, event: Tree.NodeSelected[Row]) -> None:
        if row := event.node.data:
            self.post_message(self.Picked(row.session, row.agent))

    @on(Tree.NodeHighlighted)
    def _highlight(self, event: Tree.NodeHighlighted[Row]) -> None:
        if (row := event.node.data) and row.agent and self._tree.has_focus:
            self.post_message(self.Highlighted(row.session, row.agent))

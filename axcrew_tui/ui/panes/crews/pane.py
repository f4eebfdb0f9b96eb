"""The crews that were found, their agents and their tools, with who is working now."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.message import Message
from textual.widgets import Tree
from textual.widgets.tree import TreeNode

from axcrew_tui.engine.core.events import ServerChanged, StepFinished, StepStarted
from axcrew_tui.ui.panes.crews.rows import CrewRow
from axcrew_tui.ui.panes.fitted_tree import FittedTree
from axcrew_tui.ui.panes.pane import Pane
from axcrew_tui.ui.state.session import Session


class CrewsPane(Pane):
    TITLE = "Crews"
    REDRAWN_BY = (StepStarted, StepFinished, ServerChanged)
    HELP = """\
## Crews

The crews that were found, with their agents, and each agent's functions and MCP servers. `●` is working now,
and the active agent or the stages get your next message. Functions that are stages follow the agents.
Each crew keeps its own conversation, and goes on
working while you look at another.

| Key | Action |
|---|---|
| `Enter` on a crew | Open it; again, to talk to the crew as a whole |
| `Enter` on an agent | Talk to it directly; in an attached program, rename it |
| `Enter` on a tool | Try it by itself |
| `Enter` on a server | Start it, read its log, restart it, or sign in or out |
| `Enter` on `≡` or `/` | Read a server's resource, or take its prompt into the message box |
| `b` on an agent or tool | Set or clear a breakpoint before it, marked `◆` |
| `↑` `↓` | Move; the playbook pane follows |
| `←` `→` | Fold, unfold |
"""
    BINDINGS = [Binding("b", "break", "Break")]

    @dataclass
    class BreakRequested(Message):
        row: CrewRow

    @dataclass
    class Picked(Message):
        session: Session
        agent: str

    @dataclass
    class Highlighted(Message):
        session: Session
        agent: str

    @dataclass
    class Inspected(Message):
        """A tool or a server was chosen."""

        row: CrewRow

    def __init__(self, session: Session, sessions: Sequence[Session]) -> None:
        super().__init__(session)
        self._tree = FittedTree[CrewRow](lambda row, width: row.draw(width, self.palette, self.session))
        self._listed = sessions
        self._crew_nodes = {each: self._tree.root.add("", CrewRow(each)) for each in sessions}
        self._crew_nodes[session].expand()

    def compose(self) -> ComposeResult:
        yield self._tree

    def add(self, session: Session) -> None:
        self._crew_nodes[session] = self._tree.root.add("", CrewRow(session))

    def show(self, session: Session) -> None:
        if session is not self.session:
            self._crew_nodes[self.session].collapse()
            if self.session not in self._listed:  # a recording from the history is here only while it is open
                self._crew_nodes.pop(self.session).remove()
            if session not in self._listed:
                self._crew_nodes[session] = self._tree.root.add("", CrewRow(session), before=0)
            self._crew_nodes[session].expand()
            self.call_after_refresh(self._tree.move_cursor, self._crew_nodes[session])
        super().show(session)

    def redraw(self) -> None:
        for session, node in self._crew_nodes.items():
            if session.error and not node.children:
                node.expand()
            if node.is_expanded:
                self._update(node)
        self._tree.repaint()
        self.fit(is_slight=False, rows=self._tree.last_line + 1)

    def _update(self, node: TreeNode[CrewRow]) -> None:
        rows = node.data.children() if node.data else []
        node.allow_expand = bool(rows)
        if node.is_expanded:
            if rows != [child.data for child in node.children]:
                node.remove_children()
                for row in rows:
                    node.add("", row)
            for child in node.children:
                self._update(child)

    def action_break(self) -> None:
        if self._tree.cursor_node and (row := self._tree.cursor_node.data):
            self.post_message(self.BreakRequested(row))

    @on(Tree.NodeExpanded)
    def _fill(self, event: Tree.NodeExpanded[CrewRow]) -> None:
        if event.node.data:
            event.node.data.session.read()
            self.redraw()

    @on(Tree.NodeCollapsed)
    def _shrink(self) -> None:
        self.redraw()

    @on(Tree.NodeSelected)
    def _pick(self, event: Tree.NodeSelected[CrewRow]) -> None:
        if row := event.node.data:
            self.post_message(
                self.Inspected(row) if row.tool or row.server else self.Picked(row.session, row.agent)
            )

    @on(Tree.NodeHighlighted)
    def _highlight(self, event: Tree.NodeHighlighted[CrewRow]) -> None:
        if (row := event.node.data) and row.agent and self._tree.has_focus:
            self.post_message(self.Highlighted(row.session, row.agent))

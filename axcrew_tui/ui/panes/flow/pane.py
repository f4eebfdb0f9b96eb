"""The crew as a graph of delegations and handoffs, which lights up as it runs."""

from collections.abc import Iterator
from functools import partial

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.widgets import OptionList

from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.core.events import StepFinished, StepStarted
from axcrew_tui.text.display import one_line
from axcrew_tui.ui.panes.crews.pane import CrewsPane
from axcrew_tui.ui.panes.flow.graph import Node, graph_of, graph_taken, rows_of
from axcrew_tui.ui.panes.pane import Empty, Pane
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.widgets.frames import spread
from axcrew_tui.ui.widgets.lines import LateLine, MakeLine

_MOST_NAMED = 12  # more than fit a row


class FlowPane(Pane):
    TITLE = "Flow"
    REDRAWN_BY = (StepStarted, StepFinished)
    DEFAULT_CSS = "FlowPane OptionList { text-wrap: nowrap; text-overflow: ellipsis; }"
    HELP = """\
## Flow

Who can call whom (`─▶`) and who can hand the conversation to whom (`╌▷`). Numbers are stages. The path of the
latest task is in colour, and `●` is working now. An agent that is drawn elsewhere is only named.

| Key | Action |
|---|---|
| `Enter`, or a click | Talk to this agent |
"""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._list, self._empty = OptionList(), Empty("Who calls whom appears here.")
        self._looks: object = None
        self._rows: list[tuple[str, MakeLine]] = []
        self._drawn: tuple[Session, CrewDefinition | None] | None = None

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self._list

    def redraw(self) -> None:
        session, activity = self.session, self.session.activity
        if self._drawn is None or self._drawn[0] is not session or self._drawn[1] is not session.crew:
            self._drawn = session, session.crew
            self._list_rows()
        looks = (self.size.width, self.palette, activity.task_id, +activity.working, set(activity.edges))
        if looks != self._looks and self._rows:
            self._looks = looks
            self._list.replace_option_prompt_at_index(0, LateLine(self._rows[0][1]))  # all are drawn again

    def _list_rows(self) -> None:
        session, crew, highlighted = self.session, self.session.crew, self._list.highlighted
        graph = graph_of(crew) if crew else graph_taken(session.agents, session.past) if session.past else []
        self._rows = rows = [row for place in rows_of(graph) for row in self._rows_for(*place)]
        self._list.set_options(LateLine(make) for _, make in rows)
        self._list.highlighted = min(highlighted or 0, len(rows) - 1) if rows else None
        self.show_either(self._list, self._empty, is_filled=bool(rows))
        agents = crew.config.crew if crew else []
        calls = "─▶ calls" if any(agent.agents for agent in agents) else ""
        handoffs = "╌▷ hands off" if any(agent.handoffs for agent in agents) else ""
        self.border_subtitle = f"{calls} {handoffs}".strip()

    def _rows_for(self, node: Node, guides: str, is_last: bool) -> Iterator[tuple[str, MakeLine]]:
        yield node.agent, partial(self._agent_line, node, guides, is_last)
        under = guides + ("" if not node.source else "    " if is_last else "│   ")
        for is_handoff in (False, True):
            if links := [link for link in node.links if link.is_handoff == is_handoff]:
                is_final = not node.children and (is_handoff or len(links) == len(node.links))
                yield links[0].agent, partial(self._links_line, links, under, is_final)

    def _agent_line(self, node: Node, guides: str, is_last: bool) -> Text:
        palette, session = self.palette, self.session
        is_working = session.activity.working[node.agent] > 0
        is_lit = is_working or not session.activity.task_id or node.agent in session.activity.visited
        colour = self.colour_of(node.agent) if is_lit else palette.muted
        line = Text(no_wrap=True).append(guides, palette.line)
        if node.source:
            line.append("╰" if is_last else "├", self._edge_colour(node)).append(self._arrow(node))
        line.append(one_line(node.agent), f"bold {colour}" if is_working else colour)
        note = Text("●", colour) if is_working else Text(str(node.stage or ""), palette.muted)
        return spread(line, note, max(self.size.width - 3, line.cell_len))

    def _links_line(self, links: list[Node], guides: str, is_last: bool) -> Text:
        palette, taken = self.palette, self.session.activity.edges
        names = [
            Text(one_line(link.agent), self._edge_colour(link, palette.muted)) for link in links[:_MOST_NAMED]
        ]
        lit = next((link for link in links if (link.source, link.agent) in taken), links[0])
        line = Text(no_wrap=True).append(guides, palette.line)
        line.append("╰" if is_last else "├", self._edge_colour(lit)).append(self._arrow(lit))
        return line.append(Text(", ", palette.muted).join(names))

    def _edge_colour(self, edge: Node, idle: str = "") -> str:
        is_taken = (edge.source, edge.agent) in self.session.activity.edges
        return self.colour_of(edge.agent) if is_taken else idle or self.palette.line

    def _arrow(self, edge: Node) -> Text:
        return Text("╌▷ " if edge.is_handoff else "─▶ ", self._edge_colour(edge, self.palette.muted))

    @on(OptionList.OptionSelected)
    def _pick(self, event: OptionList.OptionSelected) -> None:
        self.post_message(CrewsPane.Picked(self.session, self._rows[event.option_index][0]))

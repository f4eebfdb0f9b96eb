"""The crew's stages, delegations and handoffs as a graph, which lights up as it runs."""

from textual import on
from textual.app import ComposeResult
from textual.widgets import OptionList

from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.core.events import StepFinished, StepStarted, TaskFinished
from axcrew_tui.ui.panes.crews.pane import CrewsPane
from axcrew_tui.ui.panes.flow.graph import graph_of, graph_taken
from axcrew_tui.ui.panes.flow.rows import Painter, Place, places_of
from axcrew_tui.ui.panes.pane import Empty, Pane
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.widgets.lines import LateLine


class FlowPane(Pane):
    TITLE = "Flow"
    REDRAWN_BY = (StepStarted, StepFinished, TaskFinished)
    DEFAULT_CSS = "FlowPane OptionList { text-wrap: nowrap; text-overflow: ellipsis; }"
    HELP = """\
## Flow

Who can call whom (`─▶`) and who can hand the conversation to whom (`╌▷`). The path of the latest task is in
colour, and `●` is working now. An agent that is drawn elsewhere is only named.

Stages are numbered, and run from top to bottom, but side by side on a double line. Beside an `if` is whether
it held, beside `each` the items that are done, and beside `repeat` the round. `✓` is done, and `×` failed.

| Key | Action |
|---|---|
| `Enter`, or a click | Talk to this agent; on any other row, to the crew |
"""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._list, self._empty = OptionList(), Empty("Who calls whom appears here.")
        self._looks: object = None
        self._least_height: int | None = None
        self._rows: list[Place] = []
        self._row_of: dict[str, int] = {}  # by a stage's key
        self._drawn: tuple[Session, CrewDefinition | None] | None = None
        self._shape: object = None  # of a graph that grows with the calls

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self._list

    def redraw(self) -> None:
        session, activity = self.session, self.session.activity
        shape = None if session.crew else (session.agents, activity.task_id, set(activity.edges))
        if (
            self._drawn is None
            or self._drawn[0] is not session
            or self._drawn[1] is not session.crew
            or shape != self._shape
        ):
            self._drawn, self._shape = (session, session.crew), shape
            self._list_rows()
        self._make_room()
        lights = activity.task_id, activity.path.changes, +activity.working, set(activity.edges)
        looks = self.size.width, self.palette, lights
        if looks != self._looks and self._rows:
            self._looks = looks
            self._list.replace_option_prompt_at_index(0, self._line_at(self._rows[0]))  # all are drawn again
            self._follow()

    def _list_rows(self) -> None:
        session, crew, highlighted = self.session, self.session.crew, self._list.highlighted
        graph = (
            graph_of(crew) if crew else graph_taken(session.agents, session.taken) if session.taken else []
        )
        self._rows = rows = list(places_of(graph))
        self._row_of = {
            row.node.key: index for index, row in enumerate(rows) if row.node.key and row.node.form != "until"
        }
        self._list.set_options(map(self._line_at, rows))
        self._list.highlighted = min(highlighted or 0, len(rows) - 1) if rows else None
        self.show_either(self._list, self._empty, is_filled=bool(rows))
        self.set_title(rows[0].agent if len(rows) == 1 else "")
        self.fit(is_slight=len(rows) < 2 and all(row.agent for row in rows), rows=len(rows))
        agents = crew.config.crew if crew else []
        calls = "─▶ calls" if any(agent.agents for agent in agents) else ""
        handoffs = "╌▷ hands off" if any(agent.handoffs for agent in agents) else ""
        self.border_subtitle = f"{calls} {handoffs}".strip()

    def _make_room(self) -> None:
        """Stages need more rows than the pane's usual share."""
        height = min(len(self._rows) + 2, self.app.size.height * 2 // 5) if self._row_of else None
        height = None if self.is_slight else height
        if height != self._least_height:  # setting it lays out the whole screen
            self.styles.min_height = self._least_height = height

    def _line_at(self, place: Place) -> LateLine:
        return LateLine(lambda: Painter(self.session, self.palette, self.size.width - 3).draw(place))

    def _follow(self) -> None:
        """Keeps the stage that is running in sight, unless the user is in the pane."""
        activity = self.session.activity
        if activity.is_running and not self.has_focus_within and activity.path.latest in self._row_of:
            self._list.highlighted = self._row_of[activity.path.latest]

    @on(OptionList.OptionSelected)
    def _pick(self, event: OptionList.OptionSelected) -> None:
        self.post_message(CrewsPane.Picked(self.session, self._rows[event.option_index].agent))

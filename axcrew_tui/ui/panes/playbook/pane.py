"""The selected agent's playbook."""

from collections.abc import Iterator

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from axcrew_tui.display import one_line, printable
from axcrew_tui.engine.ace.playbook import Playbook, estimate_tokens
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.events import TaskStarted
from axcrew_tui.ui.panes.pane import Empty, Pane
from axcrew_tui.ui.session import Session


class PlaybookPane(Pane):
    TITLE = "Playbook"
    REDRAWN_BY = (TaskStarted,)
    HELP = """\
## Playbook

The bullets that go into the selected agent's prompt, by section. `▲` counts the times that one helped, and
`▼` the times that it harmed. Move over an agent in the Crews pane to see its playbook.

A playbook is a file in ax-crew's format, by default `playbooks/<crew>.<agent>.json`. An edit to it applies
to the next message.
"""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._list, self._empty = OptionList(), Empty()
        self._shown: object = None

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self._list

    def redraw(self) -> None:
        session, playbook, note = self.session, None, Text("An agent's playbook appears here.")
        self.set_title(session.selected_agent)
        self.border_subtitle = ""
        if session.crew:
            agent = session.runner.agents[session.selected_agent]
            try:
                playbook = agent.shelf.load()
                note = Text(
                    f"No bullets yet. Those in {one_line(agent.shelf.path.name)} go into its prompt."
                )
            except CrewError as error:
                note = Text(printable(str(error)), self.palette.error)
            if playbook and (prompt := playbook.prompt):
                self.border_subtitle = (
                    f"~{estimate_tokens(prompt)} of {agent.config.ace.options.token_budget} tokens"
                )
        if self._shown != (playbook, self.palette, self.size.width):
            self._shown = (playbook, self.palette, self.size.width)
            self._list.set_options(self._options(playbook) if playbook else ())
        self._empty.update(note)
        self._list.display, self._empty.display = bool(self._list.options), not self._list.options

    def _options(self, playbook: Playbook) -> Iterator[Option]:
        palette = self.palette
        for section, bullets in playbook.sections.items():
            if bullets:
                yield Option(Text(one_line(section), f"bold {palette.muted}"), disabled=True)
            for bullet in bullets:
                text = Text(one_line(bullet.content, 2000) + " ", palette.text)
                text.append(
                    f"▲{bullet.helpful_count}", palette.success if bullet.helpful_count else palette.muted
                )
                text.append(
                    f" ▼{bullet.harmful_count}", palette.error if bullet.harmful_count else palette.muted
                )
                lines = text.wrap(self.app.console, max(self.size.width - 5, 10))
                yield Option(Text.assemble(("• ", palette.accent), Text("\n  ").join(lines)))

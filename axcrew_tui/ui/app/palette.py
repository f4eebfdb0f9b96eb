"""The command palette: every command, crew and agent."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, cast

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content
from textual.fuzzy import FuzzySearch

from axcrew_tui.text.display import one_line
from axcrew_tui.ui.state.command_table import key_label
from axcrew_tui.ui.widgets.asking import Modal
from axcrew_tui.ui.widgets.textual_private import BasePalette

if TYPE_CHECKING:
    from axcrew_tui.ui.app.main_screen import MainScreen


class Palette(BasePalette, Modal[None]):
    """Textual's palette, closing as our dialogs do."""


class Everything(Provider):
    async def discover(self) -> Hits:
        for title, key, run in self._entries():
            yield DiscoveryHit(_line(Content(title), key), run, title)

    async def search(self, query: str) -> Hits:
        fuzzy = FuzzySearch()  # Textual's own matcher would read a crew's name as markup
        for title, key, run in self._entries():
            score, offsets = fuzzy.match(query, title)
            if score:
                marked = Content(title)
                for offset in offsets:
                    marked = marked.stylize("bold $accent", offset, offset + 1)
                yield Hit(score, _line(marked, key), run, title)

    def _entries(self) -> Iterator[tuple[str, str, Callable[[], object]]]:
        screen = cast("MainScreen", self.screen)
        host, run = screen.host, screen.commands.run
        for command in host.session.commands:
            if command.slash not in ("agent", "crew"):
                yield command.summary, key_label(command.key), partial(run, command.slash)
        for title in screen.panes.titles:
            yield f"Go to {title}", "", partial(host.show_pane, title)
        for agent in host.session.agents if host.session.crew else ():
            yield f"Talk to {one_line(agent)}", "", partial(screen.navigation.address, host.session, agent)
        for session in host.sessions:
            yield f"Open the crew {one_line(session.name)}", "", partial(host.open, session)


def _line(title: Content, key: str) -> Content:
    return Content.assemble(title, "  ", (key, "$text-muted"))

"""The command that tries a change at a step."""

from typing import TYPE_CHECKING

from axcrew_tui.ui.commands.host import Host
from axcrew_tui.ui.panes.main_panes import MainPanes

if TYPE_CHECKING:
    from axcrew_tui.ui.commands.debug.trying import Trying


class TryCommands:
    def __init__(self, host: Host, panes: MainPanes) -> None:
        self._host, self._panes = host, panes
        self._trying: Trying | None = None

    async def do_try(self, step: str) -> None:
        from axcrew_tui.ui.commands.debug.trying import Trying

        self._trying = self._trying or Trying(self._host, self._panes)
        if not step.strip():
            self._panes.trace.start_at_the_outcome()
        if chosen := self._panes.trace.selected:
            await self._trying.open(chosen[0], step.strip() or chosen[1])
        else:
            self._host.app.notify("There is no step to try yet. Send a message first.")

"""The app: it opens the crews, shows the main screen, and closes everything again."""

import asyncio
import gc
import logging
import signal
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from rich.text import Text
from textual.app import App
from textual.binding import Binding

from axcrew_tui.display import printable
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.record import Store
from axcrew_tui.engine.record.recording import Recording
from axcrew_tui.engine.runner import RunOptions
from axcrew_tui.engine.settings import Settings
from axcrew_tui.engine.threads import DaemonThreads
from axcrew_tui.ui.main_screen import MainScreen
from axcrew_tui.ui.palette import Everything
from axcrew_tui.ui.theme import DARK, LIGHT

_THEMES = {"dark": DARK.theme(), "light": LIGHT.theme()}


class CrewApp(App[None]):
    TITLE = "axcrew"
    COMMANDS = {Everything}
    BINDINGS = [Binding("ctrl+q", "quit", "Quit", priority=True)]
    CSS = """
    * { scrollbar-size-vertical: 1; scrollbar-size-horizontal: 1; }
    Footer { padding: 0 1; scrollbar-size-horizontal: 0; }
    Footer.-compact FooterKey { margin-right: 2; }
    Footer.-compact FooterKey.-command-palette { margin: 0; padding: 0; border: none; }
    Toast { background: $panel; width: auto; max-width: 60; padding: 0 1; }
    ToastRack { margin-bottom: 4; }
    CommandPalette { background: $background 70%; }
    CommandPalette > Vertical { width: 76; max-width: 100%; background: $surface; }
    CommandPalette #--input { border: none; padding: 1 1 0 1; }
    CommandPalette SearchIcon { display: none; }
    CommandPalette CommandInput, CommandPalette CommandInput:focus { height: 2; }
    CommandPalette CommandList { border: none; padding: 0 1 1 1; background: $surface; }
    CommandPalette CommandList > .option-list--option { text-style: none; }
    CommandPalette CommandList > .option-list--option-highlighted { background: $block-cursor-background; }
    """

    def __init__(
        self,
        crews: Sequence[Path | CrewDefinition | Recording],
        options: RunOptions | None = None,
        *,
        trusted: bool = False,
        agreed: bool = False,
        debug: bool = False,
    ) -> None:
        """`trusted`: the user named these crews. `agreed`: they passed --yes."""
        super().__init__()
        self._store = Store()
        self._make_screen = partial(
            MainScreen,
            crews,
            options or RunOptions(),
            self._store,
            trusted=trusted,
            agreed=agreed,
            debug=debug,
        )
        for theme in _THEMES.values():
            self.register_theme(theme)
        self.theme = _THEMES.get(Settings.load().theme, _THEMES["dark"]).name

    def get_default_screen(self) -> MainScreen:
        self._main = self._make_screen()
        return self._main

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "command_palette" or isinstance(self.screen, MainScreen)

    def on_app_focus(self) -> None:
        self._main.redraw()  # a playbook may have been edited meanwhile

    def on_ready(self) -> None:
        if not self.is_headless:
            asyncio.get_running_loop().set_default_executor(DaemonThreads())
            gc.freeze()  # or each full collection walks all that was imported, and a frame is missed
            logging.getLogger().addHandler(logging.NullHandler())  # a library's warning must not draw on us
            with suppress(NotImplementedError, AttributeError):  # Windows
                for stop in (signal.SIGTERM, signal.SIGHUP):
                    asyncio.get_running_loop().add_signal_handler(stop, self.exit, None, 130)

    async def on_unmount(self) -> None:
        await asyncio.gather(*(session.close() for session in self._main.sessions))
        try:
            self._store.close()
        except CrewError as error:
            self.exit(message=Text(printable(str(error))))

    def action_toggle_dark(self) -> None:
        name = "light" if self.current_theme.dark else "dark"
        self.theme = _THEMES[name].name
        with suppress(CrewError):  # it still holds until the app closes
            Settings.update(theme=name)

    def notify(self, message: str, **options: Any) -> None:
        """A toast often quotes outside text, so it is never markup."""
        options["markup"] = False
        super().notify(printable(message), **options)

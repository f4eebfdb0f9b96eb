"""The app: it draws a first frame, loads the engine and the main screen, and closes everything again."""

import asyncio
import logging
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.driver import Driver

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.base.settings import Settings
from axcrew_tui.engine.base.threads import DaemonThreads
from axcrew_tui.ui.app.opening import Opening
from axcrew_tui.ui.app.signals import on_ending_signals
from axcrew_tui.ui.widgets.gc import lasting_objects
from axcrew_tui.ui.widgets.keyboard import OrderedKeysApp
from axcrew_tui.ui.widgets.theme import DARK, LIGHT

if TYPE_CHECKING:
    from axcrew_tui.engine.config.definition import CrewDefinition
    from axcrew_tui.engine.history.recording import Recording
    from axcrew_tui.engine.run.runner import RunOptions
    from axcrew_tui.ui.app.main_screen import MainScreen
    from axcrew_tui.ui.state.launch import Launch

_INTERRUPTED = 130
_TURN_SECONDS = 0.0005  # how long a busy thread may keep the screen's own waiting
_THEMES = {"dark": DARK.theme(), "light": LIGHT.theme()}


class CrewApp(OrderedKeysApp[CrewError]):
    """The terminal app. Running it gives the error, if any, that kept the crews from opening."""

    TITLE = "axcrew"
    COMMANDS = set()  # the main screen has them
    BINDINGS = [Binding("ctrl+q", "quit", "Quit", priority=True)]
    CSS = """
    * { scrollbar-size-vertical: 1; scrollbar-size-horizontal: 1; }
    Toast { background: $panel; width: auto; max-width: 60; padding: 0 1; }
    ToastRack { margin-bottom: 4; }
    CommandPalette { background: $background 70%; }
    CommandPalette > Vertical { width: 76; max-width: 100%; background: $surface; }
    CommandPalette #--input { border: none; padding: 1; }
    CommandPalette SearchIcon { display: none; }
    CommandPalette CommandInput, CommandPalette CommandInput:focus { border: none; height: 1; }
    CommandPalette CommandList { border: none; padding: 0 1 1 1; background: $surface; }
    CommandPalette CommandList > .option-list--option { text-style: none; }
    CommandPalette CommandList > .option-list--option-highlighted { background: $block-cursor-background; }
    """

    def __init__(
        self,
        crews: "Iterable[Path | CrewDefinition | Recording | Launch]",
        options: "RunOptions | Callable[[], RunOptions] | None" = None,
        *,
        trusted: bool = False,
        agreed: bool = False,
        debug: bool = False,
    ) -> None:
        """`trusted`: the user named these crews. `agreed`: they passed --yes.

        `crews` and `options` are only looked at after the first frame, so they can be made on demand."""
        super().__init__()
        self._crews, self._options = crews, options
        self._flags = {"trusted": trusted, "agreed": agreed, "debug": debug}
        self.main: MainScreen | None = None
        self._signals = ExitStack()
        for theme in _THEMES.values():
            self.register_theme(theme)
        self.theme = _THEMES.get(Settings.load().theme, _THEMES["dark"]).name

    def get_driver_class(self) -> type[Driver]:
        if sys.platform == "win32":
            return super().get_driver_class()
        from axcrew_tui.ui.widgets.terminal import TerminalDriver

        return TerminalDriver

    def get_default_screen(self) -> Opening:
        return Opening()

    def on_load(self) -> None:
        if not self.is_headless:  # before the terminal is taken over; the exit waits until the app is open
            self._signals.enter_context(on_ending_signals(self._hear_signal))
        self.call_later(self._open)  # ahead of any key, so those that are typed meanwhile wait

    def _hear_signal(self, number: int) -> None:
        """A closing terminal may signal several times, which is no wish to leave a running tool."""
        if number not in (signal.SIGINT, signal.SIGTERM):
            self.call_later(self.exit, return_code=_INTERRUPTED)
        elif not self.call_later(self.action_quit, _INTERRUPTED) and self.main:
            self.main.host.quitting.abandon()  # the screen has gone, and only the wait is left

    async def action_quit(self, code: int = 0) -> None:
        if self.main:
            self.main.host.quitting.do_quit(code)
        else:
            self.exit(return_code=code)

    async def _open(self) -> None:
        with lasting_objects(self):
            await self.screen.wait_for_refresh()
            try:
                await self._show_main_screen()
            except CrewError as error:
                self.exit(error)
            if not self.is_headless:
                self._take_over_process()

    async def _show_main_screen(self) -> None:
        from axcrew_tui.ui.app.main_screen import MainScreen

        options = self._options() if callable(self._options) else self._options
        self.main = MainScreen(list(self._crews), options, **self._flags)
        await self.push_screen(self.main)

    def _take_over_process(self) -> None:
        asyncio.get_running_loop().set_default_executor(DaemonThreads())
        self.precedence.install(asyncio.get_running_loop())
        self.collector.take_over()
        sys.setswitchinterval(_TURN_SECONDS)
        logging.getLogger().addHandler(logging.NullHandler())  # a library's warning must not draw on us

    def describe_crash(self, error: BaseException) -> str:
        from axcrew_tui.ui.app.crash import crash_report

        return crash_report(error, self.main.host.sessions if self.main else [])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "command_palette" or self.screen is self.main

    def on_app_focus(self) -> None:
        if self.main:
            self.main.host.redraw()  # a playbook may have been edited meanwhile

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if hasattr(event.widget, "cursor_blink"):
            event.widget.cursor_blink = False  # an idle app draws nothing

    async def on_unmount(self) -> None:
        try:
            if self.main:
                await self.main.host.close()
        except CrewError as error:
            self.exit(return_code=self.return_code or 0, message=Text(printable(str(error))))
        finally:
            self._signals.close()

    def action_command_palette(self) -> None:
        from axcrew_tui.ui.app.palette import Palette

        self.push_screen(Palette())

    def action_toggle_dark(self) -> None:
        name = "light" if self.current_theme.dark else "dark"
        self.theme = _THEMES[name].name
        with suppress(CrewError):  # it still holds until the app closes
            Settings.update(theme=name)

    def notify(self, message: str, **options: Any) -> None:
        """A toast often quotes outside text, so it is never markup."""
        options["markup"] = False
        super().notify(printable(message), **options)

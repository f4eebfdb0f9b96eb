"""From a key or a typed command to the method that serves it."""

from collections.abc import Awaitable, Callable

from axcrew_tui.engine.base.suggest import suggest
from axcrew_tui.ui.commands.host import Host
from axcrew_tui.ui.state.command_table import COMMANDS
from axcrew_tui.ui.state.program_session import ProgramSession

_BY_SLASH = {command.slash: command for command in COMMANDS}


class Dispatch:
    def __init__(self, host: Host, programs: object, *groups: object) -> None:
        """One of the `groups` has a `do_<slash>` for each command. A program tries `programs` first."""
        self._host, self._programs, self._groups = host, programs, groups
        self.under_way: set[str] = set()  # commands that wait for the user

    def run(self, slash: str, argument: str = "") -> bool:
        """False, with a warning, if there is no such command."""
        if (command := _BY_SLASH.get(slash.lower())) is None:
            nearest = suggest(f"/{slash}", (f"/{known}" for known in _BY_SLASH))
            self._host.warn(f"There is no command /{slash}. {nearest}")
            return False
        session, name = self._host.session, f"do_{command.slash}"
        is_program = isinstance(session, ProgramSession)
        if all(each.slash != command.slash for each in session.commands):
            meant = "a crew, and this is an attached program" if is_program else "an attached program"
            self._host.warn(f"/{command.slash} is for {meant}.")
            return True
        groups = (self._programs, *self._groups) if is_program else (*self._groups, self._programs)
        handler = next(getattr(each, name) for each in groups if hasattr(each, name))
        self.once(command.slash, lambda: handler(argument) if command.argument else handler())
        return True

    def once(self, name: str, begin: Callable[[], Awaitable[object] | None]) -> None:
        """A key that is pressed twice opens one dialog."""

        async def finish(job: Awaitable[object]) -> None:
            try:
                await job
            finally:
                self.under_way.discard(name)

        if name not in self.under_way and (job := begin()):
            self.under_way.add(name)
            self._host.attempt(finish(job))

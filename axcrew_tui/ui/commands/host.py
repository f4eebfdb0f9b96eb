"""All that a command may ask of the app, beyond the widgets that it is given."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from textual.app import App

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.suggest import suggest
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.ui.state.live_session import LiveSession
from axcrew_tui.ui.state.session import Session

Job = Callable[[LiveSession], Awaitable[None]]


class Host(Protocol):
    app: App[Any]
    session: Session  # the one on screen
    sessions: list[Session]

    def open(self, session: Session) -> None: ...
    def session_of(self, path: Path) -> Session: ...
    async def open_recording(
        self, read: Callable[[], Recording], go_back: Callable[[], object] | None = None
    ) -> None: ...
    def leave_recording(self) -> bool: ...
    def show_pane(self, title: str) -> None: ...
    def redraw(self) -> None: ...

    async def refresh(self, session: LiveSession) -> None: ...
    async def ready(self, session: Session, *, needs_model: bool = True) -> LiveSession | None: ...
    def start_job(self, session: Session, job: Job) -> bool: ...
    def attempt(self, work: Awaitable[object]) -> None: ...

    def tell(self, text: str, session: Session) -> None: ...
    def warn(self, text: str) -> None: ...
    def report(self, error: CrewError, session: Session) -> None: ...


def index_of(host: Host, kind: str, name: str, names: Sequence[str]) -> int | None:
    """Of a name that the user typed, in any case. One that is not there is warned of."""
    found = next((index for index, each in enumerate(names) if each.lower() == name.lower()), None)
    if found is None:
        host.warn(f"There is no {kind} '{name}'. {suggest(name, names)}")
    return found

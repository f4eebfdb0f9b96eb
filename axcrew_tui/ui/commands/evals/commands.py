"""Starting an eval run, showing its results or an earlier run's, and adding a row to a file."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.ui.commands.host import Host
from axcrew_tui.ui.panes.chat.pane import ChatPane
from axcrew_tui.ui.state.data_files import located
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.widgets.asking import ask

if TYPE_CHECKING:
    from axcrew_tui.ui.commands.evals.runs import Runs

ForkTask = Callable[[str, str], Awaitable[None]]  # a task of the session on screen, and a step
RateTask = Callable[[Session, str, bool], Awaitable[None]]


class EvalCommands:
    def __init__(self, host: Host, chat: ChatPane, fork: ForkTask, rate: RateTask) -> None:
        self._host, self._chat, self._fork, self._rate = host, chat, fork, rate
        self._runs: Runs | None = None
        self._row_files: dict[str, Path] = {}  # by crew

    @property
    def has_results(self) -> bool:
        return bool(self._runs and self._runs.results)

    async def do_eval(self, file: str) -> None:
        await self._loaded().start(file.strip())

    async def do_results(self, run: str) -> None:
        runs = self._loaded()
        if runs.results and not run.strip():
            runs.show()
        else:
            await runs.reopen(run.strip())

    async def do_runs(self) -> None:
        await self._loaded().reopen("")

    async def do_row(self, typed: str) -> None:
        from axcrew_tui.engine.evals.rated_rows import row_of
        from axcrew_tui.engine.evals.row_files import append_row

        host, session = self._host, self._host.session
        if not (answer := self._chat.transcript.last_answered):
            host.app.notify("There is no answer to add yet.")
            return
        row = await in_thread(lambda: row_of(session.recording_of(answer.place[0])))
        file = located(typed, session) if typed.strip() else self._row_files.get(session.name)
        if file := file or await self._ask_for_file(session):
            self._row_files.pop(session.name, None)  # one that fails is not tried again
            await in_thread(partial(append_row, file, row))
            self._row_files[session.name] = file
            host.app.notify(f"Added a row to {file}. /row FILE chooses another file.")

    async def _ask_for_file(self, session: Session) -> Path | None:
        from axcrew_tui.ui.dialogs.form import Form, FormField

        def accept(values: dict[str, str]) -> None:
            if not values["File"].strip():
                raise CrewError("input", "Name a file.")

        scored = self._runs.values.get("File") if self._runs else ""
        field = FormField("File", "JSONL, JSON or CSV; made if it is missing", value=scored or "rows.jsonl")
        about = "The row expects this answer and these tool calls, after the same earlier messages."
        values = await ask(
            self._host.app, Form("Add the last answer as a row", [field], accept, "Add", about=about)
        )
        return located(values["File"], session) if values else None

    def _loaded(self) -> "Runs":
        from axcrew_tui.ui.commands.evals.runs import Runs

        self._runs = self._runs or Runs(self._host, self._fork, self._rate)
        return self._runs

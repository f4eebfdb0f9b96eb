"""What the keys of the selected step do, wherever they are pressed."""

from collections.abc import Callable
from functools import partial

from axcrew_tui.ui.app.dispatch import Dispatch
from axcrew_tui.ui.app.workspace import Workspace
from axcrew_tui.ui.commands.debug.commands import DebugCommands
from axcrew_tui.ui.commands.debug.cursor import CursorCommands
from axcrew_tui.ui.commands.history.commands import HistoryCommands
from axcrew_tui.ui.commands.learning.commands import LearningCommands


class StepActions:
    def __init__(
        self,
        host: Workspace,
        commands: Dispatch,
        cursor: CursorCommands,
        debugging: DebugCommands,
        history: HistoryCommands,
        learning: LearningCommands,
    ) -> None:
        self._host, self._commands, self._cursor, self._trace = host, commands, cursor, host.panes.trace
        self._debugging, self._history, self._learning = debugging, history, learning
        self._actions: dict[str, Callable[[], object]] = {
            "open": cursor.open,
            "stay": host.panes.debug,
            "next": partial(self._trace.move, 1),
            "previous": partial(self._trace.move, -1),
            "copy": cursor.copy,
            "curl": self._curl,
            "fork": self._fork,
            "try": self._try,
            "break": self._break,
            "good": partial(self._rate, "good"),
            "bad": partial(self._rate, "bad"),
            "compare": partial(commands.run, "compare"),
        }

    async def run(self, action: str) -> None:
        """The next key waits for an origin, so it finds the cursor at its step."""
        if self._host.app.focused is self._host.panes.chat.transcript:
            self._cursor.follow_chat()
        if action == "origin":
            await self._cursor.origin()
        else:
            self._actions[action]()

    def _curl(self) -> None:
        if (task := self._trace.shown_task) and (step := self._trace.selected_step()):
            self._commands.once("curl", partial(self._history.copy_curl, task, step.id))

    def _fork(self) -> None:
        if step := self._trace.selected_step():
            self._commands.once(
                "fork", partial(self._debugging.fork, step.started.task, step.id, confirm=True)
            )

    def _try(self) -> None:
        chat = self._host.panes.chat.transcript
        if self._host.app.focused is chat and chat.selected_lesson:
            chat.action_press("again")
        elif self._trace.selected_step():
            self._commands.run("try")

    def _break(self) -> None:
        if step := self._trace.selected_step():
            self._host.attempt(self._debugging.toggle_at(step.started))

    def _rate(self, action: str) -> None:
        selected, chat = self._trace.selected, self._host.panes.chat.transcript
        self._learning.press(action, chat.builder.answer_around(*selected) if selected else None)

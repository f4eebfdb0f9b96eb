"""The one cursor of the chat, the trace and the inspector, and the debug layout that shows it."""

from collections.abc import Iterator
from typing import Any

from axcrew_tui.engine.core.step_id import ROOT, StepId
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.debug.debugger import Pause
from axcrew_tui.engine.debug.origins import Place, values_in
from axcrew_tui.engine.debug.origins.chain import Part, result_of
from axcrew_tui.engine.debug.origins.tokens import Path
from axcrew_tui.text.display import as_text, without_media
from axcrew_tui.ui.commands.host import Host
from axcrew_tui.ui.panes.inspector.origin import Pick
from axcrew_tui.ui.panes.main_panes import MainPanes
from axcrew_tui.ui.transcript.widget import Transcript
from axcrew_tui.ui.widgets.clipboard import copy_text


class CursorCommands:
    def __init__(self, host: Host, panes: MainPanes) -> None:
        self._host, self._panes, self._trace = host, panes, panes.trace
        self._paused_task = ""  # the latest whose pause opened the debug layout

    def follow_trace(self, is_picked: bool) -> None:
        panes, line = self._panes, self._trace.line
        panes.inspector.follow(self._trace.shown_task, line.id if line else None)
        if is_picked and (selected := self._trace.selected):
            panes.chat.transcript.select_step(*selected)

    def follow_chat(self) -> None:
        """With no step under its cursor, the chat's keys are meant for the last answer."""
        transcript = self._panes.chat.transcript
        answer = transcript.last_answered
        if place := transcript.selected_step or (answer and answer.step):
            self._trace.select(*place, is_picked=False)

    def follow_pause(self, pause: Pause) -> None:
        """Only a task's first pause opens the debug layout, so that the user can step in any other."""
        panes, pending = self._panes, pause.pending
        self._trace.follow(pending.step)
        if pending.task != self._paused_task and panes.current is panes.chat:
            panes.debug_while_busy()
        self._paused_task = pending.task

    def do_debug(self) -> None:
        panes = self._panes
        if panes.is_debugging and any(pane.has_focus_within for pane in panes.debug_panes):
            panes.back_to_chat()
            return
        if panes.screen.focused is panes.chat.transcript:
            self.follow_chat()
        self._trace.start_at_the_outcome()
        panes.debug()

    def go_up(self) -> None:
        """From the message box into the steps that are shown above it."""
        panes, transcript = self._panes, self._panes.chat.transcript
        if panes.chat.display and transcript.display:
            panes.screen.set_focus(transcript)
            transcript.show_cursor()
        else:
            panes.screen.focus_previous()

    def open(self) -> None:
        """Into the debug layout, and from its trace into the inspector."""
        panes = self._panes
        if panes.is_debugging and self._trace.has_focus_within and self._trace.line:
            panes.bring_forward(panes.inspector)
            panes.inspector.redraw()
            panes.screen.set_focus(panes.inspector.details)
        else:
            panes.debug()

    def copy(self) -> None:
        focused = self._panes.screen.focused
        if text := isinstance(focused, Transcript) and focused.text_to_copy():
            copy_text(self._host.app, text)
        elif step := self._trace.selected_step():
            result = without_media(result_of(step))
            if isinstance(result, dict) and len(result) == 1 and step.kind == "agent":
                (result,) = result.values()
            copy_text(self._host.app, as_text(result))

    async def do_origin(self, text: str) -> None:
        if text.strip():
            await self._show_origin([Pick(text, None)])
        else:
            self._trace.start_at_the_outcome()
            await self.origin()

    async def origin(self) -> None:
        """Of the selected text, or else of the values of the step under the cursor."""
        focused, step = self._panes.screen.focused, self._trace.selected_step()
        if step is None:
            return
        text = focused.selected_text().strip() if isinstance(focused, Transcript) else ""
        picks: dict[str, Pick] = {}
        for group, part, data in _parts_of(step):
            for value in values_in(data):
                picks.setdefault(value.text, Pick(value.text, Place(step.id, part, value.path), group))
        await self._show_origin([picks.get(text) or Pick(text, None)] if text else list(picks.values()))

    async def origin_in_state(self, path: Path, value: Any) -> None:
        visited, write = self._trace.looked_at, self._host.session.activity.writes.get(str(path[0]))
        if write and write.step and not visited:
            self._trace.select(write.task, StepId(write.step), is_picked=False)
        step = visited[1] if visited else ROOT
        found = values_in(value)
        await self._show_origin(
            [Pick(each.text, Place(step, "state", (*path, *each.path))) for each in found]
        )

    async def _show_origin(self, picks: list[Pick]) -> None:
        task, line = self._trace.shown_task, self._trace.line
        if not (task and picks):
            self._host.app.notify("There is no value to trace here." if task else "There is no task yet.")
            return
        self._trace.hold()
        await self._panes.inspector.open_origin(task, line.id if line else ROOT, picks)


def _parts_of(step: StepNode) -> Iterator[tuple[str, Part, Any]]:
    """The result of an agent's tool is mostly its own, so its arguments come first."""
    is_tool = step.kind == "tool"
    request: tuple[str, Part, Any] = "arguments" if is_tool else "inputs", "request", step.started.request
    if is_tool and step.caller:
        yield request
    error = step.finished.error if step.finished else None
    if not (error and error.kind == "cancelled"):
        name = "error" if error else {"tool": "result", "model": "reply"}.get(step.kind, "outputs")
        yield name, "result", result_of(step)
    if step.kind != "model" and not (is_tool and step.caller):
        yield request

"""The list of a crew's breakpoints, and the form for one."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, cast, get_args

from textual import on, work
from textual.app import App
from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget
from textual.widgets import OptionList, Static

from axcrew_tui.engine.core.events import Phase
from axcrew_tui.engine.debug.breakpoints import Breakpoint, Target
from axcrew_tui.text.display import one_line
from axcrew_tui.ui.dialogs.dialog import Dialog
from axcrew_tui.ui.dialogs.form import Form, FormField
from axcrew_tui.ui.widgets.asking import ask


async def edit_breakpoint(app: App[Any], given: Breakpoint) -> Breakpoint | None:
    edited = None

    def accept(values: dict[str, str]) -> None:
        nonlocal edited
        on, moment = cast(Target, values["on"]), cast(Phase, values["moment"] or "before")
        edited = Breakpoint(on, values["name"].strip(), moment, values["condition"].strip()).checked()

    fields = [
        FormField("on", options=get_args(Target), value=given.on),
        FormField(
            "name",
            "a tool, agent, group, state key or dollars; empty for any",
            value=given.name,
        ),
        FormField(
            "moment",
            "for a tool, agent, model, group or handoff",
            options=get_args(Phase),
            value=given.moment,
        ),
        FormField("condition", "optional", 'result > 100 and state.city == "Oslo"', value=given.condition),
    ]
    await ask(app, Form("Breakpoint", fields, accept, "Save", submit_at=1))
    return edited


class BreakpointList(Dialog[None]):
    AUTO_FOCUS = "OptionList"
    CLOSING_HINT = "Space toggles · a adds · e edits · ^d deletes · Esc closes"
    DEFAULT_CSS = "BreakpointList OptionList { height: auto; max-height: 12; }"
    BINDINGS = [
        Binding("space", "press('Toggle')", show=False),
        Binding("a", "press('Add')", show=False),
        Binding("e", "press('Edit')", show=False),
        Binding("ctrl+d,delete", "press('Delete')", show=False),
    ]

    def __init__(self, crew: str, breakpoints: list[Breakpoint], changed: Callable[[], None]) -> None:
        """It changes `breakpoints` in place."""
        super().__init__(f"Breakpoints of {crew}", ["Add", "Edit", "Delete", "Close"])
        self._breakpoints, self._changed = breakpoints, changed
        self._list = OptionList()
        self._empty = Static(
            "None yet. Press a, or b on an agent or tool in Crews or Trace.", classes="muted"
        )

    def body(self) -> Iterable[Widget]:
        yield self._empty
        yield self._list

    def on_mount(self) -> None:
        self._fill(0)

    @on(OptionList.OptionSelected)
    def _toggle(self) -> None:
        self.pressed("Toggle")

    def pressed(self, button: str) -> None:
        index = self._list.highlighted if self._breakpoints else None
        if button == "Close":
            self.dismiss()
        elif button == "Add" or (button == "Edit" and index is not None):
            self._edit(None if button == "Add" or index is None else self._breakpoints[index])
        elif index is not None:
            chosen = self._breakpoints[index]
            toggled = replace(chosen, is_enabled=not chosen.is_enabled)
            self._put(index, None if button == "Delete" else toggled)

    @work
    async def _edit(self, given: Breakpoint | None) -> None:
        """The list may change before the form opens, so the place of `given` is looked up afterwards."""
        if edited := await edit_breakpoint(self.app, given or Breakpoint("tool")):
            listed = self._breakpoints
            self._put(listed.index(given) if given and given in listed else len(listed), edited)

    def _put(self, index: int, breakpoint_: Breakpoint | None) -> None:
        self._breakpoints[index : index + 1] = [breakpoint_] if breakpoint_ else []
        self._changed()
        self._fill(index)

    def _fill(self, index: int) -> None:
        self._list.set_options(
            Content.assemble((" ● ", "$error"), one_line(str(each)))
            if each.is_enabled
            else Content.styled(f" ○ {one_line(str(each))}", "$text-muted")
            for each in self._breakpoints
        )
        self._empty.display = not self._breakpoints
        if self._breakpoints:
            self._list.highlighted = min(index, len(self._breakpoints) - 1)

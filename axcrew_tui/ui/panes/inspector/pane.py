"""The inspector: all that is known of the step under the cursor, or the origin of one of its values."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.events import StepFinished, StepStarted
from axcrew_tui.engine.core.hooks import Pending
from axcrew_tui.engine.core.step_id import ROOT, StepId
from axcrew_tui.engine.core.tree import StepNode, Totals
from axcrew_tui.engine.debug.origins import Origin
from axcrew_tui.text.display import one_line
from axcrew_tui.text.stages import step_kind, step_label
from axcrew_tui.ui.panes.inspector.entries import Section, entries_of, facts_of
from axcrew_tui.ui.panes.inspector.origin import OriginView, Pick
from axcrew_tui.ui.panes.layout import PaneLayout
from axcrew_tui.ui.panes.pane import Empty, Pane
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.state.timeline import TaskLog
from axcrew_tui.ui.transcript.builder import Builder
from axcrew_tui.ui.transcript.document import Document
from axcrew_tui.ui.transcript.entry import Entry
from axcrew_tui.ui.transcript.messages import Notice, Passage
from axcrew_tui.ui.transcript.steps import mark_of
from axcrew_tui.ui.transcript.widget import Transcript
from axcrew_tui.ui.widgets.precedence import gives_way
from axcrew_tui.ui.widgets.step_keys import STEP_HELP, STEP_KEYS
from axcrew_tui.ui.widgets.textual_private import set_caption

_SHORT = 14  # rows


class Details(Transcript):
    FOCUS_ON_CLICK = True
    HELP = f"""\
## Inspector

What went into the step under the cursor, and what came out. A model call shows its reply, then what is new in
its prompt since the agent's last call, then the rest. `~` marks an estimate. A section stays folded or
unfolded from step to step.

| Key | Action |
|---|---|
| `↑` `↓` `PgUp` `PgDn` | Move, and scroll |
| `Enter` `←` `→` | Fold or unfold. `c` copies only what is under the cursor |
| `n` `p` | The next step, the previous step |
| `Esc` | Back to the trace |
{STEP_HELP}"""
    BINDINGS = [
        Binding("enter", "activate", "Fold"),
        Binding("n", "screen.step('next')", "Next"),
        Binding("p", "screen.step('previous')", "Previous"),
    ]


class InspectorPane(Pane):
    TITLE = "Inspector"
    DEFAULT_CSS = "InspectorPane { Details { height: 1fr; } OriginView { display: none; } }"
    BINDINGS = [Binding("enter", "screen.step('stay')", "Inspect"), *STEP_KEYS]

    def __init__(self, session: Session, walk: Callable[[StepId, frozenset[str]], None]) -> None:
        super().__init__(session)
        self.details, self.origin = Details(), OriginView(walk)
        self._empty = Empty("The request and the result of the step under the cursor appear here.")
        self._place: tuple[TaskLog, StepId] | None = None
        self._drawn: tuple[object, ...] = ()  # the place, and what was true of it
        self._folds: dict[str, bool] = {}  # by a section's key, where the user has changed it
        self._sections: dict[Section, bool] = {}  # whether each began folded
        self._reading: asyncio.Task[None] | None = None
        self.origin_start: tuple[TaskLog, StepId] | None = None  # while an origin is shown

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self.details
        yield self.origin

    def follow(self, task: TaskLog | None, step: StepId | None) -> None:
        self._place = (task, step) if task and step else None
        if self.origin_start and self.origin_start[0] is not task:
            self.close_origin()
        self.redraw()

    def redraw(self) -> None:
        if self.origin_start or not self.display:
            return
        self.show_either(self.details, self._empty, is_filled=self._place is not None)
        if self._place is None:
            self._drawn = ()
            self._label(self.TITLE, "")
        elif not self._reading or self._reading.done():
            self._reading = asyncio.create_task(self._read())

    async def open_origin(self, task: TaskLog, step: StepId, picks: Sequence[Pick]) -> None:
        store, self.origin_start = self.session.store, (task, step)

        def trace(pick: Pick) -> Awaitable[Origin]:
            return task.read(store, lambda readers: readers.origins.trace(pick.text, pick.place))

        await self.origin.show(picks, task.steps, trace)
        if self.origin_start:  # all is drawn in one frame
            self.query_ancestor(PaneLayout).bring_forward(self)
            self.details.display, self._empty.display, self.origin.display = False, False, True
            self.screen.set_focus(self.origin)
            self._label("Where did this come from?", "← → value · ↑ ↓ walk · Enter inspects")

    def close_origin(self) -> None:
        if self.origin_start:
            self.origin_start, self.origin.display, self._drawn = None, False, ()
            self.redraw()

    async def _read(self) -> None:
        """One step at a time, so that a held key passes over those that it leaves meanwhile."""
        gives_way.set(True)  # the cursor is drawn first
        await asyncio.sleep(0)
        while self._place and self.is_running and not self.origin_start:
            task, at = self._place
            waiting = {(each.pending.task, each.pending.step): each for each in self.session.debugger.pauses}
            pause, known = waiting.get((task.started.task, at)), task.steps.by_id.get(at)
            progress = known and (known.finished, len(known.run_notes), known.totals.tokens)
            if self._drawn == (state := (task, at, pause, known, progress, self._is_tall)):
                return
            self._drawn = state
            if step := _as_paused(known, pause.pending) if pause else known or _asker_of(task, at):
                await self._inspect(task, step, "paused" if pause else "" if known else f"asks for {at}")
            else:
                self._label(f"Step {at}", "paused")
                self._show_entries([Notice("It waits before its start.")])

    async def _inspect(self, task: TaskLog, step: StepNode, note: str) -> None:
        name = step.name if step.kind == "model" else step_label(step.started)
        agent = step.started.agent if step.kind in ("model", "tool") and not step.started.stage else ""
        key = step.started.stage.key if step.started.stage else ""
        facts = " · ".join(filter(None, [step_kind(step.started), key, note, mark_of(step), *facts_of(step)]))
        title, is_tall = " · ".join(filter(None, [f"Step {step.id}", agent, name])), self._is_tall
        self._remember_folds()
        try:
            entries = await task.read(
                self.session.store,
                lambda readers: entries_of(readers.inspector.inspect(step), self._folds, is_roomy=is_tall),
            )
        except CrewError as error:
            entries = [Notice(str(error), "error")]
        if self.is_running and not self.origin_start:
            self._label(title, "" if is_tall else facts)
            self._show_entries([Passage(Document(facts, "aside")), *entries] if is_tall else entries)

    @property
    def _is_tall(self) -> bool:
        return not self.query_ancestor(PaneLayout).are_tabs or self.size.height > _SHORT

    def _label(self, title: str, subtitle: str) -> None:
        set_caption(self, "title", Content(one_line(title)))
        set_caption(self, "subtitle", Content(one_line(subtitle)))

    def _remember_folds(self) -> None:
        for section, was_folded in self._sections.items():
            if section.is_folded != was_folded:
                self._folds[section.key] = section.is_folded

    def _show_entries(self, entries: Sequence[Entry]) -> None:
        builder = Builder()
        for entry in entries:
            builder.root.add(entry)
        self._sections = {each: each.is_folded for each in entries if isinstance(each, Section)}
        self.details.show(builder)
        self.details.action_scroll_home()


def _as_paused(step: StepNode | None, pending: Pending) -> StepNode:
    """With the request or the result that waits at the gate, and so is not in the record yet."""
    where = pending.task, pending.step, pending.agent, pending.kind, pending.name
    if step and pending.moment == "after":
        return replace(step, finished=StepFinished(*where, pending.result, pending.error, 0))
    started = StepStarted(*where, pending.request, 0, pending.signature, stage=pending.stage)
    return StepNode(started, ROOT, None, Totals())


def _asker_of(task: TaskLog, step: StepId) -> StepNode | None:
    """A call that waits for approval has not started. The model call before it shows why it is wanted."""
    caller = task.steps.by_id.get(step.parent)
    return (
        next((each for each in reversed(caller.run_children) if each.kind == "model"), None)
        if caller
        else None
    )

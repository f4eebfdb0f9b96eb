"""The call tree of one task, as a live waterfall."""

from collections.abc import Collection

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.geometry import clamp
from textual.style import Style
from textual.timer import Timer
from textual.widgets import Input

from axcrew_tui.engine.core import events
from axcrew_tui.engine.core.events import Event, StepStarted
from axcrew_tui.engine.core.step_id import ROOT, StepId
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.text.display import cost_label, count, duration, one_line
from axcrew_tui.ui.panes.pane import Empty, Pane
from axcrew_tui.ui.panes.trace import finding
from axcrew_tui.ui.panes.trace.outline import Line
from axcrew_tui.ui.panes.trace.rows import RICH_WIDTH
from axcrew_tui.ui.panes.trace.waterfall import Waterfall
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.state.timeline import TaskLog, answering_step
from axcrew_tui.ui.widgets.search_line import SearchLine
from axcrew_tui.ui.widgets.step_keys import STEP_HELP
from axcrew_tui.ui.widgets.textual_private import set_caption

_TICK_SECONDS = 0.25


class StepSearch(SearchLine):
    HELP = """\
## Search

It keeps the steps that have all your words in their name, agent, arguments or result, or a word as their id.
`↑` and `↓` move among them, `Enter` goes to the list, and `Esc` shows all steps again.
"""
    BINDINGS = [
        Binding("up", "screen.step('previous')", "Previous"),
        Binding("down", "screen.step('next')", "Next"),
    ]


class TracePane(Pane):
    TITLE = "Trace"
    STARTS_EMPTY = True
    REDRAWN_BY = (
        events.TaskStarted,
        events.TaskFinished,
        StepStarted,
        events.StepFinished,
        events.StepPaused,
        events.StepResumed,
        events.ModelRetried,
    )
    DEFAULT_CSS = "TracePane { link-style: none; link-color: $accent; }"
    HELP = f"""\
## Trace

Every stage, agent, model and tool call of a task, on its time line. `F12` adds the inspector.
While you are here, State, Metrics and Playbook show what they held after the selected step.
Where the panes are tabs, move to a step and then go to one of those.

`◇` is a model call. `‖` is paused, `✎` was changed by you, `↺` came from the record, `!` needed another try,
and `×` failed. `○` is a stage that was skipped.

| Key | Action |
|---|---|
| `Enter`, or a double click | Open the step in the inspector; again, go into it |
{STEP_HELP}| `Ctrl+F` `v` | Search; view only tools, models, agents or errors |
| `e` `E` | The next error or retry, the one before |
| `s` `$` | The slowest call, the costliest; again, the next |
| `←` `→` | Fold, unfold |
| `[` `]` | The task before, the task after |
| `Esc` | Back to the chat, and to the present |
"""
    BINDINGS = [
        Binding("ctrl+f", "screen.command('find')", "Find"),
        Binding("v", "view", "Filter"),
        Binding("e", "error(1)", "Error"),
        Binding("E", "error(-1)", show=False),
        Binding("s", "rank('slowest')", "Slowest"),
        Binding("dollar_sign", "rank('costliest')", "Costliest", key_display="$"),
        Binding("left_square_bracket", "turn(-1)", show=False),
        Binding("right_square_bracket", "turn(1)", show=False),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._list, self._empty = Waterfall(), Empty("Each step of a task appears here as it runs.")
        self._earlier = ""  # the task that the user turned back to
        self._tick: Timer | None = None
        self._search = StepSearch()
        self._ranked: tuple[str, StepId, int] = "", ROOT, 0  # the latest jump: by what, where to, its rank

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self._list
        yield self._search

    @property
    def shown_task(self) -> TaskLog | None:
        return self.session.timeline.tasks.get(self._earlier) or self.session.timeline.latest

    @property
    def line(self) -> Line | None:
        return self._list.line

    @property
    def selected(self) -> tuple[str, StepId] | None:
        task, line = self.shown_task, self.line
        return (task.started.task, line.id) if task and line else None

    @property
    def looked_at(self) -> tuple[str, StepId] | None:
        """The selected step, while the user is in the trace or has taken it along to another pane."""
        return self.selected if self.screen.focused is self._list or self._list.is_held else None

    def selected_step(self) -> StepNode | None:
        """For a key that needs one. If there is none, the user is told why."""
        if not (line := self.line):
            self.notify("There is no step here yet.")
        elif not line.step:
            self.notify("This step is paused before its start.")
        return line.step if line else None

    def select(self, task: str, step: StepId, *, is_picked: bool) -> None:
        """A step of any task of the conversation. `is_picked` has the chat follow."""
        if (log := self.session.timeline.tasks.get(task)) is None:
            return
        if log is not self.shown_task or not self.line:
            self._earlier = task
            self.redraw()
        if (found := log.steps.by_id.get(step)) and not self._list.filter.keeps(found):
            self.clear_filter()
        self._list.select(step, is_picked=is_picked)

    def follow(self, step: StepId) -> None:
        """Goes to a paused step, and from there on with the task."""
        self.clear_filter()
        self._earlier, self._list.is_held = "", False
        self._list.show(self.shown_task, self.session.agents)
        self._list.follow(step)
        self.redraw()

    def start_at_the_outcome(self) -> None:
        """Unless the user has picked a step: at the one that gave the answer, or that failed."""
        self.redraw()
        task = self.shown_task
        if task and task.finished and task.steps.top and self._list.is_following:
            failed = finding.failed_step(task.steps) if task.finished.error else None
            self._list.select(failed or answering_step(task.steps), is_picked=False)

    def move(self, by: int) -> None:
        self._list.action_move(by)

    def mark(self, steps: Collection[str]) -> None:
        self._list.mark(steps)

    def focus_list(self) -> None:
        self.screen.set_focus(self._list if self._list.display else self._empty)

    def open_search(self, text: str) -> None:
        self._search.open(text)

    def clear_filter(self) -> bool:
        """False if there was none. The cursor stays on its step."""
        if not (self._list.filter or self._search.display):
            return False
        if self._search.has_focus_within:
            self.focus_list()
        if self.line:
            self._list.select(self.line.id, is_picked=False)
        self._search.close()
        self._list.filter.clear()
        self._refilter()
        return True

    def hold(self) -> None:
        self._list.is_held = True

    def let_go(self) -> None:
        if self._list.is_held:
            self._list.is_held = False
            self.post_message(Waterfall.Moved())

    def observe(self, event: Event) -> None:
        if type(event) is events.TaskStarted and event.task in self.session.timeline.tasks:
            self._earlier = ""
        super().observe(event)

    def redraw(self) -> None:
        task = self.shown_task
        self.show_either(self._list, self._empty, is_filled=task is not None)
        self._list.show(task, self.session.agents)
        self._label(task)
        self.fit(is_slight=task is None)
        self.post_message(Waterfall.Moved())
        self._keep_time()

    def _keep_time(self) -> None:
        task = self.shown_task
        self._list.advance()
        if self._tick:
            self._tick.stop()
        is_moving = task and not (task.finished or task.steps.paused) and self.app.animation_level != "none"
        self._tick = self.set_timer(_TICK_SECONDS, self._keep_time) if is_moving else None

    def _label(self, task: TaskLog | None) -> None:
        tasks, is_rich = list(self.session.timeline.tasks.values()), self.size.width >= RICH_WIDTH
        wanted, found = self._list.filter, ""
        if task and wanted:
            found = f"{len(self._list.lines):,} of {len(task.steps.by_id):,}"
        self._search.tell(found)
        message = (one_line(task.started.message, 60) if is_rich else "") if task else "no task yet"
        self.set_title(f"only {wanted.kind} · {found}" if wanted.kind else message)
        parts = []
        if task and task.finished:
            parts.append(duration(task.finished.seconds or task.steps.totals.ended_at - task.started.at))
        if task and is_rich:
            totals = task.steps.totals
            parts += [f"{count(totals.tokens)} tokens", cost_label(totals.cost or Cost())]
        labels = [Content(part) for part in parts]
        if task and len(tasks) > 1:
            back, forth = (Style.from_meta({"@click": f"turn({by})"}) for by in (-1, 1))
            labels.append(
                Content.assemble(("[ ", back), f"{tasks.index(task) + 1}/{len(tasks)}", (" ]", forth))
            )
        set_caption(self, "subtitle", Content(" · ").join(labels))

    @on(Waterfall.DoubleClicked)
    async def _double_clicked(self) -> None:
        await self.run_action("screen.step('open')")

    @on(Input.Changed)
    def _search_anew(self, event: Input.Changed) -> None:
        if event.value != self._list.filter.query:
            self._list.filter.query = event.value
            self._refilter()

    @on(Input.Submitted)
    def _go_to_the_found(self) -> None:
        self.focus_list()

    def _refilter(self) -> None:
        self._list.refilter()
        self.post_message(Waterfall.Moved(is_picked=True))
        self._label(self.shown_task)

    def action_view(self) -> None:
        self._list.filter.next_kind()
        self._refilter()

    def action_error(self, direction: int) -> None:
        task, here = self.shown_task, self.line.id if self.line else ROOT
        if task and (step := finding.next_problem(task.steps, here, direction)):
            self.select(task.started.task, step, is_picked=True)
        else:
            self.notify("No step of this task failed or needed another try.", timeout=2)

    def action_rank(self, by: str) -> None:
        task, here = self.shown_task, self.line.id if self.line else ROOT
        steps = (finding.slowest if by == "slowest" else finding.costliest)(task.steps) if task else []
        if task and steps:
            rank = (self._ranked[2] + 1) % len(steps) if self._ranked[:2] == (by, here) else 0
            self._ranked = by, steps[rank], rank
            self.select(task.started.task, steps[rank], is_picked=True)
        else:
            self.notify("No call of this task has such a figure yet.", timeout=2)

    def action_turn(self, by: int) -> None:
        if task := self.shown_task:
            ids = list(self.session.timeline.tasks)
            self._earlier = ids[clamp(ids.index(task.started.task) + by, 0, len(ids) - 1)]
            self.redraw()
            self.post_message(Waterfall.Moved(is_picked=True))

"""The call tree of one task, as a live waterfall."""

from dataclasses import dataclass

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.geometry import clamp
from textual.message import Message
from textual.style import Style
from textual.timer import Timer

from axcrew_tui.engine.core import events
from axcrew_tui.engine.core.events import Event, StepStarted
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.text.display import cost_label, count, duration
from axcrew_tui.ui.panes.pane import Empty, Pane
from axcrew_tui.ui.panes.trace.rows import RICH_WIDTH
from axcrew_tui.ui.panes.trace.waterfall import Waterfall
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.state.timeline import TaskLog
from axcrew_tui.ui.widgets.textual_private import set_caption

_TICK_SECONDS = 0.25


class TracePane(Pane):
    TITLE = "Trace"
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
    HELP = """\
## Trace

Every stage, agent, model and tool call of a task, on its time line. Zoom in for time, tokens and cost.
While you are here, State, Metrics and Playbook show what they held after the selected step.
Where the panes are tabs, move to a step and then go to one of those.

`‖` is paused, `✎` was changed by you, `↺` came from the record, `!` needed another try, and `×` failed.
`○` is a stage that was skipped.

| Key | Action |
|---|---|
| `Enter`, or a double click | Open the step: all that went in and came out |
| `←` `→` | Fold, unfold |
| `[` `]` | The task before, the task after |
| `c` | Copy a model call as `curl` |
| `f` | Fork the task at this step |
| `b` | Set or clear a breakpoint on steps like this one |
| `Esc` | Back to the present |
"""
    BINDINGS = [
        Binding("enter", "open", "Open"),
        Binding("f", "fork", "Fork"),
        Binding("b", "break", "Break"),
        Binding("c", "curl", "curl"),
        Binding("left_square_bracket", "turn(-1)", show=False),
        Binding("right_square_bracket", "turn(1)", show=False),
    ]

    @dataclass
    class ForkRequested(Message):
        task: str
        step: str

    @dataclass
    class BreakRequested(Message):
        started: StepStarted

    @dataclass
    class Opened(Message):
        task: TaskLog
        step: str
        as_curl: bool = False

    class Moved(Message):
        """`looked_at` may have changed."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._list, self._empty = Waterfall(), Empty("Each step of a task appears here as it runs.")
        self._earlier = ""  # the task that the user turned back to
        self._tick: Timer | None = None

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self._list

    @property
    def shown_task(self) -> TaskLog | None:
        tasks = self.session.timeline.tasks
        return tasks.get(self._earlier) or next(reversed(tasks.values()), None)

    @property
    def selected(self) -> tuple[str, str] | None:
        task, line = self.shown_task, self._list.line
        return (task.started.task, line.id) if task and line else None

    @property
    def looked_at(self) -> tuple[str, str] | None:
        """The selected step, while the user is in the trace or has taken it along to another tab."""
        return self.selected if self.screen.focused is self._list or self._list.is_held else None

    def let_go(self) -> None:
        if self._list.is_held:
            self._list.is_held = False
            self.post_message(self.Moved())

    def observe(self, event: Event) -> None:
        if type(event) is events.TaskStarted and event.task in self.session.timeline.tasks:
            self._earlier = ""
        super().observe(event)

    def redraw(self) -> None:
        task = self.shown_task
        self.show_either(self._list, self._empty, is_filled=task is not None)
        self._list.show(task, self.session.agents)
        self._label(task)
        if self.has_focus_within or self.session.visited:
            self.post_message(self.Moved())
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
        self.set_title(task.started.message[:60] if task and is_rich else "")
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

    @on(Waterfall.Moved)
    def _moved(self) -> None:
        self.post_message(self.Moved())

    @on(Waterfall.DoubleClicked)
    def _double_clicked(self) -> None:
        self.action_open()

    def action_turn(self, by: int) -> None:
        if task := self.shown_task:
            ids = list(self.session.timeline.tasks)
            self._earlier = ids[clamp(ids.index(task.started.task) + by, 0, len(ids) - 1)]
            self.redraw()

    def action_open(self, as_curl: bool = False) -> None:
        if (task := self.shown_task) and (started := self._started()):
            self.post_message(self.Opened(task, started.step, as_curl))

    def action_curl(self) -> None:
        self.action_open(as_curl=True)

    def action_fork(self) -> None:
        if started := self._started():
            self.post_message(self.ForkRequested(started.task, started.step))

    def action_break(self) -> None:
        if started := self._started():
            self.post_message(self.BreakRequested(started))

    def _started(self) -> StepStarted | None:
        line = self._list.line
        if line and not line.step:
            self.notify("This step is paused before its start.")
        return line.step.started if line and line.step else None

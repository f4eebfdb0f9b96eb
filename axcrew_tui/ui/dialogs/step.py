"""One step, opened."""

from collections.abc import Callable, Iterable, Sequence

from textual.binding import Binding
from textual.widget import Widget
from textual.widgets import Static

from axcrew_tui.engine.core.events import StepStarted
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.text.display import cost_label, count, duration, one_line
from axcrew_tui.text.stages import step_kind, step_label
from axcrew_tui.ui.dialogs.dialog import Dialog
from axcrew_tui.ui.transcript.entry import Entry
from axcrew_tui.ui.transcript.steps import mark_of
from axcrew_tui.ui.transcript.widget import Transcript


def _what(started: StepStarted) -> str:
    is_asked_for = started.kind in ("model", "tool") and not started.stage
    return f"{started.kind} call of {started.agent}" if is_asked_for else step_kind(started)


class StepDialog(Dialog[None]):
    AUTO_FOCUS = "Transcript"
    CLOSING_HINT = "↑↓ move · Enter folds · c copies · Esc closes"
    DEFAULT_CSS = """
    StepDialog #frame { width: 110; padding: 0 1; }
    StepDialog #facts { padding: 0 1; margin-bottom: 1; }
    StepDialog #buttons { margin: 0 1; }
    """
    BINDINGS = [Binding("C", "curl", show=False)]

    def __init__(self, step: StepNode, sections: Sequence[Entry], copy_curl: Callable[[], object]) -> None:
        started, end = step.started, step.finished
        self._is_model = started.kind == "model"
        buttons = ["Close", "Copy as curl (C)"] if self._is_model else ["Close"]
        super().__init__(f"Step {step.id} · {step_label(started)}", buttons)
        tokens, cost = step.totals.tokens, step.totals.cost
        self._facts = (
            _what(started),
            started.stage.key if started.stage else "",
            duration(end.seconds) if end else "unfinished",
            f"{count(tokens)} tokens" if tokens else "",
            cost_label(cost) if cost else "",
            mark_of(step),
        )
        self._copy_curl, self._view = copy_curl, Transcript()
        for section in sections:
            self._view.add(section)

    def body(self) -> Iterable[Widget]:
        facts = one_line(" · ".join(filter(None, self._facts)))
        yield Static(facts, markup=False, id="facts", classes="muted")
        yield self._view

    def on_mount(self) -> None:
        self._view.action_scroll_home()

    def on_resize(self) -> None:
        self._view.styles.height = max(self.size.height - 8, 3)

    def action_curl(self) -> None:
        if self._is_model:
            self._copy_curl()

    def pressed(self, button: str) -> None:
        if button == "Close":
            self.dismiss()
        else:
            self.action_curl()

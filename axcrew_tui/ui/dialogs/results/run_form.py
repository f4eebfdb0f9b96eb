"""The form that starts an eval run."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Button, Static

from axcrew_tui.ui.dialogs.form import Form, FormField

_JUDGE = "A model grades free text"
_FIELDS = (
    FormField("File", placeholder="JSONL, JSON, CSV or Excel, keyed by the fields"),
    FormField("Models", placeholder="optional: PROVIDER/MODEL, PROVIDER/MODEL"),
    FormField("Other crews", placeholder="optional: names or files, with commas between"),
    FormField("Repeats", placeholder="1"),
    FormField("Judge", options=[_JUDGE], takes_several=True),
    FormField("Rubric", placeholder="optional: what the judge checks"),
    FormField("Judge's model", placeholder="optional: in place of the agent's teacher"),
)
_ABOUT = "Each crew runs on each model. The first is the one to beat."


class RunForm(Form):
    """Its labels stand beside the fields, so that all fit a small terminal."""

    CLOSING_HINT = "Tab moves · Space ticks · Enter starts · Esc closes"
    BINDINGS = [Binding("enter", "press('Score')", show=False, priority=True)]
    DEFAULT_CSS = """
    RunForm .field { height: auto; margin-top: 1; }
    RunForm .field > Static { width: 15; text-style: bold; }
    RunForm .field > TextBox { width: 1fr; }
    """

    def __init__(
        self, heading: str, values: Mapping[str, str], accept: Callable[[dict[str, str]], object]
    ) -> None:
        fields = [replace(field, value=values.get(field.name, "")) for field in _FIELDS]
        super().__init__(heading, fields, accept, "Score", submit_at=0)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not (action == "press" and isinstance(self.focused, Button))

    def body(self) -> Iterable[Widget]:
        yield Static(_ABOUT, classes="muted")
        for field, editor in zip(self._fields, self._editors, strict=True):
            yield Horizontal(Static(field.name), editor, classes="field")

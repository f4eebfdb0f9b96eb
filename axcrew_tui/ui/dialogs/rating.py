"""The dialog of a thumb, and of an example: the right answer, and a comment."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, cast, get_args

from textual.content import Content
from textual.widget import Widget
from textual.widgets import Select, Static

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.document import json_or_text
from axcrew_tui.engine.core.rating import Strategy
from axcrew_tui.engine.learning.answers import is_same_answer, right_answer
from axcrew_tui.engine.signature import Field, Signature
from axcrew_tui.text.display import one_line
from axcrew_tui.ui.dialogs.dialog import Dialog
from axcrew_tui.ui.widgets.label_box import LabelBox
from axcrew_tui.ui.widgets.text_box import TextBox

_LONGEST_EDITED = 20_000  # characters
_WHOM = "weighted: those who earned it · primary: who answered · all"


class Correction(NamedTuple):
    answer: dict[str, Any] | None  # None where it was left as it was
    comment: str
    strategy: Strategy


class RatingDialog(Dialog[Correction]):
    """Labels come first, then the comment, then the outputs that are edited in place.

    So typing never lands in an answer by accident. Without a `signature`, there is only the comment.
    """

    AUTO_FOCUS = ""
    DEFAULT_CSS = """
    RatingDialog .label { margin-top: 1; }
    RatingDialog .label:first-child { margin-top: 0; }
    RatingDialog .asked { max-height: 2; }
    RatingDialog TextBox, RatingDialog SelectCurrent { background: $surface; }
    RatingDialog SelectCurrent { padding: 0 1 !important; }
    RatingDialog TextBox:focus { background: $panel; }
    RatingDialog TextBox, RatingDialog TextBox:focus { max-height: 30vh; }
    """

    def __init__(
        self,
        heading: str,
        asked: str,
        signature: Signature | None,
        outputs: Mapping[str, Any],
        *,
        prompt: str,
        comment: str = "",
        is_example: bool = False,
        asks_whom: bool = False,
    ) -> None:
        super().__init__(heading, ["Save" if is_example else "Teach", "Cancel"])
        self._is_example = is_example  # then the outputs are the right ones
        self._asked, self._signature, self._outputs = asked, signature, dict(outputs)
        self._comment = TextBox(self._next, comment, prompt)
        self._labels: dict[str, LabelBox] = {}
        self._texts: dict[str, tuple[TextBox, str]] = {}  # each with what it held at first
        self._fields = {
            each.name: each for each in (signature.outputs if signature else ()) if not each.internal
        }
        for name, field in self._fields.items():
            text = _text_of(outputs.get(name))
            if labels := _labels_of(field):
                self._labels[name] = LabelBox(self._next, labels, text, "" if is_example else "its answer")
            elif len(text) <= _LONGEST_EDITED:
                box = TextBox(self._next, text)
                self._texts[name] = box, box.text
        choices = [(each, each) for each in get_args(Strategy)]
        self._whom = Select(choices, allow_blank=False, compact=True) if asks_whom else None

    def body(self) -> Iterable[Widget]:
        if self._asked:
            yield Static(one_line(self._asked, 136), markup=False, classes="muted asked")
        for name, box in self._labels.items():
            yield from (_label(name, "pick the right one, then Enter"), box, box.list)
        yield from (_label("comment", "optional"), self._comment)
        for name, (text_box, _) in self._texts.items():
            yield from (_label(name, "Tab to make it right · Ctrl+J for a new line"), text_box)
        if self._whom:
            yield from (_label("teach", _WHOM), self._whom)

    def on_mount(self) -> None:
        self.set_focus(next(iter(self._labels.values()), self._comment))

    def _next(self, box: TextBox) -> None:
        boxes: list[TextBox] = [*self._labels.values(), self._comment]
        if not isinstance(box, LabelBox):
            self.pressed("")
        elif box.chosen is not None or not box.text.strip():
            self.set_focus(boxes[boxes.index(box) + 1])

    def pressed(self, button: str) -> None:
        if self.is_answered:
            return
        if button == "Cancel":
            self.dismiss()
            return
        try:
            answer = self._right_answer()
        except CrewError as error:
            self.show_problem(str(error))
        else:
            strategy = cast(Strategy, self._whom.selection if self._whom else "weighted")
            self.dismiss(Correction(answer, self._comment.text, strategy))

    def _right_answer(self) -> dict[str, Any] | None:
        """A new label alone does not vouch for the other outputs, which may argue for the old one."""
        for name, box in self._labels.items():
            if box.chosen is None and box.text.strip():
                raise CrewError("input", f"No label of {name} has '{one_line(box.text, 40)}'.")
        values: dict[str, Any] = {name: box.chosen for name, box in self._labels.items() if box.chosen}
        edited = {name: box.text for name, (box, first) in self._texts.items() if box.text != first}
        if edited or self._is_example:
            values |= {name: self._outputs[name] for name in self._texts if name in self._outputs}
        for name, text in edited.items():
            field = self._fields[name]
            values[name] = json_or_text(text) if field.array or field.type in ("json", "object") else text
            if not text.strip():  # emptied, to say nothing of it
                del values[name]
        if not (values and self._signature):
            return None
        answer = right_answer(self._signature, values)
        return answer if self._is_example or not is_same_answer(answer, self._outputs) else None


def _labels_of(field: Field) -> tuple[str, ...]:
    return () if field.array else ("true", "false") if field.type == "boolean" else field.options


def _text_of(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _label(name: str, note: str) -> Static:
    return Static(Content.assemble((one_line(name), "bold"), "  ", (note, "$text-muted")), classes="label")

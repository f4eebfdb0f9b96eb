"""Entries for the work behind an answer."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

from rich.segment import Segment

from axcrew_tui.engine.base.errors import Failure
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.core.tree import StepNode, Totals
from axcrew_tui.text.display import as_text, cost_label, count, duration, one_line, without_media
from axcrew_tui.ui.transcript.buttons import button
from axcrew_tui.ui.transcript.document import Document
from axcrew_tui.ui.transcript.entry import Entry
from axcrew_tui.ui.transcript.look import Look
from axcrew_tui.ui.transcript.messages import Passage
from axcrew_tui.ui.transcript.rows import Row, Spans, shorten, span, width_of

_PREVIEW_LENGTH = 200
LARGEST_INDENTED = 200_000  # indenting JSON is slow before Python 3.14
_LABEL_WIDTH = len("arguments")
_LONGEST_FOLDED = 60  # of what a stage passes on


def mark_of(step: StepNode) -> str:
    """The word for a step that did not simply run."""
    if step.finished and step.finished.source != "ran":
        return step.finished.source
    return "edited" if step.started.is_edited else ""


def spending(totals: Totals) -> list[str]:
    tokens = [f"{count(totals.tokens)} tokens"] if totals.tokens else []
    return [*tokens, cost_label(totals.cost)] if totals.cost else tokens


class Foldable(Entry):
    """One line that folds what is under it."""

    is_branch = True
    is_compact = True
    action = "fold"
    number = ""  # before its summary, such as its step's id

    def summary(self, width: int, look: Look) -> Spans:
        return (span(self.title, look.inks.muted),)

    def sign(self, look: Look) -> Segment:
        return Segment("▸ " if self.is_folded else "▾ ", look.inks.muted)

    def figures(self) -> list[str]:
        """For the right edge, most important first."""
        return []

    def controls(self, look: Look) -> Spans:
        return ()

    def least_width(self, width: int) -> int:
        """Of the summary, for which figures give way."""
        return min(len(self.title), width // 2)

    def head(self, width: int, look: Look) -> list[Row]:
        figures, controls = self.figures(), self.controls(look)
        number = (Segment(f"{self.number:{4 * self.is_branch}} ", look.inks.muted),) if self.number else ()
        width -= width_of((*number, *controls))
        while len(" · ".join(figures)) > width - 6 - self.least_width(width) and figures:
            figures.pop()
        right = (Segment("  " + " · ".join(figures), look.inks.muted),) if figures else ()
        room = width - 2 - width_of(right)
        summary = shorten(self.summary(room, look), room)
        return [Row(summary, (self.sign(look), *number), (*right, *controls), action="fold")]


class Detail(Foldable):
    """Text that is folded away until it is wanted, such as a traceback."""

    is_folded = True

    def __init__(self, title: str, document: Document, is_branch: bool = False) -> None:
        super().__init__()
        self.title = title
        self.is_branch = is_branch
        self.passage = Passage(document)
        self.add(self.passage)

    def source(self) -> str:
        return self.passage.source()


def traceback_of(failure: Failure) -> Detail:
    return Detail("Traceback", Document(failure.traceback, "code", "pytb"))


class Thinking(Detail):
    def __init__(self) -> None:
        super().__init__("Thinking", Document(form="aside"), is_branch=True)

    def summary(self, width: int, look: Look) -> Spans:
        """Folded, it shows the latest line of thought."""
        if not self.is_folded:
            return super().summary(width, look)
        room = max(width - len(self.title) - 3, 1)
        text = self.source()
        latest = one_line(text[-room:], room)
        thought = "…" + latest.partition(" ")[2] if len(text) > room else latest
        return (*super().summary(width, look), span(f"  {thought}", look.inks.aside))


class Call(Foldable):
    status: Literal["running", "done", "failed", "stopped"] = "running"
    failure: Failure | None = None
    seconds: float | None = None
    place: tuple[str, StepId]  # its task and its step
    mark = ""
    _failure_entries: Sequence[Entry] = ()

    def __init__(self, name: str, request: Any) -> None:
        super().__init__()
        self.title = one_line(name)
        self.request = request

    @property
    def step(self) -> tuple[str, StepId]:
        """Where the cursor is while it is on this entry."""
        return self.place

    def finish(self, result: Any, failure: Failure | None, seconds: float | None) -> None:
        self.seconds = seconds
        if failure is None:
            self.status = "done"
        elif failure.kind == "cancelled":
            self.status = "stopped"
        else:
            self.status, self.failure = "failed", failure
            message = Passage(Document(str(failure), "error"), "error", _LABEL_WIDTH)
            self._failure_entries = [message, traceback_of(failure)] if failure.traceback else [message]
            for entry in self._failure_entries:
                self.add(entry)

    def leave_failure_to_the_task(self) -> None:
        self.failure = None
        for entry in self._failure_entries:
            entry.is_void = True

    def figures(self) -> list[str]:
        marks = [self.mark] if self.mark else []
        if self.seconds is None or self.mark in ("recorded", "answered"):
            return marks
        return [*marks, duration(self.seconds)]

    def outcome(self, look: Look) -> Spans:
        if self.status == "failed":
            reason = self.failure.message if self.failure and self.is_folded else "failed"
            return (span(f" × {one_line(reason)}", look.inks.error),)
        return (Segment("  stopped", look.inks.aside),) if self.status == "stopped" else ()


class ToolCall(Call):
    is_folded = True
    result: Any = None
    progress = ""
    _log: Document | None = None

    def __init__(self, name: str, arguments: Any) -> None:
        super().__init__(name, arguments)
        if arguments:
            self.add(_value_field("arguments", arguments))

    def finish(self, result: Any, failure: Failure | None, seconds: float | None) -> None:
        super().finish(result, failure, seconds)
        if failure is None:
            self.result = without_media(result)
            self.add(_value_field("result", self.result))

    def log(self, text: str) -> None:
        if self._log is None:
            self._log = Document(form="aside")
            self.add(Passage(self._log, "printed", _LABEL_WIDTH))
        self._log.append(text)

    def source(self) -> str:
        return as_text(self.result) if self.status == "done" else str(self.failure or self.title)

    def sign(self, look: Look) -> Segment:
        if self.status == "running":
            return Segment(f"{look.spinner()} ", look.inks.accent)
        return super().sign(look)

    @cached_property
    def _arguments_preview(self) -> str:
        if not isinstance(self.request, dict):
            return "" if self.request is None else _preview(self.request)
        return one_line(", ".join(f"{name}: {_preview(value)}" for name, value in self.request.items()))

    @cached_property
    def _result_preview(self) -> str:
        return one_line(self.result) if isinstance(self.result, str) else _preview(self.result)

    def summary(self, width: int, look: Look) -> Spans:
        inks = look.inks
        name = span(self.title, inks.text)
        outcome = self.outcome(look)
        if self.status == "running" and self.progress:
            outcome = (span(f"  {self.progress}", inks.muted),)
        if not self.is_folded:
            return (name, *outcome)
        if self.status == "done":
            outcome = (Segment(" → ", inks.muted), span(self._result_preview, inks.success))
        room = width - name.cell_length - 2
        arguments = shorten(
            [span(self._arguments_preview, inks.muted)], max(room - width_of(outcome), room // 3)
        )
        return (name, Segment("(", inks.muted), *arguments, Segment(")", inks.muted), *outcome)


class Handoff(Entry):
    is_branch = is_compact = True

    def __init__(self, target: str) -> None:
        super().__init__()
        self.title = one_line(target)

    def head(self, width: int, look: Look) -> list[Row]:
        words = [Segment("hands off to ", look.inks.muted), span(self.title, look.agent(self.title))]
        return [Row(shorten(words, width - 2), (Segment("→ ", look.agent(self.title)),))]


class AgentCall(Call):
    """An agent's work and answer."""

    is_good: bool | None = None  # the user's rating
    _role: Literal["", "passed on", "answer"] = ""  # of a stage's outputs

    def __init__(self, step: StepNode, is_delegated: bool) -> None:
        super().__init__(step.started.name, step.started.request)
        self.place, self._totals = (step.started.task, step.id), step.run_totals
        self.is_branch = self.is_compact = self._is_delegated = is_delegated
        self.answer: list[Passage] = []

    def pass_on(self) -> None:
        """Its outputs go to a later stage, and not to the user. Short ones, such as a label, fit its line."""
        if not self._role:
            self._role, text = "passed on", self.source()
            if len(text) <= _LONGEST_FOLDED and len(self.children) == len(self.answer):
                self.is_folded = self.is_compact = True

    def make_the_answer(self) -> None:
        if self._role:
            self.is_folded, self.is_compact = False, self.is_branch
        self._role = "answer"

    def source(self) -> str:
        passages = self.answer or [
            child for child in self.children if isinstance(child, Passage) and not child.is_void
        ]
        return "\n".join(
            f"{each.title}: {each.source()}" if each.title else each.source() for each in passages
        )

    def sign(self, look: Look) -> Segment:
        sign = look.spinner() if self.status == "running" else "▸" if self.is_folded else "●"
        return Segment(f"{sign} ", look.agent(self.title))

    def figures(self) -> list[str]:
        return [*super().figures(), *spending(self._totals)]

    def controls(self, look: Look) -> Spans:
        if not self.answer:
            return ()
        thumbs = {True: ("👍", "good"), False: ("👎", "bad")}
        shown = [
            button(*thumb, look.inks.button if good is self.is_good else look.inks.muted)
            for good, thumb in thumbs.items()
        ]
        return (Segment("  "), shown[0], Segment(" "), shown[1])

    @cached_property
    def _brief(self) -> str:
        values = self.request.values() if isinstance(self.request, dict) else ()
        return one_line(" · ".join(value[:_PREVIEW_LENGTH] for value in values if isinstance(value, str)))

    def summary(self, width: int, look: Look) -> Spans:
        return (span(self.title, look.agent(self.title)), *(self.outcome(look) or self._remark(look)))

    def least_width(self, width: int) -> int:
        remark = f" → {self.source()}" if self._role == "passed on" and self.is_folded else self._role
        return super().least_width(width) + min(len(remark), _LONGEST_FOLDED)

    def _remark(self, look: Look) -> Spans:
        if self._role == "answer":
            return (Segment("  ◆ Answer", look.inks.heading),)
        if self._role and self.is_folded:
            return (span(f" → {one_line(self.source())}", look.inks.muted),)
        remark = self._role or (self._brief if self._is_delegated else "")
        return (span(f"  {remark}", look.inks.aside),) if remark else ()


def _preview(value: Any) -> str:
    """The start of a value's JSON, without encoding the megabytes that may follow."""
    text = ""
    for piece in json.JSONEncoder(ensure_ascii=False, default=str).iterencode(value):
        text += piece
        if len(text) > _PREVIEW_LENGTH:
            break
    return one_line(text, _PREVIEW_LENGTH)


def _value_field(label: str, value: Any) -> Passage:
    def as_json() -> str:
        compact = as_text(value)
        if not 60 < len(compact) <= LARGEST_INDENTED:
            return compact
        return json.dumps(value, ensure_ascii=False, default=str, indent=2)

    document = Document(value, "code") if isinstance(value, str) else Document(as_json, "code", "json")
    return Passage(document, label, _LABEL_WIDTH)

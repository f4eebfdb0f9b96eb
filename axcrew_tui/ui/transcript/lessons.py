"""What a rating taught, and an answer before and after it."""

from dataclasses import replace
from itertools import zip_longest
from typing import TYPE_CHECKING

from rich.segment import Segment

from axcrew_tui.engine.base.errors import Failure
from axcrew_tui.engine.core.rating import Rating
from axcrew_tui.engine.core.traces import cut
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.learning.lesson import Lesson, Outcome
from axcrew_tui.engine.playbook.changes import Edit
from axcrew_tui.text.display import cost_label, one_line
from axcrew_tui.text.examples import example_parts
from axcrew_tui.text.lessons import check_line
from axcrew_tui.ui.transcript.buttons import button
from axcrew_tui.ui.transcript.entry import Entry
from axcrew_tui.ui.transcript.look import Look
from axcrew_tui.ui.transcript.rows import Row, Spans, blank, boxed, hang, shorten, span, width_of, wrap
from axcrew_tui.ui.widgets.hints import in_the_app

if TYPE_CHECKING:
    from axcrew_tui.engine.learning.scores import Rescored

_MOST_DIFF_LINES = 40
_LONGEST_COMPARED = 4000


def _framed(rows: list[Row], title: Spans, note: str, width: int, look: Look) -> list[Row]:
    line = look.inks.line
    title = shorten(title, width - len(note) - 8)
    note = f" {note} " if note else ""
    rule = Segment(" " + "─" * (width - 6 - width_of(title) - len(note)), line)
    top = Row(
        left=(Segment("╭─ ", line), *title, rule, Segment(note, look.inks.muted), Segment("─╮", line)), end=""
    )
    return [top, *boxed(rows, line), Row(left=(Segment("╰" + "─" * (width - 2) + "╯", line),), end="")]


def _working(text: str, width: int, look: Look) -> list[Row]:
    return hang(
        wrap([span(text, look.inks.muted)], width - 2), Segment(f"{look.spinner()} ", look.inks.accent)
    )


def _verdict(text: str, tone: str, width: int, look: Look) -> list[Row]:
    inks = look.inks
    sign, ink = {"good": ("✓", inks.success), "warning": ("!", inks.warning)}.get(tone, ("?", inks.muted))
    return hang(wrap([span(text, ink)], width - 2), Segment(f"{sign} ", ink))


class LessonCard(Entry):
    outcome: Outcome | None = None  # None while the teacher and the check work
    is_undone = False

    def __init__(self, rating: Rating) -> None:
        super().__init__()
        self.rating = rating
        self.title = one_line(rating.comment, 500)
        self.so_far: list[Lesson] = []  # the examples that are in use before there is an outcome
        self._earlier: dict[str, Lesson] = {}  # what a try that failed or was stopped has kept, by agent
        self._earlier_cost = Cost()

    def begin(self) -> None:
        if self.outcome:
            self._earlier_cost += self.outcome.cost
        self._earlier = {lesson.agent: lesson for lesson in self.lessons}
        self.outcome, self.so_far = None, []

    @property
    def lessons(self) -> list[Lesson]:
        merged = dict(self._earlier)
        for lesson in self.outcome.lessons if self.outcome else self.so_far:
            before = merged[lesson.agent].changes if lesson.agent in merged else ()
            merged[lesson.agent] = replace(lesson, changes=(*before, *lesson.changes))
        return list(merged.values())

    @property
    def changed(self) -> list[Lesson]:
        """The lessons that changed a playbook, and still stand."""
        return [] if self.is_undone else [lesson for lesson in self.lessons if lesson.change.edits]

    @property
    def buttons(self) -> dict[str, str]:
        outcome = self.outcome
        kinds = {edit.kind for lesson in self.changed for edit in lesson.change.edits}
        is_unfinished = outcome and not self.is_undone and (outcome.error or outcome.is_stopped)
        offered = {
            "relearn": ("Retry lesson" if outcome and outcome.error else "Resume", is_unfinished),
            "again": ("Try again", outcome and kinds - {"counted"}),
            "edit": ("Edit", outcome and kinds & {"added", "revised"}),
            "undo": ("Undo", kinds),
        }
        return {action: label for action, (label, is_offered) in offered.items() if is_offered}

    def source(self) -> str:
        return "\n".join(f"{sign} {text}" for lesson in self.changed for sign, text in lesson.change.lines())

    def own_height(self, width: int) -> int:
        return 8

    def head(self, width: int, look: Look) -> list[Row]:
        inks, inner, outcome = look.inks, width - 4, self.outcome
        rows = wrap([span(f"“{self.title}”", inks.aside)], inner) if self.title else []
        for lesson in self.lessons:
            if rows:
                rows.append(Row())
            rows += self._lesson_rows(lesson, inner, look)
        rows += self._status_rows(inner, look)
        if buttons := self.buttons:
            pieces = [
                (button(f" {label} ", action, inks.button), blank(2)) for action, label in buttons.items()
            ]
            rows += [Row(end=""), Row(left=tuple(piece for pair in pieces for piece in pair), end="")]
        title = (Segment("Lesson undone" if self.is_undone else "Lesson", inks.heading),)
        return _framed(
            rows, title, cost_label(self._earlier_cost + outcome.cost) if outcome else "", width, look
        )

    def _status_rows(self, width: int, look: Look) -> list[Row]:
        inks, outcome, is_in_use = look.inks, self.outcome, any(each.has_example for each in self.lessons)
        if outcome is None:
            text = "The example is in use. Checking it…" if is_in_use else "The teacher is looking at it…"
            return _working(text, width, look)
        rows = [row for note in outcome.notes for row in wrap([span(note, inks.muted)], width)]
        if self.is_undone:
            return rows
        kept = (
            "The example is in use, unchecked."
            if is_in_use
            else "Nothing was learnt, and the rating is kept."
        )
        if outcome.error:
            rows += hang(
                wrap([span(outcome.error.message, inks.error)], width - 2), Segment("✗ ", inks.error)
            )
            rows += wrap([span(f"{in_the_app(outcome.error)} {kept}".strip(), inks.muted)], width)
        elif outcome.is_stopped:
            rows += _verdict(f"Stopped, so that your message goes first. {kept}", "muted", width, look)
        return rows

    def _lesson_rows(self, lesson: Lesson, width: int, look: Look) -> list[Row]:
        inks, outcome, change = look.inks, self.outcome, lesson.change
        share = "" if lesson.share is None else f"  {lesson.share:.0%} · {one_line(lesson.reason, 500)}"
        rows = wrap([span(one_line(lesson.agent), look.agent(lesson.agent)), span(share, inks.muted)], width)
        rows += wrap([span(one_line(lesson.diagnosis, 1000), inks.text)], width) if lesson.diagnosis else []
        lines = [line for edit in change.edits for line in _diff_lines(edit)]
        for sign, text in lines[:_MOST_DIFF_LINES]:
            ink = inks.muted if self.is_undone else {"+": inks.success, "-": inks.error}.get(sign, inks.muted)
            parts = [row for part in text for row in wrap([span(part, ink)], width - 2)]
            rows += hang(parts, Segment(f"{sign} ", ink))
        notes = change.notes or ([] if lines else ["The playbook stays as it is."])
        if len(lines) > _MOST_DIFF_LINES:
            notes = [*notes, f"… and {len(lines) - _MOST_DIFF_LINES} more. The playbook's history shows all."]
        rows += [row for note in notes for row in wrap([span(one_line(note, 1000), inks.muted)], width)]
        is_checked = outcome and not (outcome.error or outcome.is_stopped or self.is_undone)
        if is_checked and (lesson.is_kept or lesson.check.fixes is not None):
            rows += _verdict(*check_line(lesson.check), width, look)
        return rows


def _diff_lines(edit: Edit) -> list[tuple[str, list[str]]]:
    """An example's comment is the card's title, so only its input and its answer are shown."""
    if not edit.is_example or edit.kind in ("counted", "marked"):
        return [(sign, [one_line(text, 2000)]) for sign, text in edit.lines()]
    lines = []
    for sign, bullet in (("-", edit.before), ("+", edit.after)):
        if bullet:
            parts = example_parts(bullet)
            answer = parts.get("answer") or ("with your comment" if sign == "+" else parts.get("comment", ""))
            lines.append((sign, [f"Example: {one_line(parts['input'], 160)}", one_line(answer, 400)]))
    return lines


class ScoreCard(Entry):
    """A run of all of an agent's rated cases."""

    progress = 0, 0
    result: "Rescored | None" = None
    error: Failure | None = None

    def __init__(self, agent: str) -> None:
        super().__init__()
        self._agent = agent

    def source(self) -> str:
        return "\n".join(self.result.failed) if self.result else ""

    def own_height(self, width: int) -> int:
        return 4

    def head(self, width: int, look: Look) -> list[Row]:
        inks, inner, result, (done, total) = look.inks, width - 4, self.result, self.progress
        if result:
            text = f"{result.score.passed} of {result.score.of} right, each without its own example."
            rows = _verdict(
                text, "warning" if result.failed else "good" if result.score.of else "muted", inner, look
            )
            for case in result.failed[:_MOST_DIFF_LINES]:
                rows += hang(wrap([span(one_line(case), inks.text)], inner - 2), Segment("✗ ", inks.error))
            more = len(result.failed) - _MOST_DIFF_LINES
            notes = [
                more > 0 and f"… and {more} more.",
                result.unjudged and f"{result.unjudged} could not be judged.",
            ]
            rows += [row for note in notes if note for row in wrap([span(note, inks.muted)], inner)]
        elif self.error and self.error.kind == "cancelled":
            rows = _verdict(f"Stopped after {done} of {total}. No score was kept.", "muted", inner, look)
        elif self.error:
            rows = wrap([span(f"{self.error.message} {in_the_app(self.error)}".strip(), inks.error)], inner)
        else:
            rows = _working(f"{done} of {total} run. Esc stops." if total else "Starting…", inner, look)
        title = (span(f"Rated cases of {one_line(self._agent)}", inks.heading),)
        return _framed(rows, title, cost_label(result.cost) if result else "", width, look)


class Comparison(Entry):
    """An answer before and after a lesson, side by side."""

    def __init__(self, before: str, after: str) -> None:
        super().__init__()
        self._texts = {"Before": before, "After" if after != before else "After: the same": after}

    def source(self) -> str:
        return "\n\n".join(f"{label}\n{text}" for label, text in self._texts.items())

    def own_height(self, width: int) -> int:
        return 2 + max(len(text[:_LONGEST_COMPARED]) * 2 // width + 1 for text in self._texts.values())

    def head(self, width: int, look: Look) -> list[Row]:
        half, inks = (width - 1) // 2, look.inks
        columns = [
            wrap([span(cut(text, _LONGEST_COMPARED), ink)], max(half - 4, 2))
            for text, ink in zip(self._texts.values(), (inks.muted, inks.text), strict=True)
        ]
        even = zip(*zip_longest(*columns, fillvalue=Row()), strict=True)
        left, right = (
            _framed(list(rows), (Segment(label, ink),), "", half, look)
            for rows, label, ink in zip(even, self._texts, (inks.muted, inks.heading), strict=True)
        )
        return [
            Row(left=(*a.spans(half), blank(1), *b.spans(half)), end="")
            for a, b in zip(left, right, strict=True)
        ]

"""How well an answer fits a row, from 0 to 1, and which checks it fails."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Real
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import Scrubber
from axcrew_tui.engine.base.threads import call_function
from axcrew_tui.engine.core.snapshots import copy_of
from axcrew_tui.engine.evals.columns import REJECTED, Columns, DataRow
from axcrew_tui.engine.evals.results import JUDGE, METRIC, Check
from axcrew_tui.engine.evals.row_checks import CALLS, NEVER
from axcrew_tui.engine.grading.calls import Call, forbidden_call, missing_call
from axcrew_tui.engine.grading.judge import Case, Grade
from axcrew_tui.engine.grading.matching import mismatches
from axcrew_tui.engine.history.data_secrets import DataSecrets

Metric = Callable[[dict[str, Any], dict[str, Any]], Any]
AskJudge = Callable[[Case], Awaitable[Grade | None]]  # None: it failed
DIFFERS = "It differs from the expected value."


@dataclass(slots=True)
class Marks:
    """The checks of one answer. Each has an equal share of the score."""

    points: list[float] = field(default_factory=list)
    failed: list[Check] = field(default_factory=list)
    judge_reason: str = ""
    is_graded: bool = True

    @property
    def score(self) -> float | None:
        if not self.is_graded:
            return None
        return sum(self.points) / len(self.points) if self.points else 1.0

    def add(self, name: str, points: float, reason: str, shares: int = 1) -> None:
        self.points += [points] * shares
        if points < 1:
            self.failed.append(Check(name, reason))


@dataclass(frozen=True, slots=True)
class Evaluator:
    """A row's checks. With `judges_text`, the judge also grades the rows that have no rubric."""

    columns: Columns
    metric: Metric | None
    judges_text: bool = False

    async def mark(
        self, row: DataRow, outputs: dict[str, Any], calls: list[Call], ask_judge: AskJudge
    ) -> Marks:
        if not self.columns.can_score(row):
            return Marks([0.0])  # a comment alone says that there is something to learn
        faults = Check(CALLS, missing_call(row.calls, calls)), Check(NEVER, forbidden_call(row.never, calls))
        if failed := [check for check in faults if check.reason]:
            return Marks([0.0], _without_secrets(failed, calls))  # whatever it went on to say
        marks, rubric = Marks(), self.columns.rubric_of(row)
        is_judged = self.judges_text or rubric
        texts = {
            name: value for name, value in row.expected.items() if is_judged and name in self.columns.texts
        }
        wrong = mismatches(row.expected, self.columns.with_sorted_labels(outputs))
        if self.metric and (row.expected or row.rejected is None):
            points = await _metric_score(self.metric, outputs, row.example)
            marks.add(METRIC, points, f"The metric gave {points:g}.")
        elif row.expected:
            for name in (name for name in row.expected if name not in texts):
                marks.add(name, name not in wrong, DIFFERS)
        elif row.rejected:
            differs = bool(mismatches(row.rejected, self.columns.with_sorted_labels(outputs)))
            marks.add(REJECTED, differs, "It is the answer that was rejected.")
        if not rubric:  # the same words need no judge
            marks.points += [1.0 for name in texts if name not in wrong]
            texts = {name: value for name, value in texts.items() if name in wrong}
        if rubric or texts:
            answer = outputs if rubric else {name: outputs.get(name, "") for name in texts}
            inputs = {"earlierMessages": row.history} | row.inputs if row.history else row.inputs
            if grade := await ask_judge(Case(inputs, answer, texts, rubric)):
                marks.add(JUDGE, grade.is_pass, grade.reason, len(texts) or 1)
                marks.judge_reason = grade.reason
            marks.is_graded = bool(grade)
        return marks


def _without_secrets(checks: list[Check], calls: list[Call]) -> list[Check]:
    """Their reasons quote the calls' arguments, and end up in the log of a build."""
    secrets = DataSecrets()
    secrets.in_data([call["arguments"] for call in calls])
    hidden = Scrubber(secrets.found).text
    return [Check(name, hidden(reason)) for name, reason in checks]


async def _metric_score(metric: Metric, prediction: dict[str, Any], example: dict[str, Any]) -> float:
    try:
        score = await call_function(metric, copy_of(prediction), copy_of(example))
    except Exception as error:
        raise CrewError("tool", f"The metric failed: {type(error).__name__}: {error}") from error
    if not (isinstance(score, Real | Decimal) and 0 <= float(score) <= 1):
        raise CrewError("tool", f"The metric must return a number from 0 to 1, not {score!r:.60}.")
    return float(score)

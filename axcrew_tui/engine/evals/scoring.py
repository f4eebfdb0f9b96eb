"""How well an answer fits a row, from 0 to 1."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import call_function
from axcrew_tui.engine.core.snapshots import copy_of
from axcrew_tui.engine.evals.columns import Columns, DataRow
from axcrew_tui.engine.grading.matching import mismatches

Metric = Callable[[dict[str, Any], dict[str, Any]], Any]


@dataclass(frozen=True, slots=True)
class Evaluator:
    """A row's score: by the metric function where there is one, or else by comparing the outputs."""

    columns: Columns
    metric: Metric | None

    async def score(self, row: DataRow, outputs: dict[str, Any]) -> float:
        if not self.columns.can_score(row):
            return 0  # a comment alone says that there is something to learn
        if self.metric and (row.expected or row.rejected is None):
            return await _metric_score(self.metric, outputs, row.example)
        outputs = self.columns.with_sorted_labels(outputs)
        if row.expected:
            return 1 - len(mismatches(row.expected, outputs)) / len(row.expected)
        return float(not row.rejected or bool(mismatches(row.rejected, outputs)))


async def _metric_score(metric: Metric, prediction: dict[str, Any], example: dict[str, Any]) -> float:
    try:
        score = await call_function(metric, copy_of(prediction), copy_of(example))
    except Exception as error:
        raise CrewError("tool", f"The metric failed: {type(error).__name__}: {error}") from error
    if not (isinstance(score, Real | Decimal) and 0 <= float(score) <= 1):
        raise CrewError("tool", f"The metric must return a number from 0 to 1, not {score!r:.60}.")
    return float(score)

"""Results added up: of some rows under one set of playbooks, and of one variant."""

from array import array
from bisect import insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import fsum
from operator import attrgetter
from typing import Any

from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.evals import stats
from axcrew_tui.engine.evals.results import Detail, Miss, Result, VariantInfo

MOST_LISTED = 100  # of failures and of lessons; the counts go on


@dataclass(slots=True)
class Scores:
    """The scores of some rows. Each repeat counts as a row."""

    rows: int = 0
    points: float = 0.0
    passed: int = 0
    errors: int = 0
    ungraded: int = 0  # the errors of the judge, which are no part of the score
    cost: Cost = field(default_factory=Cost)
    failures: list[Miss] = field(default_factory=list)  # the first in the file

    @property
    def score(self) -> float:
        graded = self.rows - self.ungraded
        return round(self.points / graded, 9) if graded else 0.0  # whatever order they were added in

    def add(self, miss: Miss | None, cost: Cost) -> None:
        self.rows += 1
        self.cost += cost
        self.points += (miss.score or 0) if miss else 1
        self.passed += not miss
        if miss:
            self.errors += bool(miss.error)
            self.ungraded += miss.score is None
            insort(self.failures, miss, key=attrgetter("line", "repeat"))
            del self.failures[MOST_LISTED:]


class VariantReport:
    """How one variant stands. A row's score is the mean of its repeats."""

    def __init__(self, info: VariantInfo, keys: Sequence[int]) -> None:
        """`keys` are those of the run's rows."""
        self.info, self.name, self.scores = info, info.name, Scores()
        self.cost = self.judge_cost = Cost()  # the crew's own, and that of grading it
        self._seconds, self._tool_calls = 0.0, 0
        self.baseline: stats.Comparison | None = None
        self._keys, self._points = keys, array("d", [0]) * len(keys)
        self._graded, self._runs = array("I", [0]) * len(keys), array("I", [0]) * len(keys)
        self._outages: dict[int, list[float]] = {}  # by row, what those answers scored

    def add(self, result: Result, detail: Detail) -> None:
        self.scores.add(Miss.of(result, detail), result.cost + result.judge_cost)
        self.cost += result.cost
        self.judge_cost += result.judge_cost
        self._seconds += result.seconds
        self._tool_calls += result.tool_calls
        self._runs[result.row] += 1
        if result.score is not None:
            self._points[result.row] += result.score
            self._graded[result.row] += 1
            if result.is_outage:
                self._outages.setdefault(result.row, []).append(result.score)

    @property
    def has_gaps(self) -> bool:
        """Whether an answer was not graded, or met an outage."""
        return bool(self.scores.ungraded or self._outages)

    @property
    def row_scores(self) -> list[float | None]:
        """None for a row that has not run, or was not graded."""
        return [
            points / count if count else None
            for points, count in zip(self._points, self._graded, strict=True)
        ]

    @property
    def sure_row_scores(self) -> list[float | None]:
        """Without the answers that met an outage."""
        return [points / count if count else None for points, count in self._sure()]

    def row_scores_if(self, grade: float) -> list[float | None]:
        """As they would be had each gap got that grade."""
        return [
            (points + grade * (runs - count)) / runs if runs else None
            for (points, count), runs in zip(self._sure(), self._runs, strict=True)
        ]

    def _sure(self) -> Iterator[tuple[float, int]]:
        for row, (points, count) in enumerate(zip(self._points, self._graded, strict=True)):
            lost = self._outages.get(row, ())
            yield max(points - sum(lost), 0), count - len(lost)

    @property
    def score(self) -> float:
        graded = [score for score in self.row_scores if score is not None]
        return round(fsum(graded) / len(graded), 9) if graded else 0.0

    @property
    def interval(self) -> stats.Interval:
        return stats.interval(self.row_scores, self._keys)

    @property
    def rows(self) -> int:
        return len(self._runs) - self._runs.count(0)

    @property
    def passed(self) -> int:
        """The rows that were right every time."""
        return sum(
            1 for points, runs in zip(self._points, self._runs, strict=True) if runs and points == runs
        )

    @property
    def seconds(self) -> float:
        """Of a row, on average."""
        return self._seconds / (self.scores.rows or 1)

    @property
    def tool_calls(self) -> float:
        """Of a row, on average."""
        return self._tool_calls / (self.scores.rows or 1)

    def to_data(self) -> dict[str, Any]:
        return {
            "score": self.score,
            "interval": list(self.interval),
            "rows": self.rows,
            "passed": self.passed,
            "errors": self.scores.errors,
            "ungraded": self.scores.ungraded,
            **self.scores.cost.to_data(),
            "judgeCostUSD": self.judge_cost.to_data()["estimatedCostUSD"],
            "meanSeconds": round(self.seconds, 3),
            "meanToolCalls": round(self.tool_calls, 3),
            "failures": [miss.to_data() for miss in self.scores.failures],
        } | ({"baseline": self.baseline.to_data() | {"rows": self.baseline.rows}} if self.baseline else {})

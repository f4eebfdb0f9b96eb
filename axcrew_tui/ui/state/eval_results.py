"""The results of one eval run as they come in, and where the user is among them."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from statistics import fmean
from typing import Literal

from axcrew_tui.engine.base.errors import Failure, failure_of
from axcrew_tui.engine.evals.report import Report
from axcrew_tui.engine.evals.results import Detail, Result

RowFilter = Literal["all", "differing", "failing"]
Confusion = Counter[tuple[str, str]]  # by expected and actual label


class EvalResults:
    """It outlives the screen, which so opens again as it was left."""

    def __init__(self, title: str) -> None:
        self.title, self.report = title, Report()
        self.is_running, self.notice = False, ""
        self.failure: Failure | None = None
        self.changes = 0  # counts up, so that a screen knows when to draw
        self.confusions = defaultdict[tuple[int, str], Confusion](Counter)  # by variant and output
        self.row = self.variant = self.top = 0
        self.repeat: int | None = None  # None: the worst
        self.filter: RowFilter = "all"
        self.shows_matrix: bool | None = None  # None: where there is room
        self.differing: set[int] = set()
        self.failing: dict[int, float] = {}  # with each row's mean score
        self._by_row: dict[int, list[Result]] = {}

    async def follow(self, work: Callable[[], Awaitable[Report]]) -> None:
        try:
            self.report = await work()
        except (Exception, asyncio.CancelledError) as error:
            self.failure = failure_of(error)

    def end(self) -> None:
        self.is_running = False
        self.tell("")

    def observe(self, report: Report) -> None:
        self.report = report
        self.tell("")

    def tell(self, notice: str) -> None:
        self.notice = notice
        self.changes += 1

    def add(self, result: Result, _: Detail) -> None:
        of_row = self._by_row.setdefault(result.row, [])
        of_row.append(result)
        for output, (expected, actual) in result.labels.items():
            self.confusions[result.variant, output][expected, actual] += 1
        if any(each.score != 1 for each in of_row):
            self.failing[result.row] = fmean(each.score or 0 for each in of_row)
        if self._differs(of_row):
            self.differing.add(result.row)
        else:
            self.differing.discard(result.row)

    def of_row(self, row: int) -> list[Result]:
        return self._by_row.get(row, [])

    def cell(self, row: int, variant: int) -> list[Result]:
        """The repeats that have ended, in their order."""
        return sorted((each for each in self.of_row(row) if each.variant == variant), key=lambda r: r.repeat)

    def worst(self, row: int, variant: int) -> Result | None:
        return min(self.cell(row, variant), key=lambda each: each.score or 0, default=None)

    @property
    def chosen(self) -> Result | None:
        """Under the cursor."""
        cell = self.cell(self.row, self.variant) if self._is_shown(self.row) else []
        picked = next((each for each in cell if each.repeat == self.repeat), None)
        return picked or (self.worst(self.row, self.variant) if cell else None)

    def shown_rows(self) -> Sequence[int]:
        if self.filter == "differing":
            return sorted(self.differing)
        if self.filter == "failing":
            return sorted(sorted(self.failing), key=self.failing.__getitem__)
        return range(self.report.run.rows if self.report.run else 0)

    def _is_shown(self, row: int) -> bool:
        return self.filter == "all" or row in (self.failing if self.filter == "failing" else self.differing)

    def _differs(self, of_row: list[Result]) -> bool:
        """Between the variants' mean scores, or where there is only one variant, between its repeats."""
        has_one_variant = self.report.run and len(self.report.run.variants) == 1
        scores = defaultdict[int, list[float]](list)
        for each in of_row:
            if each.score is not None:
                scores[each.repeat if has_one_variant else each.variant].append(each.score)
        return len(set(map(fmean, scores.values()))) > 1


def letter_of(variant: int) -> str:
    """A variant's short name."""
    return chr(ord("A") + variant) if variant < 26 else str(variant + 1)

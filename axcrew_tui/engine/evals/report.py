"""How a run stands while it goes on, and how it ended."""

from array import array
from collections.abc import MutableSequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.evals.baseline import row_ids
from axcrew_tui.engine.evals.results import Detail, Miss, Result, RunInfo
from axcrew_tui.engine.evals.scores import Scores, VariantReport
from axcrew_tui.engine.evals.stats import Comparison, Interval, compare, wilson
from axcrew_tui.engine.playbook.changes import Change


@dataclass(frozen=True, slots=True)
class Epoch:
    """A point of the learning curve. Number 0 is the start."""

    number: int
    training: float | None
    validation: float
    bullets: int


@dataclass(frozen=True, slots=True)
class RowLesson:
    line: int
    agent: str
    diagnosis: str
    diff: list[tuple[str, str]]
    notes: list[str]


@dataclass(frozen=True, slots=True)
class Effect:
    """What an ablation found of one bullet."""

    agent: str
    bullet_id: str
    content: str
    gain: float  # the score with the bullet, minus the score without it


@dataclass(slots=True)
class Report:
    """A run's progress and result.

    `scores` are the first variant's. In training they are the held-out rows', with the kept playbooks.
    """

    phase: str = "Reading the rows"
    done: int = 0
    total: int = 0
    unit: str = "line"
    is_resumed: bool = False
    cost: Cost = field(default_factory=Cost)  # with what the run spent before it was resumed
    scores: Scores = field(default_factory=Scores)
    warnings: list[str] = field(default_factory=list)
    run: RunInfo | None = None  # None in training, which has no `variants` either
    variants: list[VariantReport] = field(default_factory=list)
    row_keys: MutableSequence[int] = field(default_factory=list, repr=False)
    effects: list[Effect] = field(default_factory=list)
    is_declined: bool = False  # the ablation
    curve: list[Epoch] = field(default_factory=list)
    lessons: list[RowLesson] = field(default_factory=list)  # the latest
    lesson_count: int = 0
    skipped_lessons: int = 0
    best_epoch: int | None = None  # 0: all that was learnt scored worse, or nothing was
    changes: dict[str, Change] = field(default_factory=dict)  # those that were kept, by agent

    @property
    def score(self) -> float:
        return self.variants[0].score if self.variants else self.scores.score

    @property
    def interval(self) -> Interval:
        """Of the score, at 95%."""
        return self.variants[0].interval if self.variants else wilson(self.score, self.scores.rows)

    @property
    def baseline(self) -> Comparison | None:
        """How the first variant stands against it."""
        return self.variants[0].baseline if self.variants else None

    @property
    def ungraded(self) -> int:
        """The answers of all variants that the judge failed to grade."""
        return sum(variant.scores.ungraded for variant in self.variants)

    @property
    def failures(self) -> list[Miss]:
        return self.scores.failures

    def start(self, run: RunInfo) -> None:
        self.run, self.unit, self.total = run, run.unit, run.rows * run.repeats * len(run.variants)
        self.row_keys = array("Q", [0]) * run.rows
        self.variants = [VariantReport(info, self.row_keys) for info in run.variants]
        self.scores = self.variants[0].scores

    def add(self, result: Result, detail: Detail) -> None:
        self.variants[result.variant].add(result, detail)
        self.row_keys[result.row] = result.key

    def comparisons(self) -> list[Comparison | None]:
        """Each variant against the first, which has None."""
        if not self.variants:
            return []
        first, *others = self.variants
        found = compare(first.row_scores, [each.row_scores for each in others], self.row_keys)
        return [None, *map(self._if_sure, found, others)]

    def _if_sure(self, found: Comparison, other: VariantReport) -> Comparison:
        """A verdict must stand whatever the missing grades are, as they may be those of the bad answers."""
        first = self.variants[0]
        if found.verdict == "unclear" or not (first.has_gaps or other.has_gaps):
            return found
        is_better = found.verdict == "better"
        old, new = first.row_scores_if(is_better), other.row_scores_if(not is_better)
        for row, scores in enumerate(zip(first.sure_row_scores, other.sure_row_scores, strict=True)):
            if scores == (None, None):  # which favours neither
                old[row] = None
        (at_worst,) = compare(old, [new], self.row_keys)
        return found if at_worst.verdict == found.verdict else replace(found, verdict="unclear")

    def to_data(self) -> dict[str, Any]:
        scores = self.scores
        data: dict[str, Any] = {
            "score": scores.score,
            "rows": scores.rows,
            "passed": scores.passed,
            "errors": scores.errors,
            **self.cost.to_data(),
            "resumed": self.is_resumed,
            "warnings": self.warnings,
            "failures": [miss.to_data() for miss in scores.failures],
        }
        if self.run:
            data |= self._eval_data(self.run)
        if self.effects:
            data["ablation"] = [
                {"agent": e.agent, "bulletId": e.bullet_id, "content": e.content, "gain": e.gain}
                for e in self.effects
            ]
        if self.curve:
            data |= {
                "curve": [asdict(epoch) for epoch in self.curve],
                "kept": bool(self.changes),
                "bestEpoch": self.best_epoch,
                "lessons": self.lesson_count,
                "skippedLessons": self.skipped_lessons,
                "changes": {
                    agent: {"id": change.id, "diff": [" ".join(line) for line in change.lines()]}
                    for agent, change in self.changes.items()
                },
            }
        return data

    def _eval_data(self, run: RunInfo) -> dict[str, Any]:
        figures = [variant.to_data() for variant in self.variants]
        data = figures[0] | (self.cost.to_data() if len(figures) == 1 else {})
        data |= {
            "runId": run.id,
            "repeats": run.repeats,
            "grader": run.grader and run.grader.to_data(),
            "totalCostUSD": self.cost.to_data()["estimatedCostUSD"],
        }
        listed = data["variants"] = [
            {"name": info.name, "crew": info.crew or None, "model": info.model or None}
            | (comparison.to_data() if comparison else {"verdict": None})
            | own
            for info, own, comparison in zip(run.variants, figures, self.comparisons(), strict=True)
        ]
        for own, variant in zip([data, *listed[1:]], self.variants, strict=True):
            by_row = zip(row_ids(self.row_keys), variant.sure_row_scores, strict=True)
            own["rowScores"] = {row: round(score, 9) for row, score in by_row if score is not None}
        return data

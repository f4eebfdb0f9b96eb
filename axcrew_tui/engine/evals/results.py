"""What came of running one row once, and the run that it belongs to."""

from dataclasses import asdict, dataclass, field, fields, replace
from decimal import Decimal
from typing import Any, NamedTuple, Self

from axcrew_tui.engine.core.traces import shortened
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.grading.calls import Call

JUDGE, METRIC = "judge", "metric"  # checks that are named after no output and no column


class Check(NamedTuple):
    """A check that failed. It is named after an output, a column such as `_calls`, `JUDGE` or `METRIC`."""

    name: str
    reason: str


@dataclass(frozen=True, slots=True)
class Result:
    """The figures of one row, in one variant and one repeat. All three count from 0."""

    variant: int
    row: int
    repeat: int
    key: int  # the same for the same row, wherever it stands
    line: int
    title: str  # the start of its inputs
    task: str
    judge_task: str
    score: float | None  # None where the judge failed
    cost: Cost
    judge_cost: Cost
    seconds: float
    tool_calls: int
    failed: list[Check]
    error: str
    is_outage: bool  # the error is a provider's or a server's, so the score says nothing of the crew
    labels: dict[str, tuple[str, str]]  # by `class` output, the expected label and the one given


@dataclass(frozen=True, slots=True)
class Detail:
    """The whole text that goes with a result."""

    inputs: dict[str, Any]
    expected: dict[str, Any]
    rejected: dict[str, Any] | None
    outputs: dict[str, Any]
    rubric: str
    judge_reason: str
    calls: list[Call]
    history: list[dict[str, Any]]


@dataclass(frozen=True, slots=True)
class Miss:
    """A row that scored under 1, or that the judge failed to grade. Long values are cut."""

    line: int
    score: float | None
    inputs: dict[str, Any]
    expected: dict[str, Any]
    rejected: dict[str, Any] | None
    outputs: dict[str, Any]
    error: str
    checks: list[Check] = field(default_factory=list)
    task: str = ""
    judge_task: str = ""
    repeat: int = 0

    @classmethod
    def of(cls, result: Result, detail: Detail) -> Self | None:
        """None for a row that passed."""
        if result.score == 1:
            return None
        inputs, expected, rejected, outputs = map(
            shortened, (detail.inputs, detail.expected, detail.rejected, detail.outputs)
        )
        origin = result.task, result.judge_task, result.repeat
        return cls(
            result.line,
            result.score,
            inputs,
            expected,
            rejected,
            outputs,
            result.error,
            result.failed,
            *origin,
        )

    def to_data(self) -> dict[str, Any]:
        names = ("line", "score", "inputs", "expected", "rejected", "outputs", "error")
        return {name: getattr(self, name) for name in names} | {
            "checks": [check._asdict() for check in self.checks],
            "repeat": self.repeat + 1,
            "taskId": self.task or None,
            "judgeTaskId": self.judge_task or None,
        }


@dataclass(frozen=True, slots=True)
class VariantInfo:
    name: str
    crew: str  # its file; empty for a crew that was built in Python
    model: str  # empty: the crew's own


@dataclass(frozen=True, slots=True)
class Grader:
    """What scores a run's answers, beside the checks of each row."""

    judge: str | None = None  # the rubric for every row, which may be empty. None: only rows with their own.
    judge_model: str | None = None
    has_metric: bool = False

    def to_data(self) -> dict[str, Any]:
        return {"judge": self.judge, "judgeModel": self.judge_model, "metric": self.has_metric}

    @classmethod
    def from_data(cls, data: object) -> Self | None:
        match data:
            case {"judge": judge, "judgeModel": model, "metric": has_metric}:
                return cls(judge, model, has_metric)
        return None


@dataclass(frozen=True, slots=True)
class RunInfo:
    """What a run is of. It is known before the first row runs."""

    id: str
    started_at: float
    data: str  # the name of the rows' file
    unit: str
    rows: int
    repeats: int
    variants: list[VariantInfo]
    classes: dict[str, list[str]]  # the labels of each `class` output
    grader: Grader | None = None

    def to_data(self) -> dict[str, Any]:
        return asdict(self) | {"grader": self.grader and self.grader.to_data()}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        variants = [VariantInfo(**each) for each in data["variants"]]
        return replace(cls(**data), variants=variants, grader=Grader.from_data(data.get("grader")))


_RESULT_FIELDS, _DETAIL_FIELDS = ([each.name for each in fields(kind)] for kind in (Result, Detail))


def result_to_data(result: Result, detail: Detail) -> dict[str, Any]:
    """As the progress file and the history keep them, so a field's name here is part of their format."""
    data = {name: getattr(result, name) for name in _RESULT_FIELDS}
    data |= {"cost": cost_to_data(result.cost), "judge_cost": cost_to_data(result.judge_cost)}
    return data | {name: getattr(detail, name) for name in _DETAIL_FIELDS}


def result_from_data(data: dict[str, Any]) -> tuple[Result, Detail]:
    typed: dict[str, Any] = data | {
        "cost": cost_from_data(data["cost"]),
        "judge_cost": cost_from_data(data["judge_cost"]),
        "failed": [Check(*check) for check in data["failed"]],
        "labels": {name: tuple(pair) for name, pair in data["labels"].items()},
    }
    return Result(*(typed[name] for name in _RESULT_FIELDS)), Detail(*(data[name] for name in _DETAIL_FIELDS))


def row_to_data(run: RunInfo, result: Result, detail: Detail) -> dict[str, Any]:
    """As `results --json` prints them."""
    return {
        "variant": run.variants[result.variant].name,
        "line": result.line,
        "repeat": result.repeat + 1,
        "score": result.score,
        "taskId": result.task,
        "judgeTaskId": result.judge_task or None,
        "seconds": result.seconds,
        **(result.cost + result.judge_cost).to_data(),
        **{name: getattr(detail, name) for name in ("inputs", "expected", "rejected", "outputs", "calls")},
        "judgeReason": detail.judge_reason or None,
        "checks": [check._asdict() for check in result.failed],
        "error": result.error,
    }


def cost_to_data(cost: Cost) -> list[Any]:
    return [str(cost.prompt), str(cost.completion), cost.complete]


def cost_from_data(saved: list[Any]) -> Cost:
    return Cost(Decimal(saved[0]), Decimal(saved[1]), saved[2])

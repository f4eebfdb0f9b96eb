"""An earlier `--json` report, as the scores to beat."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import fsum
from pathlib import PureWindowsPath
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import describe_read_error, read_text, user_path
from axcrew_tui.engine.evals.results import Grader, VariantInfo
from axcrew_tui.engine.evals.stats import FEWEST_ROWS, LEVEL, Comparison, RowScores, compare, compare_unpaired

BaselineSource = str | os.PathLike[str] | Mapping[str, Any]  # a file, or what it holds
_MAX_BYTES = 200_000_000
_HINT = "Make one with: axcrew-tui eval CREW DATA --json > baseline.json"


@dataclass(frozen=True, slots=True)
class Baseline:
    """The scores of one variant of that report."""

    name: str
    score: float
    rows: int
    repeats: int
    row_scores: Mapping[str, float] | None  # by `row_ids`; None in a report that has only totals
    variant: VariantInfo | None = None
    grader: Grader | None = None

    def check(self, keys: Sequence[int], grader: Grader) -> str:
        """Before any row runs: raises if there is nothing to compare. Returns a warning, or nothing."""
        if how := self.grader and _difference(self.grader, grader):
            message = f"{self.name} was scored {how}, unlike this run, so they cannot be compared."
            raise CrewError("input", message, "Score this run the same way, or write the baseline anew.")
        if self.row_scores is None:
            return (
                f"{self.name} has no score for each row, so only the totals are compared, which takes a "
                "larger drop to show. Write it anew with --json."
            )
        shared = [key for key, row in zip(keys, row_ids(keys), strict=True) if row in self.row_scores]
        if not shared:
            raise CrewError(
                "input", f"{self.name} has none of these rows, so it cannot be the baseline.", _HINT
            )
        if len(set(shared)) < FEWEST_ROWS:
            return (
                f"No drop can show against {self.name}: that takes {FEWEST_ROWS} different rows that both "
                f"runs have, not {len(set(shared))}. Add rows, or use --min-score."
            )
        if changed := len(keys) - len(shared):
            return f"Rows that are new or changed since {self.name} are not compared: {changed:,}."
        return ""

    def compare(self, keys: Sequence[int], scores: RowScores, repeats: int, variants: int = 1) -> Comparison:
        """All the `variants` of a run share one risk of a false verdict."""
        if self.row_scores is None:
            graded = [score for score in scores if score is not None]
            return compare_unpaired(self.score, self.rows, _mean(graded), len(graded))
        earlier = list(map(self.row_scores.get, row_ids(keys)))
        (paired,) = compare(earlier, [scores], keys, LEVEL / variants)
        if repeats == self.repeats or paired.verdict == "unclear":
            return paired
        # One try against a mean of several is lopsided even by chance, so the totals must agree.
        pairs = [
            (old, new)
            for old, new in zip(earlier, scores, strict=True)
            if old is not None and new is not None
        ]
        old, new = (_mean(side) for side in zip(*pairs, strict=True))
        return replace(compare_unpaired(old, len(pairs), new, len(pairs)), p_value=paired.p_value)


def _difference(old: Grader, new: Grader) -> str:
    """How the old one scored, where the new one's scores would mean something else."""
    if old.judge != new.judge:
        rubric = repr(old.judge) if old.judge else "and no rubric"
        return "without --judge" if old.judge is None else f"with --judge {rubric}"
    if old.judge_model and new.judge_model and old.judge_model != new.judge_model:
        return f"with --judge-model {old.judge_model}"
    if old.has_metric != new.has_metric:
        return "with a metric" if old.has_metric else "without a metric"
    return ""


def baseline_for(variant: VariantInfo, baselines: Sequence[Baseline]) -> Baseline:
    """Its own earlier scores, by its name or by its file's and model's. A new one must match the first's."""

    def parts(info: VariantInfo) -> tuple[str, str]:
        return PureWindowsPath(info.crew).name, info.model  # which reads the paths of any system

    known = [(each.variant, each) for each in baselines if each.variant]
    own = [each for info, each in known if info.name == variant.name]
    own += [each for info, each in known if parts(info) == parts(variant)]
    return [*own, *baselines][0]


def row_ids(keys: Iterable[int]) -> Iterator[str]:
    """A name for each row that goes by its content. A row that recurs is numbered."""
    seen = Counter[int]()
    for key in keys:
        seen[key] += 1
        yield f"{key:016x}" + (f".{seen[key]}" if seen[key] > 1 else "")


def read_baselines(source: BaselineSource) -> list[Baseline]:
    name = "The baseline" if isinstance(source, Mapping) else str(source)
    try:
        data: Any = (
            source if isinstance(source, Mapping) else json.loads(read_text(user_path(source), _MAX_BYTES))
        )
    except (OSError, UnicodeDecodeError) as error:
        raise CrewError("input", f"{name}: {describe_read_error(error)}", _HINT) from error
    except (ValueError, RecursionError):
        data = {}
    match data:
        case {"score": None}:
            raise CrewError("input", f"{name} is the report of a run that failed, and has no score.", _HINT)
        case {"variants": [{**first}, *others]}:
            variants = [first | dict(data), *others]
        case _:
            variants = [data]
    return [_baseline_of(name, variant, data) for variant in variants]


def _baseline_of(name: str, variant: Any, report: Any) -> Baseline:
    match variant:
        case {"score": score, "rows": int(rows)} if _is_score(score) and rows > 0 and "curve" not in report:
            by_row = variant.get("rowScores")
            if by_row is None or (isinstance(by_row, Mapping) and all(map(_is_score, by_row.values()))):
                info = VariantInfo(*(str(variant.get(key) or "") for key in ("name", "crew", "model")))
                grader = Grader.from_data(report.get("grader"))
                return Baseline(name, score, rows, report.get("repeats", 1), by_row, info, grader)
    raise CrewError("input", f"{name} is not a report of `eval --json`.", _HINT)


def _is_score(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value <= 1


def _mean(scores: Sequence[float]) -> float:
    return fsum(scores) / (len(scores) or 1)

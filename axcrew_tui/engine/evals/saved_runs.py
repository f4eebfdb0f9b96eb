"""Earlier runs: listing them, and opening one again."""

import json
from collections.abc import Callable
from typing import NamedTuple

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.evals.report import Report
from axcrew_tui.engine.evals.results import Detail, Result, RunInfo, result_from_data
from axcrew_tui.engine.history.eval_runs import EvalRuns
from axcrew_tui.engine.history.store import Store

OnResult = Callable[[Result, Detail], object]


class SavedRun(NamedTuple):
    info: RunInfo
    status: str  # running, done or stopped
    scores: list[float | None]  # of each variant; None for one with no graded row


def list_runs(store: Store, crew: CrewDefinition | None = None) -> list[SavedRun]:
    """Newest first. With `crew`, those in which it was the first variant."""
    runs, found = EvalRuns(store), []
    for run in runs.runs(crew):
        info, scores = RunInfo.from_data(json.loads(run.data)), runs.scores(run.id)
        found.append(SavedRun(info, run.status, [scores.get(at) for at in range(len(info.variants))]))
    return found


def reopen(store: Store, wanted: str, on_result: OnResult | None = None) -> Report:
    """By id, by the start of one, by the task of one of its rows, or "last"."""
    runs = EvalRuns(store)
    run, _ = runs.find(wanted)
    report = Report(phase="Scoring")
    report.start(RunInfo.from_data(json.loads(run.data)))
    for text in runs.results(run.id):
        result, detail = result_from_data(json.loads(text))
        report.add(result, detail)
        report.done += 1
        report.cost += result.cost + result.judge_cost
        if on_result:
            on_result(result, detail)
    if run.status != "done" or report.done < report.total:
        cause = "Some rows of this run were forgotten" if run.status == "done" else "This run is not finished"
        report.warnings.append(f"{cause}: it has {report.done:,} of {report.total:,} results.")
    return report


def find_row(
    store: Store, wanted: str, line: int | None = None
) -> tuple[RunInfo, list[tuple[Result, Detail]]]:
    """A run as `reopen` finds it, with the results of the row at that line, or else of a task's own row."""
    runs = EvalRuns(store)
    run, row = runs.find(wanted)
    info = RunInfo.from_data(json.loads(run.data))
    if line is not None and (row := runs.row_at(run.id, line)) is None:
        raise CrewError("input", f"Run {run.id} has no result for {info.unit} {line} of {info.data}.")
    return info, [] if row is None else row_results(store, run.id, row)


def row_results(store: Store, run: str, row: int, *, flush: bool = True) -> list[tuple[Result, Detail]]:
    """That row in each variant and repeat."""
    return [result_from_data(json.loads(text)) for text in EvalRuns(store).results(run, row, flush=flush)]

"""`eval`: the scores of one or more variants on some rows."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import product

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import storable, to_text
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.core.conversation import new_id
from axcrew_tui.engine.evals.ablation import Confirm, ablate
from axcrew_tui.engine.evals.baseline import baseline_for, read_baselines
from axcrew_tui.engine.evals.eval_run import EvalOptions, EvalRun
from axcrew_tui.engine.evals.report import Report
from axcrew_tui.engine.evals.results import Detail, Result, RunInfo
from axcrew_tui.engine.evals.scoring import DIFFERS
from axcrew_tui.engine.evals.variants import open_variants
from axcrew_tui.engine.history.eval_runs import EvalRuns
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.run.runner import Runner

MOST_REPEATS = 1000
_RESULTS_IN_A_COMMIT = 200  # at most, so that the queue of the history's writer stays short
_WORDS_IN_LONG_TEXT = 4


async def evaluate(runner: Runner, options: EvalOptions, confirm_ablation: Confirm | None = None) -> Report:
    """With `confirm_ablation`, it goes on to score the rows without each bullet, if that agrees."""
    if options.junit is None:
        return await _evaluate(runner, options, confirm_ablation)
    from axcrew_tui.engine.evals.junit import JUnitFile

    def on_progress(report: Report) -> None:
        junit.run = report.run
        options.on_progress(report)

    def on_result(result: Result, detail: Detail) -> None:
        junit.add(result, detail)
        options.on_result(result, detail)

    crews = (crew.path for crew in (runner.crew, *options.against))
    with JUnitFile(options.junit, options.data, options.baseline, *crews) as junit:
        return await _evaluate(
            runner, replace(options, on_progress=on_progress, on_result=on_result), confirm_ablation
        )


async def _evaluate(runner: Runner, options: EvalOptions, confirm_ablation: Confirm | None) -> Report:
    if not 1 <= options.repeats <= MOST_REPEATS:
        raise CrewError("input", f"A row is repeated from 1 to {MOST_REPEATS:,} times.")
    runs_again = options.repeats > 1 or len(options.models) > 1 or bool(options.against)
    if confirm_ablation and runs_again:
        raise CrewError("input", "An ablation takes one variant, and no repeats.", "Run it by itself.")
    baselines = [] if options.baseline is None else await in_thread(partial(read_baselines, options.baseline))
    async with open_variants(runner, options.agent, options.against, options.models) as variants:
        eval_run = EvalRun(runner, options, variants)
        async with eval_run.opened("eval"):
            rows, report = eval_run.rows, eval_run.report
            if unscored := len(rows) - len(rows.scorable):
                eval_run.warn(
                    f"Rows that have only a comment cannot be scored, and are left out: {unscored:,}."
                )
            if (baselines or len(variants) > 1) and (copies := len(rows.keys) - len(set(rows.keys))):
                eval_run.warn(f"Copies of a row count as its repeats in a verdict: {copies:,}.")
            if baselines and (warning := baselines[0].check(rows.keys, eval_run.grader)):
                eval_run.warn(warning)
            if confirm_ablation or runs_again:
                await _approve_reruns(eval_run)
            else:
                eval_run.guard_effects()
            await _Scoring(eval_run).run()
            for each in report.variants if baselines else ():
                baseline = baseline_for(each.info, baselines)
                each.baseline = baseline.compare(rows.keys, each.row_scores, options.repeats, len(variants))
            if confirm_ablation:
                await ablate(eval_run, confirm_ablation)
    return report


async def _approve_reruns(eval_run: EvalRun) -> None:
    """Once for each crew, whatever its models."""
    for variant in {id(each.runner.crew): each for each in eval_run.variants}.values():
        await variant.target.approve_reruns()


class _Scoring:
    """The pass over every row, variant and repeat, which is recorded where there is a store."""

    def __init__(self, eval_run: EvalRun) -> None:
        self._eval_run, self._report, self._options = eval_run, eval_run.report, eval_run.options
        self._info = self._describe()
        self._saved: EvalRuns | None = None
        self._has_long_miss = False

    async def run(self) -> None:
        eval_run, report = self._eval_run, self._report
        with ExitStack() as stack:
            if self._options.store:
                await self._record_in(self._options.store, stack)
            report.start(self._info)
            eval_run.begin("Scoring", report.total)
            await eval_run.each(self._order(), self._score)
        if store := self._options.store:  # the report names tasks, which another process may open at once
            await store.writer.settle()
        for variant in report.variants:
            if (scores := variant.scores).ungraded == scores.rows:
                hint = "Choose another with --judge-model."
                raise CrewError("invalid_reply", f"No row could be graded. {scores.failures[0].error}", hint)
        if ungraded := report.ungraded:
            eval_run.warn(f"Answers that the judge failed to grade are left out of the score: {ungraded:,}.")
        if self._has_long_miss:
            eval_run.warn("Long text had to match word for word. With --judge, a model grades its meaning.")

    def _describe(self) -> RunInfo:
        """A run that is resumed keeps its id."""
        eval_run, rows = self._eval_run, self._eval_run.rows
        run, started_at = eval_run.result_cache.get("run") or (new_id(), time.time())
        classes = {name: list(field.options) for name, field in eval_run.columns.classes.items()}
        variants = [variant.info for variant in eval_run.variants]
        counts = len(rows.scorable), self._options.repeats
        return RunInfo(run, started_at, rows.name, rows.unit, *counts, variants, classes, eval_run.grader)

    async def _record_in(self, store: Store, stack: ExitStack) -> None:
        eval_run, info = self._eval_run, self._info
        saved = self._saved = EvalRuns(store)
        try:
            await in_thread(partial(saved.trim, info.id))
        except CrewError as error:  # the scores are still good
            eval_run.warn(str(error))
        for variant in eval_run.variants:
            variant.recorder = Recorder(store, variant.runner)
            stack.callback(variant.recorder.close)
            stack.callback(setattr, variant, "recorder", None)
        saved.begin(info.id, eval_run.runner.crew, info.started_at, storable(to_text(info.to_data())))
        stack.callback(lambda: saved.end(info.id, is_done=self._report.done == self._report.total))

    def _order(self) -> Iterator[tuple[int, int, int]]:
        """Row by row, so that a slow hour hits all variants alike. A local model reads each prompt once."""
        variants, repeats = range(len(self._info.variants)), range(self._info.repeats)
        is_local = any(variant.is_local for variant in self._eval_run.variants)
        for group in [[each] for each in variants] if is_local else [list(variants)]:
            for row in range(self._info.rows):
                yield from product([row], repeats, group)

    async def _score(self, place: tuple[int, int, int]) -> None:
        eval_run, (row, repeat, variant) = self._eval_run, place
        index, playbooks = eval_run.rows.scorable[row], eval_run.variants[variant].playbooks
        outcome = await eval_run.attempt(index, playbooks, variant, repeat)
        result, detail = outcome.result, outcome.detail
        if not self._report.done:
            eval_run.result_cache.put("run", (self._info.id, self._info.started_at))
        self._report.add(result, detail)
        self._has_long_miss = self._has_long_miss or self._is_long_miss(result, detail)
        if self._saved:
            self._saved.add(self._info.id, row, variant, repeat, result.task, result.score, outcome.text)
        self._options.on_result(result, detail)
        await eval_run.advance()
        if not self._report.done % _RESULTS_IN_A_COMMIT:
            await eval_run.runner.events.settle()

    def _is_long_miss(self, result: Result, detail: Detail) -> bool:
        texts = self._eval_run.columns.texts
        expected = (
            detail.expected[name] for name, reason in result.failed if name in texts and reason == DIFFERS
        )
        return any(len(str(text).split()) >= _WORDS_IN_LONG_TEXT or len(str(text)) > 40 for text in expected)

"""What `eval`, `--ablate` and `train` share: running rows side by side, each of them only once."""

import asyncio
import os
from bisect import bisect_left
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.suggest import closest, suggest
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.config.definition import CrewDefinition, module_path
from axcrew_tui.engine.core.events import Event, ModelCharged, Warned
from axcrew_tui.engine.core.step_id import ROOT
from axcrew_tui.engine.core.tool import tool_name
from axcrew_tui.engine.evals.attempts import Answer, Grading, result_of, run_judge, run_row
from axcrew_tui.engine.evals.baseline import BaselineSource
from axcrew_tui.engine.evals.columns import DataRow
from axcrew_tui.engine.evals.report import Report
from axcrew_tui.engine.evals.result_cache import ResultCache, digest
from axcrew_tui.engine.evals.results import (
    Detail,
    Grader,
    Result,
    cost_from_data,
    cost_to_data,
)
from axcrew_tui.engine.evals.row_cache import RowCache, RowResult
from axcrew_tui.engine.evals.rows import Data
from axcrew_tui.engine.evals.scores import MOST_LISTED, Scores
from axcrew_tui.engine.evals.scoring import Marks, Metric
from axcrew_tui.engine.evals.variants import Variant
from axcrew_tui.engine.grading.judge import Case, Grade, Judge
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.models.client import require_key
from axcrew_tui.engine.playbook.playbook import Playbook
from axcrew_tui.engine.run.approval import FindRepeat, Repeat
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.engine.run.tool_calls import run_together

T = TypeVar("T")
Playbooks = Mapping[str, Playbook]
DEFAULT_CONCURRENCY = 4


@dataclass(frozen=True, slots=True)
class EvalOptions:
    data: Data
    agent: str = ""  # empty: the crew's entry or stages
    metric: Metric | None = None
    concurrency: int | None = None
    fresh: bool = False
    on_progress: Callable[[Report], object] = lambda _: None
    judge: str | None = None  # a rubric for every row, which may be empty. None: only rows with their own.
    judge_model: str = ""
    # These are for `eval` alone.
    models: Sequence[str] = ()
    against: Sequence[CrewDefinition] = ()
    repeats: int = 1
    baseline: BaselineSource | None = None
    junit: str | os.PathLike[str] | None = None
    store: Store | None = None  # which records the rows
    on_result: Callable[[Result, Detail], object] = lambda _result, _detail: None


class EvalRun:
    """One run of `rows` on some `variants`, which an `evaluator` scores into a `report`.

    The first variant's `runner`, `target` and `playbooks` are the run's own. Its checks hold for all.
    """

    grader: Grader
    result_cache: ResultCache

    def __init__(self, runner: Runner, options: EvalOptions, variants: Sequence[Variant] = ()) -> None:
        if options.concurrency is not None and options.concurrency < 1:
            raise CrewError("input", "The concurrency must be at least 1.")
        self.variants = variants or [Variant(runner, options.agent)]
        first = self.variants[0]
        self.runner, self.target, self.breaker = first.runner, first.target, first.breaker
        self.options, self.report = options, Report()
        self.evaluator = self.target.evaluator(options.metric, options.judge)
        self.columns = self.evaluator.columns
        is_local = any(variant.is_local for variant in self.variants)
        self.concurrency = options.concurrency or (1 if is_local else DEFAULT_CONCURRENCY)
        self._digests: dict[int, tuple[Playbooks, str]] = {}  # by variant, of the latest playbooks
        self._guards_effects = False

    @cached_property
    def judge(self) -> Judge:
        """One for all variants, so that none is graded more kindly."""
        return Judge(self.runner, self.target.last_agent, self.options.judge_model)

    @asynccontextmanager
    async def opened(self, *purpose: object) -> AsyncIterator[None]:
        """The progress file outlives the block only if the run is unfinished."""
        options, report = self.options, self.report
        is_file = isinstance(options.data, str | os.PathLike)  # an iterator may be bound to its thread
        read = partial(self.target.read_rows, options.data, self.columns)
        self.rows = await in_thread(read) if is_file else read()
        with closing(self.rows) as rows:
            await self._check_rows()
            for variant in self.variants:
                await variant.prepare(rows)
            self.runner, self.playbooks = self.variants[0].runner, self.variants[0].playbooks
            setups = [_setup_of(variant) for variant in self.variants]
            grader = self.grader = self._choose_grader()
            judge_url = self.judge.agent.endpoint.url if grader.judge_model else None
            checks = self.evaluator.metric, grader.to_data(), judge_url
            key = digest(purpose, setups, rows.digest, options.agent, options.repeats, checks)
            self.result_cache = ResultCache(key, self.warn, fresh=options.fresh)
            if spent := self.result_cache.get("spent"):
                report.cost, report.is_resumed = cost_from_data(spent), True
            secrets = [secret for variant in self.variants for secret in variant.runner.secrets()]
            self._row_cache = RowCache(self.result_cache, secrets)
            self._has_teacher = "eval" not in purpose
            report.unit, is_finished = rows.unit, False
            try:
                yield
                is_finished = not report.is_declined
            finally:
                self.result_cache.close(keep=not is_finished)

    async def _check_rows(self) -> None:
        rows, columns = self.rows, self.columns
        if not rows.scorable:
            raise CrewError("input", f"No row has an expected output ({' or '.join(columns.outputs)}).")
        if rows.other_columns and not columns.has_metric:
            self.warn(f"These columns name no field, and are ignored: {', '.join(rows.other_columns)}.")
        for variant in self.variants[1:]:
            variant.check_fit(rows)
        if rows.called:
            await self._check_tool_names()

    async def _check_tool_names(self) -> None:
        known = {tool.spec.name for each in self.variants for _, tool in await each.target.tools()}
        unknown = sorted(name for name in self.rows.called if not known & {name, tool_name(name)})
        for name in unknown:
            if name in self.rows.forbidden and (meant := closest(name, known)):
                raise CrewError(
                    "input",
                    f"`_never` names '{name}', which is no tool of the crew, so it would always pass. "
                    f"Write '{meant}', or take it out.",
                )
        for name in unknown[:10]:
            self.warn(f"The rows name '{name}', which is no tool of the crew. {suggest(name, known)}".strip())

    def _choose_grader(self) -> Grader:
        """A judge's model that cannot be found raises here, before any row is paid for."""
        options, rows, has_metric = self.options, self.rows, bool(self.evaluator.metric)
        if options.judge_model and not rows.has_rubric:  # it could be meant for nothing else
            self.evaluator = replace(self.evaluator, judges_text=True)
        has_text = self.evaluator.judges_text and rows.expected & self.columns.texts
        if has_text or rows.has_rubric or self.columns.rubric:
            endpoint = self.judge.agent.endpoint
            require_key(endpoint)
            if endpoint.provider.is_local and not options.concurrency:
                self.concurrency = 1
            rubric = self.columns.rubric or ("" if has_text else None)
            return Grader(rubric, endpoint.label, has_metric)
        if self.evaluator.judges_text:
            self.warn(
                "The judge has nothing to grade: no row has a rubric, or an expected output of free text."
            )
        return Grader(has_metric=has_metric)

    def warn(self, message: str) -> None:
        if len(self.report.warnings) < MOST_LISTED:
            self.report.warnings.append(message)
        self.runner.events.emit(Warned("", ROOT, "", message))

    def guard_effects(self) -> None:
        """For a run in which nobody has agreed to run a row twice, as resuming it may."""
        self._guards_effects = True

    def begin(self, phase: str, total: int) -> None:
        self.report.phase, self.report.done, self.report.total = phase, 0, total
        self.options.on_progress(self.report)

    async def advance(self) -> None:
        self.report.done += 1
        self.options.on_progress(self.report)
        await asyncio.sleep(0)  # results from the progress file wait for nothing else

    def charge(self, event: Event) -> None:
        if type(event) is ModelCharged:
            self.report.cost += event.cost
            self.result_cache.put("spent", cost_to_data(self.report.cost))

    async def score(self, indexes: Sequence[int], playbooks: Playbooks, scores: Scores) -> Scores:
        async def add(index: int) -> None:
            result = await self.attempt(index, playbooks)
            scores.add(result.miss, result.cost)
            await self.advance()

        await self.each(indexes, add)
        return scores

    async def each(self, indexes: Iterable[T], work: Callable[[T], Awaitable[object]]) -> None:
        """After an error no row starts, and those under way finish, as they are paid for."""
        waiting, errors = iter(indexes), list[Exception]()

        async def take_rows() -> None:
            try:
                while not errors and (index := next(waiting, None)) is not None:
                    await work(index)
            except Exception as error:
                errors.append(error)

        most = len(self.rows) * len(self.variants) * self.options.repeats
        await run_together([take_rows() for _ in range(min(self.concurrency, most))])
        if errors:
            raise errors[0]

    async def attempt(self, index: int, playbooks: Playbooks, variant: int = 0, repeat: int = 0) -> RowResult:
        """A row runs once under the same prompts, unless it failed through no fault of the agent's."""
        if self._digests.get(variant, (None,))[0] is not playbooks:
            self._digests[variant] = playbooks, prompts_digest(playbooks)
        key = f"{self._digests[variant][1]}:{index}:{variant}:{repeat}"
        if saved := self._row_cache.result(key):
            return saved
        row, own = self.rows[index], self.variants[variant]
        answer = self._row_cache.answer(key) or await run_row(
            own, row, playbooks, self.charge, self._find_repeat(key, row), is_traced=self._has_teacher
        )
        marks, grading = await self._mark(row, answer, key)
        is_transient = own.breaker.weigh(answer.failure, "agent") or bool(answer.outage and marks.score != 1)
        if grading.task:
            is_transient |= self.breaker.weigh(grading.failure, "judge")
        number = bisect_left(self.rows.scorable, index)
        place = variant, number, repeat, self.rows.keys[number] if self.columns.can_score(row) else 0
        result, detail = result_of(place, row, answer, marks, grading, self.columns)
        return self._row_cache.put_result(key, result, detail, answer, is_final=not is_transient)

    def _find_repeat(self, key: str, row: DataRow) -> FindRepeat | None:
        if not self._guards_effects:
            return None
        cut_short = f"The run had started it for {self.rows.unit} {row.line} before it stopped"
        return self._row_cache.repeats(key, Repeat(warning=f"{cut_short}, so its effect may happen twice."))

    async def _mark(self, row: DataRow, answer: Answer, key: str) -> tuple[Marks, Grading]:
        """A metric that fails leaves its failure in the answer."""
        grading = Grading()

        async def ask_judge(case: Case) -> Grade | None:
            nonlocal grading
            if not answer.outage:  # so that a run which stops at the judge has not paid for it in vain
                self._row_cache.put_answer(key, answer)
            grading = await run_judge(self.variants[0], self.judge, case, answer.task, self.charge)
            return grading.grade

        try:
            if not answer.failure:
                marks = await self.evaluator.mark(row, answer.outputs, answer.calls, ask_judge)
                return marks, grading
        except CrewError as error:
            answer.failure = error.failure
        return Marks([0.0]), grading


def _setup_of(variant: Variant) -> object:
    models = [(endpoint.label, endpoint.url) for endpoint in variant.endpoints]
    return crew_digest(variant.runner.crew), models, prompts_digest(variant.playbooks)


def crew_digest(crew: CrewDefinition) -> str:
    modules = []
    for module in crew.config.modules:
        with suppress(OSError):
            modules.append(module_path(crew.folder, module).read_bytes().hex())
    # These say what may run, and change no prompt.
    rules: Any = {"read_only": True, "approve": True, "mcp_servers": {"__all__": {"optional"}}}
    return digest(
        crew.config.model_dump(  # without defaults, so that a key which a release adds changes nothing
            exclude={"defaults": rules, "crew": {"__all__": rules}}, exclude_defaults=True, warnings=False
        ),
        modules,
    )


def prompts_digest(playbooks: Playbooks) -> str:
    return digest({name: playbook.digest for name, playbook in playbooks.items()})

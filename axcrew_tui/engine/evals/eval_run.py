"""What `eval`, `--ablate` and `train` share: running rows side by side, each of them only once."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import asdict, astuple, dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.config.definition import CrewDefinition, module_path
from axcrew_tui.engine.core.events import Event, ModelCharged, Warned
from axcrew_tui.engine.core.metrics import Metrics
from axcrew_tui.engine.core.step_id import ROOT, StepId
from axcrew_tui.engine.core.traces import AgentCall, Traces, shortened
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.evals.examples import held_out, without_answers
from axcrew_tui.engine.evals.faults import CircuitBreaker, Outages
from axcrew_tui.engine.evals.report import MOST_LISTED, Miss, Report, Scores
from axcrew_tui.engine.evals.result_cache import ResultCache, digest
from axcrew_tui.engine.evals.rows import Data
from axcrew_tui.engine.evals.scoring import Metric
from axcrew_tui.engine.evals.target import Target
from axcrew_tui.engine.grading.redaction import Redactor
from axcrew_tui.engine.playbook.playbook import Playbook
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.engine.run.tool_calls import run_together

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


@dataclass(frozen=True, slots=True)
class RowResult:
    miss: Miss | None
    cost: Cost
    calls: list[AgentCall]  # for a teacher; empty where there is nothing to learn


class EvalRun:
    """One run of `rows` on a `target`, which an `evaluator` scores into a `report`."""

    result_cache: ResultCache

    def __init__(self, runner: Runner, options: EvalOptions) -> None:
        if options.concurrency is not None and options.concurrency < 1:
            raise CrewError("input", "The concurrency must be at least 1.")
        self.runner, self.options, self.report = runner, options, Report()
        self.target = Target(runner, options.agent)
        self.evaluator = self.target.evaluator(options.metric)
        self.columns, self.breaker = self.evaluator.columns, CircuitBreaker(runner.options.budget)
        self._endpoints = [runner.agents[name].endpoint for name in self.target.agents]
        is_local = any(endpoint.provider.is_local for endpoint in self._endpoints)
        self.concurrency = options.concurrency or (1 if is_local else DEFAULT_CONCURRENCY)
        self._redactor = Redactor(runner.secrets())

    @asynccontextmanager
    async def opened(self, *purpose: object) -> AsyncIterator[None]:
        """The progress file outlives the block only if the run is unfinished."""
        options, columns, report = self.options, self.columns, self.report
        stores = {name: self.runner.agents[name].playbook_store for name in self.target.agents}
        self.playbooks = {name: await store.fetch() for name, store in stores.items()}
        is_file = isinstance(options.data, str | os.PathLike)  # an iterator may be bound to its thread
        read = partial(self.target.read_rows, options.data, columns)
        self.rows = await in_thread(read) if is_file else read()
        with closing(self.rows) as rows:
            if not rows.scorable:
                raise CrewError("input", f"No row has an expected output ({' or '.join(columns.outputs)}).")
            if rows.other_columns and not columns.has_metric:
                self.warn(f"These columns name no field, and are ignored: {', '.join(rows.other_columns)}.")
            self.runner = await in_thread(lambda: without_answers(self.runner, rows))
            models = [(endpoint.label, endpoint.url) for endpoint in self._endpoints]
            crew, prompts = crew_digest(self.runner.crew), prompts_digest(self.playbooks)
            key = digest(purpose, crew, models, prompts, rows.digest, options.agent, self.evaluator.metric)
            self.result_cache = ResultCache(key, self.warn, fresh=options.fresh)
            if spent := self.result_cache.get("spent"):
                report.cost, report.is_resumed = _cost_from(spent), True
            report.unit, is_finished = rows.unit, False
            try:
                yield
                is_finished = not report.is_declined
            finally:
                self.result_cache.close(keep=not is_finished)

    def warn(self, message: str) -> None:
        if len(self.report.warnings) < MOST_LISTED:
            self.report.warnings.append(message)
        self.runner.events.emit(Warned("", ROOT, "", message))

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
            self.result_cache.put("spent", astuple(self.report.cost))

    async def score(self, indexes: Sequence[int], playbooks: Playbooks, scores: Scores) -> Scores:
        async def add(index: int) -> None:
            result = await self.attempt(index, playbooks)
            scores.add(result.miss, result.cost)
            await self.advance()

        await self.each(indexes, add)
        return scores

    async def each(self, indexes: Iterable[int], work: Callable[[int], Awaitable[object]]) -> None:
        """After an error no row starts, and those under way finish, as they are paid for."""
        waiting, errors = iter(indexes), list[Exception]()

        async def take_rows() -> None:
            try:
                while not errors and (index := next(waiting, None)) is not None:
                    await work(index)
            except Exception as error:
                errors.append(error)

        await run_together([take_rows() for _ in range(min(self.concurrency, len(self.rows)))])
        if errors:
            raise errors[0]

    async def attempt(self, index: int, playbooks: Playbooks) -> RowResult:
        """A row runs once under the same prompts, unless it failed through no fault of the agent's."""
        key = f"{prompts_digest(playbooks)}:{index}"
        if saved := self.result_cache.get(key):
            calls = [AgentCall(**call | {"step": StepId(call["step"])}) for call in saved["calls"]]
            return RowResult(saved["miss"] and Miss(**saved["miss"]), _cost_from(saved["cost"]), calls)
        row, traces, metrics = self.rows[index], Traces(("row",)), Metrics()
        calls, outputs, score = [], dict[str, Any](), 0.0
        outages = Outages(self.runner, self.target.agents)
        try:
            end = await self.runner.run(
                self.runner.new_conversation(self.options.agent),
                "",
                row.inputs,
                listeners=[traces.observe, metrics.observe, self.charge],
                purpose="row",
                playbooks=held_out(playbooks, row.inputs),
            )
            calls, failure = traces.by_task[end.task].calls, end.error
            for call in calls:  # of each stage
                outputs |= (call.outputs or {}) if call.step.depth == 0 else {}
            if not failure:
                score = await self.evaluator.score(row, outputs)
        except CrewError as error:
            failure = error.failure
        finally:
            outage = outages.end()
        is_transient = self.breaker.weigh(failure, "agent") or bool(outage and score < 1)
        if score == 1:
            result = RowResult(None, metrics.total.cost, [])
        else:
            inputs, expected, rejected, got = map(
                shortened, (row.inputs, row.expected, row.rejected, self.columns.with_sorted_labels(outputs))
            )
            cause = failure.message if failure else outage
            miss = Miss(row.line, score, inputs, expected, rejected, got, cause)
            calls = [] if is_transient else [replace(call, inputs=shortened(call.inputs)) for call in calls]
            result = RowResult(miss, metrics.total.cost, calls)
        if not is_transient:
            self.result_cache.put(key, self._redactor.data(asdict(result)) | {"cost": astuple(result.cost)})
        return result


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


def _cost_from(saved: list[Any]) -> Cost:
    return Cost(Decimal(saved[0]), Decimal(saved[1]), saved[2])

"""Scoring and training on rows of data, from Python."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any

from axcrew_tui.api.callbacks import Callback
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.discovery import resolve_crew
from axcrew_tui.engine.evals import compiling, evaluation, training
from axcrew_tui.engine.evals.ablation import Estimate
from axcrew_tui.engine.evals.baseline import BaselineSource
from axcrew_tui.engine.evals.eval_run import EvalOptions
from axcrew_tui.engine.evals.report import Report
from axcrew_tui.engine.evals.results import Detail, Result
from axcrew_tui.engine.evals.rows import Data
from axcrew_tui.engine.evals.scoring import Metric
from axcrew_tui.engine.run.loader import load_crew

if TYPE_CHECKING:
    from axcrew_tui.api.crew import Crew

    Rival = Crew | str | Path | Mapping[str, Any]

OnProgress = Callable[[Report], object]


async def evaluate(
    crew: "Crew",
    agent: str,
    data: Data,
    *,
    metric: Metric | None = None,
    concurrency: int | None = None,
    models: Iterable[str] = (),
    against: "Rival | Iterable[Rival]" = (),
    repeat: int = 1,
    judge: bool | str = False,
    judge_model: str = "",
    baseline: BaselineSource | Report | None = None,
    junit: str | Path | None = None,
    ablate: bool = False,
    fresh: bool = False,
    on_progress: OnProgress | None = None,
    on_result: Callable[[Result, Detail], object] | None = None,
) -> Report:
    """Score a file or some dicts. An empty `agent` stands for the crew's entry or stages.

    Args:
        models, against: Variants: this crew and those `against` it, each on every one of the models.
        judge: True, or a rubric for every row.
        baseline: An earlier report, its `to_data()`, or a file of that.
        on_result: Gets the figures and the whole text of each row, variant and repeat.
    """
    progress = Callback(on_progress)
    results = Callback[tuple[Result, Detail]](on_result and (lambda pair: on_result(*pair)))
    job = EvalOptions(
        data,
        agent,
        metric,
        concurrency,
        fresh,
        lambda report: progress(copy(report)),
        judge=_rubric_of(judge),
        judge_model=judge_model,
        models=[models] if isinstance(models, str) else list(models),
        against=_definitions(crew, against),
        repeats=repeat,
        baseline=baseline.to_data() if isinstance(baseline, Report) else baseline,
        junit=junit,
        store=crew.store,
        on_result=lambda result, detail: results((result, detail)),
    )
    report = await evaluation.evaluate(await crew.runner(), job, _agree if ablate else None)
    await progress.finish()
    await results.finish()
    return report


async def optimize_offline(
    crew: "Crew",
    agent: str,
    examples: Data | None = None,
    *,
    metric: Metric | None = None,
    epochs: int | None = None,
    validation: float = training.DEFAULT_VALIDATION,
    concurrency: int | None = None,
    fresh: bool = False,
    on_progress: OnProgress | None = None,
) -> Report:
    """Train on a file or some dicts, by default the agent's own `examples`."""
    runner, callback = await crew.runner(), Callback(on_progress)
    if examples is None:
        examples = compiling.examples_of(runner.recipients(runner.new_conversation(agent))[0])
    job = EvalOptions(examples, agent, metric, concurrency, fresh, lambda report: callback(copy(report)))
    report = await training.train(runner, job, epochs, validation)
    await callback.finish()
    return report


def _rubric_of(judge: bool | str) -> str | None:
    if isinstance(judge, str):
        return judge
    return "" if judge else None


def _definitions(crew: "Crew", against: "Rival | Iterable[Rival]") -> list[CrewDefinition]:
    """A file or a dict gets the functions that `crew` was given."""
    from axcrew_tui.api.crew import Crew

    found = []
    for rival in [against] if isinstance(against, Crew | str | Path | Mapping) else against:
        if not isinstance(rival, Crew):
            found.append(
                load_crew(rival if isinstance(rival, Mapping) else resolve_crew(str(rival)), crew.functions)
            )
        elif rival.model_choice == crew.model_choice:
            found.append(rival.definition)
        else:  # it would run on the first one's model, under its own name
            raise CrewError(
                "input",
                "The crews differ in `model`, `api_url` or `api_key_name`.",
                "Compare models with `models=`.",
            )
    return found


async def _agree(_: Estimate) -> bool:
    return True

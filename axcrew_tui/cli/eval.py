"""`eval`: the scores of a crew, or of several variants, on rows of data."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from axcrew_tui.cli import completion
from axcrew_tui.cli.options import ModelOptions, data_options, several_models_options
from axcrew_tui.cli.terminal import warn

if TYPE_CHECKING:
    from axcrew_tui.engine.evals.report import Report
    from axcrew_tui.engine.run.runner import Runner


@click.command("eval", short_help="Score a crew on rows of data, or compare variants.")
@data_options
@click.option(
    "--against",
    multiple=True,
    metavar="CREW",
    shell_complete=completion.crews,
    help="Also run this crew, and compare it with CREW.",
)
@click.option("--repeat", type=click.IntRange(min=1), default=1, metavar="N", help="Run each row N times.")
@click.option(
    "--judge",
    is_flag=False,
    flag_value="",
    metavar="[RUBRIC]",
    help="Have a model grade free text, against the expected output and any rubric.",
)
@click.option("--judge-model", default="", metavar="PROVIDER/MODEL", help="Default: the agent's teacher.")
@click.option(
    "--min-score", type=click.FloatRange(0, 1), metavar="X", help="Exit 1 under this score, 0 to 1."
)
@click.option(
    "--baseline",
    metavar="FILE",
    shell_complete=completion.files,
    help="Exit 1 if this run is worse than that --json report.",
)
@click.option(
    "--junit", metavar="FILE", shell_complete=completion.files, help="Write a test case for each row."
)
@click.option("--ablate", is_flag=True, help="Also score the rows without each playbook bullet.")
@several_models_options
def evaluate(
    *,
    crew: str,
    data: str,
    agent: str,
    concurrency: int | None,
    fresh: bool,
    as_json: bool,
    against: tuple[str, ...],
    repeat: int,
    judge: str | None,
    judge_model: str,
    min_score: float | None,
    baseline: str | None,
    junit: str | None,
    ablate: bool,
    models: tuple[str, ...],
    options: ModelOptions,
) -> None:
    """Run each row of DATA through CREW and print the score.

    DATA is JSONL, a JSON array, CSV or .xlsx, keyed by the signature's fields: the inputs and the expected
    outputs. Each row is a recorded task, which `results` finds again. An interrupted run goes on where it
    stopped when you repeat the command.

    \b
    Examples:
      axcrew-tui eval crew.yaml tickets.csv --min-score 0.9
      axcrew-tui eval old.yaml answers.jsonl --against new.yaml --judge
      axcrew-tui eval crew.yaml tickets.csv --model openai --model anthropic --repeat 3
      axcrew-tui eval crew.yaml tickets.csv --baseline main.json --junit report.xml
    """
    from axcrew_tui.cli.data_run import DataCommand
    from axcrew_tui.engine.evals import evaluation
    from axcrew_tui.engine.evals.eval_run import EvalOptions
    from axcrew_tui.engine.run.loader import load_named_crew

    command = DataCommand(crew, options, as_json=as_json)
    job = EvalOptions(data, agent, None, concurrency, fresh, command.observe, judge, judge_model)
    job = replace(job, models=models, repeats=repeat, baseline=baseline, junit=junit)

    async def work(runner: "Runner") -> "Report":
        crews = [load_named_crew(other) for other in against]
        for name, other in zip(against, crews, strict=True):
            for warning in other.warnings:
                warn(f"{name}: {warning}")
        confirm = command.confirm_ablation if ablate else None
        return await evaluation.evaluate(runner, replace(job, against=crews, store=command.store), confirm)

    sys.exit(command.execute(work, min_score))

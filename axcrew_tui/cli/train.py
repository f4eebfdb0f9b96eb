"""`train`: a playbook from rows of data."""

import sys

import click

from axcrew_tui.cli.options import ModelOptions, data_options, model_options


@click.command(short_help="Learn a playbook from rows of data.")
@data_options
@click.option(
    "--epochs", type=click.IntRange(min=1), metavar="N", help="Passes over the rows. Default: maxEpochs."
)
@click.option(
    "--validation",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="SHARE",
    help="The share of the rows to hold out. Default: 0.2.",
)
@model_options
def train(
    crew: str,
    data: str,
    agent: str,
    concurrency: int | None,
    fresh: bool,
    as_json: bool,
    epochs: int | None,
    validation: float | None,
    options: ModelOptions,
) -> None:
    """Teach CREW from the rows of DATA that it gets wrong.

    Some rows are held out, and the new playbook is kept only if it scores better on them. It is one change,
    which `playbook CREW AGENT --undo` takes back. An interrupted run goes on when you repeat the command.

    \b
    Example:
      axcrew-tui train crew.yaml tickets.csv --epochs 2
    """
    from axcrew_tui.cli.data_run import DataCommand
    from axcrew_tui.cli.lessons import saving
    from axcrew_tui.engine.evals import training
    from axcrew_tui.engine.evals.eval_run import EvalOptions

    command = DataCommand(crew, options, as_json=as_json)
    job = EvalOptions(data, agent, None, concurrency, fresh, command.observe)
    share = training.DEFAULT_VALIDATION if validation is None else validation
    sys.exit(command.execute(lambda runner: training.train(saving(runner), job, epochs, share)))

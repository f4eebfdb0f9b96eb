"""`fork`: go on from one step of a recorded task."""

import sys

import click

from axcrew_tui.cli import completion
from axcrew_tui.cli.options import ModelOptions, chosen_output, model_options
from axcrew_tui.cli.recorded_crew import crew_option


@click.command(short_help="Run a recorded task again from one step.")
@click.argument("task", metavar="TASK|FILE", shell_complete=completion.tasks)
@click.option(
    "--at", default="", metavar="STEP", help="The step, as `show` lists it. Without it, resume the task."
)
@click.option(
    "--result", metavar="TEXT", help="Stands in for the step's result or reply, or answers the open question."
)
@click.option("--args", "arguments", metavar="JSON", help="Replaces the step's arguments or inputs.")
@click.option("--json", "as_json", is_flag=True, help="Print one object, as `run --json` does.")
@click.option("--events", "as_events", is_flag=True, help="Print each event as a line of JSON.")
@crew_option
@model_options
def fork(
    task: str,
    at: str,
    result: str | None,
    arguments: str | None,
    as_json: bool,
    as_events: bool,
    crew: str,
    options: ModelOptions,
) -> None:
    """Start a new task that reuses the steps of TASK before STEP, at no cost, and goes on live.

    It uses the crew file as it is now, and the recorded model options unless you give others. Without --at,
    an interrupted, stopped or failed task goes on from where it ended. If that was at a question, --result is
    the answer. A FILE comes from `export`.

    \b
    Examples:
      axcrew-tui fork last --result 1042
      axcrew-tui fork last --at 2.2 --result 300
      axcrew-tui fork last --at 2.2 --args '{"startDate": "2027-01-01", "endDate": "2027-12-25"}'
      axcrew-tui fork last --at 2.3 --model anthropic
    """
    if result is not None and arguments is not None:
        raise click.UsageError("Choose one of --result and --args.")
    if not at and arguments is not None:
        raise click.UsageError("--args needs --at STEP.")
    output = chosen_output(as_json, as_events)
    from axcrew_tui.cli.task import TaskCommand

    command = TaskCommand(options, output)
    sys.exit(command.execute(lambda: command.fork(task, crew, at, result, arguments)))

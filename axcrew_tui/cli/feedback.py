"""`feedback`: rate a recorded task, and learn from it."""

import sys

import click

from axcrew_tui.cli import completion
from axcrew_tui.cli.options import ModelOptions, model_options
from axcrew_tui.cli.recorded_crew import crew_option


@click.command(short_help="Rate a task, and teach its agents.")
@click.argument("task", metavar="TASK|FILE", shell_complete=completion.tasks)
@click.option("--up/--down", "is_good", default=None, help="The answer was good, or bad.")
@click.option("--message", "-m", "comment", default="", metavar="TEXT", help="What was right or wrong.")
@click.option("--answer", metavar="TEXT|JSON", help="The right answer, or some of its outputs as JSON.")
@click.option(
    "--strategy",
    type=click.Choice(["weighted", "primary", "all"]),
    default="weighted",
    show_default=True,
    help="Teach those who earned it, the agent that answered, or all who took part.",
)
@click.option("--step", default="", metavar="STEP", help="Rate this agent step, such as a sub-agent's 1.3.")
@click.option("--retry", is_flag=True, help="Learn from the rating in a FILE, or one whose lesson failed.")
@click.option("--json", "as_json", is_flag=True, help="Print one object with each lesson and its check.")
@crew_option
@model_options
def feedback(
    task: str,
    is_good: bool | None,
    comment: str,
    answer: str | None,
    strategy: str,
    step: str,
    retry: bool,
    as_json: bool,
    crew: str,
    options: ModelOptions,
) -> None:
    """Rate TASK, try what the rating teaches, and print what the playbooks keep.

    TASK is a task's id, the start of one, or last. A FILE comes from `export`, and is not changed.

    \b
    Examples:
      axcrew-tui feedback last --down --answer billing
      axcrew-tui feedback last --down -m "Round to two decimals."
    """
    if answer is not None and is_good:
        raise click.UsageError("--up keeps the answer that was given. Give another one with --down.")
    if answer is not None and not retry:
        is_good = False
    if retry == (is_good is not None):
        raise click.UsageError("Give one of --up, --down and --retry.")
    from axcrew_tui.cli.lessons import give_feedback

    sys.exit(give_feedback(task, crew, is_good, comment, answer, strategy, step, options, as_json=as_json))

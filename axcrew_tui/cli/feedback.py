"""`feedback`: rate a recorded task, and learn from it."""

import sys

import click

from axcrew_tui.cli import completion
from axcrew_tui.cli.options import ModelOptions, model_options


@click.command(short_help="Rate a task, and teach its agents.")
@click.argument("task", shell_complete=completion.tasks)
@click.option("--up/--down", "is_good", default=None, help="The answer was good, or bad.")
@click.option("--message", "-m", "comment", default="", metavar="TEXT", help="What was right or wrong.")
@click.option(
    "--strategy",
    type=click.Choice(["weighted", "primary", "all"]),
    default="weighted",
    show_default=True,
    help="Teach those who earned it, the agent that answered, or all who took part.",
)
@click.option("--step", default="", metavar="STEP", help="Rate this agent step, such as a sub-agent's 1.3.")
@click.option("--retry", is_flag=True, help="Learn from the task's kept rating, after a failed lesson.")
@model_options
def feedback(
    task: str,
    is_good: bool | None,
    comment: str,
    strategy: str,
    step: str,
    retry: bool,
    options: ModelOptions,
) -> None:
    """Rate TASK, learn from the rating, and print what changed in the playbooks.

    TASK is a task's id, the start of one, or last.

    \b
    Example:
      axcrew-tui feedback last --down -m "Round to two decimals."
    """
    if retry == (is_good is not None):
        raise click.UsageError("Give one of --up, --down and --retry.")
    from axcrew_tui.cli.lessons import give_feedback

    sys.exit(give_feedback(task, is_good, comment, strategy, step, options))

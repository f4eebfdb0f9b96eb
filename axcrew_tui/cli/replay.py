"""`replay`: a recorded task as a regression test."""

import sys

import click

from axcrew_tui.cli import completion
from axcrew_tui.cli.recorded_crew import crew_option
from axcrew_tui.cli.terminal import FAILED

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command(short_help="Test the crew against a recorded task, for free.")
@click.argument("tasks", nargs=-1, required=True, metavar="TASK|FILE...", shell_complete=completion.tasks)
@crew_option
@click.option("--run-tools", is_flag=True, help="Run all tools for real, also those with effects.")
@click.option("--accept", is_flag=True, help="Update each FILE to the crew as it is now, and keep a copy.")
def replay(tasks: tuple[str, ...], crew: str, run_tools: bool, accept: bool) -> None:
    """Run the crew as it is now against each recording. It needs no model or key.

    It exits 1, with a diff, where a request differs. A function whose code has changed runs for real if it is
    read-only, and its result is compared; any other needs --run-tools. A FILE comes from `export`.

    \b
    Examples:
      axcrew-tui replay tests/*.task.json
      axcrew-tui replay tests/refund.task.json --accept
    """
    from axcrew_tui.engine.base.outside_text import printable
    from axcrew_tui.engine.debug.testing import run_replay

    has_differed = False
    for task in tasks:
        result = run_replay(task, crew, run_tools=run_tools, accept=accept)
        has_differed |= result.report.difference is not None
        click.secho(printable(f"{task}: {result.verdict}"), bold=True)
        for line in result.details():
            click.secho(printable(line), fg=_COLOURS.get(line[:1]))
    sys.exit(FAILED if has_differed else 0)

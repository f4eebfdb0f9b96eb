"""`attach`: record, replay or fork a program that is written in any framework."""

import sys

import click

from axcrew_tui.cli import completion
from axcrew_tui.cli.options import ModelOptions, model_options


def _not_empty(_: click.Context, __: click.Parameter, task: str | None) -> str:
    """A shell variable that is not set must not turn a replay into a live run."""
    if task == "":
        raise click.BadParameter("It is empty. Name a task or a file.")
    return task or ""


@click.command(
    short_help="Debug a program in any framework, unchanged.",
    context_settings={"allow_interspersed_args": False},
)
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND...]")
@click.option("--headless", is_flag=True, help="Only record. The program keeps its streams and exit code.")
@click.option(
    "--replay",
    callback=_not_empty,
    metavar="TASK|FILE",
    shell_complete=completion.tasks,
    help="Serve every reply from this recording. Exit 1 where a request differs.",
)
@click.option(
    "--fork",
    callback=_not_empty,
    metavar="TASK|FILE",
    shell_complete=completion.tasks,
    help="Serve its replies before --at, and go on live.",
)
@click.option("--at", default="", metavar="STEP", help="The step to fork at, as `show` lists it.")
@click.option("--result", metavar="TEXT", help="Stands in for the step's result or reply.")
@click.option("--args", "arguments", metavar="JSON", help="Replaces the step's arguments or inputs.")
@click.option("--step", is_flag=True, help="In the app, stop before the first call.")
@click.option("--rename", multiple=True, metavar="OLD=NEW", help="Rename an agent, also for later runs.")
@model_options
def attach(
    command: tuple[str, ...],
    headless: bool,
    replay: str,
    fork: str,
    at: str,
    result: str | None,
    arguments: str | None,
    step: bool,
    rename: tuple[str, ...],
    options: ModelOptions,
) -> None:
    """Run COMMAND with its model calls sent through axcrew-tui, and record it as one task.

    With no COMMAND, it listens and prints the variables to give a program that is started elsewhere. In a
    replay or a fork, the program's own tools really run again.

    \b
    Examples:
      axcrew-tui attach -- python my_agent.py
      axcrew-tui attach --headless -- python my_agent.py
      axcrew-tui attach --headless --model local -- node agent.js
      axcrew-tui attach --replay last -- python my_agent.py
      axcrew-tui attach --fork last --at 1.2 --result 300 -- python my_agent.py
    """
    if replay and fork:
        raise click.UsageError("Choose one of --replay and --fork.")
    if result is not None and arguments is not None:
        raise click.UsageError("Choose one of --result and --args.")
    if bool(fork) != bool(at) or (not fork and (result, arguments) != (None, None)):
        raise click.UsageError("--fork TASK and --at STEP go together, and --result and --args need both.")
    if not all("=" in each for each in rename):
        raise click.UsageError("Write --rename as OLD=NEW.")
    from axcrew_tui.cli import attach_headless

    playback = attach_headless.playback_of(replay or fork, at, result, arguments) if replay or fork else None
    if headless or replay or not (sys.stdin.isatty() and sys.stdout.isatty()):
        if step:
            raise click.UsageError("--step needs the app, so a terminal and neither --headless nor --replay.")
        sys.exit(attach_headless.run(command, options, playback, rename))
    from axcrew_tui.cli.app import open_app
    from axcrew_tui.engine.attach.playback import command_of
    from axcrew_tui.engine.attach.program import check_command
    from axcrew_tui.ui.state.launch import Launch

    check_command(command)
    stored = command_of(playback.recording) if playback and not command else []
    renames = [(old, new) for old, _, new in (each.partition("=") for each in rename)]
    open_app([Launch(stored or command, not stored, playback, step, renames)], options, trusted=False)

"""`show`: a recorded task's call tree, or one step of it."""

import click

from axcrew_tui.cli import completion
from axcrew_tui.cli.terminal import print_json, tell


@click.command(short_help="Print a recorded task, step by step.")
@click.argument("task", metavar="TASK|FILE", shell_complete=completion.tasks)
@click.option("--step", default="", metavar="STEP", help="Print this step's whole request and result.")
@click.option("--origin", metavar="TEXT", help="Trace a value back to where it first appeared.")
@click.option("--json", "as_json", is_flag=True, help="Print the object of `run --json`, with `steps`.")
def show(task: str, step: str, origin: str | None, as_json: bool) -> None:
    """Print a task's call tree. TASK is an id, the start of one, or last. A FILE comes from `export`.

    \b
    Examples:
      axcrew-tui show last
      axcrew-tui show 3fa9 --step 1.2
      axcrew-tui show last --origin 1,200.50
    """
    from axcrew_tui.cli import task_view
    from axcrew_tui.engine.debug.fork import find_step
    from axcrew_tui.engine.history import report
    from axcrew_tui.engine.history.exports import open_recording

    recording = open_recording(task)
    one = find_step(recording, step) if step else None
    if origin is not None:
        from axcrew_tui.cli.origin_view import print_origin

        print_origin(recording, origin, one, as_json=as_json)
    elif as_json:
        print_json(report.whole_step(recording, one) if one else report.whole_task(recording), indent=2)
    elif one:
        task_view.print_step(recording, one)
    else:
        task_view.print_tree(recording)
        if recording.started.purpose == "row" and recording.id.startswith(task):
            tell(
                f"For this row's checks, its judge and the other variants: axcrew-tui results {recording.id}"
            )
